"""A run that the test itself saves checkpoints in, and a command that scores them."""

import shlex
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

from rltui.evaluation.follow.following import Callbacks, follow
from rltui.evaluation.settings import EvaluationSettings
from rltui.query.question import Question
from tests.support import lines, row, wait_for, write_state

# It prints the checkpoint's number, once no file that $HOLD names is in the way.
COMMAND = shlex.join(["sh", "-c", 'while [ -e "$HOLD" ]; do sleep 0.02; done; cat "$0/state.json"', "{path}"])
SETTINGS = EvaluationSettings(command=COMMAND, episodes=2)


class LiveRun:
    """It has the files of a function trainable with `num_to_keep=1`."""

    def __init__(self, folder, trials=("a",)):
        self.path, self.saved = folder, dict.fromkeys(trials, 0)
        for trial in trials:
            (folder / trial).mkdir(parents=True)
            (folder / trial / "result.json").touch()
        write_state(folder, dict.fromkeys(trials, "RUNNING"), live=True)

    def save(self, plays, trial="a", *, trains=0, files=("state.json", "extra")):
        number = self.saved[trial]
        self.saved[trial] += 1
        checkpoint, partial = self.path / trial / f"checkpoint_{number:06}", self.path.parent / "partial"
        partial.mkdir()
        for name in files:
            (partial / name).write_text(str(plays))
        partial.rename(checkpoint)
        with (self.path / trial / "result.json").open("a") as results:
            results.write(lines([row(number + 1, trial, score=trains, checkpoint_dir_name=checkpoint.name)]))
        shutil.rmtree(self.path / trial / f"checkpoint_{number - 1:06}", ignore_errors=True)
        return checkpoint

    def end(self, *, killed=False):
        write_state(self.path, dict.fromkeys(self.saved, "RUNNING" if killed else "TERMINATED"))


@contextmanager
def following(path, copy=None, settings=SETTINGS, **asked):
    """Follow in a thread. Yield what it has reported so far."""
    seen = SimpleNamespace(played=[], notes=[], status=None, cancel=threading.Event())
    callbacks = Callbacks(
        lambda newcomers, _: seen.played.extend(newcomers),
        lambda status: setattr(seen, "status", status),
        seen.notes.append,
        seen.notes.append,
    )
    with ThreadPoolExecutor() as threads:
        future = threads.submit(
            follow, Question((str(path),), **asked), settings, copy, callbacks, seen.cancel
        )
        seen.final = lambda: future.result(60)
        seen.until = lambda condition: wait_for(lambda: condition() or (future.done() and future.result()))
        seen.until_played = lambda count: seen.until(lambda: len(seen.played) >= count)
        try:
            yield seen
        finally:
            seen.cancel.set()


def held(folder):
    return (folder / "state.json").read_text()


def private_copies(home):
    return sorted(home.glob("following/*/*/*/checkpoint_*"))
