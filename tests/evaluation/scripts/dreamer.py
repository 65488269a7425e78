"""DreamerV3 at its smallest."""

from ray import tune
from ray.rllib.algorithms.dreamerv3 import DreamerV3Config

config = (
    DreamerV3Config()
    .environment("CartPole-v1")
    .training(model_size="nano", training_ratio=16, batch_size_B=2, batch_length_T=16, horizon_H=3)
)
tune.Tuner("DreamerV3", param_space=config, run_config=tune.RunConfig(stop={"training_iteration": 2})).fit()
