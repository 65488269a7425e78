"""A real PPO run with `num_to_keep=1`, whose checkpoints score as told: train.py FOLDER SCORE...

Iteration N ends only once the file FOLDER/allow-N exists.
"""

import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import ray
import torch
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

FOLDER, SCORES = Path(sys.argv[1]), [float(score) for score in sys.argv[2:]]


class PaysTheAction(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, config=None):
        pass

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), round(100 * float(action[0])), True, False, {}


def set_action(*, algorithm, **_):
    while not (FOLDER / f"allow-{algorithm.iteration}").exists():
        time.sleep(0.05)
    for module in (algorithm.learner_group._learner.module["default_policy"], algorithm.get_module()):
        with torch.no_grad():
            for parameter in module.parameters():
                parameter.zero_()
            list(module.pi.parameters())[-1][0] = SCORES[algorithm.iteration - 1] / 100


config = (
    PPOConfig()
    .environment(PaysTheAction)
    .env_runners(num_env_runners=0)
    .training(train_batch_size_per_learner=16, minibatch_size=16, num_epochs=1)
    .rl_module(model_config={"fcnet_hiddens": [4]})
    .callbacks(on_train_result=set_action)
)
ray.init(num_cpus=1, include_dashboard=False, object_store_memory=100 << 20)
keep = tune.CheckpointConfig(num_to_keep=1, checkpoint_frequency=1)
stop = {"training_iteration": len(SCORES)}
run = tune.RunConfig(name="exp", storage_path=str(FOLDER), stop=stop, checkpoint_config=keep, verbose=0)
tune.Tuner("PPO", param_space=config, run_config=run).fit()
