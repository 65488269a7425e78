"""How close trials are to their stop criteria, and whether they have stalled."""

from rltui.analysis.activity.stalls import may_have_waited, stalls
from rltui.model import Snapshot, Status, Trial, metrics

_COUNTERS = frozenset({metrics.ITERATION, metrics.TIME_TOTAL, "episodes_total", *metrics.ENV_STEPS})


def progress(trial: Trial) -> float | None:
    """Return the fraction done of the nearest stop criterion. Scores are ignored: they may never be met."""
    last = trial.history.last
    shares = [
        ((last.finite(name) if last is not None else None) or 0) / limit
        for name, limit in trial.stop.items()
        if limit > 0 and (name in _COUNTERS or name.endswith("_lifetime"))
    ]
    return min(max(shares), 1.0) if shares else None


def overall_progress(snapshot: Snapshot) -> tuple[float, float | None] | None:
    """Return the fraction of the live experiments that is done, and an estimate of the seconds left."""
    live = [experiment for experiment in snapshot.experiments if experiment.live]
    trials = [trial for trial in snapshot.trials if trial.experiment.live]
    shares = [progress(trial) if trial.status.unfinished else 1.0 for trial in trials]
    if not any(trial.status.unfinished and progress(trial) is not None for trial in trials):
        return None
    planned = max(len(trials), sum(experiment.planned_trials or 0 for experiment in live))
    done = sum(share or 0 for share in shares)
    pace = sum(
        share / seconds
        for trial, share in zip(trials, shares, strict=True)
        if share and trial.status is Status.RUNNING and (seconds := trial.latest(metrics.TIME_TOTAL))
    )
    return done / planned, (planned - done) / pace if pace else None


def is_stalled(trial: Trial, now: float) -> bool:
    """Return whether the trial has stalled, or False if only the other trials could tell."""
    if trial.status is not Status.RUNNING or may_have_waited(trial):
        return False
    return any(stalls(trial.experiment, [trial], now))
