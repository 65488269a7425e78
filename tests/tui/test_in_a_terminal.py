import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rltui
from tests.support import real, wait_for
from tests.terminal import Terminal

pytestmark = pytest.mark.skipif(shutil.which("tmux") is None, reason="tmux is not installed")

RLTUI = shlex.join([sys.executable, "-m", "rltui"])
RESTORE = """
import sys, ray
from ray.rllib.algorithms.algorithm import Algorithm
ray.init(address="local", num_cpus=1, include_dashboard=False)
print("restored at", Algorithm.from_checkpoint(sys.argv[1]).iteration)
"""


def captured(path, into):
    return f'ckpt=$({RLTUI} {shlex.quote(str(path))}) && printf %s "$ckpt" > {shlex.quote(str(into))}'


def test_it_behaves_like_fzf_when_stdout_is_captured(tmp_path):
    with Terminal(captured(real("ppo_cartpole"), tmp_path / "out"), (132, 40)) as terminal:
        assert "─" * 80 in terminal.wait_for("282.2")
        terminal.tmux("send-keys", "b", "Enter")
        assert "Logged evaluation prefers" in terminal.wait_for("ended with 0")
    assert (tmp_path / "out").read_text() == rltui.load(real("ppo_cartpole")).best_checkpoint().path
    with Terminal(captured(real("pbt"), tmp_path / "none")) as terminal:
        terminal.wait_for("20.16")
        terminal.press("q")
        terminal.wait_for("ended with 130")


def test_y_reaches_the_buffer_of_a_stock_tmux_without_colour():
    with Terminal(f"{RLTUI} {real('pbt')}", (80, 24), NO_COLOR="1") as terminal:
        terminal.wait_for("20.16")
        terminal.press("b", "y")
        terminal.wait_for("Copied with tmux")
        assert terminal.tmux("show-buffer") == rltui.load(real("pbt")).best_checkpoint().path
        terminal.press("q")
        terminal.wait_for("ended with 0")


def test_the_demo_opens_live_and_cleans_up(tmp_path):
    with Terminal(f"{RLTUI} demo", TMPDIR=tmp_path) as terminal:
        assert "running" in terminal.wait_for(" live")
        terminal.press("q")
        terminal.wait_for("ended with 0")
    assert not list(tmp_path.iterdir())


@pytest.mark.ray
def test_a_real_sweep_is_watched_while_it_trains_and_its_best_restores_in_ray(tmp_path):
    experiment, gate = tmp_path / "sweep", tmp_path / "go-on"
    experiment.mkdir()
    words = [sys.executable, Path(__file__).with_name("sweep.py"), experiment, gate]
    with (
        open(tmp_path / "training.log", "w") as log,
        subprocess.Popen(words, stdout=log, stderr=log) as training,
        Terminal(captured(experiment, tmp_path / "out"), (140, 40)) as terminal,
    ):
        try:
            terminal.wait_for("iteration 2", 300)
            terminal.wait_for(" live")
            terminal.wait_for("running")
            gate.touch()
            terminal.wait_for("✓ 2 done", 300)
            assert training.wait(120) == 0
        finally:
            gate.touch()
            training.terminate()
        terminal.press("b")
        terminal.wait_for("8 of 8 checkpoints scored")
        terminal.press("b", "Enter")
        terminal.wait_for("ended with 0")
    picked = wait_for((tmp_path / "out").read_text)
    iteration, by_ray = (experiment.parent / "best.txt").read_text().split(" ", 1)
    assert picked == by_ray
    restored = subprocess.run([sys.executable, "-c", RESTORE, picked], capture_output=True, text=True)
    assert f"restored at {iteration}" in restored.stdout, restored.stderr[-2000:]


def test_keys_sent_in_one_burst_before_it_has_started_keep_their_order(tmp_path):
    with Terminal(captured(real("ppo_cartpole"), tmp_path / "out")) as terminal:
        terminal.tmux(
            "send-keys", "/lr > 0.011", "BSpace", "Enter", "2mlength", "Enter", "min", "Enter", "b", "Enter"
        )
        terminal.wait_for("ended with 0")
    expected = rltui.load(real("ppo_cartpole")).best_checkpoint("length", "min", where="lr > 0.01")
    assert (tmp_path / "out").read_text() == expected.path
