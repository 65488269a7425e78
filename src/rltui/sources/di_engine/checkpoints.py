"""Link each file in `ckpt/` to the evaluation at which it was saved, if there was one.

`ckpt_best` has the evaluation at which the learner's log last saved it. Without that log it has the latest
run's first highest, as `eval` always does. Neither has a value if the logs end early, or while the file is
older than the evaluation that will replace it. `iteration_N` has the evaluation at iteration N; after a
rerun, the learner's log must tell which run wrote the file.
"""

import math
import re
from itertools import pairwise

from rltui.model import Checkpoint, Evidence
from rltui.sources.di_engine.records import CONVERGED, REACHED_LIMIT, REWARD, SAVED, RunRecord
from rltui.sources.di_engine.timeline import Attempt
from rltui.storage import Storage, name_of, parent_of

FINAL, INTERRUPT = "ckpt/final.pth.tar", "ckpt/ckpt_interrupt.pth.tar"
_SERIAL_BEST, _MIDDLEWARE_BEST = "ckpt/ckpt_best.pth.tar", "ckpt/eval.pth.tar"
_NUMBERED = re.compile(r"(ckpt[^/]*)/iteration_(\d{1,18})\.pth\.tar")
# Text logs have whole seconds, so the evaluation that caused a save is at most this much earlier.
_SAVE_SECONDS = 2
# A file written this long after the last event may be for an evaluation that was not flushed yet.
# A later time than the second value means that the file is a copy.
_UNFLUSHED_SECONDS = (5, 300)

ONE_UPDATE_LATE = "DI-engine saved these weights one update after the evaluation that gives their value."
ONE_ROUND_LATE = (
    "DI-engine's usual loop trains one more round between an evaluation and saving eval.pth.tar, "
    "so these weights may score differently."
)


def short_name(path: str) -> str:
    return f"{name_of(parent_of(path))}/{name_of(path)}"


def is_cut_short(storage: Storage, path: str) -> bool:
    """Return whether a file is empty, or is one of torch's zip archives and lacks its end record."""
    size = stat.size if (stat := storage.stat(path)) else 0
    is_zip = b"PK\3\4".startswith(storage.read(path, 0, 4))
    return is_zip and b"PK\5\6" not in storage.read(path, max(size - 22, 0))


def linked(files: dict[str, float], attempts: list[Attempt], *, zone_known: bool) -> tuple[Checkpoint, ...]:
    """Return the checkpoints, oldest first. `files` maps paths to modification times."""
    linker = _Linker(attempts, list(map(short_name, files)), zone_known)
    found = [linker.checkpoint(path, saved) for path, saved in files.items()]
    return tuple(sorted(found, key=lambda c: (math.inf if c.iteration is None else c.iteration, c.saved)))


