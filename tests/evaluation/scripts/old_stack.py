"""Old-stack models that need more than the last observation. Usage: old_stack.py attention|atari"""

import sys

from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

config = PPOConfig().api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
if sys.argv[1] == "atari":
    config.environment(
        "ale_py:ALE/Breakout-v5", env_config={"frameskip": 1, "max_num_frames_per_episode": 2000}
    )
    config.training(model={"dim": 42})
else:
    memory = {"attention_memory_inference": 5, "attention_memory_training": 5, "attention_dim": 16}
    previous = {"attention_use_n_prev_actions": 3, "attention_use_n_prev_rewards": 2}
    config.environment("CartPole-v1").training(model={"use_attention": True, **memory, **previous}, lr=0.003)
tune.Tuner("PPO", param_space=config, run_config=tune.RunConfig(stop={"training_iteration": 2})).fit()
