"""Ratings, confidence bounds and cycles, from a table of results.

`results[i, j, s]` is the mean return of checkpoint i against j on seed s, over both seats. Seeds are
independent, but the games of one seed are not, so every bound treats a whole seed as one observation.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rltui.evaluation.race.evidence import RISK

Floats = NDArray[np.float64]

FEWEST_SEEDS = 16  # The bounds are asymptotic, so they claim nothing from fewer.
SEEDS_TO_SETTLE = 96
"""No bound knows of a heavy loss that it has not seen. So many seeds seldom miss one in 20."""
_TIGHTEST_NEAR = 100  # The bounds hold for any number of seeds, and are tuned for about this many.


def against_the_field(results: Floats) -> Floats:
    """Return each checkpoint's mean result against the others, on each seed. The diagonal must be 0."""
    means: Floats = results.sum(axis=1) / (len(results) - 1)
    return means


def massey(means: Floats) -> Floats:
    """Return Massey's least-squares ratings for a round robin with these mean results. They sum to 0.

    In a zero-sum game, the difference of two ratings is the best fit to the one's result against the other.
    """
    ratings: Floats = (means - means.mean()) * (len(means) - 1) / len(means)
    return ratings


def lower_bound(leads: Floats, swing: float, risk: float, upsets: int = 1) -> float:
    """Return a bound that the true mean lead falls below with this risk, however often it is looked at.

    It is the one-sided asymptotic confidence sequence of Waudby-Smith et al. (2024). A sample can miss a rare
    upset and so show no variance. It is therefore given `upsets` more seeds, each lost by `swing`.
    """
    if len(leads) < FEWEST_SEEDS:
        return -math.inf
    sample = np.append(leads, [-swing] * upsets)
    size, surprise = len(sample), -2 * math.log(2 * risk)
    mixed = size * (surprise + math.log(surprise + 1)) / _TIGHTEST_NEAR
    width = math.sqrt(2 * (mixed + 1) / (size * mixed) * math.log(1 + math.sqrt(mixed + 1) / (2 * risk)))
    return float(sample.mean() - width * sample.std(ddof=1))


def least_leads(by_seed: Floats, leader: int, swing: float) -> dict[int, float]:
    """Return, for each rival, a lower bound on the leader's lead in mean result against the field.

    A wrong leader must pass the bound against the true best, so the risk is split among the possible leaders.
    """
    rivals = [rival for rival in range(len(by_seed)) if rival != leader]
    risk = RISK / len(rivals)
    return {one: lower_bound(by_seed[leader] - by_seed[one], swing, risk, upsets=2) for one in rivals}


def shown_to_beat(results: Floats, swing: float, *, exact: bool) -> list[list[int]]:
    """Return, for each checkpoint, those that it is shown to outscore when the two meet."""

    def beats(leads: Floats) -> bool:
        if leads.mean() <= 1e-9 * swing:
            return False
        return exact or lower_bound(leads, swing, RISK / 2) > 0

    places = range(len(results))
    return [[j for j in places if beats((results[i, j] - results[j, i]) / 2)] for i in places]


def cycles(beaten: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    """Return a shortest cycle through each checkpoint that lies on one and is in no earlier cycle."""
    found: list[tuple[int, ...]] = []
    for start in range(len(beaten)):
        if not any(start in cycle for cycle in found) and (cycle := _shortest_cycle(beaten, start)):
            found.append(cycle)
    return found


def _shortest_cycle(beaten: Sequence[Sequence[int]], start: int) -> tuple[int, ...]:
    paths: list[tuple[int, ...]] = [(start,)]
    reached = {start}
    for path in paths:  # it grows, which makes this a breadth-first search
        if start in beaten[path[-1]]:
            return path
        paths += [(*path, loser) for loser in beaten[path[-1]] if loser not in reached]
        reached.update(beaten[path[-1]])
    return ()
