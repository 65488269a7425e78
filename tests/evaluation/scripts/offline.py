"""An offline algorithm on random play, which it records first. Usage: offline.py BC|MARWIL|IQL|CQL"""

import sys
import tempfile

import gymnasium as gym
import pandas as pd
from ray import tune
from ray.tune.registry import get_trainable_cls


def record(name):
    env, rows = gym.make(name), []
    for episode in range(5):
        observation, over = env.reset(seed=episode)[0], False
        while not over:
            action = env.action_space.sample()
            after, reward, terminated, truncated, _ = env.step(action)
            step = {"obs": observation.tolist(), "new_obs": after.tolist(), "actions": action.tolist()}
            rows.append({**step, "rewards": reward, "terminateds": terminated, "truncateds": truncated})
            observation, over = after, terminated or truncated
    folder = tempfile.mkdtemp()
    pd.DataFrame(rows).to_parquet(f"{folder}/steps.parquet")
    return folder


if __name__ == "__main__":
    algorithm = sys.argv[1]
    name = "CartPole-v1" if algorithm in ("BC", "MARWIL") else "Pendulum-v1"
    config = get_trainable_cls(algorithm).get_default_config().environment(name)
    one_actor = {"concurrency": 1, "num_cpus": 1}
    config.offline_data(input_=[record(name)], dataset_num_iters_per_learner=1, map_batches_kwargs=one_actor)
    config.training(train_batch_size_per_learner=32)
    if algorithm == "CQL":  # it cannot train with a local learner
        config.training(lr=None).learners(num_learners=2)
    config.evaluation(evaluation_interval=1, evaluation_duration=2, evaluation_config={"explore": False})
    run = tune.RunConfig(stop={"training_iteration": 2})
    tune.Tuner(algorithm, param_space=config, run_config=run).fit()
