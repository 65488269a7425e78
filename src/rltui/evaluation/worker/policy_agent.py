"""Plays a checkpoint of RLlib's old API stack: its policies, preprocessors and observation filters."""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import random
import tempfile
import types
from collections import defaultdict
from typing import Any, Sequence

import numpy as np
import tree
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.models import ModelCatalog
from ray.rllib.policy.policy import Policy
from ray.rllib.utils.spaces import space_utils
from ray.tune.registry import get_trainable_cls, register_env

from . import environments
from .agent import Agent, EpisodeState, require_numbers, unpickle
from .environments import Step
from .failure import COMMAND_ADVICE, DAMAGE_ADVICE, Failed
from .layout import STATE, Layout

_SOLE_AGENT = "agent0"
_WITHOUT_GPUS = {"num_gpus": 0, "num_gpus_per_worker": 0, "num_gpus_per_env_runner": 0, "_fake_gpus": False}


class PolicyAgent(Agent):
    def __init__(self, layout: Layout, request: dict[str, Any]) -> None:
        self.explore = request["explore"]
        self.batches = not self.explore  # TensorFlow and the exploration classes keep their own generators
        load = self._load_trainer if layout.kind == "trainer" else self._load_policies
        policies, filters, self.mapping = load(layout.path, request)
        self.actors = {name: _Actor(policy, filters.get(name)) for name, policy in policies.items()}
        self.horizon = next(iter(policies.values())).config.get("horizon")
        env = self.environment.create()
        self.multi_agent = any(isinstance(e, MultiAgentEnv) for e in (env, getattr(env, "unwrapped", None)))
        with contextlib.suppress(Exception):
            env.close()

    def _load_policies(self, folder: str, request: dict[str, Any]) -> tuple[Any, Any, Any]:
        state = unpickle(os.path.join(folder, STATE))
        config, worker = state["config"], state["worker"]
        self.environment = environments.resolve(config["env"], config["env_config"], request)
        policies = {}
        for name in worker.get("policy_ids") or sorted(os.listdir(os.path.join(folder, "policies"))):
            saved = unpickle(os.path.join(folder, "policies", name, "policy_state.pkl"))
            saved["policy_spec"]["config"].update(_WITHOUT_GPUS)
            saved.pop("_optimizer_variables", None)
            with _own_graph(saved["policy_spec"]["config"]):
                policies[name] = Policy.from_state(saved)
        if not policies:
            raise Failed("checkpoint", "The checkpoint is incomplete: it holds no policy.", DAMAGE_ADVICE)
        return policies, worker.get("filters", {}), worker.get("policy_mapping_fn")

    def _load_trainer(self, file: str, request: dict[str, Any]) -> tuple[Any, Any, Any]:
        """Load a checkpoint from before Ray 2.2, taking its config and class from its trial."""
        from ray.tune.logger import NoopLogger

        params = os.path.join(os.path.dirname(os.path.dirname(file)), "params.pkl")
        if not os.path.exists(params) or not request["algorithm"]:
            cause = "A checkpoint from before Ray 2.2 needs its trial's params.pkl and its algorithm's name."
            raise Failed("command", cause, f"Keep it in its experiment folder. Or: {COMMAND_ADVICE}")
        config = unpickle(params)
        self.environment = environments.resolve(config.get("env"), config.get("env_config"), request)
        register_env("rltui-evaluation", lambda _: self.environment.create())
        config.pop("callbacks", None)
        config.update(env="rltui-evaluation", num_workers=0, num_envs_per_worker=1, num_gpus=0, output=None)
        config.update(num_gpus_per_worker=0, evaluation_interval=None, evaluation_num_workers=0)
        trainer_class = get_trainable_cls(request["algorithm"])
        with tempfile.TemporaryDirectory() as logs:
            trainer = trainer_class(config, logger_creator=lambda c: NoopLogger(c, logs))
        worker = trainer.workers.local_worker()
        state = unpickle(file)["worker"]
        worker.restore(state if isinstance(state, bytes) else pickle.dumps(state))
        policies = {name: worker.policy_map[name] for name in list(worker.policy_map)}
        return policies, worker.filters, worker.policy_mapping_fn

    def begin(self, env: Any, observation: Any, info: Any) -> EpisodeState:
        return _PolicyState(self, observation)

    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        turns = defaultdict(list)
        for index, episode_state in enumerate(episode_states):
            for agent_id in episode_state.to_act:
                turns[episode_state.policy_id(agent_id)].append((index, agent_id))
        actions: list[dict[Any, Any]] = [{} for _ in episode_states]
        for name, waiting in turns.items():
            inputs = [episode_states[index].inputs[agent_id] for index, agent_id in waiting]
            for (index, agent_id), action in zip(waiting, self.actors[name].act(inputs, self.explore)):
                actions[index][agent_id] = action
        return actions if self.multi_agent else [by_agent[_SOLE_AGENT] for by_agent in actions]


