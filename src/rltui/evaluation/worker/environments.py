"""Finds an environment as RLlib does, and steps it under either gym API."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import pickle
import re
from typing import Any, Callable, Mapping, NamedTuple

import numpy as np

from .failure import Failed, describe, missing

_MOST_WRAPPERS = 50


class Step(NamedTuple):
    """In a multi-agent environment, each field is a dict by agent."""

    observation: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: Any


class Environment(NamedTuple):
    create: Callable[[], Any]
    context: Callable[[], Any]
    """Returns the config that `create` passes to the env."""
    route: str
    """Its name, how it was found, and which of its variants it is."""
    stage: str
    """The settings that a curriculum had changed and that are played, in words."""
    as_trained: bool
    """Whether it should be the very env that training began with."""
    warnings: list[str]
    """Reasons why a score in it may differ from training's."""


def creator_of(spec: Any, request: Mapping[str, Any]) -> tuple[Callable[[Any], Any], str]:
    """Return the function that creates this env from its config, and words for how it was found."""
    from ray.tune.registry import ENV_CREATOR, _global_registry

    if spec is None:
        raise Failed("episode", "Training used no environment.", "Name one to play in (`rltui eval --env`).")
    if not isinstance(spec, str):
        return spec, f"{getattr(spec, '__name__', spec)} (the class saved in the checkpoint)"
    if _global_registry.contains(ENV_CREATOR, spec):
        return _global_registry.get(ENV_CREATOR, spec), f"{spec} (registered with Tune)"
    tried = ["no such name is registered with Tune"]
    if re.fullmatch(r"\w+(\.\w+)+", spec):
        module, _, name = spec.rpartition(".")
        try:
            return getattr(importlib.import_module(module), name), f"{spec} (a class path)"
        except (ImportError, AttributeError) as error:
            tried.append(f"as a class path, {describe(error)}")
    gym = _gym()
    try:
        _find_in_gym(spec)
    except (ImportError, gym.error.Error) as error:
        has_reason = isinstance(error, ImportError) or re.search(r"-v\d+$", spec)
        tried.append(
            f"as a {gym.__name__} id, {describe(error)}" if has_reason else f"it is no {gym.__name__} id"
        )
        raise missing(f"The environment {spec!r} was not found: {'; '.join(tried)}.", request) from None
    return lambda config: gym.make(spec, **config), f"{spec} (a {gym.__name__} id)"


def key_of(environment: Environment) -> str | None:
    """Return text that is the same only for the same env, or None if that cannot be told.

    Only a gym id is sure to mean one env. Each checkpoint brings its own copy of a pickled class.
    """
    if not re.match(rf"\S+ \(a {_gym().__name__} id\)", environment.route):
        return None
    try:
        return f"{environment.route} {pickle.dumps(dict(environment.context())).hex()}"
    except Exception:  # the config holds a lambda, say
        return None


def gym_knows(spec: str) -> bool:
    """Return whether gym has an env with this id, without importing anything for it."""
    try:
        _find_in_gym(spec.rpartition(":")[2])
    except _gym().error.Error:
        return ":" in spec
    return True


def _find_in_gym(spec: str) -> None:
    gym, (module, _, name) = _gym(), spec.rpartition(":")
    if module:
        importlib.import_module(module)
    ids = getattr(gym.envs.registry, "env_specs", gym.envs.registry)
    if not any(known.startswith(name + "-v") for known in ids):
        gym.spec(name)


@functools.lru_cache(maxsize=None)
def _gym() -> Any:
    """Return the gym library that this Ray uses: gymnasium from Ray 2.3 on."""
    import ray

    major, minor = map(int, ray.__version__.split(".")[:2])
    return importlib.import_module("gymnasium" if (major, minor) >= (2, 3) else "gym")


def reset(env: Any, seed: int) -> tuple[Any, Any]:
    """Start an episode, and return its first observation and info."""
    if _gym().__name__ == "gymnasium":
        try:
            observation, info = env.reset(seed=seed, options=None)
            return observation, info
        except TypeError:
            if "options" in inspect.signature(env.reset).parameters:
                raise
            observation, info = env.reset(seed=seed)
            return observation, info
    if hasattr(env, "seed"):
        env.seed(seed)
    return env.reset(), {}


def step(env: Any, action: Any) -> Step:
    outcome = env.step(action)
    if len(outcome) == len(Step._fields):
        return Step._make(outcome)
    observation, reward, done, info = outcome
    return Step(observation, reward, done, {} if isinstance(done, dict) else False, info)


def has_time_limit(env: Any) -> bool:
    """Return whether gym ends the env's episodes after a number of steps."""
    return any(type(layer).__name__ == "TimeLimit" for layer in layers_of(env))


def layers_of(env: Any) -> list[Any]:
    """Return the env and each one that it wraps, from the outside in."""
    layers = [env]
    while len(layers) < _MOST_WRAPPERS:
        parts = getattr(layers[-1], "__dict__", {})
        # RLlib's `make_multi_agent` holds a list of copies.
        copies = parts["envs"] if isinstance(parts.get("envs"), list) else []
        inner = parts.get("env", copies[0] if copies else None)
        if not hasattr(inner, "step"):
            break
        layers.append(inner)
    return layers


def in_space(observation: Any, space: Any) -> Any:
    """Copy an observation with the dtypes of its space, as the vector environment did in training."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, dict):
        return {name: in_space(observation[name], part) for name, part in parts.items()}
    if isinstance(parts, tuple) and isinstance(observation, (tuple, list)):
        return tuple(in_space(value, part) for value, part in zip(observation, parts))
    if getattr(space, "shape", None) is None or space.dtype is None:
        return copy.deepcopy(observation)
    return np.array(observation, dtype=space.dtype)[()]
