"""A curriculum whose pay shows which env is played: `size` steps of (level + wind) * scale.

It clears its results first, registers under the `__main__` guard, and can wait so that a test sees it live.
"""

import argparse
import os
import shutil
import time

import gymnasium as gym
import numpy as np
import ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback


class Pay(gym.Env):
    action_space = gym.spaces.Discrete(2)
    scale = 1

    def __init__(self, size, bonus, config):
        self.size, self.pay = size, config["level"] + config.get("wind", 0) + bonus
        self.observation_space = gym.spaces.Box(0, size, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        self.steps, self.seed = 0, seed or 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        # As in many envs, a success is reported only when there is one.
        info = {"is_success": True} if self.seed % 4 == 0 else {}
        info |= {"gap": np.float32(self.pay), "cost": {"fuel": 2}, "name": "text", "spoilt": float("nan")}
        return np.array([self.steps], np.float32), self.pay * self.scale, self.steps == self.size, False, info


def promote(runner):
    runner.config.environment(env_config={"level": 2})
    runner.make_env()


class Teacher(RLlibCallback):
    def on_environment_created(self, *, env, **_):
        for one in env.envs:
            one.unwrapped.scale = 10

    def on_train_result(self, *, algorithm, **_):
        if algorithm.iteration == 2:
            algorithm.env_runner_group.foreach_env_runner(promote)
        while algorithm.iteration == 2 and os.path.exists(args.wait_for):
            time.sleep(0.1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, default=3)
    parser.add_argument("--bonus", type=int, default=0)
    parser.add_argument("--wait-for", default="")
    args = parser.parse_args()
    shutil.rmtree("results", ignore_errors=True)
    ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
    tune.register_env("pay", lambda config: Pay(args.size, args.bonus, config))
    config = (
        PPOConfig()
        .environment("pay", env_config={"level": 1})
        .env_runners(num_env_runners=0)
        .training(train_batch_size_per_learner=64, minibatch_size=32, num_epochs=1)
        .rl_module(model_config={"fcnet_hiddens": [8]})
        .callbacks(Teacher)
        .evaluation(evaluation_config={"env_config": {"wind": 0.5}})
    )
    saving = tune.CheckpointConfig(checkpoint_frequency=1)
    run = tune.RunConfig(
        "exp", os.path.abspath("results"), checkpoint_config=saving, stop={"training_iteration": 2}
    )
    tune.Tuner("PPO", param_space=config, run_config=run).fit()
