"""The tutorial's sweep: PPO on CartPole with three activation functions, one misspelt on purpose."""

from pathlib import Path

from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

config = (
    PPOConfig()
    .environment("CartPole-v1")
    .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
    .training(
        lr=0.002,
        train_batch_size_per_learner=1024,
        minibatch_size=128,
        num_epochs=4,
        vf_loss_coeff=0.01,
    )
    .rl_module(
        model_config={"fcnet_hiddens": [32], "fcnet_activation": tune.grid_search(["tanh", "rleu", "relu"])}
    )
    .debugging(seed=1)
)
tune.Tuner(
    "PPO",
    param_space=config,
    tune_config=tune.TuneConfig(metric="env_runners/episode_return_mean", mode="max"),
    run_config=tune.RunConfig(
        name="tutorial",
        storage_path=str(Path("results").absolute()),
        stop={"training_iteration": 24},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=4),
    ),
).fit()
