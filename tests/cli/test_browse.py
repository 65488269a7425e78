import shutil
import sys

import pytest

from tests.terminal import Terminal

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]


def test_sigcont_after_the_tui_has_closed_is_harmless(experiment):
    script = """
import atexit, signal
from rltui.cli.main import main
atexit.register(lambda: (signal.raise_signal(signal.SIGCONT), print("still fine")))
main()
"""
    with Terminal([sys.executable, "-c", script, experiment]) as terminal:
        terminal.wait_for("2 trials")
        terminal.press("q")
        assert "still fine" in terminal.wait_for("ended with 0")


def test_on_windows_a_captured_stdout_is_refused(experiment):
    script = """
import os, sys
from rltui.cli import browse, main
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
sys.platform = "win32"
main.main()
"""
    with Terminal([sys.executable, "-c", script, experiment]) as terminal:
        assert "cannot be captured" in terminal.wait_for("ended with 2")
