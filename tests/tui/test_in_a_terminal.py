import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rltui
from tests.support import played, real, wait_for, write_trial
from tests.terminal import Terminal

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(shutil.which("tmux") is None, reason="tmux is not installed"),
]

RLTUI = shlex.join([sys.executable, "-m", "rltui"])
DRIVER_STATE = ("experiment_state", "basic-variant-state")
RESTORE = """
import sys, ray
from ray.rllib.algorithms.algorithm import Algorithm
ray.init(address="local", num_cpus=1, include_dashboard=False)
print("restored at", Algorithm.from_checkpoint(sys.argv[1]).iteration)
"""
# The command, with copying slowed down to a byte at a time.
SLOW_COPIES = """
import time
from rltui.cli.main import main
from rltui.storage.local import LocalStorage
read = LocalStorage.read
def slow(self, path, start=0, length=None):
    if path.endswith("weights"):
        time.sleep(0.05)
        length = 1
    return read(self, path, start, length)
LocalStorage.read = slow
main()
"""


def with_pid(command, file):
    """Return a shell line that writes the command's process id to a file."""
    return shlex.join(["bash", "-c", f"echo $$ > {shlex.quote(str(file))}; exec {command}"])


def captured(path, into):
    return f'ckpt=$({RLTUI} {shlex.quote(str(path))}) && printf %s "$ckpt" > {shlex.quote(str(into))}'


def test_it_behaves_like_fzf_when_stdout_is_captured(tmp_path):
    with Terminal(captured(real("ppo_cartpole"), tmp_path / "out"), (132, 40)) as terminal:
        terminal.wait_for("282.2", "─" * 80)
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
        terminal.wait_for(" live", "running")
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
            terminal.wait_for("iteration 2", seconds=300)
            terminal.wait_for(" live")
            terminal.wait_for("running")
            gate.touch()
            terminal.wait_for("✓ 2 done", seconds=300)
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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_restores_the_terminal_and_sets_the_exit_code(tmp_path, number):
    command = with_pid(f"{RLTUI} {real('pbt')}", tmp_path / "pid")
    with Terminal(f'before=$(stty -g); {command}; echo "code $?"; test "$before" = "$(stty -g)"') as terminal:
        modes = ("display-message", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}")
        terminal.wait_for("20.16")
        terminal.press("?")
        assert terminal.tmux(*modes).split() == ["1", "1", "0"]
        os.kill(int((tmp_path / "pid").read_text()), number)
        screen = terminal.wait_for("ended with")
        assert screen.split()[-5:] == ["code", str(128 + number), "ended", "with", "0"]
        assert terminal.tmux(*modes).split() == ["0", "0", "1"]


@pytest.mark.parametrize("ending", ["q", "SIGTERM", "SIGHUP", "closing the terminal"])
def test_ending_during_a_copy_leaves_nothing_behind(tmp_path, ending):
    trial = write_trial(tmp_path / "sweep", "a", [1])
    (trial / "checkpoint_000000" / "weights").write_bytes(bytes(10_000))
    (out := tmp_path / "out").mkdir()
    command = with_pid(shlex.join([sys.executable, "-c", SLOW_COPIES, str(trial.parent)]), tmp_path / "pid")
    with Terminal(command) as terminal:
        terminal.wait_for("1 trial")
        terminal.press("b")
        terminal.wait_for("All trials")
        terminal.press("Enter")
        terminal.wait_for("Point a symlink")
        terminal.press("c", str(out / "kept"), "Enter")
        wait_for(lambda: list(out.iterdir()))
        pid = int((tmp_path / "pid").read_text())
        if ending == "closing the terminal":
            terminal.tmux("respawn-pane", "-k", "sleep 900")
            wait_for(lambda: not is_running(pid), 20)
        else:
            terminal.press("q") if ending == "q" else os.kill(pid, getattr(signal, ending))
            assert "was cancelled. Nothing was written." in terminal.wait_for("ended with")
    assert not list(out.iterdir())


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_saving_on_a_full_disk_leaves_nothing_behind(tmp_path):
    with Terminal(f"cd {tmp_path}; ulimit -f 4; {RLTUI} {real('pbt')}") as terminal:
        terminal.wait_for("20.16")
        terminal.press("W", "Enter", "Enter")
        terminal.wait_for("Cannot write")
        assert not list(tmp_path.iterdir())


@pytest.mark.ray
def test_the_best_checkpoint_of_a_live_sweep_plays_after_importing_its_unguarded_script(tmp_path):
    script = Path(shutil.copy(Path(__file__).with_name("unguarded_sweep.py"), tmp_path / "train.py"))
    experiment = tmp_path / "results" / "sweep"

    def files():
        # The driver keeps rewriting its own state while the sweep is live.
        return {
            path: path.is_file() and not path.name.startswith(DRIVER_STATE) and path.read_bytes()
            for path in experiment.rglob("*")
        }

    with (
        open(tmp_path / "training.log", "w") as log,
        subprocess.Popen([sys.executable, script], stdout=log, stderr=log) as training,
        Terminal(f"cd {tmp_path}; {RLTUI} {experiment}", (80, 24)) as terminal,
    ):
        try:
            wait_for(lambda: len(list(tmp_path.glob("paused-*"))) == 2 or training.poll() is not None, 300)
            wait_for(
                lambda: sum(file.read_text().count("\n") for file in experiment.glob("*/result.json")) == 4
            )
            terminal.wait_for(" live")
            terminal.press("2")
            terminal.wait_for("4 of 4 checkpoints scored")
            best, before = Path(rltui.load(experiment).best_checkpoint().path), files()
            terminal.press("b", "e")
            terminal.wait_for("Run the training script?", "train.py", seconds=300)
            terminal.press("Enter")
            # The calls that were skipped must show without scrolling.
            terminal.wait_for("more episodes ·", best.name, "rmtree", seconds=300)
            assert files() == before
            assert list(played(map(str, experiment.glob("*/checkpoint_*")))) == [str(best)]
            assert training.poll() is None
            (tmp_path / "go-on").touch()
            assert training.wait(300) == 0
        finally:
            (tmp_path / "go-on").touch()
            training.terminate()
