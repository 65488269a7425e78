"""Builds the memory plan. Observation sizes come from checkpoints' pickles, which are read but not run."""

import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from rltui.analysis.doctor.resources import how_many_fit, requested
from rltui.analysis.memory.plan import Observation, Plan, needs_of, replay_of
from rltui.formats.pickles import SIZE_LIMIT, Inert, field, load_inert
from rltui.model import ReadError, Snapshot, Trial, lookup
from rltui.query.cluster import clusters_of
from rltui.storage import join, name_of, storage_for

_CONSTRUCTOR = "class_and_ctor_args.pkl"
_ATTEMPTS = 4  # How many similar trials, and how many checkpoints of each, are tried.
_SPACE_SETTINGS = (
    *("env", "env_config", "observation_space", "preprocessor_pref"),
    *("model/dim", "model/framestack", "model/grayscale"),
)


def plan_memory(
    snapshot: Snapshot,
    cluster_size: Mapping[str, float] | None = None,
    observation_bytes: int | None = None,
    only: Container[str] | None = None,
) -> Plan:
    """Plan for the trials whose keys are in `only`. `cluster_size` is the cluster size that the user gave."""
    needs = needs_of(snapshot.trials, observations_of(snapshot.trials, observation_bytes))
    needs = [need for need in needs if only is None or need.trial.key in only]
    clusters = clusters_of(snapshot, cluster_size or {})
    supplies = [clusters[path].get("memory") for path in {need.trial.experiment.path for need in needs}]
    supplies = supplies or [cluster.get("memory") for cluster in clusters.values()]
    known = [supply for supply in supplies if supply is not None]
    limits = {name: amount for name, amount in (cluster_size or {}).items() if name != "memory"}
    requests = (request for need in needs for request in requested(need.trial).items())
    room = [how_many_fit(asked, limits[name]) for name, asked in requests if name in limits]
    available = min(known, key=lambda supply: supply.amount) if 0 < len(known) == len(supplies) else None
    return Plan(tuple(needs), available, min(room, default=None))


def observations_of(trials: Sequence[Trial], observation_bytes: int | None = None) -> dict[str, Observation]:
    """Return off-policy trials' observation sizes by `Trial.key`. Trials with the same env share one."""
    off_policy = [trial for trial in trials if replay_of(trial)]
    if observation_bytes is not None:
        given = Observation(observation_bytes, "--observation-bytes")
        return {trial.key: given for trial in off_policy}
    kinds: dict[str, list[Trial]] = {}
    for trial in off_policy:
        kinds.setdefault(repr(_space_settings(trial)), []).append(trial)
    found: dict[str, Observation] = {}
    for alike in kinds.values():
        saved = [trial for trial in alike if trial.checkpoint_count or trial.checkpoints][:_ATTEMPTS]
        seen = (_first_observation(t.path, t.id, t.checkpoint_count) for t in saved if t.path)
        if observation := next(filter(None, seen), None):
            found.update((trial.key, observation) for trial in alike)
    sized = [(_space_settings(first), found[first.key]) for first, *_ in kinds.values() if first.key in found]
    for trial in off_policy:
        # Until its first result a trial's config lacks RLlib's defaults, so compare only the keys it has.
        if trial.key not in found and not len(trial.history):
            stated = {name: value for name, value in _space_settings(trial).items() if value is not None}
            fitting = [size for known, size in sized if all(known.get(n) == v for n, v in stated.items())]
            if len({seen.size for seen in fitting}) == 1:
                found[trial.key] = fitting[0]
    return found


def _space_settings(trial: Trial) -> dict[str, Any]:
    """Return the settings that decide the size of the trial's observations."""
    connectors = {name: value for name, value in trial.params.items() if "connector" in name}
    settings = {name: lookup(trial.config, name) for name in _SPACE_SETTINGS}
    return {"experiment": trial.experiment.path, **settings, **connectors}


@lru_cache(maxsize=16_384)
def _first_observation(folder: str, trial_id: str, checkpoints: int) -> Observation | None:
    """Return the observation size in a trial's first readable checkpoint. `checkpoints` keys the cache."""
    names = [name for name in _folders(folder) if name.startswith("checkpoint")]
    for name in names[:_ATTEMPTS]:
        if found := observation_in(join(folder, name)):
            return replace(found, origin=f"{name} of {trial_id}")
    return None


def observation_in(checkpoint: str) -> Observation | None:
    """Return a checkpoint's observation size, or None if it is damaged or has no space of a fixed size."""
    try:
        sizes = [_space_bytes(space) for space in _spaces(checkpoint)]
    except (ReadError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        return None
    if not sizes or not all(0 < size < 1 << 40 for size in sizes):
        return None
    return Observation(sum(sizes), name_of(checkpoint), len(sizes))


def _spaces(checkpoint: str) -> Iterator[Any]:
    """Yield the observation space that the buffer stores, for each agent or policy."""
    modules = f"{checkpoint}/learner_group/learner/rl_module"
    if names := _folders(modules):
        pipeline = _read(f"{checkpoint}/env_runner/env_to_module_connector/{_CONSTRUCTOR}")
        multi_agent = b"AgentToModuleMapping" in pipeline
        # The buffer stores observations as connectors rewrote them, which is the module's space. Two cases
        # need the env's space: frames are stacked after they are stored, and agents may share a module.
        if multi_agent or b"FrameStacking" in pipeline:
            space = load_inert(pipeline)["ctor_args_and_kwargs"][0][0]
            yield from dict(field(space, "spaces")).values() if multi_agent else [space]
            return
        for name in names:
            arguments = load_inert(_read(f"{modules}/{name}/{_CONSTRUCTOR}"))["ctor_args_and_kwargs"]
            yield arguments[1]["observation_space"]
    elif names := _folders(f"{checkpoint}/policies"):
        for name in names:
            state = load_inert(_read(f"{checkpoint}/policies/{name}/policy_state.pkl"))
            yield state["policy_spec"]["observation_space"]["space"]
    else:
        for name, _ in storage_for(checkpoint).entries(checkpoint):
            if name.endswith(".tune_metadata"):
                state = load_inert(_read(f"{checkpoint}/{name}"))
                for policy in dict(field(state, "last_result", "config", "multiagent", "policies")).values():
                    yield (policy.args if isinstance(policy, Inert) else policy)[1]


def _space_bytes(space: Any) -> int:
    """Return the bytes of one observation, from a pickled gym space or the old API stack's dict of one."""
    if (parts := field(space, "spaces")) is not None:
        return sum(map(_space_bytes, parts.values() if isinstance(parts, dict) else parts))
    shape, dtype = field(space, "_shape"), field(space, "dtype")
    if shape is None:
        shape = field(space, "shape")
    if shape is None and field(space, "space") == "discrete":
        return 8
    item = re.fullmatch(r"[<>|=]?[biuf](\d+)", str(dtype.args[0] if isinstance(dtype, Inert) else dtype))
    if item is None:
        raise ValueError("the space has no fixed size")
    return math.prod(map(int, shape)) * int(item[1])


def _folders(path: str) -> list[str]:
    return [name for name, is_folder in storage_for(path).try_entries(path) if is_folder]


def _read(path: str) -> bytes:
    return storage_for(path).read(path, 0, SIZE_LIMIT + 1)
