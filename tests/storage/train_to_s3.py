"""Train a tiny PPO sweep straight to S3: train_to_s3.py STORAGE_URL NAME TRIALS ITERATIONS [GATE]

With GATE, a path, each trial waits before its last iteration until that file exists.
"""

import os
import sys
import time

RETURN = "env_runners/episode_return_mean"


def main(storage, name, trials, iterations, gate=None):
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig

    def wait_at_gate(*, algorithm, **_):
        deadline = time.monotonic() + 600
        while gate and algorithm.iteration == int(iterations) and not os.path.exists(gate):
            assert time.monotonic() < deadline
            time.sleep(0.1)

    config = (
        PPOConfig()
        .environment("CartPole-v1")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=4)
        .training(lr=0.01, train_batch_size_per_learner=256, minibatch_size=128, num_epochs=2)
        .rl_module(model_config={"fcnet_hiddens": [16]})
        .callbacks(on_train_result=wait_at_gate)
        .debugging(seed=tune.grid_search(list(range(int(trials)))))
    )
    ray.init(address="local", num_cpus=int(trials), include_dashboard=False, object_store_memory=100_000_000)
    results = tune.Tuner(
        "PPO",
        param_space=config,
        tune_config=tune.TuneConfig(metric=RETURN, mode="max"),
        run_config=tune.RunConfig(
            name=name,
            storage_path=storage,
            stop={"training_iteration": int(iterations)},
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1, checkpoint_at_end=True),
            verbose=0,
        ),
    ).fit()
    ray.shutdown()
    assert not results.errors
    best = results.get_best_result().get_best_checkpoint(RETURN, "max")
    print(f"\nbest: s3://{best.path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
