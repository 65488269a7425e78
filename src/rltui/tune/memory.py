"""Lets Ray schedule each trial by the memory that it needs."""

import logging
import math
import numbers
from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any

from rltui.analysis.memory.buffer import PROCESS_BYTES, WRAPPER_SUFFIX, buffer_bytes, buffer_of
from rltui.model import UsageError, text

Size = float | Callable[[dict[str, Any]], float] | None

_observation_size_cache: dict[str, tuple[int, int]] = {}


def with_memory(algorithm: str | type, bytes_or_function: Size = None) -> type:
    """Return a trainable for `tune.Tuner` that requests memory for each trial, besides CPUs and GPUs.

    `algorithm` is an RLlib algorithm or its name. `bytes_or_function` is the bytes that a trial needs, or
    a function that returns them for a config. By default they are estimated from the replay buffer's
    settings and the observation size, for which the driver creates each distinct env once.
    """
    try:
        from ray import cloudpickle
    except ImportError:
        raise UsageError("with_memory needs Ray.", "Install it: pip install 'rltui[ray]'") from None

    base = _trainable_class(algorithm)
    if bytes_or_function is None:
        if not hasattr(base, "get_default_config"):
            raise UsageError(
                f"{base.__name__} is not an RLlib algorithm, so its memory cannot be estimated.",
                "Give with_memory a number of bytes, or a function of the config.",
            )
    elif not callable(bytes_or_function):
        _valid_bytes(bytes_or_function)

    # Ray pickles the class into every checkpoint and sends it to every node. Kept as bytes, rltui's code
    # and the user's function are loaded only by the driver, when it asks for a trial's resources.
    pickled = cloudpickle.dumps((_request, bytes_or_function))

    def default_resource_request(cls: type, config: Any) -> Any:
        import pickle

        request, size = pickle.loads(pickled)
        return request(base, config, size)

    # The subclass needs its own name, or it would replace the base class in Ray's registry.
    members: dict[str, Any] = {"default_resource_request": classmethod(default_resource_request)}
    return type(base.__name__ + WRAPPER_SUFFIX, (base,), {**members, "__module__": base.__module__})


def _trainable_class(algorithm: str | type) -> Any:
    from ray.tune import Trainable, TuneError
    from ray.tune.registry import get_trainable_cls

    try:
        found = get_trainable_cls(algorithm) if isinstance(algorithm, str) else algorithm
    except TuneError:
        advice = 'Give a name like "DQN", or a class.'
        raise UsageError(f"Ray knows no algorithm {algorithm!r}.", advice) from None
    if not (isinstance(found, type) and issubclass(found, Trainable)):
        raise UsageError(
            f"with_memory takes an RLlib algorithm or a Trainable class, not {algorithm!r}.",
            'For a function, use tune.with_resources(function, {"cpu": 1, "memory": n}).',
        )
    return found


def _valid_bytes(size: Any) -> int:
    if isinstance(size, bool) or not isinstance(size, numbers.Real) or not 0 < float(size) < math.inf:
        advice = "Give a positive number of bytes, like 10e9."
        raise UsageError(f"A trial's memory cannot be {size!r}.", advice)
    return math.ceil(float(size))


def _request(base: Any, config: Any, size: Size) -> Any:
    import ray
    from ray.tune import PlacementGroupFactory

    base_request = base.default_resource_request(config) or PlacementGroupFactory([{"CPU": 1}])
    if isinstance(base_request, dict):
        from ray.tune.execution.placement_groups import resource_dict_to_pg_factory

        base_request = resource_dict_to_pg_factory(base_request)
    bundles: list[dict[str, float]] = [dict(bundle) for bundle in base_request.bundles]
    if base_request.head_bundle_is_empty:  # which Ray leaves out of `bundles`
        bundles.insert(0, {})
    if size is None:
        needs = [PROCESS_BYTES] * len(bundles)
        needs[0] += _estimated_buffer(base, config)
    else:
        needs = [_valid_bytes(size(config) if callable(size) else size)]
    for bundle, need in zip(bundles, needs, strict=False):
        bundle["memory"] = bundle.get("memory", 0) + need
    if ray.is_initialized() and sum(needs) > (total := ray.cluster_resources().get("memory", math.inf)):
        _warn_once(
            f"A trial needs {text.size(sum(needs))}, and the cluster has {text.size(total)}. "
            "It will stay PENDING until the cluster grows."
        )
    return PlacementGroupFactory(bundles, strategy=base_request.strategy)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("rltui").warning(message)


def _estimated_buffer(base: Any, given: Any) -> int:
    config = base.get_default_config().update_from_dict(given if isinstance(given, dict) else given.to_dict())
    buffer = buffer_of(config.to_dict(), base.__name__)
    if buffer is None:
        return 0
    try:
        observation, agents = _observation_size(base, config)
    except Exception as error:  # the user's env may raise anything
        raise UsageError(
            f"with_memory cannot size the observations of {config.env!r} ({type(error).__name__}).",
            "Give it a number of bytes, or a function of the config.",
        ) from error
    return buffer_bytes(buffer, observation, agents=agents)


def _observation_size(base: Any, config: Any) -> tuple[int, int]:
    """Return the bytes that the buffer stores for one step's observations, and the number of agents."""
    from ray import cloudpickle
    from ray.rllib.env.env_context import EnvContext

    connector = getattr(config, "_env_to_module_connector", None)
    if config.observation_space is not None and connector is None:
        return _space_bytes(config.observation_space), 1
    _, create = base._get_env_id_and_creator(config.env, config)
    # A registered name may refer to another env in a later sweep, so the creator is part of the key.
    key = cloudpickle.dumps((create, config.env_config, connector)).hex()
    if key not in _observation_size_cache:
        env = create(EnvContext(config.env_config, worker_index=0, num_workers=0))
        try:
            spaces = _stored_spaces(config, env, connector is not None)
            _observation_size_cache[key] = sum(map(_space_bytes, spaces)), len(spaces)
        finally:
            env.close()
    return _observation_size_cache[key]


def _stored_spaces(config: Any, env: Any, has_connectors: bool) -> list[Any]:
    if agents := getattr(env, "possible_agents", None):
        return [env.get_observation_space(agent) for agent in agents]
    if has_connectors:
        spaces = {"__env_single__": (env.observation_space, env.action_space)}
        build = config.build_env_to_module_connector
        # Older Rays, such as 2.44, read the spaces from the env.
        pipeline = build(env=None, spaces=spaces) if "spaces" in signature(build).parameters else build(env)
        # Connectors rewrite an episode's observations, but frames are stacked only on the way to the module.
        if not any("FrameStacking" in type(step).__name__ for step in pipeline.connectors):
            return [pipeline.observation_space]
    return [env.observation_space]


def _space_bytes(space: Any) -> int:
    if (parts := getattr(space, "spaces", None)) is not None:
        return sum(map(_space_bytes, parts.values() if isinstance(parts, dict) else parts))
    if space.shape is None:
        raise ValueError(f"{space} has no fixed size")
    return int(math.prod(space.shape) * space.dtype.itemsize)
