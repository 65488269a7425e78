"""How near a race comes to the best checkpoint of a real sweep, and at what cost.

    python benchmarks/race_sweeps.py CartPole-v1
    python benchmarks/race_sweeps.py Acrobot-v1

Every checkpoint plays 100 episodes, whose mean stands for its true return. Races then run on other seeds.
The sweep and the episodes are kept in a temporary folder, so a second run is quick.
"""

import math
import os
import statistics
import sys

from evaluation_sweep import FOLDER, checkpoints

from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings

TRUTH = EvaluationSettings(episodes=100, seed=1_000_000)
EPISODES = 20
RACES = 10


def main(env: str) -> None:
    os.environ["RLTUI_HOME"] = str(FOLDER / "home")
    training = {path: value for path, value in checkpoints(env).items() if value and math.isfinite(value)}
    paths = sorted(checkpoints(env), key=lambda path: -training.get(path, -math.inf))
    candidates = [Candidate(path) for path in paths]
    with Evaluator() as evaluator:
        truth = {one.path: evaluator.evaluate([one], TRUTH).best.mean for one in candidates}
        races = [
            evaluator.evaluate(candidates, EvaluationSettings(episodes=EPISODES, seed=EPISODES * race))
            for race in range(RACES)
        ]
    best = max(truth.values())

    def loss(path: str) -> float:
        return (best - truth[path]) / abs(best)

    losses = [loss(race.best.path) for race in races]
    costs = [race.played / (len(paths) * EPISODES) for race in races]
    print(f"{env}: {len(paths)} checkpoints, of which the best returns {best:.1f}")
    print(f"by training return: {truth[paths[0]]:.1f}, a loss of {loss(paths[0]):.1%}")
    print(
        f"{RACES} races: a loss of {statistics.fmean(losses):.1%} on average and {max(losses):.1%} at worst; "
        f"{sum(one <= 0.05 for one in losses)} within 5%"
    )
    print(
        f"episodes: {statistics.fmean(costs):.0%} of a full evaluation on average, {max(costs):.0%} at most"
    )


if __name__ == "__main__":
    main(sys.argv[1])
