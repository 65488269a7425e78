"""Reads a checkpoint of RLlib's new API stack: its config, weights, connectors and spaces."""

from __future__ import annotations

import os
from typing import Any, Iterator, Mapping

import torch
import tree
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.connectors.env_to_module import MeanStdFilter

from .agent import require_numbers, unpickle
from .env_choice import SavedEnv
from .failure import COMMAND_ADVICE, DAMAGE_ADVICE, Failed, failing_as
from .layout import CONSTRUCTOR, STATE

_LEARNER = os.path.join("learner_group", "learner")
_TO_MODULE, _TO_ENV = "env_to_module_connector", "module_to_env_connector"


def config_to_play(folder: str, request: Mapping[str, Any]) -> tuple[Any, SavedEnv]:
    """Return the algorithm's config as it stood when it was saved, and what it records of the env."""
    config = _config_in(folder)
    if not config.enable_env_runner_and_connector_v2:
        cause = "It was trained with RLModules but without EnvRunners, a mix that rltui cannot restore."
        raise Failed("command", cause, COMMAND_ADVICE)
    # Curricula and leagues change the env runners' configs, and leave the algorithm's as it began.
    runner_folder = os.path.join(folder, "env_runner")
    current = (
        _config_in(runner_folder) if os.path.exists(os.path.join(runner_folder, CONSTRUCTOR)) else config
    )
    saved_env = SavedEnv.of(vars(config), vars(current))
    config = config.copy(copy_frozen=False)
    config.policy_mapping_fn = current.policy_mapping_fn
    if saved_env.plays_evaluation(request):
        config = config.get_evaluation_config_object()
    return config, saved_env


def _config_in(folder: str) -> Any:
    arguments, keywords = unpickle(os.path.join(folder, CONSTRUCTOR))["ctor_args_and_kwargs"]
    saved = arguments[0] if arguments else keywords["config"]
    return AlgorithmConfig.from_state(saved) if isinstance(saved, dict) else saved


def policies_to_train(folder: str, config: Any) -> Any:
    """Return the learner's list or test of the policies that it updates. A league changes it as it goes."""
    file = os.path.join(folder, _LEARNER, "state.pkl")
    state = unpickle(file) if os.path.exists(file) else {}
    return state.get("should_module_be_updated", config.policies_to_train)


def has_weights(module: Any) -> bool:
    return isinstance(module, torch.nn.Module) and any(True for _ in module.parameters())


def space_pairs(folder: str, to_module: Any, modules: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield each kind of space as it was in training and as it is now: the env's, or else the modules'."""
    file = os.path.join(_pipeline_folder(folder, _TO_MODULE), CONSTRUCTOR)
    arguments: Any = unpickle(file)["ctor_args_and_kwargs"][0] if os.path.exists(file) else ()
    if len(arguments) == 2 and arguments[0] is not None and "eval_env_runner" not in file:
        yield "observation", arguments[0], to_module.input_observation_space
        yield "action", arguments[1], to_module.input_action_space
        return
    for name, module in modules.items():
        file = os.path.join(folder, _LEARNER, "rl_module", name, CONSTRUCTOR)
        saved = unpickle(file)["ctor_args_and_kwargs"][1] if os.path.exists(file) else {}
        for kind in ("observation", "action"):
            yield kind, saved.get(f"{kind}_space"), getattr(module, f"{kind}_space", None)


def restore_weights(folder: str, modules: Mapping[str, Any], other_space: str | None) -> None:
    """Restore each module itself, because RLlib silently keeps random weights if a folder is missing."""
    for name, module in modules.items():
        path = os.path.join(folder, _LEARNER, "rl_module", name)
        # An opponent that only evaluation uses was not saved.
        if has_weights(module) or os.path.isdir(path):
            _restore_module(module, path, other_space)
        if isinstance(module, torch.nn.Module):
            module.eval()
            for weights in module.parameters():
                require_numbers(weights)


def _restore_module(module: Any, path: str, other_space: str | None) -> None:
    try:
        with failing_as("checkpoint", f"Restoring the weights in {path} failed", DAMAGE_ADVICE):
            module.restore_from_path(path)
    except Failed as failure:
        if other_space is None:
            raise
        cause = f"The weights do not fit this env: its {other_space}."
        raise Failed("setting", cause, "Play it in an env with the spaces of training.") from failure


def restore_pipelines(folder: str, to_module: Any, to_env: Any) -> bool:
    """Restore the connectors and freeze their filters. Return whether a filter was saved empty."""
    is_empty = False
    for name, pipeline in ((_TO_MODULE, to_module), (_TO_ENV, to_env)):
        saved = _pipeline_folder(folder, name)
        if os.path.isdir(saved):
            with failing_as("checkpoint", f"Restoring {saved} failed", DAMAGE_ADVICE):
                pipeline.restore_from_path(saved)
        for connector in _connectors(pipeline):
            if isinstance(connector, MeanStdFilter):
                _require_statistics(connector, saved)
                running = tree.flatten([one.running_stats for one in connector._filters.values()])
                is_empty |= connector._update_stats and not any(one.n for one in running)
                connector._update_stats = False
    return is_empty


def _pipeline_folder(folder: str, name: str) -> str:
    # It is in the top folder if training had no local runner. An offline run has only evaluation's.
    places = [os.path.join(folder, holder, name) for holder in ("env_runner", "", "eval_env_runner")]
    return next(filter(os.path.isdir, places), places[0])


def _require_statistics(connector: Any, folder: str) -> None:
    """Fail if the observation filter's state is missing. RLlib would go on, and play badly."""
    if not any(type(connector).__name__ in names for _, names, _ in os.walk(folder)):
        cause = f"The checkpoint is incomplete: {folder} lacks the observation filter's state."
        raise Failed("checkpoint", cause, DAMAGE_ADVICE)


def _connectors(pipeline: Any) -> Iterator[Any]:
    for connector in getattr(pipeline, "connectors", ()):
        yield connector
        yield from _connectors(connector)


def steps_trained(folder: str) -> int:
    """Return the env steps trained, which exploration schedules such as DQN's epsilon depend on."""
    runner_state = os.path.join(folder, "env_runner", "state.pkl")
    if os.path.exists(runner_state):
        steps = unpickle(runner_state).get("num_env_steps_sampled_lifetime")
        if steps:
            return int(steps)
    if not os.path.exists(os.path.join(folder, STATE)):
        return 0
    from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

    metrics = MetricsLogger()
    metrics.set_state(unpickle(os.path.join(folder, STATE))["metrics_logger"])
    return int(metrics.peek(("env_runners", "num_env_steps_sampled_lifetime"), default=0))
