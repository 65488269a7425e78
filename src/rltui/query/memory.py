"""The memory plan, with each observation's size read from a checkpoint that is never run."""

import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from rltui.analysis.doctor.demand import demand
from rltui.analysis.memory.buffer import Observation
from rltui.analysis.memory.plan import Plan, needs_of, replay_of
from rltui.formats.pickles import SIZE_LIMIT, Inert, Unreadable, field, load_inert
from rltui.model.config import lookup
from rltui.model.errors import ReadError
from rltui.model.experiment import Snapshot, Trial
from rltui.query.cluster import clusters_of
from rltui.storage import join, name_of, storage_for

_CONSTRUCTOR = "class_and_ctor_args.pkl"
_ATTEMPTS = 4
"""How many trials of a kind, and checkpoints of each, are tried."""
_SHAPING = (
    *("env", "env_config", "observation_space", "preprocessor_pref"),
    *("model/dim", "model/framestack", "model/grayscale"),
)


def plan_memory(
    snapshot: Snapshot,
    stated: Mapping[str, float] | None = None,
    observation_bytes: int | None = None,
    only: Container[str] | None = None,
) -> Plan:
    """`stated` is the cluster's size by Ray's resource names, as far as the user gave it.

    `only` holds the keys of the trials to plan for.
    """
    needs = needs_of(snapshot.trials, observations_of(snapshot.trials, observation_bytes))
    needs = [need for need in needs if only is None or need.trial.key in only]
    clusters = clusters_of(snapshot, stated or {})
    supplies = [clusters[path].get("memory") for path in {need.trial.experiment.path for need in needs}]
    supplies = supplies or [cluster.get("memory") for cluster in clusters.values()]
    known = [supply for supply in supplies if supply is not None]
    room = [
        int(round(stated[name] / asked, 6))
        for need in needs
        for name, asked in demand(need.trial).items()
        if stated and name in stated and name != "memory"
    ]
    available = min(known) if known and len(known) == len(supplies) else None
    return Plan(tuple(needs), available, min(room, default=None))


def observations_of(trials: Sequence[Trial], observation_bytes: int | None = None) -> dict[str, Observation]:
    """By `Trial.key`, for off-policy trials. Those with the same env and settings share one checkpoint's."""
    off_policy = [trial for trial in trials if replay_of(trial)]
    if observation_bytes is not None:
        given = Observation(observation_bytes, "--observation-bytes")
        return {trial.key: given for trial in off_policy}
    kinds: dict[str, list[Trial]] = {}
    for trial in off_policy:
        kinds.setdefault(repr(_shaping(trial)), []).append(trial)
    found: dict[str, Observation] = {}
    for alike in kinds.values():
        saved = [trial for trial in alike if trial.checkpoint_count or trial.checkpoints][:_ATTEMPTS]
        if observation := next(filter(None, map(_observation_of, saved)), None):
            found.update((trial.key, observation) for trial in alike)
    sized = [(_shaping(alike[0]), found[alike[0].key]) for alike in kinds.values() if alike[0].key in found]
    for trial in off_policy:
        # Until its first result a trial's config lacks RLlib's defaults, so only what it states must agree.
        if trial.key not in found and not len(trial.history):
            stated = {name: value for name, value in _shaping(trial).items() if value is not None}
            fitting = [seen for shaping, seen in sized if all(shaping.get(n) == v for n, v in stated.items())]
            if len({seen.size for seen in fitting}) == 1:
                found[trial.key] = fitting[0]
    return found


def _shaping(trial: Trial) -> dict[str, Any]:
    """What decides the size of its observations."""
    connectors = {name: value for name, value in trial.params.items() if "connector" in name}
    settings = {name: lookup(trial.config, name) for name in _SHAPING}
    return {"experiment": trial.experiment.path, **settings, **connectors}


def _observation_of(trial: Trial) -> Observation | None:
    saved = (trial.checkpoint_count, len(trial.checkpoints or ()))
    return _first_observation(trial.path, trial.id, saved) if trial.path else None


@lru_cache(maxsize=16_384)
def _first_observation(folder: str, trial_id: str, _until_changed: object) -> Observation | None:
    try:
        names = [name for name in _folders(folder) if name.startswith("checkpoint")]
    except ReadError:
        return None
    for name in names[:_ATTEMPTS]:
        if found := observation_in(join(folder, name)):
            return replace(found, origin=f"{name} of {trial_id}")
    return None


def observation_in(checkpoint: str) -> Observation | None:
    """None if the checkpoint is damaged, or holds no space of a fixed size."""
    try:
        sizes = [_space_bytes(space) for space in _spaces(checkpoint)]
    except (ReadError, Unreadable, ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        return None
    if not sizes or not all(0 < size < 1 << 40 for size in sizes):
        return None
    return Observation(sum(sizes), name_of(checkpoint), len(sizes))


def _spaces(checkpoint: str) -> Iterator[Any]:
    """The space of what the buffer stores, for each agent or policy."""
    modules = f"{checkpoint}/learner_group/learner/rl_module"
    if names := _folders(modules):
        pipeline = _read(f"{checkpoint}/env_runner/env_to_module_connector/{_CONSTRUCTOR}")
        multi_agent = b"AgentToModuleMapping" in pipeline
        # Connectors rewrite an episode's observations, so the module's space is what is stored. But frames
        # are stacked only on the way to the module, and many agents may share one.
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
    """Of a pickled gym space, or of the dict that the old API stack makes of one."""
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
    return [name for name, is_folder in storage_for(path).entries(path) if is_folder]


def _read(path: str) -> bytes:
    return storage_for(path).read(path, 0, SIZE_LIMIT + 1)
