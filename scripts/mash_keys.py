"""Press random keys in every tab of the real TUI, while a writer changes the experiment. It needs tmux.

    python -m scripts.mash_keys [--keys 300] [--seed 0]

It fails if rltui logs a fault, exits with an error, or stops answering. Keys that play a checkpoint are
among them, so with Ray installed it restores the demo's checkpoints.
"""

import argparse
import random
import shutil
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from rltui.demo.recording import DEMOS
from rltui.demo.replay import replaying
from rltui.tui.actions import TABS
from tests.terminal import Terminal

_COMMON = [*"jkjkhlgGbBaCymsSunHLWxYvvTzrt0+-=!<>[]?:o", "Space", "Space", "Tab", "Enter", "Enter", "NPage"]
_KEYS = [*_COMMON * 4, *["Escape"] * 30, *["/"] * 4, *"eEFwV", *["resize"] * 6]
_SIZES = [(80, 24), (170, 50), (120, 35), (50, 12), (20, 5), (250, 70)]
_KEYS_PER_VISIT = 12


def disturb(experiment, chance):
    """Change a trial's files as Ray, a crash or a user might."""
    results = chance.choice(sorted(experiment.glob("*/result.json")))
    trial, content = results.parent, results.read_bytes()
    match chance.choice(["prune", "rewrite", "restart", "half a line", "fail", "remove"]):
        case "prune":
            shutil.rmtree(chance.choice(sorted(trial.glob("checkpoint_*"))))
        case "rewrite":
            results.write_bytes(b"")
            time.sleep(0.3)
            results.write_bytes(content)
        case "restart":
            results.write_bytes(content + content.partition(b"\n")[0] + b"\n")
        case "half a line":
            results.write_bytes(content + content[:200])
        case "fail":
            (trial / "error.txt").write_text("Traceback (most recent call last):\nValueError: [bold]bad[/\n")
        case "remove" if chance.random() < 0.3:
            shutil.rmtree(trial)


@contextmanager
def disturbing(experiment, seed):
    stopped, chance = threading.Event(), random.Random(seed)

    def write():
        while not stopped.wait(1):
            with suppress(OSError, IndexError):
                disturb(experiment, chance)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def mash(experiment, work, chance, count):
    """Press up to `count` keys, and return how many. A key that prints a path ends the TUI sooner."""
    # Random text reaches the prompts, so it must find no program to run and no folder outside `work`.
    command = f"cd {work} && PATH=/nonexistent {sys.executable} -m rltui {experiment}"
    with Terminal(command, RLTUI_HOME=work / "home") as terminal:
        terminal.wait_for("Trials")
        for pressed in range(count):
            key = chance.choice(_KEYS)
            if pressed % _KEYS_PER_VISIT == 0:
                terminal.press("Escape", "Escape", str(chance.randrange(len(TABS)) + 1))
            if key == "resize":
                width, height = chance.choice(_SIZES)
                terminal.tmux("resize-window", "-x", str(width), "-y", str(height))
            elif key == "/":
                terminal.press("Escape", "Escape", "Escape", key)
            else:
                terminal.press(key)
            if "ended with" in terminal.capture("-J"):
                break
        else:
            terminal.tmux("resize-window", "-x", "100", "-y", "30")
            terminal.press(*["Escape"] * 4, "q")
        terminal.wait_for("ended with 0", seconds=20)
    return pressed + 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keys", type=int, default=300, help="for each of the two demos")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    for demo in DEMOS.values():
        with tempfile.TemporaryDirectory() as folder, replaying(f"{folder}/runs", 0.3, demo) as experiment:
            work, left = Path(folder), options.keys
            with disturbing(Path(experiment), options.seed):
                while left:
                    left -= mash(experiment, work, chance, left)
            if (faults := work / "home" / "faults.log").exists():
                sys.exit(faults.read_text())
        print(f"{demo.name}: {options.keys} keys, no fault", flush=True)


if __name__ == "__main__":
    main()
