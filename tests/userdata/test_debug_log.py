import os
import subprocess
import sys

import pytest

from tests.support import real, rltui

# The real entry point, with a command that does what the test gives it.
SCRIPT = """
import logging, threading
from rltui.cli import ls, main
def fail(): return 1 / 0
ls.command.callback = lambda **_: {}
main.main()
"""


def run_instead_of_ls(code, path="exp", **variables):
    words = [sys.executable, "-c", SCRIPT.format(code), "ls", path]
    return subprocess.run(words, capture_output=True, text=True, env={**os.environ, **variables})


def test_the_log_has_versions_the_command_and_records_but_no_password(tmp_path):
    log = tmp_path / "logs/debug.log"
    code = "logging.getLogger('rltui.part').debug('a clue')"
    done = run_instead_of_ls(code, "sftp://ann:secret@host/exp", RLTUI_LOG=str(log))
    assert (done.returncode, done.stderr) == (0, "")
    for expected in ("Python 3.", "textual ", "rltui ls sftp://***@host/exp", "rltui.part: a clue"):
        assert expected in log.read_text()


@pytest.mark.parametrize(("code", "exit_code"), [("fail()", 2), ("threading.Thread(target=fail).start()", 0)])
@pytest.mark.parametrize("named", [False, True])
def test_a_fault_is_one_message_that_names_the_log(own_home, code, exit_code, named):
    log = own_home / ("debug.log" if named else "faults.log")
    done = run_instead_of_ls(code, RLTUI_LOG=str(log) if named else "")
    (message,) = done.stderr.splitlines()
    assert done.returncode == exit_code
    assert "ZeroDivisionError" in message
    assert str(log) in message
    assert log.read_text().count("in fail\n") == 1


@pytest.mark.parametrize("name", [".", "/dev/full", "result.json"])
def test_a_log_that_cannot_be_written_gives_one_warning(tmp_path, name):
    (tmp_path / "result.json").write_text("{}")
    done = rltui("ls", real("ppo_cartpole"), env={**os.environ, "RLTUI_LOG": str(tmp_path / name)})
    assert (done.returncode, done.stderr.count("RLTUI_LOG is ignored")) == (0, 1)
    assert (tmp_path / "result.json").read_text() == "{}"


def test_the_api_installs_nothing_global(tmp_path):
    script = """
import gc, logging, signal, sys, threading
def state():
    hooks = sys.excepthook, threading.excepthook, signal.getsignal(signal.SIGTERM)
    return hooks, sys.stdout, gc.get_threshold(), list(gc.callbacks), logging.getLogger("rltui").level
before = state()
import rltui
rltui.load(sys.argv[1]).best_checkpoint()
assert state() == before
"""
    variables = {**os.environ, "RLTUI_LOG": str(tmp_path / "log")}
    subprocess.run([sys.executable, "-c", script, real("ppo_cartpole")], env=variables, check=True)
    assert os.listdir(tmp_path) == []
