"""Decides which results of rltui 1.0 are wrong, and which of the others can stand in for new episodes."""

import functools
from typing import NamedTuple

from rltui.model import ReadError
from rltui.userdata.records import INFO, VERSION, Conditions, StoredResult


class _Doubts(NamedTuple):
    """What 1.0 did not take into account in how a checkpoint was trained."""

    has_opponents: bool
    reason: str
    """Why every result of 1.0 for this checkpoint is outdated, or an empty string."""
    env_may_differ: bool
    """Whether callbacks or `evaluation_config` could change the env, which playing again would report."""


def reviewed(path: str, content: str, record: StoredResult) -> StoredResult:
    """Return an RLlib checkpoint's result, with the reason if it is outdated."""
    if record.version == VERSION:
        return record
    doubts = _doubts(path, content)
    if doubts.has_opponents and _has_agents(record):
        return record._replace(outdated="it counts the fixed opponents' rewards too")
    return record._replace(outdated=doubts.reason)


def reusable(path: str, content: str, record: StoredResult, conditions: Conditions) -> bool:
    """Return whether playing again could only repeat this result of version 1, with nothing to warn of."""
    doubts = _doubts(path, content)
    return not (
        doubts.env_may_differ or doubts.reason or _has_agents(record) or conditions.score.startswith(INFO)
    )


def _has_agents(record: StoredResult) -> bool:
    return any(episode.by_policy for episode in record.episodes.values())


def _doubts(path: str, content: str) -> _Doubts:
    try:
        return _read_doubts(path, content)
    except ReadError:
        reason = "rltui 1.0 stored it, and the checkpoint cannot be read to check it"
        return _Doubts(has_opponents=False, reason=reason, env_may_differ=True)


@functools.lru_cache(maxsize=4096)
def _read_doubts(path: str, content: str) -> _Doubts:
    """Return the doubts that the checkpoint's pickles give. `content` only keys the cache."""
    from rltui.sources.ray_tune.checkpoints.training import Training

    training, reason = Training(path), ""
    if training.stage_changed:
        reason = "it was played at the curriculum's first stage"
    elif training.sets_up_env:
        reason = "it was played without the callback that sets up the env"
    if training.read_error is not None:  # An answer from a failed read must not be cached.
        raise training.read_error
    has_evaluation_env = bool({"env", "env_config"} & training.evaluation.keys())
    return _Doubts(training.has_fixed_policies, reason, training.has_callbacks or has_evaluation_env)
