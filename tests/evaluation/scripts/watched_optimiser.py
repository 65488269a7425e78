"""Trains PPO for two iterations, with no guard. Usage: watched_optimiser.py FOLDER new|old

Each process that creates the env notes every step of its optimiser in the file that $STEPS names.
"""

import json
import os
import sys

import gymnasium as gym
import ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig


def note_step(optimizer, *_):
    weights = [one for group in optimizer.param_groups for one in group["params"]]
    total = sum(float(one.detach().double().abs().sum()) for one in weights)
    steps = max((int(state["step"]) for state in optimizer.state.values()), default=0)
    with open(os.environ["STEPS"], "a") as file:
        print(
            json.dumps({"lr": float(optimizer.param_groups[0]["lr"]), "weights": total, "steps": steps}),
            file=file,
        )


def watched_cartpole(_):
    from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

    if "STEPS" in os.environ:
        register_optimizer_step_pre_hook(note_step)
        register_optimizer_step_post_hook(note_step)
    return gym.make("CartPole-v1")


ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
tune.register_env("watched", watched_cartpole)
config = PPOConfig().environment("watched").framework("torch").training(lr=0.003, train_batch_size=256)
if hasattr(config, "api_stack"):
    is_new = sys.argv[2] == "new"
    config.api_stack(enable_rl_module_and_learner=is_new, enable_env_runner_and_connector_v2=is_new)
config = config.to_dict() | {"num_env_runners" if hasattr(config, "num_env_runners") else "num_workers": 0}
config["num_epochs" if "num_epochs" in config else "num_sgd_iter"] = 1
tune.run(
    "PPO",
    config=config,
    name="first",
    storage_path=sys.argv[1],
    stop={"training_iteration": 2},
    checkpoint_config={"checkpoint_frequency": 1, "checkpoint_score_attribute": "time_total_s"},
    verbose=0,
)