class _Linker:
    def __init__(self, attempts: list[Attempt], names: list[str], zone_known: bool) -> None:
        self._zone_known = zone_known
        self._attempts = attempts
        self._saves = {save.checkpoint: (at, save) for at in attempts for save in at.marks(SAVED)}
        self._evaluated = {id(at): {e.iteration: e for e in at.evaluations} for at in attempts}
        self._converged = {id(at) for at in attempts if at.marks(CONVERGED)}
        numbered = filter(None, map(_NUMBERED.fullmatch, names))
        self._highest_file = max((int(found[2]) for found in numbered if found[1] == "ckpt"), default=0)

    def checkpoint(self, path: str, saved: float) -> Checkpoint:
        name = short_name(path)
        if found := _NUMBERED.fullmatch(name):
            return self._numbered(path, saved, int(found[2]))
        if name in (_SERIAL_BEST, _MIDDLEWARE_BEST):
            return self._best(path, saved)
        if name == FINAL and self._attempts:
            limits = self._attempts[-1].marks(REACHED_LIMIT)
            if limits and limits[-1].iteration is not None:
                return Checkpoint(path, limits[-1].iteration, "record", saved=saved)
        return Checkpoint(path, None, "guess", saved=saved)

    def _numbered(self, path: str, saved: float, iteration: int) -> Checkpoint:
        unscored, name = Checkpoint(path, iteration, "number", saved=saved), short_name(path)
        # Only the main learner is evaluated. After a rerun, the log must say which attempt saved the file.
        if not name.startswith("ckpt/") or (name not in self._saves and len(self._attempts) != 1):
            return unscored
        attempt = self._saves[name][0] if name in self._saves else self._attempts[0]
        evaluation = self._evaluated[id(attempt)].get(iteration)
        # A middleware event carries the iteration of the round after its evaluation.
        if evaluation is None or (evaluation.middleware and evaluation.from_events):
            return unscored
        stopped_here = id(attempt) in self._converged and iteration == attempt.evaluations[-1].iteration
        caveat = "" if evaluation.middleware or stopped_here else ONE_UPDATE_LATE
        return Checkpoint(path, iteration, "number", attempt.rows[id(evaluation)], saved, caveat)

    def _best(self, path: str, saved: float) -> Checkpoint:
        """Link the file that DI-engine overwrites at each new best evaluation."""
        name = short_name(path)
        attempt = next((attempt for attempt in reversed(self._attempts) if attempt.evaluations), None)
        if name in self._saves:
            attempt, save = self._saves[name]
            evaluation = _evaluation_saved(attempt.evaluations, save)
        else:
            evaluation = _first_highest(attempt.evaluations) if attempt else None
        if (
            attempt is None
            or evaluation is None
            or evaluation.middleware != (name == _MIDDLEWARE_BEST)
            or self._logs_end_early(saved)
            or (evaluation is attempt.evaluations[-1] and self._is_older(saved, evaluation))
        ):
            return Checkpoint(path, None, "guess", saved=saved)
        evidence: Evidence = "record" if name in self._saves else "row"
        caveat = ONE_ROUND_LATE if evaluation.middleware else ""
        return Checkpoint(path, evaluation.iteration, evidence, attempt.rows[id(evaluation)], saved, caveat)

    def _is_older(self, saved: float, evaluation: RunRecord) -> bool:
        """Return whether the file predates the evaluation. The save comes up to a round later, or never."""
        began = self._attempts[0].records[0].time
        return self._zone_known and began <= saved < evaluation.time - _SAVE_SECONDS

    def _logs_end_early(self, saved: float) -> bool:
        """Return whether there may have been evaluations that the logs do not hold."""
        evaluations = [evaluation for attempt in self._attempts for evaluation in attempt.evaluations]
        if evaluations[-1].from_events:
            newest = max(record.time for record in self._attempts[-1].records)
            if _UNFLUSHED_SECONDS[0] < saved - newest < _UNFLUSHED_SECONDS[1]:
                return True
        iterations = [evaluation.iteration for evaluation in evaluations if evaluation.iteration is not None]
        if not iterations:
            return False
        logged = max(record.iteration or 0 for attempt in self._attempts for record in attempt.records)
        # With a single evaluation, its interval is unknown: the other workers tell how far the logs go.
        interval = max((after - before for before, after in pairwise(iterations)), default=logged)
        return self._highest_file > max(iterations) + 2 * max(interval, 0)


def _first_highest(evaluations: list[RunRecord]) -> RunRecord | None:
    saving = [evaluation for evaluation in evaluations if evaluation.values[REWARD] > -math.inf]
    return max(saving, key=lambda evaluation: evaluation.values[REWARD], default=None)


def _evaluation_saved(evaluations: list[RunRecord], save: RunRecord) -> RunRecord | None:
    """Return the evaluation that caused a save, by time: a second evaluator may save over a better best."""
    # An event's time is exact, and the text's is rounded down.
    before = [e for e in evaluations if (math.floor(e.time) if e.from_events else e.time) <= save.time]
    just_before = [e for e in before if e.time >= save.time - _SAVE_SECONDS]
    found = _first_highest(just_before or before[-1:])
    if found is None or (not just_before and found is not _first_highest(before)):
        return None
    if not just_before and found.from_events and len(before) == len(evaluations):
        return None  # the event of the evaluation that was saved may be unflushed
    later = _first_highest(evaluations[len(before) :])
    return None if later and later.values[REWARD] > found.values[REWARD] else found
