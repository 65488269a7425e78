"""Plays a checkpoint of RLlib's old API stack: its policies, preprocessors and observation filters."""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import tempfile
import types
from collections import defaultdict
from typing import Any, Iterator, Mapping, Sequence

from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.policy.policy import Policy
from ray.tune import registry

from . import atari, callbacks, env_choice, seeding, spaces
from .agent import Agent, EpisodeState, scored_policies, unpickle
from .environments import Step
from .failure import COMMAND_ADVICE, DAMAGE_ADVICE, Failed, missing
from .inspection import keeps_state
from .layout import STATE, Layout
from .policy_actor import Actor, AgentInputs

_SOLE_AGENT = "agent0"
_WITHOUT_GPUS = {"num_gpus": 0, "num_gpus_per_worker": 0, "num_gpus_per_env_runner": 0, "_fake_gpus": False}
_REGISTERED_PARTS = {
    "custom_model": ("custom model", "rllib_model"),
    "custom_action_dist": ("custom action distribution", "rllib_action_dist"),
    "custom_preprocessor": ("custom preprocessor", "rllib_preprocessor"),
}


class PolicyAgent(Agent):
    def __init__(self, layout: Layout, request: dict[str, Any]) -> None:
        self.explore = request["explore"]
        self.batches = not self.explore  # TensorFlow and the exploration classes keep their own generators
        load = self._load_trainer if layout.kind == "trainer" else self._load_policies
        policies, worker = load(layout.path, request)
        self.mapping = worker.get("policy_mapping_fn")
        self.actors = {
            name: Actor(one, worker.get("filters", {}).get(name)) for name, one in policies.items()
        }
        self.seats_keep_state = len(policies) > 1 and keeps_state(self.mapping)
        self.horizon = self._config.get("horizon")
        self.generators = seeding.generators_of(policies[name] for name in sorted(policies, key=str))
        env = self.create_env()
        self.multi_agent = any(isinstance(e, MultiAgentEnv) for e in (env, getattr(env, "unwrapped", None)))
        spaces.check(self.environment, self._space_pairs(env), request)
        with contextlib.suppress(Exception):
            env.close()
        has_weights = {name: getattr(policy, "model", None) is not None for name, policy in policies.items()}
        to_train = worker.get("is_policy_to_train") or self._config.get("multiagent", {}).get(
            "policies_to_train"
        )
        scored = scored_policies(has_weights, to_train, request["policy"])
        self.scored = scored if self.multi_agent else ()

    def create_env(self) -> Any:
        env = self.environment.create()
        if self._config.get("preprocessor_pref") == "deepmind" and hasattr(
            getattr(env, "unwrapped", None), "ale"
        ):
            env = atari.as_in_training(env, self._config["model"], self.environment.context())
        worker = types.SimpleNamespace(worker_index=0, config=self._config, env=env)
        self._set_up.apply(
            worker=worker, sub_environment=env, env_context=self.environment.context(), env_index=0
        )
        return env

    def _choose_env(self, config: Mapping[str, Any], request: dict[str, Any]) -> env_choice.SavedEnv:
        saved = env_choice.SavedEnv.of(config)
        self._config, self.environment = config, env_choice.choose(saved, request)
        self.environment.warnings.extend(callbacks.doubts(config, stage_is_known=False))
        self._set_up = callbacks.EnvSetUp(config, "on_sub_environment_created", self.environment.warnings)
        return saved

    def _space_pairs(self, env: Any) -> Iterator[tuple[str, Any, Any]]:
        """Yield each space of the env with a policy's: one that has the same, if any has."""
        agents = getattr(env, "possible_agents", None) if hasattr(env, "get_observation_space") else None
        for kind in ("observation", "action"):
            trained = [getattr(actor, f"{kind}_space") for actor in self.actors.values()]
            own = [getattr(env, f"get_{kind}_space")(agent_id) for agent_id in agents or ()]
            for space in own if self.multi_agent else [getattr(env, f"{kind}_space", None)]:
                yield kind, next((one for one in trained if spaces.same(one, space)), trained[0]), space

    def _load_policies(self, folder: str, request: dict[str, Any]) -> tuple[Any, Any]:
        state = unpickle(os.path.join(folder, STATE))
        config, worker = state["config"], state["worker"]
        saved_env = self._choose_env(config if isinstance(config, dict) else vars(config), request)
        if saved_env.plays_evaluation(request) and saved_env.other_seats:
            worker["policy_mapping_fn"] = saved_env.evaluation["policy_mapping_fn"]
        policies = {}
        for name in worker.get("policy_ids") or sorted(os.listdir(os.path.join(folder, "policies"))):
            file = os.path.join(folder, "policies", name, "policy_state.pkl")
            if self._config.get("checkpoint_trainable_policies_only") and not os.path.exists(file):
                cause = f"The policy {name!r} is not in it, because of checkpoint_trainable_policies_only."
                raise Failed("command", cause, COMMAND_ADVICE)
            saved = unpickle(file)
            saved["policy_spec"]["config"].update(_WITHOUT_GPUS)
            saved.pop("_optimizer_variables", None)
            _require_registered(saved["policy_spec"]["config"], request)
            with _own_graph(saved["policy_spec"]["config"]):
                policies[name] = _policy_from(saved)
        if not policies:
            raise Failed("checkpoint", "The checkpoint is incomplete: it holds no policy.", DAMAGE_ADVICE)
        return policies, worker

    def _load_trainer(self, file: str, request: dict[str, Any]) -> tuple[Any, Any]:
        """Load a checkpoint from before Ray 2.2, taking its config and class from its trial."""
        from ray.tune.logger import NoopLogger

        params = os.path.join(os.path.dirname(os.path.dirname(file)), "params.pkl")
        if not os.path.exists(params) or not request["algorithm"]:
            cause = "A checkpoint from before Ray 2.2 needs its trial's params.pkl and its algorithm's name."
            raise Failed("command", cause, f"Keep it in its experiment folder. Or: {COMMAND_ADVICE}")
        config = unpickle(params)
        self._choose_env(dict(config), request)
        _require_registered(config, request)
        create = self.environment.create
        registry.register_env("rltui-evaluation", lambda _: create())
        config.pop("callbacks", None)
        config.update(env="rltui-evaluation", num_workers=0, num_envs_per_worker=1, num_gpus=0, output=None)
        config.update(num_gpus_per_worker=0, evaluation_interval=None, evaluation_num_workers=0)
        trainer_class = registry.get_trainable_cls(request["algorithm"])
        with tempfile.TemporaryDirectory() as logs:
            trainer = trainer_class(config, logger_creator=lambda c: NoopLogger(c, logs))
        worker = trainer.workers.local_worker()
        state = unpickle(file)["worker"]
        worker.restore(state if isinstance(state, bytes) else pickle.dumps(state))
        policies = {name: worker.policy_map[name] for name in list(worker.policy_map)}
        self._config = trainer.config
        return policies, {"filters": worker.filters, "policy_mapping_fn": worker.policy_mapping_fn}

    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState:
        return _PolicyState(self, env, observation, info, seed)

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


