"""An off-policy algorithm with continuous actions. Usage: pendulum.py SAC|TQC"""

import sys

import gymnasium as gym
from ray import tune
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.algorithms.tqc import TQCConfig

if __name__ == "__main__":
    tune.register_env("short-pendulum", lambda _: gym.make("Pendulum-v1", max_episode_steps=50))
    config = {"SAC": SACConfig, "TQC": TQCConfig}[sys.argv[1]]().environment("short-pendulum")
    config.training(num_steps_sampled_before_learning_starts=150, train_batch_size_per_learner=16)
    run = tune.RunConfig(stop={"training_iteration": 2})
    tune.Tuner(config.algo_class, param_space=config, run_config=run).fit()
