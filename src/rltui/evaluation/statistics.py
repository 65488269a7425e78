"""Student's t, for the mean of episodes and for the difference between two checkpoints on shared seeds."""

import functools
import math
from collections.abc import Sequence

_SKEW_ALLOWANCE = 1.5
"""Times the first Cornish-Fisher term of t, because a small sample understates its own skewness."""
_FEWEST_FOR_SKEW = 5


def mean(scores: Sequence[float]) -> float:
    return (
        math.fsum(score / len(scores) for score in scores)
        if _huge(scores)
        else math.fsum(scores) / len(scores)
    )


def deviation(scores: Sequence[float]) -> float:
    """The sample standard deviation of at least two scores."""
    centre = mean(scores)
    return math.hypot(*(score - centre for score in scores)) / math.sqrt(len(scores) - 1)


def interval(scores: Sequence[float]) -> tuple[float | None, float | None]:
    """The 95% interval of the mean: Student's, stretched on the side of the long tail. One score gives none.

    Returns are often capped with rare failures, and Student's interval alone then covers about 88%.
    """
    size = len(scores)
    if size < 2:
        return None, None
    quantile, error = _t_quantile(size - 1, 0.025), deviation(scores) / math.sqrt(size)
    stretch = _SKEW_ALLOWANCE * _skewness(scores) * (2 * quantile**2 + 1) / (6 * math.sqrt(size))
    low = mean(scores) - (quantile + max(-stretch, 0)) * error
    high = mean(scores) + (quantile + max(stretch, 0)) * error
    return (low, high) if math.isfinite(high - low) else (None, None)


def shown_higher(these: Sequence[float], those: Sequence[float], risk: float) -> bool:
    """A one-sided paired test, wrong with a chance of at most `risk`."""
    leads = [this - that for this, that in zip(these, those, strict=True)]
    return mean(leads) > _t_quantile(len(leads) - 1, risk) * deviation(leads) / math.sqrt(len(leads))


def _skewness(scores: Sequence[float]) -> float:
    size, centre, spread = len(scores), mean(scores), deviation(scores)
    if size < _FEWEST_FOR_SKEW or not 0 < spread < math.inf:
        return 0.0
    return sum(((score - centre) / spread) ** 3 for score in scores) * size / ((size - 1) * (size - 2))


def _huge(scores: Sequence[float]) -> bool:
    """Whether their sum overflows, as it can when a script reports failure by the largest float."""
    return not math.isfinite(sum(map(abs, scores)))


@functools.cache
def _t_quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
