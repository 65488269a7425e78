"""Ray itself trains to S3, and rltui follows, picks, downloads and evaluates."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rltui.model.experiment import Status
from rltui.sources.base import Detail, Options
from rltui.sources.source_set import SourceSet
from tests.storage.s3_server import SECRET, aws_settings

pytestmark = [pytest.mark.s3, pytest.mark.ray]

ITERATIONS = 3
RLTUI = [sys.executable, "-c", "from rltui.cli.main import main; main()"]


def wait_for(condition, training):
    deadline = time.monotonic() + 400
    while not (found := condition()):
        assert training.poll() is None, "the training ended early"
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def rltui(*words):
    done = subprocess.run([*RLTUI, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert SECRET not in done.stdout + done.stderr
    return done.stdout.strip()


def test_a_live_run_is_followed_and_its_best_checkpoint_evaluated(s3_endpoint, writer, url, tmp_path):
    gate, log, no_staging = tmp_path / "gate", tmp_path / "training.log", tmp_path / "elsewhere"
    no_staging.mkdir()
    script = Path(__file__).with_name("train_to_s3.py")
    command = [sys.executable, script, *url.rsplit("/", 1), "1", str(ITERATIONS), gate]
    sources = SourceSet([url], Options(follow=True, staging=str(no_staging)))

    def trial_at(iteration):
        sources.refresh()
        sources.load(Detail.ALL)
        assert sources.snapshot().all_problems == []
        trials = sources.snapshot().trials
        return next((t for t in trials if len(t.history) == len(t.checkpoints or ()) == iteration), None)

    with open(log, "w") as output:
        training = subprocess.Popen(command, env=os.environ | aws_settings(s3_endpoint), stdout=output)
    try:
        wait_for(lambda: writer.glob(f"{url}/*/result.json"), training)
        assert wait_for(lambda: trial_at(ITERATIONS - 1), training).status is Status.RUNNING
        assert sources.snapshot().live
        gate.touch()
        assert training.wait(400) == 0
    finally:
        gate.touch()
        training.terminate()
        training.wait()
    finished = trial_at(ITERATIONS)
    assert (finished.status, sources.snapshot().live) == (Status.TERMINATED, False)
    assert [checkpoint.iteration for checkpoint in finished.checkpoints] == [1, 2, 3]

    best = rltui("best", url)
    assert f"best: {best}\n" in log.read_text()

    copy = tmp_path / "copy"
    rltui("best", url, "--copy", copy)
    keys = [key for key in writer.find(best) if not key.endswith("/") and writer.isfile(key)]
    stored = {f"s3://{key}".removeprefix(f"{best}/"): writer.cat_file(key) for key in keys}
    assert "algorithm_state.pkl" in stored
    assert {p.relative_to(copy).as_posix(): p.read_bytes() for p in copy.rglob("*") if p.is_file()} == stored

    (remote,) = json.loads(rltui("eval", url, "--episodes", 3, "--json"))["results"]
    (local,) = json.loads(rltui("eval", copy, "--episodes", 3, "--json", "--no-cache"))["results"]
    assert (remote["path"], remote["error"], len(remote["returns"])) == (best, None, 3)
    assert remote["returns"] == local["returns"]
