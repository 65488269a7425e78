"""Finds an environment as RLlib does, and steps it under either gym API."""

from __future__ import annotations

import copy
import importlib
import inspect
import re
from typing import Any, Callable, NamedTuple

import numpy as np

from .failure import IMPORT_ADVICE, Failed, describe, failing_as


class Step(NamedTuple):
    """In a multi-agent environment, each field is a dict by agent."""

    observation: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: Any


class Environment(NamedTuple):
    create: Callable[[], Any]
    route: str


def resolve(saved: Any, saved_config: Any, request: dict[str, Any]) -> Environment:
    """Return the environment that the request names, or else the one that the checkpoint was trained on."""
    from ray.rllib.env.env_context import EnvContext

    spec = request["env"] or saved
    # The saved config applies only to the saved environment.
    config = {**((saved_config or {}) if spec == saved else {}), **(request["env_config"] or {})}
    creator, route = _creator(spec)

    def create() -> Any:
        advice = "Check that it runs on this machine, with this config (`rltui eval --env-config`)."
        with failing_as("episode", f"Creating the environment {route} failed", advice):
            return creator(EnvContext(dict(config), worker_index=0, num_workers=0))

    return Environment(create, route)


def _creator(spec: Any) -> tuple[Callable[[Any], Any], str]:
    from ray.tune.registry import ENV_CREATOR, _global_registry

    if spec is None:
        raise Failed("module", "The checkpoint names no environment.", "Name one (`rltui eval --env`).")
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
        module, _, name = spec.rpartition(":")
        if module:
            importlib.import_module(module)
        ids = getattr(gym.envs.registry, "env_specs", gym.envs.registry)
        if not any(known.startswith(name + "-v") for known in ids):
            gym.spec(name)
    except (ImportError, gym.error.Error) as error:
        tried.append(f"as a {gym.__name__} id, {describe(error)}")
        cause = f"The environment {spec!r} was not found: {'; '.join(tried)}."
        advice = f"{IMPORT_ADVICE} Its `__main__` block is not run. `rltui eval --env` plays in another env."
        raise Failed("module", cause, advice) from None
    return lambda config: gym.make(spec, **config), f"{spec} (a {gym.__name__} id)"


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
        return Step(*outcome)
    observation, reward, done, info = outcome
    return Step(observation, reward, done, {} if isinstance(done, dict) else False, info)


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
