"""A sweep as tutorials write it: it clears its results and trains, with no `__main__` guard."""

import os
import shutil

import gymnasium as gym
import numpy as np
import ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

shutil.rmtree("results", ignore_errors=True)
os.makedirs("results")
ray.init(num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)


class Steps(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,), np.float32), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 1.0, self.steps == 7, False, {}


tune.register_env("steps", lambda config: Steps())
config = PPOConfig().environment("steps").training(train_batch_size=128)
setattr(config, "num_env_runners" if hasattr(config, "num_env_runners") else "num_rollout_workers", 0)
results = os.path.abspath("results")
tune.run("PPO", config=config, storage_path=results, stop={"training_iteration": 1}, checkpoint_at_end=True)
