"""Types the tutorial's commands into a real shell, and does what its text says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.terminal import Terminal

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")

pytestmark = [pytest.mark.ray, pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.S)


def try_the_demo(terminal):
    terminal.wait_for("1 Trials", "★")
    terminal.press("q")


def find_the_failure(terminal):
    terminal.wait_for("✗ error", seconds=300)
    terminal.press("!", "5")
    terminal.wait_for("Unknown activation (rleu)")
    terminal.press("6")
    terminal.wait_for("stderr")
    terminal.wait_for("2 done", seconds=600)
    terminal.press("q")


INSTALLS = ("python3 -m venv ", "pip ")
IN_THE_TUI = {"rltui demo": try_the_demo, "rltui results/tutorial": find_the_failure}
PRINTS = {
    "rltui doctor": "Unknown activation (rleu)",
    "rltui best": "/checkpoint_0000",
    "rltui eval": "winner",
    "rltui ship": "of RLlib's",
}


def test_the_tutorial_leads_to_a_policy_that_plays(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # The tests run without a network, where all is installed already.
    lines = [line for block in blocks("sh") for line in block.splitlines() if not line.startswith(INSTALLS)]
    assert {*IN_THE_TUI, *PRINTS} <= {" ".join(line.split()[:2]) for line in lines}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with Terminal(f"cd {tmp_path} && PATH={path} bash --norc", (140, 50), HISTFILE=os.devnull) as terminal:
        for number, line in enumerate(lines):
            terminal.press(
                "clear", "Enter", f"{{ {line}", "Enter", f'}}; echo "step {number} gave $?"', "Enter"
            )
            if line in IN_THE_TUI:
                IN_THE_TUI[line](terminal)
            screen = terminal.wait_for(f"step {number} gave 0", seconds=300)
            assert PRINTS.get(" ".join(line.split()[:2]), "") in screen
        terminal.press("wait; exit", "Enter")
        terminal.wait_for("ended with 0")

    (code,) = blocks("python")
    without_ray = "import sys; sys.modules.update(ray=None, torch=None, rltui=None)\n"
    total = subprocess.check_output([sys.executable, "-c", without_ray + code], cwd=tmp_path, text=True)
    assert 100 < float(total) <= 500  # A random policy scores about 22.
