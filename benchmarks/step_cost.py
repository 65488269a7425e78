"""The CPU time of one played step, beside that of the bare `env.step`.

    python benchmarks/step_cost.py [--before SRC]

It trains PPO briefly for each case, with a small network and with one of RLlib's default size. A worker then
answers a request for a second or two of episodes, with the checkpoint restored and its envs created. "Bare"
gives one env the same seeds and actions, resets included. `--before` names another version's `src` folder.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np
from evaluation_sweep import FOLDER

SECONDS = 1.5
REPEATS = 2
WIDTHS = (32, 256)
CASES = {
    "No connector": "CartPole-v1",
    "Flatten": "FrozenLake-v1",
    "Mean-std filter": "CartPole-v1",
    "Frame stacking": "CartPole-v1 as a 2x2 image",
    "Previous actions and rewards": "CartPole-v1",
    "Action rescaling": "Pendulum-v1",
    "LSTM": "CartPole-v1",
}


class Pictured(gym.ObservationWrapper):
    def __init__(self, config=None):
        super().__init__(gym.make("CartPole-v1"))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2, 2, 1), np.float32)

    def observation(self, observation):
        return observation.reshape(2, 2, 1)


def path_of(case: str, width: int) -> Path:
    return FOLDER / "step-cost" / f"{case.lower().replace(' ', '-')}-{width}"


def train(case: str, width: int) -> None:
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.connectors import env_to_module, learner

    connectors = {
        "Flatten": lambda: [env_to_module.FlattenObservations()],
        "Mean-std filter": lambda: [env_to_module.MeanStdFilter()],
        "Frame stacking": lambda: [env_to_module.frame_stacking.FrameStackingEnvToModule(num_frames=4)],
        "Previous actions and rewards": lambda: [
            env_to_module.PrevActionsPrevRewards(n_prev_actions=4, n_prev_rewards=4),
            env_to_module.FlattenObservations(),
        ],
    }.get(case, list)
    model = {"fcnet_hiddens": [width, width]}
    if case == "LSTM":
        model.update(use_lstm=True, lstm_cell_size=width, max_seq_len=20)
    config = (
        PPOConfig()
        .environment(Pictured if case == "Frame stacking" else CASES[case])
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .env_runners(env_to_module_connector=lambda env, spaces, device: connectors())
        .training(lr=0.001, train_batch_size_per_learner=1024, minibatch_size=256, num_epochs=4)
        .debugging(seed=1)
    )
    if case == "Frame stacking":
        model["conv_filters"] = [[width, 2, 2]]
        config.training(
            learner_connector=lambda *_: learner.frame_stacking.FrameStackingLearner(num_frames=4)
        )
    algorithm = config.rl_module(model_config=model).build_algo()
    for _ in range(30 if case == "Flatten" else 3):  # An untrained walker soon falls through the ice.
        algorithm.train()
    algorithm.save(str(path_of(case, width)))
    algorithm.stop()


def train_all() -> None:
    import ray
    import ray.rllib.connectors.env_to_module.frame_stacking
    import ray.rllib.connectors.learner.frame_stacking

    ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
    for case, width in untrained():
        train(case, width)


def untrained() -> list[tuple[str, int]]:
    return [(case, width) for case in CASES for width in WIDTHS if not path_of(case, width).exists()]


def measure(jobs, path: Path) -> dict[str, float]:
    """Return the steps in an episode, and the microseconds of a bare step and of a played one."""
    from rltui.evaluation.worker.rollout import Rollout

    def play(episodes: int) -> int:
        unset = "max_steps step_limit env env_config policy folder script command algorithm"
        request = {
            **dict.fromkeys(unset.split()),
            **dict.fromkeys(("explore", "ignore_version", "singly", "watch"), False),
            "path": str(path),
            "content": "",
            "env_from": "training",
            "seeds": list(range(episodes)),
            "imports": [],
            "protected": [],
            "arguments": {},
        }
        events = list(jobs.events(request))
        assert events[-1]["event"] == "done", events[-1]
        return sum(event.get("steps", 0) for event in events)

    def replay() -> int:
        for seed, own in actions.items():
            env.reset(seed=seed)
            for action in own:
                env.step(action)
        return sum(map(len, actions.values()))

    def timed(function) -> float:
        start = time.process_time()
        return 1e6 / function() * (time.process_time() - start)

    steps = play(32)
    episodes = max(32, round(32 * SECONDS * 1e6 / (steps * timed(lambda: play(32)))))
    actions, advance = defaultdict(list), Rollout.advance
    Rollout.advance = lambda self, action: (actions[self.seed].append(action), advance(self, action))
    steps = play(episodes)
    Rollout.advance = advance
    env = jobs._runner.agent.create_env()
    bare, played = zip(*[(timed(replay), timed(lambda: play(episodes))) for _ in range(REPEATS)], strict=True)
    return {"length": steps / episodes, "bare": min(bare), "played": min(played)}


def measure_all() -> None:
    from rltui.evaluation.worker.jobs import Jobs

    jobs = Jobs()
    print(json.dumps([measure(jobs, path_of(case, width)) for case in CASES for width in WIDTHS]))


def in_child(task: str, source: str | None = None) -> str:
    env = {**os.environ, "OMP_NUM_THREADS": "1", "RAY_USAGE_STATS_ENABLED": "0"}
    env.update({"PYTHONPATH": source} if source else {})
    done = subprocess.run([sys.executable, __file__, "--task", task], env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def main(before: str | None) -> None:
    if untrained():
        in_child("train")
    sources = {"Before": before, "rltui": None} if before else {"rltui": None}
    runs = [json.loads(in_child("measure", source).splitlines()[-1]) for source in sources.values()]
    print("| Case | Env | Width | Steps an episode | Bare |", " | ".join(sources), "|")
    rows = [(case, width) for case in CASES for width in WIDTHS]
    for (case, width), *results in zip(rows, *runs, strict=True):
        cells = [f"{one['played']:.0f} µs, {one['played'] / one['bare']:.1f}x" for one in results]
        about = f"{case} | {CASES[case]} | {width} | {results[-1]['length']:.0f}"
        print(f"| {about} | {results[-1]['bare']:.1f} µs |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--before", metavar="SRC")
    parser.add_argument("--task", choices=("train", "measure"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    {"train": train_all, "measure": measure_all, None: lambda: main(options.before)}[options.task]()
