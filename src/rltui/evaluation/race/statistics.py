"""Confidence intervals for a mean return, and a paired test between two checkpoints."""

import functools
import math
from collections.abc import Sequence

from rltui.model import mean

_SKEW_ALLOWANCE = 2.5
"""Multiplies the first Cornish-Fisher term of t, because a small sample understates its skewness."""
_FEWEST_FOR_SKEW = 5


def deviation(scores: Sequence[float]) -> float:
    """Return the sample standard deviation of two or more scores, without overflowing on huge ones."""
    centre = mean(scores)
    return math.hypot(*(score - centre for score in scores)) / math.sqrt(len(scores) - 1)


def interval(scores: Sequence[float], *, rate: bool = False) -> tuple[float | None, float | None]:
    """Return the mean's 95% interval: Student's, stretched toward the long tail. It needs two scores.

    When most scores are at a cap, their spread says little about rare failures. The interval then also allows
    for the largest share of episodes scoring 0 that the sample could have missed. Successes and failures,
    as 1 and 0, get Clopper and Pearson's interval. `rate` says that they are such even if all are the same.
    """
    size = len(scores)
    if size < 2:
        return None, None
    if set(scores) == {0, 1} or (rate and set(scores) <= {0, 1}):
        return _rate_interval(round(sum(scores)), size)
    quantile, error = _t_quantile(size - 1, 0.025), deviation(scores) / math.sqrt(size)
    stretch = _SKEW_ALLOWANCE * _skewness(scores) * (2 * quantile**2 + 1) / (6 * math.sqrt(size))
    low = mean(scores) - (quantile + max(-stretch, 0)) * error
    high = mean(scores) + (quantile + max(stretch, 0)) * error
    if capped(scores):
        with_unseen = mean(scores) * (1 - unseen_share(size))
        low, high = min(low, with_unseen), max(high, with_unseen)
    return (low, high) if math.isfinite(high - low) else (None, None)


def _rate_interval(successes: int, size: int) -> tuple[float, float]:
    from scipy.special import betaincinv

    failures = size - successes
    low = float(betaincinv(successes, failures + 1, 0.025)) if successes else 0.0
    return low, float(betaincinv(successes + 1, failures, 0.975)) if failures else 1.0


def capped(scores: Sequence[float]) -> bool:
    """Return whether most scores equal the same extreme, such as the 500 or -200 of a time limit."""
    caps = [cap for cap in (max(*scores, 0.0), min(*scores, 0.0)) if cap]
    return any(2 * scores.count(cap) > len(scores) for cap in caps)


def unseen_share(size: int) -> float:
    """Return the highest rate of an outcome that `size` episodes miss 5% of the time: about 3 / `size`."""
    return 1 - math.pow(0.05, 1 / size)


def shown_higher(these: Sequence[float], those: Sequence[float], risk: float) -> bool:
    """Return whether a one-sided paired test, with error rate `risk`, shows `these` to be higher.

    Capped scores must also lead by more than unseen failures could cost, unless the rival's scores are
    constant too, which suggests that the episodes are deterministic.
    """
    leads = [this - that for this, that in zip(these, those, strict=True)]
    if capped(these) and len(set(those)) > 1 and mean(leads) <= mean(these) * unseen_share(len(these)):
        return False
    return mean(leads) > _t_quantile(len(leads) - 1, risk) * deviation(leads) / math.sqrt(len(leads))


def _skewness(scores: Sequence[float]) -> float:
    """Return `scipy.stats.skew(scores, bias=False)`. Importing that would add 0.75 s to an evaluation."""
    size, centre, spread = len(scores), mean(scores), deviation(scores)
    if size < _FEWEST_FOR_SKEW or not 0 < spread < math.inf:
        return 0.0
    return sum(((score - centre) / spread) ** 3 for score in scores) * size / ((size - 1) * (size - 2))


@functools.cache
def _t_quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
