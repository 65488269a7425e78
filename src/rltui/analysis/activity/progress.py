"""How far trials are toward their stop criteria, and whether they still move."""

from __future__ import annotations

from rltui.analysis.activity.stalls import may_have_waited, stalls
from rltui.model import metrics
from rltui.model.experiment import Snapshot, Status, Trial

_COUNTERS = frozenset({metrics.ITERATION, metrics.TIME_TOTAL, "episodes_total", *metrics.ENV_STEPS})


def progress(trial: Trial) -> float | None:
    """The share done of the nearest criterion. Only counters tell; a score may never be reached."""
    last = trial.history.last
    shares = [
        ((last.finite(name) if last is not None else None) or 0) / limit
        for name, limit in trial.stop.items()
        if limit > 0 and (name in _COUNTERS or name.endswith("_lifetime"))
    ]
    return min(max(shares), 1.0) if shares else None


def overall_progress(snapshot: Snapshot) -> tuple[float, float | None] | None:
    """The share of the live experiments that is done, and the seconds left at the pace so far."""
    live = [experiment for experiment in snapshot.experiments if experiment.live]
    trials = [trial for trial in snapshot.trials if trial.experiment.live]
    shares = [progress(trial) if trial.status.unfinished else 1.0 for trial in trials]
    measurable = any(
        t.status.unfinished and share is not None for t, share in zip(trials, shares, strict=True)
    )
    if not measurable:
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
    """As far as the trial alone shows."""
    if trial.status is not Status.RUNNING or may_have_waited(trial):
        return False
    return any(stalls(trial.experiment, [trial], now))
