"""The statistics over seeds that Agarwal et al. (2021) recommend, as their rliable library defines them.

This package does not use scipy.stats, because importing it takes 1.1 s and all of `rltui compare` takes
0.5 s on a small sweep. The tests check the trimmed mean, ranks and bootstrap against SciPy's.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rltui.model import mean

MIN_SEEDS_FOR_INTERVAL = 3
_RESAMPLES = 10_000
_MIN_RESAMPLES = 1000
_MAX_DRAWS = 1_000_000


def middle_half(amount: int) -> slice:
    """Return the slice of sorted values that the interquartile mean keeps. With under four, it keeps all."""
    return slice(amount // 4, amount - amount // 4)


def interquartile_mean(values: Sequence[float]) -> float:
    return mean(sorted(values)[middle_half(len(values))])


def interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Return a 95% percentile bootstrap interval of the interquartile mean, from a fixed random seed."""
    if len(values) < MIN_SEEDS_FOR_INTERVAL:
        return None
    kept = _kept_by_resamples(len(values))
    estimates = (np.sort(np.array(values, dtype=np.float64)) / kept.shape[1])[kept].sum(axis=1)
    ends = np.quantile(estimates, [0.025, 0.975], method="nearest")
    low, high = np.clip(ends, min(values), max(values)).tolist()
    return low, high


def chance_to_beat(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Return the fraction of pairs of seeds in which ours is greater. A tie counts half."""
    ordered = sorted(theirs)
    doubled = sum(bisect_left(ordered, value) + bisect_right(ordered, value) for value in ours)
    return doubled / (2 * len(ours) * len(theirs))


@lru_cache(maxsize=8)
def _kept_by_resamples(amount: int) -> Any:
    """Return an array with a row for each resample: the indices of the sorted values in its middle half."""
    resamples = min(max(_MAX_DRAWS // amount, _MIN_RESAMPLES), _RESAMPLES)
    draws = np.random.default_rng(0).integers(amount, size=(resamples, amount))
    return np.sort(draws, axis=1)[:, middle_half(amount)]
