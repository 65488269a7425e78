"""Decides which results of rltui 1.0 are wrong, and which of the others can stand in for new episodes."""

from typing import TYPE_CHECKING

from rltui.userdata.records import INFO, VERSION, Conditions, StoredResult

if TYPE_CHECKING:
    from rltui.sources.ray_tune.checkpoints.training import Training


def reviewed(path: str, record: StoredResult) -> StoredResult:
    """Return an RLlib checkpoint's result, with the reason if it is outdated."""
    return record if record.version == VERSION else record._replace(outdated=_fault(_training(path), record))


def reusable(path: str, record: StoredResult, conditions: Conditions) -> bool:
    """Return whether playing again could only repeat this result of version 1, with nothing to warn of."""
    training = _training(path)
    has_evaluation_env = bool({"env", "env_config"} & training.evaluation.keys())
    has_agents = any(episode.by_policy for episode in record.episodes.values())
    in_doubt = has_agents or training.has_callbacks or has_evaluation_env or conditions.score.startswith(INFO)
    return not (in_doubt or _fault(training, record))


def _fault(training: "Training", record: StoredResult) -> str:
    if any(episode.by_policy for episode in record.episodes.values()) and training.has_fixed_policies:
        return "it counts the fixed opponents' rewards too"
    if training.stage_changed:
        return "it was played at the curriculum's first stage"
    if training.sets_up_env:
        return "it was played without the callback that sets up the env"
    return ""


def _training(path: str) -> "Training":
    from rltui.sources.ray_tune.checkpoints.training import Training

    return Training(path)
