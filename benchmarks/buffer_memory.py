"""Fill real RLlib replay buffers, and compare the memory they take with `rltui memory`'s estimate.

Each case trains in a fresh Ray worker. After a warm-up that includes learning, the algorithm gets a new
buffer and samples until that is full. "Measured" is the growth of the worker's private resident memory
(Linux only). The estimate reads the observation's size from the case's own checkpoint.
"""

import argparse
import ctypes
import gc
import re
import tempfile
from pathlib import Path

import gymnasium
import numpy
import ray

BUFFERS = {
    ("new", "uniform"): "EpisodeReplayBuffer",
    ("new", "prioritised"): "PrioritizedEpisodeReplayBuffer",
    ("old", "uniform"): "MultiAgentReplayBuffer",
    ("old", "prioritised"): "MultiAgentPrioritizedReplayBuffer",
}
CASES = [
    f"{algorithm}-{observation}-{sampling}-{stack}"
    for stack, algorithms in (("new", ("DQN", "SAC")), ("old", ("DQN",)))
    for algorithm in algorithms
    for observation in ("vector", "image")
    for sampling in ("uniform", "prioritised")
]


class Pictures(gymnasium.Env):
    """Noise in 84x84 pixels, in episodes of 100 steps."""

    def __init__(self, config):
        self.observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 1), numpy.dtype(config["dtype"]).type)
        continuous = gymnasium.spaces.Box(-1, 1, (2,))
        self.action_space = continuous if config["continuous"] else gymnasium.spaces.Discrete(4)

    def picture(self):
        return self.np_random.integers(0, 256, (84, 84, 1), numpy.uint8).astype(self.observation_space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.picture(), {}

    def step(self, action):
        self.steps += 1
        return self.picture(), 1.0, self.steps == 100, False, {}


def private_bytes():
    return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def configure(case):
    from ray.rllib.algorithms.dqn import DQNConfig
    from ray.rllib.algorithms.sac import SACConfig
    from ray.rllib.connectors.env_to_module import FlattenObservations

    algorithm, observation, sampling, stack = case.split("-")
    config = DQNConfig() if algorithm == "DQN" else SACConfig()
    model = {"fcnet_hiddens": [16]}
    if observation == "vector":
        config.environment("CartPole-v1" if algorithm == "DQN" else "Pendulum-v1")
    else:
        # The new stack's default DQN module takes no uint8.
        dtype = "float32" if (algorithm, stack) == ("DQN", "new") else "uint8"
        config.environment(Pictures, env_config={"continuous": algorithm == "SAC", "dtype": dtype})
        if algorithm == "SAC":  # its default module takes only flat observations
            config.env_runners(env_to_module_connector=lambda *_, **__: FlattenObservations())
        else:
            model["conv_filters"] = [[4, [8, 8], 4], [4, [21, 21], 21 if stack == "new" else 1]]
    if stack == "old":
        config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        config.training(model=model)
    else:
        config.rl_module(model_config=model)
    buffer = {"type": BUFFERS[stack, sampling], "capacity": 1000}
    if stack == "new" and sampling == "prioritised":
        buffer |= {"alpha": 0.6, "beta": 0.4}
    config.training(replay_buffer_config=buffer, num_steps_sampled_before_learning_starts=0)
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=8, rollout_fragment_length=8)
    return config.reporting(min_sample_timesteps_per_iteration=500, min_time_s_per_iteration=0).debugging(
        seed=1
    )


@ray.remote(max_calls=1, max_retries=0)
def measure(case, capacity, folder):
    from ray.rllib.utils.from_config import from_config
    from ray.rllib.utils.replay_buffers import ReplayBuffer

    config = configure(case)
    # Ray 2.61's own version of this method raises TypeError for the old stack's buffers.
    config.algo_class._create_local_replay_buffer_if_necessary = lambda _, config: from_config(
        ReplayBuffer, dict(config["replay_buffer_config"])
    )
    algorithm = config.build_algo()
    algorithm.train()
    algorithm.save(folder)
    # Learning adds nothing to the buffer, and would take most of the time.
    vars(algorithm.config)["num_steps_sampled_before_learning_starts"] = 1 << 60
    settings = {**algorithm.config.replay_buffer_config, "capacity": capacity}
    algorithm.local_replay_buffer = None
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    before = private_bytes()
    algorithm.local_replay_buffer = from_config(ReplayBuffer, settings)
    lengths = [
        algorithm.train()["env_runners"].get("episode_len_mean", numpy.nan)
        for _ in range(capacity // 512 + 2)
    ]
    gc.collect()
    return {
        "case": case,
        "capacity": capacity,
        "process": before,
        "measured": private_bytes() - before,
        "episode_length": float(numpy.nanmean(lengths)),
        "type": BUFFERS[case.split("-")[3], case.split("-")[2]],
        "checkpoint": folder,
    }


def estimate(measured):
    from rltui.analysis.memory.buffer import buffer_bytes, buffer_of
    from rltui.query.memory import observation_in

    buffer = buffer_of({"replay_buffer_config": {key: measured[key] for key in ("type", "capacity")}})
    return buffer_bytes(buffer, observation_in(measured["checkpoint"]).size, measured["episode_length"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"default: {' '.join(CASES)}")
    parser.add_argument("--vector-capacity", type=int, default=16_000)
    parser.add_argument("--image-capacity", type=int, default=8_000)
    arguments = parser.parse_args()
    ray.init(address="local", num_cpus=1, include_dashboard=False, log_to_driver=False)
    print(f"{'case':28}{'capacity':>9}{'measured MB':>13}{'estimate MB':>13}{'error':>7}{'process MB':>12}")
    for case in arguments.cases:
        capacity = arguments.vector_capacity if "vector" in case else arguments.image_capacity
        with tempfile.TemporaryDirectory() as folder:
            found = ray.get(measure.remote(case, capacity, folder))
            expected = estimate(found)
        print(
            f"{case:28}{capacity:9}{found['measured'] / 1e6:13.1f}{expected / 1e6:13.1f}"
            f"{expected / found['measured'] - 1:+7.0%}{found['process'] / 1e6:12.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
