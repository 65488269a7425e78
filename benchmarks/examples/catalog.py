"""The runs by name: scripts in `ray/rllib/examples`, and `own/` ones for algorithms that it lacks."""

import importlib.util
import shlex
from pathlib import Path

_OWN_SCRIPTS = Path(__file__).parents[2] / "tests" / "evaluation" / "scripts"
_REMOTE = "--num-env-runners 2 --num-envs-per-env-runner 2"

RUNS = {
    "flatten": "connectors/flatten_observations_dict_space.py",
    "corridor": "envs/custom_gym_env.py --corridor-length 6",
    "rps-heuristic": "multi_agent/rock_paper_scissors_heuristic_vs_learned.py",
    "self-play": "multi_agent/self_play_with_open_spiel.py --win-rate-threshold 0.1",
    "central-critic": "_old_api_stack/centralized_critic.py",
    "dreamer": "own/dreamer.py",
    "bc": "own/offline.py BC",
    "iql": "own/offline.py IQL",
    "lstm": "rl_modules/custom_lstm_rl_module.py",
    "shared-encoder": "multi_agent/shared_encoder_cartpole.py",
    "heuristic": "multi_agent/custom_heuristic_policy.py",
    "opponents": "own/opponents.py",
    "opponents-old": "own/opponents.py --old-stack",
    "different-spaces": "multi_agent/different_spaces_for_agents.py",
    "mean-std": "connectors/mean_std_filtering.py",
    "mean-std-multi": "connectors/mean_std_filtering.py --num-agents 2",
    "prev-actions": "connectors/prev_actions_prev_rewards.py",
    "frame-stacking": "connectors/frame_stacking.py",
    "preprocessor": "connectors/single_agent_observation_preprocessor.py",
    "preprocessor-multi": "connectors/multi_agent_observation_preprocessor.py",
    "in-sequence": "envs/agents_act_in_sequence.py",
    "simultaneously": "envs/agents_act_simultaneously.py",
    "async-vector": "envs/async_gym_env_vectorization.py",
    "render-method": "envs/custom_env_render_method.py",
    "recording": "envs/env_rendering_and_recording.py --env CartPole-v1",
    "protobuf": "envs/env_w_protobuf_observations.py",
    "custom-loss": "learners/ppo_with_custom_loss_fn.py",
    "lr-schedulers": "learners/ppo_with_torch_lr_schedulers.py",
    "separate-optimizer": "learners/separate_vf_lr_and_optimizer.py",
    "multi-cartpole": "multi_agent/multi_agent_cartpole.py --num-agents 3",
    "multi-pendulum": "multi_agent/multi_agent_pendulum.py --num-agents 2",
    "waterworld": "multi_agent/pettingzoo_independent_learning.py --num-agents 2",
    "waterworld-shared": "multi_agent/pettingzoo_parameter_sharing.py --num-agents 2",
    "rps-learned": "multi_agent/rock_paper_scissors_learned_vs_learned.py --use-lstm",
    "league": "multi_agent/self_play_league_based_with_open_spiel.py --win-rate-threshold 0.01",
    "self-play-old": "multi_agent/self_play_with_open_spiel.py --old-api-stack",
    "grouped": "multi_agent/two_step_game_with_grouped_agents.py --num-agents 2",
    "action-masking": "rl_modules/action_masking_rl_module.py",
    "cnn": "rl_modules/custom_cnn_rl_module.py",
    "pretraining": "rl_modules/pretraining_single_agent_training_multi_agent.py --num-agents 2",
    "vpg": "algorithms/vpg_custom_algorithm.py",
    "shared-actor": "algorithms/appo_custom_algorithm_w_shared_data_actor.py",
    "dqn": "connectors/flatten_observations_dict_space.py --algo DQN",
    "impala": "envs/custom_gym_env.py --algo IMPALA",
    "sac": "own/pendulum.py SAC",
    "tqc": "own/pendulum.py TQC",
    "appo-tuned": "ray_tune/appo_hyperparameter_tune.py",
    "recording-data": "offline_rl/cartpole_recording.py",
    "modelv2": "rl_modules/migrate_modelv2_to_new_api_stack_by_config.py",
    "pretrained": "rl_modules/pretraining_single_agent_training_multi_agent.py --num-agents 2",
    "remote-flatten": f"connectors/flatten_observations_dict_space.py --num-agents 2 {_REMOTE}",
    "remote-filter": f"connectors/mean_std_filtering.py --num-agents 2 {_REMOTE}",
    "remote-rps": f"multi_agent/rock_paper_scissors_heuristic_vs_learned.py --use-lstm {_REMOTE}",
    "remote-self-play": f"multi_agent/self_play_with_open_spiel.py --win-rate-threshold 0.1 {_REMOTE}",
    "remote-lstm": f"rl_modules/custom_lstm_rl_module.py {_REMOTE}",
    "cartpoles-old": "multi_agent/multi_agent_cartpole.py --num-agents 2 --old-api-stack",
    "corridor-old": "envs/custom_gym_env.py --old-api-stack",
    "attention-old": "own/old_stack.py attention",
    "atari-old": "own/old_stack.py atari",
    "marwil": "own/offline.py MARWIL",
    "cql": "own/offline.py CQL",
}
SECOND_STAGE = {"pretrained"}
"""These are the runs that a script starts after it has trained once."""


def command_of(name):
    """Return the run's script, as an absolute path, and its arguments."""
    script, *arguments = shlex.split(RUNS[name])
    if script.startswith("own/"):
        return [str(_OWN_SCRIPTS / script.removeprefix("own/")), *arguments]
    ray = Path(importlib.util.find_spec("ray").origin).parent
    return [str(ray / "rllib" / "examples" / script), *arguments]
