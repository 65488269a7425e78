"""A tiny real sweep that waits after two iterations until a file appears, then notes Ray's own best."""

import sys
import time
from pathlib import Path

import ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback

experiment, gate = map(Path, sys.argv[1:])


class Waits(RLlibCallback):
    def on_train_result(self, *, algorithm, **_):
        while algorithm.iteration == 3 and not gate.exists():
            time.sleep(0.1)


ray.init(address="local", num_cpus=2, include_dashboard=False)
config = (
    PPOConfig()
    .environment("CartPole-v1")
    .env_runners(num_env_runners=0)
    .callbacks(Waits)
    .training(lr=tune.grid_search([0.001, 0.01]), train_batch_size_per_learner=256, num_epochs=2)
    .rl_module(model_config={"fcnet_hiddens": [16]})
)
run = tune.RunConfig(
    name=experiment.name,
    storage_path=str(experiment.parent),
    stop={"training_iteration": 4},
    checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1),
    verbose=0,
)
results = tune.Tuner("PPO", param_space=config, run_config=run).fit()
saved = [
    (row["env_runners"]["episode_return_mean"], row["training_iteration"], -at, checkpoint.path)
    for at, result in enumerate(results)
    for checkpoint, row in result.best_checkpoints
]
_, iteration, _, path = max(saved)
(experiment.parent / "best.txt").write_text(f"{iteration} {path}")
