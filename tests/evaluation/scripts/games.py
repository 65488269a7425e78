"""Train two tiny checkpoints in each of several games, beside a short run of Nim.

It takes the arguments of `nim.py`, and writes the other games next to that run's folder.
"""

import os
import sys

import gymnasium as gym
import nim
import numpy as np
import opponents
from ray import cloudpickle
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
from ray.rllib.env import MultiAgentEnv
from ray.rllib.examples._old_api_stack.policy.random_policy import RandomPolicy
from ray.rllib.examples.rl_modules.classes.random_rlm import RandomRLModule
from ray.rllib.policy.policy import PolicySpec

SIZES = {"a": 2, "b": 3, "c": 2}
MEMORY = {"fcnet_hiddens": [8], "use_lstm": True, "lstm_cell_size": 8, "max_seq_len": 6}


class Darts(MultiAgentEnv):
    """Each player is paid for its own exact throws, so its return shows whose policy threw them."""

    def __init__(self, config):
        super().__init__()
        self.turns = config.get("turns")
        self.agents = self.possible_agents = list(config.get("players", "ab"))
        self.observation_spaces = {one: gym.spaces.Box(0, 99, (SIZES[one],)) for one in self.agents}
        self.action_spaces = {one: gym.spaces.Box(-2, 6, (SIZES[one],)) for one in self.agents}

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.seen(), {}

    def seen(self):
        players = [self.agents[self.steps % 2]] if self.turns and self.steps < 6 else self.agents
        return {one: np.full(SIZES[one], 5 + self.steps, np.float32) for one in players}

    def step(self, actions):
        self.steps += 1
        rewards = {one: -float(np.square(action - self.steps).sum()) for one, action in actions.items()}
        return self.seen(), rewards, {"__all__": self.steps == 6}, {"__all__": False}, {}


class Counting(Darts):
    """The seats are alike, and see only the step."""

    def __init__(self, config):
        super().__init__({"players": "ac"})
        self.observation_spaces = dict.fromkeys(self.agents, gym.spaces.Discrete(7))

    def seen(self):
        return dict.fromkeys(self.agents, self.steps)


class HighCard(opponents.HighCard):
    def __init__(self, config):
        super().__init__(rounds=3)


def base(env, *, old=False, **env_config):
    config = PPOConfig().environment(env, env_config=env_config, disable_env_checking=True)
    config.api_stack(enable_rl_module_and_learner=not old, enable_env_runner_and_connector_v2=not old)
    config.training(lr=0.03, train_batch_size=60, minibatch_size=30, num_epochs=1)
    if old:
        config.training(model={"fcnet_hiddens": [8]})
    else:
        config.rl_module(model_config={"fcnet_hiddens": [8]})
    return config.env_runners(num_env_runners=0).debugging(seed=1)


def by_seat(config):
    env = Darts(config.env_config)
    policies = {f"for_{a}": (None, env.observation_spaces[a], env.action_spaces[a], {}) for a in env.agents}
    return config.multi_agent(policies=policies, policy_mapping_fn=lambda agent, *_, **__: f"for_{agent}")


def configs():
    config = by_seat(base(Darts)).rl_module(model_config=MEMORY)
    yield "memory", config.env_runners(env_to_module_connector=lambda *_: MeanStdFilter(multi_agent=True))
    config = by_seat(base(Darts, old=True, turns=True)).training(model=MEMORY)
    yield "old-turns", config.env_runners(observation_filter="MeanStdFilter")
    # Only the trained seat's observations are flattened, as in RLlib's example of rock, paper, scissors.
    config = base(Counting).multi_agent(
        policies={"main", "random"},
        policy_mapping_fn=lambda agent, *_, **__: "main" if agent == "a" else "random",
        policies_to_train=["main"],
    )
    specs = {"main": RLModuleSpec(), "random": RLModuleSpec(RandomRLModule)}
    config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
    flatten = {"multi_agent": True, "agent_ids": {"a"}}
    yield "one-seat", config.env_runners(env_to_module_connector=lambda *_: FlattenObservations(**flatten))
    yield "three", by_seat(base(Darts, players="abc"))
    yield "alone", base("CartPole-v1")

    learner = {"policy_mapping_fn": opponents.seat, "policies_to_train": ["learner"]}
    specs = {name: RLModuleSpec(RandomRLModule) for name in opponents.OPPONENTS} | {"learner": RLModuleSpec()}
    config = base(HighCard).rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
    yield "opponents", config.multi_agent(policies=set(specs), **learner)
    spaces = HighCard({}).observation_spaces[0], HighCard({}).action_spaces[0]
    policies = {name: PolicySpec(RandomPolicy, *spaces) for name in opponents.OPPONENTS}
    policies["learner"] = PolicySpec(None, *spaces)
    learner["policy_mapping_fn"] = lambda agent, *_, **__: "dice" if agent else "learner"
    yield "old-one-seat", base(HighCard, old=True).multi_agent(policies=policies, **learner)


if __name__ == "__main__":
    for module in (nim, opponents):
        cloudpickle.register_pickle_by_value(module)
    nim.main()
    for name, config in configs():
        algorithm = config.build_algo()
        for number in range(2):
            algorithm.train()
            algorithm.save(os.path.join(os.path.dirname(sys.argv[1]), name, f"checkpoint_{number:06}"))
        algorithm.stop()
