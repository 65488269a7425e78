"""Record many episodes of each checkpoint of a real sweep, so that races can be repeated without playing.

python -m benchmarks.recorded_sweeps FrozenLake-v1
"""

import os
import pickle
import sys
import time
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.evaluation_sweep import FOLDER, checkpoints
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings

EPISODES = {"CartPole-v1": 400, "FrozenLake-v1": 2000, "Acrobot-v1": 300, "Pendulum-v1": 300, "Docking": 2000}
SCORES = {"Docking": "info.is_success"}
_FIRST_SEED = 50_000_000  # far from the seeds of live races


class Recording(NamedTuple):
    paths: list[str]
    """Best first by training return."""
    training: np.ndarray
    scores: np.ndarray
    """A row for each checkpoint, and a column for each seed."""
    steps: np.ndarray
    """Each checkpoint's mean episode length."""


def recording(env: str) -> Recording:
    """Return the sweep's episodes. Play them unless an earlier run left them."""
    file = FOLDER / f"{env}.episodes.pkl"
    if not file.exists():
        file.write_bytes(pickle.dumps(tuple(_record(env))))
    return Recording(*pickle.loads(file.read_bytes()))


def _record(env: str) -> Recording:
    os.environ["RLTUI_HOME"] = str(FOLDER / "recorded")
    training = checkpoints(env)
    paths = sorted(training, key=lambda path: -training[path])
    settings = EvaluationSettings(episodes=EPISODES[env], seed=_FIRST_SEED, score=SCORES.get(env, "return"))
    with Evaluator() as evaluator:
        results = [evaluator.evaluate([Candidate(path)], settings).best for path in paths]
    columns = [[training[path] for path in paths], [one.returns for one in results]]
    return Recording(paths, *map(np.array, [*columns, [one.metrics["length"] for one in results]]))


def frozen_lake_value(path: str) -> float:
    """Return the exact chance that a checkpoint's greedy policy reaches the goal, by dynamic programming."""
    import torch
    from ray.rllib.core.rl_module import RLModule

    module = RLModule.from_checkpoint(f"{path}/learner_group/learner/rl_module/default_policy")
    actions = module.forward_inference({"obs": torch.eye(16)})["action_dist_inputs"].argmax(-1).tolist()
    env, values = gym.make("FrozenLake-v1"), [0.0] * 16
    for _ in range(env.spec.max_episode_steps):
        moves = (env.unwrapped.P[state][action] for state, action in enumerate(actions))
        values = [sum(p * (reward + (not end) * values[to]) for p, to, reward, end in own) for own in moves]
    return values[0]


if __name__ == "__main__":
    began, found = time.monotonic(), recording(sys.argv[1])
    print(f"{sys.argv[1]}: {found.scores.size:,} episodes in {time.monotonic() - began:.0f} s")
    print(np.round([found.training, found.scores.mean(1), found.scores.std(1)], 2))
