"""How near a default race over all checkpoints of a real sweep comes to the best one, and at what cost.

    python -m benchmarks.race_sweeps FrozenLake-v1 [LIVE_RACES] [REPLAYED_RACES]

Live races play for real, each on its own seeds, and give the time that a step takes. Replayed races draw
their seeds from recorded episodes, and run their clock at that speed. A checkpoint's true score is the
mean of its recorded episodes, or for FrozenLake's live races the exact value. In a full evaluation, every
checkpoint plays as many episodes as the one that played most.
"""

import os
import sys
import tempfile
import time
from statistics import fmean, median

import numpy as np

from benchmarks.recorded_sweeps import SCORES, frozen_lake_value, recording
from benchmarks.simulated_track import SimulatedTrack, fixed_race, timed_race
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings

CEILINGS = {"CartPole-v1": 500.0, "Docking": 1.0}


def live_races(env, recorded, count):
    """Print each race, and return the seconds that a step took, with all the race's overheads."""
    exact = env == "FrozenLake-v1"
    values = map(frozen_lake_value, recorded.paths) if exact else recorded.scores.mean(axis=1)
    truth, speeds = dict(zip(recorded.paths, values, strict=True)), []
    candidates = [Candidate(p, promise=x) for p, x in zip(recorded.paths, recorded.training, strict=True)]
    for race in range(count):
        settings = EvaluationSettings(seed=race * 100_000, score=SCORES.get(env, "return"))
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as os.environ["RLTUI_HOME"], Evaluator() as evaluator:
            standings = evaluator.evaluate(candidates, settings)
        best, steps = (
            standings.best,
            sum(one.played * one.metrics.get("length", 0) for one in standings.results),
        )
        speeds.append(standings.seconds / steps)
        print(
            f"live: loss {_loss(truth[best.path], max(truth.values())):.1%}, settled {standings.settled},",
            f"{best.mean:.3f} ({best.low:.3f} to {best.high:.3f}) for a true {truth[best.path]:.3f},",
            f"{standings.played:,} episodes, {standings.seconds:.0f} s of play,",
            f"{time.monotonic() - began:.0f} s in all",
        )
    return median(speeds)


def replayed_races(env, recorded, step_seconds, count):
    random, truth = np.random.default_rng(0), recorded.scores.mean(axis=1)

    def track(slowdown=1):
        def draw(size):
            return recorded.scores[:, random.integers(recorded.scores.shape[1], size=size)]

        return SimulatedTrack(draw, recorded.steps * step_seconds * slowdown, CEILINGS.get(env))

    print(f"{env}: {len(truth)} checkpoints, best {truth.max():.3f}, {step_seconds * 1e6:.0f} µs a step")
    print(f"by training return: loss {_loss(truth[0], truth.max()):.1%}")
    for name, race in {
        "20 episodes": lambda: fixed_race(track()),
        "default": lambda: timed_race(track(), recorded.training),
        "default, 100 times slower": lambda: timed_race(track(100), recorded.training),
    }.items():
        runs = [race() for _ in range(count)]
        losses = [_loss(truth[run.winner], truth.max()) for run in runs]
        covered = fmean(run.interval[0] <= truth[run.winner] <= run.interval[1] for run in runs)
        cost = fmean(run.episodes / run.most / len(truth) for run in runs)
        print(
            f"{name}: over 5% short in {fmean(loss > 0.05 for loss in losses):.1%},",
            f"mean loss {fmean(losses):.1%}, settled {fmean(run.settled for run in runs):.0%},",
            f"covered {covered:.1%}, {fmean(run.seconds for run in runs):.0f} s,",
            f"{fmean(run.episodes for run in runs):,.0f} episodes ({cost:.0%} of a full evaluation)",
            flush=True,
        )


def _loss(score, best):
    return (best - score) / abs(best)


def main(env, live=3, replayed=200):
    recorded = recording(env)
    replayed_races(env, recorded, live_races(env, recorded, int(live)), int(replayed))


if __name__ == "__main__":
    main(*sys.argv[1:])
