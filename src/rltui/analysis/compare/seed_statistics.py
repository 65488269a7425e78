"""The statistics over seeds that Agarwal et al. (2021) recommend, as their rliable defines them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LEAST_FOR_INTERVAL = 3
_RESAMPLES = 10_000
_FEWEST_RESAMPLES = 1000
_MOST_DRAWS = 1_000_000


def mean(values: Sequence[float]) -> float:
    # Dividing first cannot overflow, and the clamp undoes its rounding when all are equal.
    return min(max(sum(value / len(values) for value in values), min(values)), max(values))


def middle_half(amount: int) -> slice:
    """Which of this many sorted values the interquartile mean keeps. Below four, that is all."""
    return slice(amount // 4, amount - amount // 4)


def interquartile_mean(values: Sequence[float]) -> float:
    return mean(sorted(values)[middle_half(len(values))])


def interval(values: Sequence[float]) -> tuple[float, float] | None:
    """A 95% percentile bootstrap interval of the interquartile mean. The same values give the same one."""
    import numpy as np

    if len(values) < LEAST_FOR_INTERVAL:
        return None
    kept = _kept_by_resamples(len(values))
    estimates = (np.sort(np.array(values, dtype=np.float64)) / kept.shape[1])[kept].sum(axis=1)
    ends = np.quantile(estimates, [0.025, 0.975], method="nearest")
    low, high = np.clip(ends, min(values), max(values)).tolist()
    return low, high


def chance_to_beat(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The share of pairs of seeds in which ours is greater. A tie counts half."""
    ordered = sorted(theirs)
    doubled = sum(bisect_left(ordered, value) + bisect_right(ordered, value) for value in ours)
    return doubled / (2 * len(ours) * len(theirs))


@lru_cache(maxsize=8)
def _kept_by_resamples(amount: int) -> NDArray[np.int64]:
    import numpy as np

    resamples = min(max(_MOST_DRAWS // amount, _FEWEST_RESAMPLES), _RESAMPLES)
    draws = np.random.default_rng(0).integers(amount, size=(resamples, amount))
    return np.sort(draws, axis=1)[:, middle_half(amount)]
