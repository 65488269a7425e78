"""Real experiments to copy, small ones to write, and the command to run on them."""

import atexit
import contextlib
import functools
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from unittest import mock

ARCHIVE = Path(__file__).parent / "fixtures" / "ray" / "experiments.tar.xz"
LONG_AGO = 1_700_000_000


@functools.cache
def real_experiments(packed=ARCHIVE):
    """The unpacked archive. Tests that change an experiment take a `copy_of` it."""
    folder = Path(tempfile.mkdtemp(prefix="rltui-fixtures-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(packed) as archive:
        archive.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    set_times(folder, LONG_AGO)
    return folder


def real(name):
    return real_experiments() / (name if "/" in name else f"ray-2.61/{name}")


def scenario(name):
    """A real sweep of Ray 2.61, written as users write them."""
    return real_experiments(ARCHIVE.with_name("scenarios.tar.xz")) / "scenarios" / name


def case(name):
    """A small made-up input in the shape of a public report. Its `expected.txt` has the right answer."""
    return real_experiments(ARCHIVE.with_name("cases.tar.xz")) / "cases" / name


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


def run(*arguments):
    """As `rltui`, but in this process, which is much quicker."""
    from rltui.cli.main import _run

    words, out, err = ["rltui", *map(str, arguments)], io.StringIO(), io.StringIO()
    with mock.patch("sys.argv", words), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = _run()
    return subprocess.CompletedProcess(words, code, out.getvalue(), err.getvalue())


def ask(*arguments):
    """As `answer`, but in this process."""
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, parse_constant=lambda name: 1 / 0)


def refusal(code, *arguments):
    """The message of a command that must exit so and print no result."""
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (code, ""), done.stderr
    return done.stderr


def write_rows(folder, rows, checkpoints=()):
    """A trial folder with just these rows, and checkpoints of these numbers."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(lines(rows))
    for number in checkpoints:
        write_checkpoint(folder / f"checkpoint_{number:06}")
    set_times(folder, LONG_AGO)
    return folder


def write_checkpoint(folder, iteration=None):
    """With an iteration, it has the files by which RLlib's are known."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights").write_text("weights")
    if iteration is not None:
        (folder / "algorithm_state.pkl").write_bytes(pickle.dumps({"training_iteration": iteration}))
        (folder / "rllib_checkpoint.json").write_text('{"ray_version": "2.61.0"}')
    set_times(folder, LONG_AGO)
    return folder


def write_state(experiment, statuses, *, live=False):
    """A state file that gives each trial folder's status, and nothing else."""
    trials = [{"trial_id": name, "relative_logdir": name, "status": s} for name, s in statuses.items()]
    state = {"trial_data": [[json.dumps(t), "{}"] for t in trials], "runner_data": {}, "stats": {}}
    experiment.mkdir(parents=True, exist_ok=True)
    path = experiment / "experiment_state-2023-11-14_22-13-20.json"
    path.write_text(json.dumps(state))
    os.utime(path, (time.time() - 5 if live else LONG_AGO,) * 2)
    return path


def remove(folder, *patterns):
    for path in [path for pattern in patterns for path in folder.rglob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@functools.cache
def truths():
    """The name of each real experiment that has a truth file, for `real`."""
    with tarfile.open(ARCHIVE) as archive:
        names = [name.removeprefix("./") for name in archive.getnames() if name.endswith(".truth.json")]
    return sorted(name.removesuffix(".truth.json") for name in names)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def store_episodes(checkpoint, scores, *, mode="max", group="greedy"):
    """Store results as if the checkpoint had played seeds 0, 1, 2… with these scores."""
    from rltui.userdata import evaluations
    from rltui.userdata.records import Conditions, Episode

    path, episodes = str(checkpoint), {seed: Episode(score, 5) for seed, score in enumerate(scores)}
    conditions = Conditions(group, group, group, mode)
    addition = evaluations.Addition(episodes)
    evaluations.add_episodes(path, evaluations.identify(path), conditions, addition, lambda _: (None, None))


def played(paths):
    """Return the stored result of each of these checkpoints, as the picker sees it."""
    from rltui.userdata.evaluations import stored_results
    from rltui.userdata.played import played_among

    paths = list(paths)
    return played_among(stored_results(paths), paths)
