import os
import signal
import subprocess
import sys

import pytest

from tests.support import LONG_AGO, row, set_times, wait_for, write_rows


def signalled(number, out, *arguments, launcher=()):
    """Run rltui, and send it the signal once its hidden partial file exists."""
    out.mkdir()
    words = [*launcher, sys.executable, "-m", "rltui", *map(str, arguments)]
    with subprocess.Popen(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as process:
        try:
            wait_for(lambda: list(out.rglob(".*.partial*")))
            process.send_signal(number)
            printed, message = process.communicate(timeout=60)
        finally:
            process.kill()
    return process.returncode, printed, message


@pytest.fixture
def long_trial(tmp_path):
    return write_rows(tmp_path / "long", [row(at, score=at / 7) for at in range(1, 60_000)])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_a_copy_leaves_nothing(experiment, tmp_path, number):
    os.truncate(experiment / "a/checkpoint_000001/state.json", 2**32)
    set_times(experiment, LONG_AGO)
    out = tmp_path / "out"
    code, printed, message = signalled(number, out, "best", experiment, "--copy", out / "new/copy")
    assert (code, printed, os.listdir(out)) == (128 + number, "", [])
    assert message.endswith(f"rltui: Interrupted, so {out}/new/copy was not written.\n")


@pytest.mark.slow
def test_a_signal_during_an_export_leaves_nothing(long_trial, tmp_path):
    out = tmp_path / "out"
    code, _, message = signalled(signal.SIGTERM, out, "export", long_trial, "-o", out / "rows.jsonl")
    assert (code, os.listdir(out)) == (143, [])
    assert "rows.jsonl was not written" in message


@pytest.mark.slow
def test_under_nohup_a_hangup_does_not_stop_the_export(long_trial, tmp_path):
    out = tmp_path / "out"
    code, _, _ = signalled(
        signal.SIGHUP, out, "export", long_trial, "-o", out / "a.jsonl", launcher=["nohup"]
    )
    assert (code, os.listdir(out)) == (0, ["a.jsonl"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_garbage_collection_is_not_lost(number):
    script = f"""
import gc, signal, time
from rltui.cli import ls, main

def work(**_):
    gc.callbacks.append(lambda *_: (gc.callbacks.pop(), signal.raise_signal({number:d})))
    gc.collect()
    for _ in range(1000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
ls.command.callback = work
main.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "ls", "exp"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (128 + number, "rltui: Interrupted.")