def _require_registered(config: Mapping[str, Any], request: dict[str, Any]) -> None:
    for setting, (words, category) in _REGISTERED_PARTS.items():
        name = (config.get("model") or {}).get(setting)
        if (
            isinstance(name, str)
            and "." not in name
            and not registry._global_registry.contains(category, name)
        ):
            raise missing(f"The {words} {name!r} is not registered.", request)


def _policy_from(saved: dict[str, Any]) -> Any:
    if saved.get("weights") is None:  # a heuristic that never defined how to save them
        from ray.rllib.policy.policy import PolicySpec

        spec = PolicySpec.deserialize(saved["policy_spec"])
        return spec.policy_class(spec.observation_space, spec.action_space, spec.config)
    return Policy.from_state(saved)


def _own_graph(config: dict[str, Any]) -> Any:
    """Return a context with a new TensorFlow graph, so that policies' variable names do not clash."""
    if config.get("framework") != "tf":
        return contextlib.nullcontext()
    import tensorflow.compat.v1 as tf1

    stack = contextlib.ExitStack()
    stack.enter_context(tf1.Graph().as_default())
    stack.enter_context(tf1.Session().as_default())
    return stack


class _PolicyState(EpisodeState):
    """It is also the `episode` that a mapping of agents to policies is given."""

    def __init__(self, agent: PolicyAgent, env: Any, observation: Any, info: Any, seed: int) -> None:
        self._agent = agent
        self._policies: dict[Any, Any] = {}
        self._possible = set(getattr(env, "possible_agents", None) or ())
        self._ended: set[Any] = set()
        self.episode_id, self.env_id = seeding.episode_id(seed) % 2**62, 0
        self.user_data: dict[Any, Any] = {}
        self.inputs: dict[Any, AgentInputs] = defaultdict(AgentInputs)
        self.observe(Step(observation, {} if agent.multi_agent else 0.0, {}, {}, info))

    def observe(self, step: Step) -> None:
        if not self._agent.multi_agent:
            step = Step({_SOLE_AGENT: step.observation}, {_SOLE_AGENT: step.reward}, {}, {}, {})
        for agent_id, reward in step.reward.items():
            self.inputs[agent_id].reward += reward
        for agent_id, observation in step.observation.items():
            self.inputs[agent_id].observation = observation
        ended = {name for flags in (step.terminated, step.truncated) for name in flags if flags[name]}
        self.to_act = [name for name in step.observation if name not in ended]
        self._ended = (self._ended | ended) - set(self.to_act)
        self.all_done = self._ended >= {*self.inputs, *self._possible}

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
