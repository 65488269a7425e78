"""Made-up sweeps whose truth is known, for measuring the doctor's false alarms and hits."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from random import Random
from typing import Any

from rltui.model import Experiment, Range, Row, Snapshot, Status, Trial, history_of

SCORE = "episode_reward_mean"
ITERATIONS = 30

Curves = Mapping[str, Sequence[float]]


def sweep_of(runs: Sequence[tuple[Mapping[str, Any], Curves]], **facts: Any) -> Snapshot:
    """Return a finished sweep of these parameters and curves. Its trials ran one after another."""
    experiment = Experiment("sweep", "/sweep", **{"metric": SCORE, "mode": "max", "has_tuner": True, **facts})
    trials = []
    for at, (params, curves) in enumerate(runs):
        results = (dict(zip(curves, values, strict=True)) for values in zip(*curves.values(), strict=True))
        rows = [Row.of({"training_iteration": n, "timestamp": at, **r}) for n, r in enumerate(results, 1)]
        trials.append(
            Trial(f"{at:05}", experiment, None, Status.TERMINATED, history_of(rows), params, params)
        )
    return Snapshot((experiment,), tuple(trials))


def curve(random: Random, height: float, luck: float = 0.1) -> Curves:
    """Return a score that climbs from 20 by about 100 times `height`, with noise that may be smoothed."""
    gain, pace = 100 * height * random.gauss(1, luck), random.uniform(3, 10)
    memory, wander, values = random.choice([0, 0.8]), 0.0, []
    for step in range(ITERATIONS):
        wander = memory * wander + random.gauss(0, 5 * math.sqrt(1 - memory**2))
        values.append(20 + gain * (1 - math.exp(-step / pace)) + wander)
    return {SCORE: values}


def grid(random: Random, heights: Sequence[float], seeds: int = 3, failures: float = 0.0) -> Snapshot:
    """Return a grid with these true heights. A share `failures` of its seeds never learn."""
    cells = [(10.0 ** (at - 5), height, seed) for seed in range(seeds) for at, height in enumerate(heights)]
    return sweep_of(
        [
            ({"lr": lr, "seed": seed}, curve(random, height * (random.random() >= failures)))
            for lr, height, seed in cells
        ]
    )


def sampled(random: Random, peak: float | None, trials: int = 30) -> Snapshot:
    """Return a random search whose best `x` is `peak`, where its range is 0 to 1. `y` and `z` do nothing."""
    runs = []
    for _ in range(trials):
        places = {name: random.random() for name in "xyz"}
        height = 1 if peak is None else math.exp(-(((places["x"] - peak) / (0.25 + abs(peak - 0.5))) ** 2))
        runs.append(({name: 10 ** (4 * place - 5) for name, place in places.items()}, curve(random, height)))
    return sweep_of(runs, ranges=dict.fromkeys("xyz", Range(1e-5, 0.1, log=True)))


def fitted(random: Random, rise: float, jitter: float) -> Snapshot:
    """Return one trial whose validation loss falls to 0.4, and ends higher than that by the share `rise`."""
    pace, steps = random.uniform(1.5, 4), range(ITERATIONS)
    turn = ITERATIONS // 3
    true = [0.4 + 0.8 * math.exp(-n / pace) + 0.4 * rise * max(n - turn, 0) / (2 * turn) for n in steps]
    losses = {
        "val_loss": [value * random.gauss(1, jitter) for value in true],
        "train_loss": [1.2 / (1 + n / pace) * random.gauss(1, jitter / 2) for n in steps],
    }
    return sweep_of([({}, losses)], metric="val_loss", mode="min")


KINDS: list[tuple[str, str, bool, Callable[[Random], Snapshot]]] = [
    ("hopeless", "4 equal values, 3 seeds", False, partial(grid, heights=[1] * 4)),
    ("hopeless", "4 equal values, 1 seed", False, partial(grid, heights=[1] * 4, seeds=1)),
    (
        "hopeless",
        "4 equal values, 3 seeds, 30% of seeds fail",
        False,
        partial(grid, heights=[1] * 4, failures=0.3),
    ),
    ("hopeless", "no value learns, 3 seeds", False, partial(grid, heights=[0] * 4)),
    ("hopeless", "no value learns, 1 seed", False, partial(grid, heights=[0] * 6, seeds=1)),
    ("hopeless", "30 equal samples", False, partial(sampled, peak=None)),
    ("hopeless", "1 of 4 values gains 30% as much, 3 seeds", True, partial(grid, heights=[1, 1, 0.3, 1])),
    ("hopeless", "the same with 2 seeds", True, partial(grid, heights=[1, 1, 0.3, 1], seeds=2)),
    ("hopeless", "30 samples around a narrow peak", True, partial(sampled, peak=0.5)),
    ("range-edge", "30 equal samples", False, partial(sampled, peak=None)),
    ("range-edge", "30 samples, peak at 70% of the range", False, partial(sampled, peak=0.7)),
    ("range-edge", "4 equal values, 3 seeds", False, partial(grid, heights=[1] * 4)),
    ("range-edge", "4 equal values, 1 seed", False, partial(grid, heights=[1] * 4, seeds=1)),
    ("range-edge", "a grid that levels off, 3 seeds", False, partial(grid, heights=[0.2, 0.6, 1, 1])),
    ("range-edge", "30 samples, peak beyond the range", True, partial(sampled, peak=1.3)),
    ("range-edge", "a grid that keeps rising, 3 seeds", True, partial(grid, heights=[0.25, 0.5, 0.75, 1])),
    ("overfitting", "the loss levels off, 2% noise", False, partial(fitted, rise=0, jitter=0.02)),
    ("overfitting", "the loss levels off, 10% noise", False, partial(fitted, rise=0, jitter=0.1)),
    ("overfitting", "the loss rises 30%, 2% noise", True, partial(fitted, rise=0.3, jitter=0.02)),
    ("overfitting", "the loss rises 60%, 10% noise", True, partial(fitted, rise=0.6, jitter=0.1)),
]
"""Each kind's code and description, whether the finding is due, and what makes a sweep of it."""