def _own_graph(config: dict[str, Any]) -> Any:
    """Return a context with a new TensorFlow graph, so that policies' variable names do not clash."""
    if config.get("framework") != "tf":
        return contextlib.nullcontext()
    import tensorflow.compat.v1 as tf1

    stack = contextlib.ExitStack()
    stack.enter_context(tf1.Graph().as_default())
    stack.enter_context(tf1.Session().as_default())
    return stack


class _AgentInputs:
    """One agent's inputs for its next action."""

    observation: Any = None
    reward = 0.0
    action: Any = None
    state: Any = None


class _PolicyState(EpisodeState):
    def __init__(self, agent: PolicyAgent, observation: Any) -> None:
        self._agent = agent
        self._policies: dict[Any, Any] = {}
        self._episode_id: int | None = None
        self.inputs: dict[Any, _AgentInputs] = defaultdict(_AgentInputs)
        self.observe(Step(observation, {} if agent.multi_agent else 0.0, {}, {}, {}))

    def observe(self, step: Step) -> None:
        if not self._agent.multi_agent:
            step = Step({_SOLE_AGENT: step.observation}, {_SOLE_AGENT: step.reward}, {}, {}, {})
        for agent_id, reward in step.reward.items():
            self.inputs[agent_id].reward += reward
        for agent_id, observation in step.observation.items():
            self.inputs[agent_id].observation = observation
        self.to_act = [n for n in step.observation if not (step.terminated.get(n) or step.truncated.get(n))]

    @property
    def episode_id(self) -> int:
        """Return an id that follows the seed, because self-play mappings assign seats by it."""
        if self._episode_id is None:
            self._episode_id = random.randrange(2**31)
        return self._episode_id

    def policy_id(self, agent_id: Any) -> Any:
        if len(self._agent.actors) == 1:
            return next(iter(self._agent.actors))
        if agent_id not in self._policies:
            mapping = self._agent.mapping
            arguments = (agent_id, self, types.SimpleNamespace(worker_index=0))
            taken = [p for p in inspect.signature(mapping).parameters.values() if p.kind < p.VAR_POSITIONAL]
            self._policies[agent_id] = mapping(*arguments[: max(len(taken), 1)])
        return self._policies[agent_id]

    def policy_of(self, agent_id: Any) -> str:
        return str(self.policy_id(agent_id))


class _Actor:
    """Prepares one policy's inputs and converts its actions, as RLlib's sampler does."""

    def __init__(self, policy: Any, observation_filter: Any) -> None:
        model = policy.config["model"]
        if model.get("use_attention"):
            cause = "rltui cannot feed an attention net on the old API stack."
            raise Failed("command", cause, COMMAND_ADVICE)
        self.policy = policy
        self.filter = observation_filter
        self.preprocessor = None
        original = getattr(policy.observation_space, "original_space", None)
        if original is not None:
            self.preprocessor = ModelCatalog.get_preprocessor_for_space(original, model)
        self.actions = space_utils.get_base_struct_from_space(policy.action_space)

    def act(self, inputs: Sequence[_AgentInputs], explore: bool) -> list[Any]:
        policy = self.policy
        for agent_inputs in inputs:
            if agent_inputs.state is None:
                agent_inputs.state = [np.asarray(part) for part in policy.get_initial_state()]
                agent_inputs.action = tree.map_structure(lambda s: np.zeros(s.shape, s.dtype), self.actions)
        batch, states, outputs = policy.compute_actions(
            _stack([self._prepared(agent_inputs.observation) for agent_inputs in inputs]),
            state_batches=_stack([agent_inputs.state for agent_inputs in inputs]),
            prev_action_batch=_stack([self._as_previous_action(one.action) for one in inputs]),
            prev_reward_batch=np.array([agent_inputs.reward for agent_inputs in inputs], np.float32),
            explore=explore,
        )
        require_numbers(outputs.get("action_dist_inputs"))
        for index, (agent_inputs, action) in enumerate(zip(inputs, space_utils.unbatch(batch))):
            agent_inputs.action, agent_inputs.reward = action, 0.0
            agent_inputs.state = [part[index] for part in states]
        return [self._for_env(agent_inputs.action) for agent_inputs in inputs]

    def _prepared(self, observation: Any) -> Any:
        if self.preprocessor is not None:
            observation = self.preprocessor.transform(observation)
        return observation if self.filter is None else self.filter(observation, update=False)

    def _as_previous_action(self, action: Any) -> Any:
        if isinstance(action, (dict, tuple)) and not self.policy.config.get("_disable_action_flattening"):
            return space_utils.flatten_to_single_ndarray(action)
        return action

    def _for_env(self, action: Any) -> Any:
        if self.policy.config.get("normalize_actions"):
            return space_utils.unsquash_action(action, self.actions)
        if self.policy.config.get("clip_actions"):
            return space_utils.clip_action(action, self.actions)
        return action


def _stack(items: Sequence[Any]) -> Any:
    return tree.map_structure(lambda *parts: np.stack(parts), *items)
