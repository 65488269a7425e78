"""The real Ray runs, each in a process of its own: `python -m benchmarks.speed.ray_runs KIND FOLDER ...`."""

import os
import sys
import time
from pathlib import Path


def start_ray(cpus: int) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    ray.init(address="local", num_cpus=cpus, include_dashboard=False, object_store_memory=200_000_000)


def train_seeds(folder: Path) -> None:
    """A tiny PPO sweep and a tiny plain one, from which every input is grown."""
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig

    def descend(config: dict[str, float]) -> None:
        for step in range(1, 4):
            tune.report({"loss": 1 / (1 + config["lr"] * step), "accuracy": config["lr"] * step})

    start_ray(2)
    config = (
        PPOConfig()
        .environment("CartPole-v1")
        .env_runners(num_env_runners=0)
        .training(lr=tune.grid_search([3e-4, 1e-3]), train_batch_size_per_learner=400, num_epochs=1)
        .evaluation(evaluation_interval=1, evaluation_duration=2)
        # Ray logs the machine's load only for iterations that last a while.
        .reporting(min_time_s_per_iteration=1)
    )
    tune.Tuner(
        "PPO",
        param_space=config,
        tune_config=tune.TuneConfig(metric="env_runners/episode_return_mean", mode="max"),
        run_config=tune.RunConfig(
            name="ppo",
            storage_path=str(folder),
            stop={"training_iteration": 4},
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=2),
            verbose=0,
        ),
    ).fit()
    tune.Tuner(
        descend,
        param_space={"lr": tune.grid_search([0.1])},
        tune_config=tune.TuneConfig(metric="loss", mode="min"),
        run_config=tune.RunConfig(name="plain", storage_path=str(folder), verbose=0),
    ).fit()


def train_live(folder: Path, trials: int, rows: int, pause: float) -> None:
    """Trials that sleep between reports. Each notes when it reported which score, in `reports.txt`."""
    from ray import tune

    def report(config: dict[str, int]) -> None:
        import random

        for row in range(rows):
            time.sleep(pause * random.uniform(0.5, 1.5))  # out of step with any poll
            score = 100 + row * trials + config["place"]
            with (folder / "reports.txt").open("a") as file:
                file.write(f"{score} {time.time()}\n")
            tune.report({"score": score, **{f"extra_{n}": random.random() for n in range(20)}})

    start_ray(trials)
    tune.Tuner(
        report,
        param_space={"place": tune.grid_search(list(range(trials)))},
        tune_config=tune.TuneConfig(metric="score", mode="max"),
        run_config=tune.RunConfig(name="live", storage_path=str(folder), verbose=0),
    ).fit()


if __name__ == "__main__":
    if sys.argv[1] == "seeds":
        train_seeds(Path(sys.argv[2]))
    else:
        train_live(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5]))
