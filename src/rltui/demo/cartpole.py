"""The RL demo's sweep: PPO on CartPole, four learning rates by three seeds.

One trial's simulator breaks part of the way through, so that there is a real failure to look at.
"""

from pathlib import Path
from typing import Any

from rltui.demo.recording import RL

LEARNING_RATES = (0.0002, 0.001, 0.005, 0.1)
SEEDS = (1, 2, 3)
ITERATIONS = 24
_ENV = "CartPole-v1"
_BROKEN_TRIAL = "lr=0.1000,seed=2"
_BREAKS_AFTER_STEPS = 3500


def train(experiment: Path) -> None:
    import ray
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig

    ray.init(address="local", include_dashboard=False, object_store_memory=200_000_000)
    # Registered under Gymnasium's own name, so that the checkpoints restore without this file.
    tune.register_env(_ENV, _cartpole)
    config = (
        PPOConfig()
        .environment(_ENV)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=4)
        .training(
            lr=tune.grid_search(list(LEARNING_RATES)),
            train_batch_size_per_learner=1024,
            minibatch_size=128,
            num_epochs=4,
            lambda_=0.95,
            vf_loss_coeff=0.01,
            vf_clip_param=1000.0,
        )
        .rl_module(model_config={"fcnet_hiddens": [16]})
        .evaluation(evaluation_interval=RL.checkpoint_every, evaluation_duration=4)
        .debugging(seed=tune.grid_search(list(SEEDS)))
    )
    tune.Tuner(
        "PPO",
        param_space=config,
        tune_config=tune.TuneConfig(metric="env_runners/episode_return_mean", mode="max"),
        run_config=tune.RunConfig(
            name=experiment.name,
            storage_path=str(experiment.parent),
            stop={"training_iteration": ITERATIONS},
            checkpoint_config=tune.CheckpointConfig(
                checkpoint_frequency=RL.checkpoint_every, checkpoint_at_end=True
            ),
        ),
    ).fit()


def _cartpole(_config: object) -> Any:
    import itertools

    import gymnasium

    env = gymnasium.make(_ENV)
    if _BROKEN_TRIAL not in Path.cwd().name:  # Tune runs each trial in a folder named after it
        return env
    steps = itertools.count()
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: seen if next(steps) < _BREAKS_AFTER_STEPS else seen * float("nan"), None
    )
