"""Finds the events between two snapshots. Unchanged trials are the same object in both, and are skipped."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from rltui.analysis.activity.stalls import stalls
from rltui.model import NO_ROWS, Checkpoint, History, Mode, Row, Snapshot, Status, Trial
from rltui.model.metrics import TIMESTAMP

_REORDERED_ROWS = 200
"""How far back DI-engine's logs, which are flushed at different times, may insert a row."""


class Kind(str, Enum):
    RESULT = "result"
    BEST = "best"
    CHECKPOINT = "checkpoint"
    ERROR = "error"
    STALLED = "stalled"
    DONE = "done"


@dataclass(frozen=True)
class Event:
    kind: Kind
    trial: Trial | None
    """None for the event that all experiments have finished."""
    row: Row | None = None
    checkpoint: Checkpoint | None = None
    silence: float | None = None
    """For a stall, the seconds since the last result."""


def changes(before: Snapshot, after: Snapshot, kinds: Collection[Kind] = frozenset(Kind)) -> list[Event]:
    """Return the new results, checkpoints, failures and finishes, oldest first."""
    if before is after:
        return []
    unchanged = set(before.trials)
    changed = [trial for trial in after.trials if trial not in unchanged]
    earlier = {trial.key: trial for trial in before.trials} if changed else {}
    timed = [pair for trial in changed for pair in _timed_events(earlier.get(trial.key), trial, kinds)]
    events = [event for _, event in sorted(timed, key=lambda pair: pair[0])]
    if Kind.DONE in kinds and before.live and not after.live:
        events.append(Event(Kind.DONE, None))
    return events


def alarms(before: Snapshot, after: Snapshot) -> list[Event]:
    """Return the events that ring the bell: a running trial's failure, and the end of the experiment."""
    if not before.live:
        return []
    events = changes(before, after, (Kind.ERROR, Kind.DONE))
    # An old failure that has only just been read must not ring the bell.
    unfinished = {trial.key for trial in before.trials if trial.status.unfinished}
    return [e for e in events if e.trial is None or (e.kind is Kind.ERROR and e.trial.key in unfinished)]


class BestSoFar:
    """Tracks the best value for each env, because returns from different envs are not comparable."""

    def __init__(self, mode: Mode) -> None:
        self._sign = 1 if mode == "max" else -1
        self._best: dict[str | None, float] = {}

    def beaten_by(self, value: float | None, env: str | None) -> bool:
        """Record a value, and return whether it beats the best so far. The first value does not."""
        best = self._best.get(env)
        if value is None or (best is not None and self._sign * value <= best):
            return False
        self._best[env] = self._sign * value
        return best is not None


class Stalls:
    """Reports each stall once."""

    def __init__(self) -> None:
        self._reported: set[tuple[str, float | None]] = set()

    def new(self, snapshot: Snapshot, now: float) -> list[Event]:
        events = []
        for experiment in (experiment for experiment in snapshot.experiments if experiment.live):
            trials = [trial for trial in snapshot.trials if trial.experiment.path == experiment.path]
            for trial, silence, _ in stalls(experiment, trials, now):
                if (trial.key, trial.updated) not in self._reported:
                    self._reported.add((trial.key, trial.updated))
                    events.append(Event(Kind.STALLED, trial, silence=silence))
        return events


def _timed_events(old: Trial | None, new: Trial, kinds: Collection[Kind]) -> Iterator[tuple[float, Event]]:
    """Yield a trial's events with times that never decrease, so that sorting by time keeps their order."""
    time = 0.0
    saved = _new_checkpoints(old, new) if Kind.CHECKPOINT in kinds else []
    if Kind.RESULT in kinds:
        for row in _new_rows(old.history if old else NO_ROWS, new):
            while saved and (saved[0].iteration or 0) < (row.iteration or 0):
                yield time, Event(Kind.CHECKPOINT, new, checkpoint=saved.pop(0))
            time = max(time, row.finite(TIMESTAMP) or 0)
            yield time, Event(Kind.RESULT, new, row)
    time = time or new.updated or 0
    for checkpoint in saved:
        yield time, Event(Kind.CHECKPOINT, new, checkpoint=checkpoint)
    if Kind.ERROR in kinds and _failed(old, new):
        yield time, Event(Kind.ERROR, new)
    if Kind.DONE in kinds and new.status is Status.TERMINATED and (not old or old.status is not new.status):
        yield time, Event(Kind.DONE, new)


def _new_rows(old: History, trial: Trial) -> Iterable[Row]:
    new = trial.history
    if trial.experiment.producer != "di-engine":
        return map(new.row, range(_first_new_row(old, new), len(new)))

    def fingerprint(row: Row) -> tuple[str, float | None, float | None]:
        name = next(iter(row), "")
        return name, row.finite(name), row.finite(TIMESTAMP)

    start = max(min(len(old), len(new)) - _REORDERED_ROWS, 0)
    known = {fingerprint(old.row(at)) for at in range(max(start - _REORDERED_ROWS, 0), len(old))}
    return [row for row in map(new.row, range(start, len(new))) if fingerprint(row) not in known]


def _first_new_row(old: History, new: History) -> int:
    if old.last is None:
        return 0
    iteration, seen = old.last.iteration, len(old)
    if old.complete and seen <= len(new) and (iteration is None or new.row(seen - 1).iteration == iteration):
        return seen
    # The positions do not match: only the last row had been read, or the file was replaced.
    first = len(new)
    while first and (new.row(first - 1).iteration or 0) > (iteration or 0):
        first -= 1
    return first


def _new_checkpoints(old: Trial | None, new: Trial) -> list[Checkpoint]:
    if old is not None and old.checkpoints is None:
        return []
    known = {checkpoint.path for checkpoint in (old and old.checkpoints) or ()}
    return [checkpoint for checkpoint in new.checkpoints or () if checkpoint.path not in known]


def _failed(old: Trial | None, new: Trial) -> bool:
    """Return whether there is a new failure. Its text and its status may arrive apart, but it counts once."""
    if old is None:
        return new.status is Status.ERROR or bool(new.error)
    if old.status is Status.ERROR:
        return False
    return (bool(new.error) and new.error != old.error) or (new.status is Status.ERROR and not old.error)
