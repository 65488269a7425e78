"""Turns trials and checkpoints into plain dicts, for the commands' JSON and the API's tables."""

from typing import Any

from rltui.analysis.activity.tracebacks import exception_line
from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.objectives import pareto_front
from rltui.analysis.ranking.rank import RankedCheckpoint, RankedTrial, Ranking
from rltui.model import Snapshot, Status, Trial


def ranking_fields(ranking: Ranking) -> dict[str, Any]:
    return {"metric": ranking.metric.name if ranking.metric else None, "mode": ranking.mode}


def trial_fields(entry: RankedTrial, snapshot: Snapshot) -> dict[str, Any]:
    trial = entry.trial
    return {
        "id": trial.id,
        "experiment": trial.experiment.name,
        "path": trial.path,
        "status": trial.status.value,
        "iteration": trial.iteration,
        "env_steps": trial.env_steps,
        "value": entry.value,
        "params": dict(trial.params),
        "checkpoints": trial.checkpoint_count,
        "error": exception_line(trial) if trial.status is Status.ERROR else None,
        "name": trial.name,
        "stopped_early": trial.stopped_early,
        "replaced_by": trial.replaced_by,
        "pareto": pareto_front(snapshot).get(trial.key),
    }


def checkpoint_fields(entry: RankedCheckpoint) -> dict[str, Any]:
    return {
        "path": entry.path,
        "experiment": entry.trial.experiment.name,
        "trial": entry.trial.id,
        "iteration": entry.checkpoint.iteration,
        "value": entry.value,
        "evidence": entry.checkpoint.evidence,
    }


def last_values(trial: Trial) -> dict[str, float]:
    """Return each metric's newest value. Episode statistics skip the iterations where no episode ended."""
    history = trial.history
    rows = {name: named(name).newest(history) or history.newest(name) for name in sorted(history.names)}
    return {name: row[name] for name, row in rows.items() if row is not None}
