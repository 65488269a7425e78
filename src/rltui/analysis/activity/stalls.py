"""Finds running trials that have not reported for too long, for the doctor, `tail` and the trial table."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rltui.model import Experiment, Status, Trial, metrics

MIN_SILENCE = 90.0  # Seconds. Ray's files lag by 10 s or more, and saving or restoring takes time too.
SILENT_ITERATIONS = 5
FIRST_RESULT_SILENCE = 1800.0
"""Seconds. Before its first result a trial has no iteration time to compare with, so the limit is long."""
_RECENT_ITERATIONS = 20
_PAUSING_SCHEDULERS = ("Population", "PB2", "HyperBand", "MedianStopping", "ResourceChanging")


class Stall(NamedTuple):
    trial: Trial
    silence: float
    """The seconds since its last result."""
    slowest: float | None
    """The seconds that the slowest of its recent iterations took."""


def stalls(experiment: Experiment, trials: Sequence[Trial], now: float) -> Iterator[Stall]:
    """Yield the stalled trials. `trials` must be all the trials of the experiment."""
    if not is_read_from_log(experiment, trials):
        yield from _silent(trials, experiment.started, now)
        return
    # A log's dates are in an unknown time zone, so they can be compared only with each other.
    # Only a result's `timestamp` can be compared with the clock.
    stamped, dated = [], []
    for trial in trials:
        if trial.status is Status.RUNNING and _has_timestamp(trial) and not may_have_waited(trial):
            stamped.append(trial)
        elif trial.updated is not None and (experiment.log_time or not _has_timestamp(trial)):
            dated.append(trial)
    yield from _silent(stamped, None, now)
    # A log that has ended shows how long a trial was silent before that.
    log_time = experiment.log_time or _newest_result(dated)
    yield from _silent(dated, experiment.started, log_time, (Status.RUNNING, Status.INTERRUPTED))


def may_have_waited(trial: Trial) -> bool:
    """Return whether the trial may have been queued or paused since its last result."""
    return trial.updated is None or (trial.experiment.scheduler or "").startswith(_PAUSING_SCHEDULERS)


def is_read_from_log(experiment: Experiment, trials: Sequence[Trial]) -> bool:
    return bool(experiment.notes) and all(trial.path is None for trial in trials)


def start_time(experiment: Experiment, trials: Sequence[Trial]) -> float | None:
    """Return when the experiment started, or None for a log, whose dates are in an unknown time zone."""
    return None if is_read_from_log(experiment, trials) else experiment.started


def _silent(
    trials: Sequence[Trial], started: float | None, now: float, statuses: Sequence[Status] = (Status.RUNNING,)
) -> Iterator[Stall]:
    newest = _newest_result(trials)
    for trial in trials:
        if trial.status not in statuses:
            continue
        # Time before a restore, or spent paused, does not count as silence.
        since = max(started or 0.0, newest if may_have_waited(trial) else trial.updated or 0.0)
        if not since or now - since < MIN_SILENCE:
            continue
        slowest = _slowest_recent_iteration(trial)
        if now - since >= (_limit_without_timings(trial) if slowest is None else SILENT_ITERATIONS * slowest):
            yield Stall(trial, now - (trial.updated or since), slowest)


def _limit_without_timings(trial: Trial) -> float:
    """Return the limit for a trial that has no results, or only the rows of a log's tables."""
    mean = (trial.latest(metrics.TIME_TOTAL) or 0.0) / (trial.iteration or 1)
    return max(FIRST_RESULT_SILENCE, SILENT_ITERATIONS * mean)


def _has_timestamp(trial: Trial) -> bool:
    last = trial.history.last
    return last is not None and trial.updated is not None and trial.updated == last.finite(metrics.TIMESTAMP)


def _newest_result(trials: Sequence[Trial]) -> float:
    return max((trial.updated or 0.0 for trial in trials), default=0.0)


def _slowest_recent_iteration(trial: Trial) -> float | None:
    seconds = trial.history.series(metrics.TIME_THIS_ITERATION).values[-_RECENT_ITERATIONS:]
    return max(filter(math.isfinite, seconds), default=None)
