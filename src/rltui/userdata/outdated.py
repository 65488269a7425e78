"""Decides which results of rltui 1.0 are wrong, and which of the others can stand in for new episodes."""

import functools
from typing import NamedTuple

from rltui.model import ReadError
from rltui.userdata.records import INFO, VERSION, Conditions, StoredResult


class _Doubts(NamedTuple):
    """What 1.0 did not take into account in how a checkpoint was trained."""

    has_opponents: bool
    wrong_env: str
    """Why the env that 1.0 played cannot be trusted, if so."""
    may_differ: bool


def reviewed(path: str, content: str, record: StoredResult) -> StoredResult:
    """Return an RLlib checkpoint's result, with the reason if it is outdated."""
    if record.version == VERSION:
        return record
    doubts = _doubts(path, content)
    if doubts.has_opponents and _has_agents(record):
        return record._replace(outdated="it counts the fixed opponents' rewards too")
    return record._replace(outdated=doubts.wrong_env)


def reusable(path: str, content: str, record: StoredResult, conditions: Conditions) -> bool:
    """Return whether playing again could only repeat this result of version 1, with nothing to warn of."""
    doubts = _doubts(path, content)
    return not (
        doubts.may_differ or doubts.wrong_env or _has_agents(record) or conditions.score.startswith(INFO)
    )


def _has_agents(record: StoredResult) -> bool:
    return any(episode.by_policy for episode in record.episodes.values())


def _doubts(path: str, content: str) -> _Doubts:
    try:
        return _read_doubts(path, content)
    except ReadError:
        return _Doubts(False, "rltui 1.0 stored it, and the checkpoint cannot be read to check it", True)


@functools.lru_cache(maxsize=4096)
def _read_doubts(path: str, content: str) -> _Doubts:
    """Read them from the checkpoint's pickles. `content` only keys the cache, which keeps no failed read."""
    from rltui.sources.ray_tune.checkpoints.training import Training

    training, wrong_env = Training(path), ""
    if training.stage_changed:
        wrong_env = "it was played at the curriculum's first stage"
    elif training.sets_up_env:
        wrong_env = "it was played without the callback that sets up the env"
    if training.read_error is not None:
        raise training.read_error
    has_evaluation_env = bool({"env", "env_config"} & training.evaluation.keys())
    return _Doubts(training.has_fixed_policies, wrong_env, training.has_callbacks or has_evaluation_env)
