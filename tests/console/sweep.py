"""Tiny real sweeps, whose console output the tests read: `python sweep.py KIND OUTPUT FOLDER`.

KIND is ppo, ppo-saving (a checkpoint at each iteration), toy, too-large or resources-per-trial.
OUTPUT is compact, or Ray's verbosity from 0 to 3.
The `ray-2.61-*.log` fixtures were recorded with it; `RAY_AIR_NEW_OUTPUT=0` gives the legacy ones.
"""

import sys

import ray
from ray import tune


def toy(config):
    for step in range(1, 4):
        if config["act"] == "leaky relu" and step == 3:
            raise ValueError("the loss exploded")
        tune.report({"score": step * config["lr"], "mean_loss": 1 / step, "val": {"accuracy": step / 4}})


def ppo_config():
    from ray.rllib.algorithms.ppo import PPOConfig

    return (
        PPOConfig()
        .environment("CartPole-v1")
        .env_runners(num_env_runners=0)
        .training(
            lr=tune.grid_search([0.0005, 0.005, 0.02]),
            train_batch_size_per_learner=128,
            minibatch_size=64,
            num_epochs=2,
        )
        .rl_module(model_config={"fcnet_hiddens": [16]})
        .debugging(seed=3)
    )


def main(kind, output, folder):
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
    if output == "compact":
        from rltui.tune import CompactReporter

        console = {"verbose": 0, "callbacks": [CompactReporter()]}
    else:
        console = {"verbose": int(output)}
    if kind == "resources-per-trial":
        tune.run("PPO", config=ppo_config(), resources_per_trial={"cpu": 2}, storage_path=folder, **console)
    elif kind.startswith("ppo"):
        saving = tune.CheckpointConfig(checkpoint_at_end=True, checkpoint_frequency=int(kind == "ppo-saving"))
        run = tune.RunConfig(
            kind, folder, stop={"training_iteration": 5}, checkpoint_config=saving, **console
        )
        tune.Tuner("PPO", param_space=ppo_config(), run_config=run).fit()
    else:
        trainable = tune.with_resources(toy, {"cpu": 8 if kind == "too-large" else 1})
        tune.Tuner(
            trainable,
            param_space={
                "lr": tune.grid_search([0.123456789, 2.0]),
                "act": tune.grid_search(["tanh", "leaky relu"]),
            },
            tune_config=tune.TuneConfig(metric="score", mode="max"),
            run_config=tune.RunConfig(kind, folder, **console),
        ).fit()


if __name__ == "__main__":
    main(*sys.argv[1:])
