"""Plays a checkpoint of RLlib's new API stack: its RLModule and its connector pipelines."""

from __future__ import annotations

import copy
import inspect
import os
import uuid
from collections import defaultdict
from typing import Any, Iterator, Sequence

import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.spaces.space_utils import unbatch
from ray.tune.registry import register_env

from . import environments
from .agent import Agent, EpisodeState, require_numbers, unpickle
from .environments import Step
from .failure import COMMAND_ADVICE, DAMAGE_ADVICE, Failed, failing_as
from .layout import CONSTRUCTOR, STATE

_ENV_NAME = f"rltui-{uuid.uuid4().hex}"  # Unique, because all tasks on a cluster share one registry.
_STEPS_KEPT = 1000
"""A longer episode is cut into chunks as in training, so that its images do not fill the memory."""


class ModuleAgent(Agent):
    def __init__(self, folder: str, request: dict[str, Any]) -> None:
        config = _saved_config(folder)
        self.environment = environments.resolve(config.env, config.env_config, request)
        is_multi_agent = config.is_multi_agent  # a method before Ray made it a property
        self.multi_agent = is_multi_agent() if callable(is_multi_agent) else is_multi_agent
        self.explore = request["explore"]
        self.config = _for_one_local_env(config)

        # The runner is used only to build the parts, because its sampling favours short episodes.
        create = self.environment.create
        register_env(_ENV_NAME, lambda _: create())
        runner = (MultiAgentEnvRunner if self.multi_agent else SingleAgentEnvRunner)(config=self.config)
        if not self.multi_agent:
            self.observation_space = runner.env.single_observation_space
            self.action_space = runner.env.single_action_space
        # Where the multi-agent runner has no vector environment, its connectors take only one episode.
        self.batches = hasattr(runner.env, "num_envs")
        runner.env.close()
        self.module = runner.module
        self.to_module, self.to_env = runner._env_to_module, runner._module_to_env
        self._restore_weights(os.path.join(folder, "learner_group", "learner", "rl_module"), request)
        _restore_pipeline(self.to_module, folder, "env_to_module_connector")
        _restore_pipeline(self.to_env, folder, "module_to_env_connector")
        self.steps_trained = _steps_trained(folder) if self.explore else 0
        parameters = inspect.signature(self.to_env.__call__).parameters
        self._batch_name = "batch" if "batch" in parameters else "data"

    def _restore_weights(self, folder: str, request: dict[str, Any]) -> None:
        # Restore each module itself, because RLlib silently keeps random weights if a folder is missing.
        modules = {"default_policy": self.module}
        if self.multi_agent:
            modules = {name: self.module[name] for name in self.module.keys()}  # noqa: SIM118
        changed = request["env"] or request["env_config"]
        advice = "The environment's spaces must be those of training." if changed else DAMAGE_ADVICE
        for name, module in modules.items():
            path = os.path.join(folder, name)
            with failing_as("checkpoint", f"Restoring the weights in {path} failed", advice):
                module.restore_from_path(path)
            if isinstance(module, torch.nn.Module):
                module.eval()
                for weights in module.parameters():
                    require_numbers(weights)

    def begin(self, env: Any, observation: Any, info: Any) -> EpisodeState:
        kind = _MultiAgentState if self.multi_agent else _SingleAgentState
        return kind(env, observation, info, self.config)

    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        episodes = [episode_state.episode for episode_state in episode_states]
        shared = {"rl_module": self.module, "episodes": episodes, "explore": self.explore, "shared_data": {}}
        with torch.no_grad():
            batch = self.to_module(**{self._batch_name: {}}, **shared)
            if batch:  # empty when it is no agent's turn
                if self.explore:
                    batch = self.module.forward_exploration(batch, t=self.steps_trained)
                else:
                    batch = self.module.forward_inference(batch)
                for output in batch.values() if self.multi_agent else [batch]:
                    require_numbers(output.get("action_dist_inputs"))
                batch = self.to_env(**{self._batch_name: batch}, **shared)
        actions = batch.pop("actions", [{} for _ in episode_states])
        for_env = batch.pop("actions_for_env", None)
        if not self.multi_agent:
            actions, for_env = unbatch(actions), None if for_env is None else unbatch(for_env)
        for index, episode_state in enumerate(episode_states):
            episode_state.action = actions[index]
            episode_state.outputs = {name: values[index] for name, values in batch.items()}
        return list(actions if for_env is None else for_env)


class _ModuleState(EpisodeState):
    episode: Any
    action: Any
    outputs: dict[str, Any]

    def __init__(self, config: Any) -> None:
        self._lookback = config.episode_lookback_horizon
        self._steps = 0

    def _drop_old_steps(self) -> None:
        self._steps += 1
        if self._steps % _STEPS_KEPT == 0 and not self.episode.is_done:
            self.episode = self.episode.cut(len_lookback_buffer=self._lookback)


