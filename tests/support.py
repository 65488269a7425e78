"""Real experiments to copy, small ones to write, and the command to run on them."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ARCHIVE = Path(__file__).parent / "fixtures" / "ray" / "experiments.tar.xz"
LONG_AGO = 1_700_000_000


@functools.cache
def real_experiments():
    """The unpacked archive. Tests that change an experiment take a `copy_of` it."""
    folder = Path(tempfile.mkdtemp(prefix="rltui-fixtures-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    set_times(folder, LONG_AGO)
    return folder


def real(name):
    return real_experiments() / (name if "/" in name else f"ray-2.61/{name}")


def copy_of(name, parent):
    return Path(shutil.copytree(real(name), parent / real(name).name))


def trial_folder(experiment, id_ending):
    return next(path for path in sorted(experiment.iterdir()) if f"_{id_ending}_" in path.name)


def set_times(folder, when):
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (when, when), follow_symlinks=False)


def row(iteration, trial_id="a", **metrics):
    stamp = {"training_iteration": iteration, "trial_id": trial_id, "timestamp": LONG_AGO + iteration}
    return {**stamp, "done": False, **metrics}


def lines(rows):
    return "".join(json.dumps(one) + "\n" for one in rows)


def write_trial(experiment, name, scores, *, saved=True, config=None, metric="score"):
    """A function trainable's folder as Ray 2.61 writes it, with a checkpoint at each row."""
    folder = experiment / name
    folder.mkdir(parents=True)
    rows = []
    for at, score in enumerate(scores):
        checkpoint = f"checkpoint_{at:06}" if saved else None
        rows.append(row(at + 1, name, **{metric: score}, checkpoint_dir_name=checkpoint, config=config or {}))
        if checkpoint:
            (folder / checkpoint).mkdir()
            (folder / checkpoint / "state.json").write_text(json.dumps(score))
    (folder / "result.json").write_text(lines(rows))
    set_times(folder, LONG_AGO)
    return folder


def rltui(*arguments, **options):
    """The real command, in a process of its own."""
    words = [sys.executable, "-m", "rltui", *map(str, arguments)]
    done = subprocess.run(
        words, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300, **options
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def answer(*arguments):
    """A command's JSON, which must be strict."""
    done = rltui(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, parse_constant=lambda name: 1 / 0)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
