"""A sweep as tutorials write it: no `__main__` guard, and it starts by deleting its earlier results.

Each trial pauses in its third iteration until a file named go-on appears beside this one.
"""

import os
import shutil
import time
from pathlib import Path

import gymnasium
import ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

here = Path(__file__).resolve().parent
shutil.rmtree(here / "results", ignore_errors=True)
tune.register_env("short-pole", lambda _: gymnasium.make("CartPole-v1", max_episode_steps=60))


def pause(*, algorithm, **_):
    while algorithm.iteration == 3 and not (here / "go-on").exists():
        (here / f"paused-{os.getpid()}").touch()
        time.sleep(0.2)


ray.init(address="local", num_cpus=2, include_dashboard=False)
config = (
    PPOConfig()
    .environment("short-pole")
    .env_runners(num_env_runners=0)
    .callbacks(on_train_result=pause)
    .training(lr=tune.grid_search([0.001, 0.01]), train_batch_size_per_learner=256, num_epochs=2)
    .rl_module(model_config={"fcnet_hiddens": [16]})
)
run = tune.RunConfig(
    name="sweep",
    storage_path=str(here / "results"),
    stop={"training_iteration": 3},
    checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1),
    verbose=0,
)
tune.Tuner("PPO", param_space=config, run_config=run).fit()
