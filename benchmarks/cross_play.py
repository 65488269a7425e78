"""Cross-play against the exact truth, on real self-play runs of Nim, and its error rate in simulations.

    python -m benchmarks.cross_play FOLDER [--runs 3] [--seconds 60]
    python -m benchmarks.cross_play --simulate

The runs are trained into FOLDER unless they are there. The truth walks the whole game tree with the action
probabilities that RLlib's own classes give.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np

from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.entrants import entrants
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus import cross_play, ratings
from rltui.query.question import Question

SCRIPT = Path(__file__).parents[1] / "tests" / "evaluation" / "scripts" / "nim.py"
TOURNAMENTS = 500
MOST_SEEDS = 2048


def against_the_truth(run, explore, seconds):
    from tests.evaluation.scripts import nim

    settings = EvaluationSettings(script=f"{SCRIPT} {run}", explore=explore, seconds=seconds)
    found, started = entrants(Question((str(run),)), None, settings, versus=True), time.monotonic()
    with Evaluator() as evaluator:
        standings = cross_play(evaluator, found.candidates, settings)
    chances = json.loads((run / "policies.json").read_text())
    policies = [chances[one.path] if explore else nim.greedy(chances[one.path]) for one in standings.results]
    exact = np.array([[nim.exact_result(own, other) for other in policies] for own in policies])
    truth = exact.mean(axis=1)
    gaps = [truth[i] - truth[j] for i, j in combinations(range(len(truth)), 2)]
    differing, wrong = sum(abs(gap) > 1e-9 for gap in gaps), [-gap for gap in gaps if gap < -1e-9]
    error = np.abs([one.rating for one in standings.results] - truth).max()
    print(
        f"| {run.name} | {settings.label} | {standings.seeds} | {differing - len(wrong)} of {differing} "
        f"| {max(wrong, default=0):.3f} | {truth.max() - truth[0]:.3f} | {error:.3f} | {np.ptp(truth):.3f} "
        f"| {standings.settled} | {time.monotonic() - started:.0f} s |",
        flush=True,
    )


def wrongly_settled(draw, size):
    """Return the share of tournaments that call a wrong leader the best, with no tolerance, at any look.

    All are level, and the last counts as the best by a hair, so that choosing any other is wrong.
    """
    random, wrong = np.random.default_rng(0), 0
    for _ in range(TOURNAMENTS):
        upper = draw(random, (size, size, MOST_SEEDS)) * np.triu(np.ones((size, size)), 1)[:, :, None]
        by_seed = ratings.against_the_field(upper - upper.transpose(1, 0, 2))
        for seeds in range(ratings.SEEDS_TO_SETTLE, MOST_SEEDS + 1, 32):
            leader = int(by_seed[:, :seeds].mean(axis=1).argmax())
            swing = 2 * np.abs(upper[:, :, :seeds]).max()
            if min(ratings.least_leads(by_seed[:, :seeds], leader, swing).values()) >= 0:
                wrong += leader != size - 1
                break
    return wrong / TOURNAMENTS


def simulate():
    noises = {
        "Wins and losses": lambda random, shape: random.choice([-1.0, 0.0, 0.0, 1.0], shape),
        "Normal": lambda random, shape: random.normal(size=shape),
        "Small wins, a large loss in 20": lambda random, shape: np.where(
            random.random(shape) < 0.05, -19.0, 1
        ),
    }
    print("| Results | Wrongly settled: 2 checkpoints | 3 | 8 |\n|---|---|---|---|")
    for name, draw in noises.items():
        print(f"| {name} |", *(f"{wrongly_settled(draw, size):.1%} |" for size in (2, 3, 8)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path(tempfile.gettempdir(), "rltui-benchmarks")
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--simulate", action="store_true")
    args = parser.parse_args()
    if args.simulate:
        simulate()
        return
    print(
        "| Run | Actions | Seeds | Pairs in the true order | Largest gap in the wrong order | Winner's loss "
        "| Largest error of a rating | Range of true ratings | Settled | Time |"
    )
    for seed in range(args.runs):
        run = args.folder.resolve() / f"nim-{seed}"
        if not (run / "policies.json").exists():
            subprocess.run([sys.executable, SCRIPT, run, f"--seed={seed}"], check=True, capture_output=True)
        for explore in (False, True):
            against_the_truth(run, explore, args.seconds)


if __name__ == "__main__":
    main()