class _SingleAgentState(_ModuleState):
    def __init__(self, env: Any, observation: Any, info: Any, config: Any) -> None:
        super().__init__(config)
        self._space = env.observation_space
        self.episode = SingleAgentEpisode(observation_space=self._space, action_space=env.action_space)
        self.episode.add_env_reset(observation=environments.in_space(observation, self._space), infos=info)

    def observe(self, step: Step) -> None:
        self.episode.add_env_step(
            observation=environments.in_space(step.observation, self._space),
            action=self.action,
            reward=step.reward,
            infos=step.info,
            terminated=step.terminated,
            truncated=step.truncated,
            extra_model_outputs=self.outputs,
        )
        self._drop_old_steps()


class _MultiAgentState(_ModuleState):
    def __init__(self, env: Any, observation: Any, info: Any, config: Any) -> None:
        super().__init__(config)
        inner = getattr(env, "unwrapped", env)
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        agents = getattr(inner, "possible_agents", None)
        if agents and hasattr(inner, "get_observation_space"):
            spaces["observation_space"] = {name: inner.get_observation_space(name) for name in agents}
            spaces["action_space"] = {name: inner.get_action_space(name) for name in agents}
        self.episode = MultiAgentEpisode(agent_to_module_mapping_fn=config.policy_mapping_fn, **spaces)
        self.episode.add_env_reset(observations=copy.deepcopy(observation), infos=info)
        self._policies: dict[Any, str] = {}

    def observe(self, step: Step) -> None:
        outputs: dict[Any, dict[str, Any]] = defaultdict(dict)
        for name, by_agent in self.outputs.items():
            for agent_id, value in by_agent.items():
                outputs[agent_id][name] = value
        self.episode.add_env_step(
            observations=copy.deepcopy(step.observation),
            actions=self.action,
            rewards=step.reward,
            infos=step.info,
            terminateds=step.terminated,
            truncateds=step.truncated,
            extra_model_outputs=dict(outputs),
        )
        self._drop_old_steps()

    def policy_of(self, agent_id: Any) -> str:
        if agent_id not in self._policies:
            self._policies[agent_id] = str(self.episode.module_for(agent_id))
        return self._policies[agent_id]


def _saved_config(folder: str) -> Any:
    arguments, keywords = unpickle(os.path.join(folder, CONSTRUCTOR))["ctor_args_and_kwargs"]
    saved = arguments[0] if arguments else keywords["config"]
    config = AlgorithmConfig.from_state(saved) if isinstance(saved, dict) else saved
    if not config.enable_env_runner_and_connector_v2:
        cause = "It was trained with RLModules but without EnvRunners, a mix that rltui cannot restore."
        raise Failed("command", cause, COMMAND_ADVICE)
    return config.copy(copy_frozen=False)


def _for_one_local_env(config: Any) -> Any:
    config.env, config.env_config = _ENV_NAME, {}
    config.num_env_runners, config.num_envs_per_env_runner = 0, 1
    config.num_gpus = config.num_gpus_per_env_runner = config.num_gpus_per_learner = 0
    config.gym_env_vectorize_mode = type(config)().__dict__.get("gym_env_vectorize_mode")
    # Callbacks log, upload and write files, none of which an evaluation should do.
    config.callbacks_class = AlgorithmConfig().callbacks_class
    config.callbacks_on_environment_created = None
    config.disable_env_checking = True
    return config


def _restore_pipeline(pipeline: Any, folder: str, name: str) -> None:
    # It is in the top folder if training had no local runner.
    places = [os.path.join(folder, "env_runner", name), os.path.join(folder, name)]
    saved = next(filter(os.path.isdir, places), None)
    if saved is not None:
        with failing_as("checkpoint", f"Restoring {saved} failed", DAMAGE_ADVICE):
            pipeline.restore_from_path(saved)
    for connector in _connectors(pipeline):
        if isinstance(connector, MeanStdFilter):
            connector._update_stats = False
            _require_statistics(connector, saved or places[0])


def _require_statistics(connector: Any, folder: str) -> None:
    """Fail if the observation filter's state is missing. RLlib would go on, and play badly."""
    if not any(type(connector).__name__ in names for _, names, _ in os.walk(folder)):
        cause = f"The checkpoint is incomplete: {folder} lacks the observation filter's state."
        raise Failed("checkpoint", cause, DAMAGE_ADVICE)


def _connectors(pipeline: Any) -> Iterator[Any]:
    for connector in getattr(pipeline, "connectors", ()):
        yield connector
        yield from _connectors(connector)


def _steps_trained(folder: str) -> int:
    """Return the env steps trained, which exploration schedules such as DQN's epsilon depend on."""
    runner_state = os.path.join(folder, "env_runner", "state.pkl")
    if os.path.exists(runner_state):
        steps = unpickle(runner_state).get("num_env_steps_sampled_lifetime")
        if steps:
            return int(steps)
    from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

    metrics = MetricsLogger()
    metrics.set_state(unpickle(os.path.join(folder, STATE))["metrics_logger"])
    return int(metrics.peek(("env_runners", "num_env_steps_sampled_lifetime"), default=0))
