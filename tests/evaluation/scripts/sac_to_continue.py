"""Two iterations of SAC, of which the first only fills the buffer. Usage: sac_to_continue.py FOLDER"""

import sys

import ray
from ray import tune
from ray.rllib.algorithms.sac import SACConfig

ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
config = SACConfig().environment("Pendulum-v1", env_config={"max_episode_steps": 20})
config.training(num_steps_sampled_before_learning_starts=61, train_batch_size_per_learner=16, alpha_lr=0.01)
config.reporting(min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=60)
saving = {"checkpoint_at_end": True}
tune.run(
    "SAC",
    config=config,
    name="first",
    storage_path=sys.argv[1],
    stop={"training_iteration": 2},
    checkpoint_config=saving,
)
