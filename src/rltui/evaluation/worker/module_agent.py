"""Plays a checkpoint of RLlib's new API stack: its RLModule and its connector pipelines."""

from __future__ import annotations

import copy
import inspect
import sys
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Callable, Iterator, Sequence

import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.connectors import connector_v2
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.spaces.space_utils import unbatch
from ray.tune.registry import register_env

from . import callbacks, env_choice, environments, saved_modules, seeding, spaces
from .agent import Agent, EpisodeState, require_numbers, scored_policies
from .environments import Step
from .failure import EMPTY_FILTER, failing_as
from .inspection import keeps_state

_ENV_NAME = "rltui-evaluation"
_creators: list[Callable[[], Any]] = []
"""Holds the present agent's creator, so that Tune's registry need not pickle it."""
_STEPS_KEPT = 1000
"""A longer episode is cut into chunks as in training, so that its images do not fill the memory."""
_LEAST_LOOKBACK = 64
"""The steps that a single agent keeps at such a cut. RLlib's default of 1 would empty a frame stack."""


class ModuleAgent(Agent):
    def __init__(self, folder: str, request: dict[str, Any]) -> None:
        config, saved_env = saved_modules.config_to_play(folder, request)
        self.environment = env_choice.choose(saved_env, request)
        is_multi_agent = config.is_multi_agent  # a method before Ray made it a property
        self.multi_agent = is_multi_agent() if callable(is_multi_agent) else is_multi_agent
        self.explore = request["explore"]
        self.environment.warnings.extend(callbacks.doubts(vars(config), bool(saved_env.stage)))
        self._set_up = callbacks.EnvSetUp(vars(config), "on_environment_created", self.environment.warnings)
        self.config = _for_one_local_env(config)
        # A script may register an id anew for each checkpoint, and a callback may change the env.
        if not (request["script"] or self._set_up):
            self.env_key = environments.key_of(self.environment)

        # The runner is used only to build the parts, because its sampling favours short episodes.
        self._runner = runner = self._build_runner()
        if not self.multi_agent:
            self.observation_space = runner.env.single_observation_space
            self.action_space = runner.env.single_action_space
        # Where the multi-agent runner has no vector environment, its connectors take only one episode.
        self.batches = hasattr(runner.env, "num_envs")
        self.seats_keep_state = self.multi_agent and keeps_state(config.policy_mapping_fn)
        self.module = runner.module
        self.to_module, self.to_env = runner._env_to_module, runner._module_to_env
        modules = {"default_policy": self.module}
        if self.multi_agent:
            modules = {name: self.module[name] for name in self.module.keys()}  # noqa: SIM118
        difference = spaces.check(
            self.environment, saved_modules.space_pairs(folder, self.to_module, modules), request
        )
        saved_modules.restore_weights(folder, modules, difference)
        self.has_empty_filter = saved_modules.restore_pipelines(folder, self.to_module, self.to_env)
        if self.has_empty_filter:
            self.environment.warnings.append(" ".join(EMPTY_FILTER))
        has_weights = {name: saved_modules.has_weights(module) for name, module in modules.items()}
        to_train = saved_modules.policies_to_train(folder, config) if self.multi_agent else None
        scored = scored_policies(has_weights, to_train, request["policy"])
        self.scored = scored if self.multi_agent else ()
        self.generators = seeding.generators_of(modules[name] for name in sorted(modules, key=str))
        self.steps_trained = saved_modules.steps_trained(folder) if self.explore else 0
        parameters = inspect.signature(self.to_env.__call__).parameters
        self._batch_name = "batch" if "batch" in parameters else "data"

    def _build_runner(self) -> Any:
        create, set_up = self.environment.create, self._set_up
        context = self.environment.context

        class Runner(MultiAgentEnvRunner if self.multi_agent else SingleAgentEnvRunner):  # type: ignore[misc]
            env: Any

            def make_env(self) -> None:
                self.env = None  # or else it would close a copy that is in play
                super().make_env()
                self.made: Any = self.env
                env = self.made.unwrapped
                set_up.apply(env_runner=self, metrics_logger=self.metrics, env=env, env_context=context())

        register_env(_ENV_NAME, _creator)
        _creators[:] = [create]
        doing = f"Building the policy for {self.environment.route} failed"
        with failing_as("episode", doing, "Check that this is the env of training."), _quick_stack():
            runner = Runner(config=self.config)
        if runner.env is not runner.made:
            cause = "on_environment_created wraps the whole vector of envs. That is not repeated here,"
            self.environment.warnings.append(f"{cause} so the score may differ.")
        runner.env.close()
        return runner

    def create_env(self) -> Any:
        if not self._set_up:
            return self.environment.create()
        # A callback expects the runner's vector of envs, and may replace what is in it.
        _creators[:] = [self.environment.create]
        self._runner.make_env()
        made = self._runner.made
        return made.unwrapped.envs[0] if hasattr(made, "num_envs") else made

    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState:
        kind = _MultiAgentState if self.multi_agent else _SingleAgentState
        return kind(env, observation, info, self.config, f"{seeding.episode_id(seed):032x}")

    def run_network(self, inputs: dict[str, Any]) -> Any:
        if self.explore:
            return self.module.forward_exploration(inputs, t=self.steps_trained)
        return self.module.forward_inference(inputs)

    def act(self, episode_states: Sequence[Any], network: Callable[..., Any] | None = None) -> Sequence[Any]:
        """`network` replaces `run_network`, for a caller that wants to see what goes in and out."""
        episodes = [episode_state.episode for episode_state in episode_states]
        shared = {"rl_module": self.module, "episodes": episodes, "explore": self.explore, "shared_data": {}}
        with torch.no_grad():
            batch = self.to_module(**{self._batch_name: {}}, **shared)
            if batch:  # empty when it is no agent's turn
                batch = (network or self.run_network)(batch)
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
    def __init__(self, env: Any, observation: Any, info: Any, config: Any, id_: str) -> None:
        super().__init__(config)
        self._lookback = max(self._lookback, _LEAST_LOOKBACK)
        self._space = env.observation_space
        self.episode = SingleAgentEpisode(id_, observation_space=self._space, action_space=env.action_space)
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
    def __init__(self, env: Any, observation: Any, info: Any, config: Any, id_: str) -> None:
        super().__init__(config)
        inner = getattr(env, "unwrapped", env)
        own = {"observation_space": env.observation_space, "action_space": env.action_space}
        agents = getattr(inner, "possible_agents", None)
        if agents and hasattr(inner, "get_observation_space"):
            own["observation_space"] = {name: inner.get_observation_space(name) for name in agents}
            own["action_space"] = {name: inner.get_action_space(name) for name in agents}
        self.episode = MultiAgentEpisode(id_, agent_to_module_mapping_fn=config.policy_mapping_fn, **own)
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
        self.all_done = self.episode.is_done
        self._drop_old_steps()

    def policy_of(self, agent_id: Any) -> str:
        if agent_id not in self._policies:
            self._policies[agent_id] = str(self.episode.module_for(agent_id))
        return self._policies[agent_id]


@contextmanager
def _quick_stack() -> Iterator[None]:
    """Spare RLlib's connectors a search for the source of each frame, which can take most of a restore.

    Each one calls `inspect.stack()`, only to get its caller's frame.
    """

    def stack() -> list[Any]:
        return [SimpleNamespace(frame=sys._getframe(depth)) for depth in (1, 2)]

    original = getattr(connector_v2, "inspect", inspect)
    connector_v2.inspect = SimpleNamespace(**{**vars(original), "stack": stack})
    try:
        yield
    finally:
        connector_v2.inspect = original


def _creator(_: Any) -> Any:
    return _creators[0]()


def _for_one_local_env(config: Any) -> Any:
    config.env, config.env_config = _ENV_NAME, {}
    config.num_env_runners, config.num_envs_per_env_runner = 0, 1
    config.num_gpus = config.num_gpus_per_env_runner = config.num_gpus_per_learner = 0
    config.gym_env_vectorize_mode = type(config)().__dict__.get("gym_env_vectorize_mode")
    config.callbacks_class = AlgorithmConfig().callbacks_class
    config.callbacks_on_environment_created = None
    config.disable_env_checking = True
    return config
