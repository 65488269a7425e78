"""A learner against one of two fixed opponents, in a seat that the episode's id chooses."""

import argparse
import random

import gymnasium as gym
import numpy as np
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
from ray.rllib.env import MultiAgentEnv
from ray.rllib.examples._old_api_stack.policy.random_policy import RandomPolicy
from ray.rllib.examples.rl_modules.classes.random_rlm import RandomRLModule
from ray.rllib.policy.policy import PolicySpec

OPPONENTS = ["dice", "coin"]


class HighCard(MultiAgentEnv):
    """A zero-sum game: the higher number takes the difference. One agent terminates and one is truncated."""

    def __init__(self, rounds):
        super().__init__()
        self.rounds = rounds
        self.agents = self.possible_agents = [0, 1]
        self.observation_spaces = dict.fromkeys(self.agents, gym.spaces.Box(0, 1, (1,), np.float32))
        self.action_spaces = {agent: gym.spaces.Discrete(5) for agent in self.agents}

    def reset(self, *, seed=None, options=None):
        self.played, self.lead = 0, 0
        return self.seen(), {}

    def seen(self):
        return {agent: np.array([self.played / self.rounds], np.float32) for agent in (0, 1)}

    def step(self, actions):
        self.played += 1
        gain = float(actions[0] - actions[1])
        self.lead += gain
        over = self.played == self.rounds
        info = {0: {"won": self.lead > 0}, 1: {"won": self.lead < 0}}
        return self.seen(), {0: gain, 1: -gain}, {0: over, "__all__": over}, {1: over, "__all__": False}, info


def seat(agent, episode, *_, **__):
    number = hash(episode.id_) if hasattr(episode, "id_") else episode.episode_id
    return "learner" if number % 2 == agent else random.choice(OPPONENTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--old-stack", action="store_true")
    parser.add_argument("--rounds", type=int, default=6)
    args = parser.parse_args()
    tune.register_env("high-card", lambda _: HighCard(args.rounds))
    config = PPOConfig().environment("high-card", disable_env_checking=True)
    if args.old_stack:
        config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        spaces = HighCard(1).observation_spaces[0], HighCard(1).action_spaces[0]
        policies = {name: PolicySpec(RandomPolicy, *spaces) for name in OPPONENTS}
        policies["learner"] = PolicySpec(None, *spaces)
        config.training(model={"fcnet_hiddens": [8]})
    else:
        specs = {name: RLModuleSpec(RandomRLModule) for name in OPPONENTS}
        specs["learner"] = RLModuleSpec(model_config={"fcnet_hiddens": [8]})
        config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
        policies = set(specs)
    config.multi_agent(policies=policies, policy_mapping_fn=seat, policies_to_train=["learner"])
    config.training(lr=0.02)
    tune.Tuner("PPO", param_space=config, run_config=tune.RunConfig(stop={"training_iteration": 2})).fit()
