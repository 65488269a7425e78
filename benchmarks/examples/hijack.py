"""Runs a script unchanged as `__main__`, and takes over when it hands its config to Tune or builds it."""

import os
import runpy
import sys
import tempfile

import ray
from ray import tune
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

_TUNER = tune.Tuner


class _Reached(BaseException):
    pass


def short_tuner(trainable, config, folder):
    """Return a tuner for two short iterations. What the policy plays with stays as the script set it."""
    values = config if isinstance(config, dict) else vars(config)
    needs_runners = values.get("num_aggregator_actors_per_learner")
    if "--num-env-runners" not in sys.argv:
        values.update(num_env_runners=1 if needs_runners else 0, num_envs_per_env_runner=1)
    values.update(num_learners=0 if values.get("input_", "sampler") == "sampler" else values["num_learners"])
    values.update(num_gpus_per_learner=0, min_time_s_per_iteration=0)
    values.update(evaluation_num_env_runners=0, evaluation_parallel_to_training=False)
    values.update(num_epochs=min(values.get("num_epochs", 1), 2))
    if values.get("lambda_") is not None and values.get("train_batch_size", 0) >= 4000:
        values.update(train_batch_size=512, _train_batch_size_per_learner=512, rollout_fragment_length="auto")
    run = tune.RunConfig(
        name=os.path.basename(folder),
        storage_path=os.path.dirname(folder),
        stop={"training_iteration": 2},
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=True),
        verbose=0,
    )
    return _TUNER(trainable, param_space=config, run_config=run)


def config_of(command, stage):
    """Start a small Ray, and return the trainable and config of the script's first or a later run."""
    started = []

    def tuner(trainable, *, param_space, **_):
        started.append(trainable)
        if len(started) == stage:
            raise _Reached(trainable, param_space)
        return short_tuner(trainable, param_space, os.path.join(tempfile.mkdtemp(), "earlier"))

    def build(config, *_, **__):
        raise _Reached(config.algo_class, config)

    real = ray.init, tune.Tuner, AlgorithmConfig.build, AlgorithmConfig.build_algo
    # More CPUs than there are, so that the actors that an example asks for can start.
    ray.init(address="local", num_cpus=8, include_dashboard=False, object_store_memory=300_000_000)
    ray.init, tune.Tuner = lambda *_, **__: None, tuner
    AlgorithmConfig.build = AlgorithmConfig.build_algo = build
    sys.argv = list(command)
    try:
        runpy.run_path(command[0], run_name="__main__")
    except _Reached as reached:
        return reached.args
    finally:
        ray.init, tune.Tuner, AlgorithmConfig.build, AlgorithmConfig.build_algo = real
    raise RuntimeError("the script ended without training")
