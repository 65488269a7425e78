"""How close trials are to their stop criteria, and whether they have stalled."""

from collections.abc import Sequence

from rltui.analysis.activity.stalls import may_have_waited, stalls
from rltui.model import Snapshot, Status, Trial, metrics

_COUNTERS = frozenset({metrics.ITERATION, metrics.TIME_TOTAL, "episodes_total", *metrics.ENV_STEPS})
_RECENT = 30  # The pace comes from this many trials, so that it recovers from a pause before a restore.


def progress(trial: Trial) -> float | None:
    """Return the fraction done of the nearest stop criterion. Scores are ignored: they may never be met."""
    last = trial.history.last
    shares = [
        ((last.finite(name) if last is not None else None) or 0) / limit
        for name, limit in trial.stop.items()
        if limit > 0 and (name in _COUNTERS or name.endswith("_lifetime"))
    ]
    return min(max(shares), 1.0) if shares else None


def trials_started(snapshot: Snapshot) -> tuple[int, int | None]:
    """Return how many trials have started, and how many there will be if that is known."""
    started, planned, known = 0, 0, True
    for experiment in snapshot.experiments:
        trials = [trial for trial in snapshot.trials_of(experiment) if not trial.replaced_by]
        started += sum(trial.status is not Status.PENDING for trial in trials)
        planned += max(experiment.planned_trials or 0, len(trials))
        known &= experiment.planned_trials is not None or not experiment.live
    return started, planned if known else None


def overall_progress(snapshot: Snapshot) -> tuple[float, float | None] | None:
    """Return the fraction of the live experiments that is done, and an estimate of the seconds left."""
    live = [experiment for experiment in snapshot.experiments if experiment.live]
    trials = [trial for trial in snapshot.trials if trial.experiment.live]
    planned = max(len(trials), sum(experiment.planned_trials or 0 for experiment in live))
    ended = [trial for trial in trials if not trial.status.unfinished]
    shares = {trial: _share_done(trial) for trial in trials if trial.status.unfinished}
    done = len(ended) + sum(share or 0 for share in shares.values())
    if any(share is not None for share in shares.values()) and not any(t.stopped_early for t in ended):
        running = [
            (share, share / seconds)
            for trial, share in shares.items()
            if share and trial.status is Status.RUNNING and (seconds := trial.latest(metrics.TIME_TOTAL))
        ]
        if running:
            return done / planned, _seconds_left(running, planned - len(ended) - len(running))
        pace = _recent_pace(ended, trials)  # between two waves of trials
    elif ended and len(ended) < planned and all(experiment.planned_trials for experiment in live):
        pace = _recent_pace(ended, trials)  # no trial's length is known before it ends
    else:
        return None
    return done / planned, (planned - done) / pace if pace else None


def _seconds_left(running: Sequence[tuple[float, float]], waiting: int) -> float:
    """Return when the last trial ends, given each running trial's share done and its share per second.

    The waiting trials take the slots as they come free, and are as long as the running ones are on average.
    """
    free_at = sorted((1 - share) / pace for share, pace in running)
    length = sum(1 / pace for _, pace in running) / len(running)
    waves, rest = divmod(waiting, len(running))
    return waves * length + max(free_at[-1], free_at[rest - 1] + length if rest else 0)


def _share_done(trial: Trial) -> float | None:
    """Return `progress`, or else the fraction of the scheduler's full length."""
    limit = trial.experiment.max_t
    if (share := progress(trial)) is not None or limit is None or limit[1] <= 0:
        return share
    return min((trial.latest(limit[0]) or 0) / limit[1], 1.0)


def _recent_pace(ended: Sequence[Trial], trials: Sequence[Trial]) -> float:
    """Return how many trials have lately ended per second, or 0 if that is not known."""
    spans = sorted((t.updated, t.latest(metrics.TIME_TOTAL) or 0) for t in ended if t.updated)[-_RECENT:]
    first_start = min((end - seconds for end, seconds in spans), default=0)
    elapsed = max(trial.updated or 0 for trial in trials) - first_start
    return len(spans) / elapsed if len(spans) > 1 and elapsed > 0 else 0


def is_stalled(trial: Trial, now: float) -> bool:
    """Return whether the trial has stalled, or False if only the other trials could tell."""
    if trial.status is not Status.RUNNING or may_have_waited(trial):
        return False
    return any(stalls(trial.experiment, [trial], now))
