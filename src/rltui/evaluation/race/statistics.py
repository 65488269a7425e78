"""Student's t, for the mean of episodes and for the difference between two checkpoints on shared seeds."""

import functools
import math
from collections.abc import Sequence

_SKEW_ALLOWANCE = 2.5
"""Times the first Cornish-Fisher term of t, because a small sample understates its own skewness."""
_FEWEST_FOR_SKEW = 5


def mean(scores: Sequence[float]) -> float:
    if _huge(scores):
        return math.fsum(score / len(scores) for score in scores)
    return math.fsum(scores) / len(scores)


def deviation(scores: Sequence[float]) -> float:
    """The sample standard deviation of at least two scores."""
    centre = mean(scores)
    return math.hypot(*(score - centre for score in scores)) / math.sqrt(len(scores) - 1)


def interval(scores: Sequence[float]) -> tuple[float | None, float | None]:
    """The 95% interval of the mean: Student's, stretched on the side of the long tail. One score gives none.

    Where most scores sit at a cap, their spread says little of the failures that a few episodes miss. The
    interval then also allows for the largest share of episodes that could have gone unseen, scoring 0.
    """
    size = len(scores)
    if size < 2:
        return None, None
    quantile, error = _t_quantile(size - 1, 0.025), deviation(scores) / math.sqrt(size)
    stretch = _SKEW_ALLOWANCE * _skewness(scores) * (2 * quantile**2 + 1) / (6 * math.sqrt(size))
    low = mean(scores) - (quantile + max(-stretch, 0)) * error
    high = mean(scores) + (quantile + max(stretch, 0)) * error
    if capped(scores):
        with_unseen = mean(scores) * (1 - unseen_share(size))
        low, high = min(low, with_unseen), max(high, with_unseen)
    return (low, high) if math.isfinite(high - low) else (None, None)


def capped(scores: Sequence[float]) -> bool:
    """Whether most scores are the very same extreme, as a time limit makes them: 500, or -200."""
    caps = [cap for cap in (max(*scores, 0.0), min(*scores, 0.0)) if cap]
    return any(2 * scores.count(cap) > len(scores) for cap in caps)


def unseen_share(size: int) -> float:
    """An outcome more common than this shows in so many episodes 95 times in 100: about 3 / `size`."""
    return 1 - math.pow(0.05, 1 / size)


def shown_higher(these: Sequence[float], those: Sequence[float], risk: float) -> bool:
    """A one-sided paired test, wrong with a chance of at most `risk`.

    A run of capped scores must also lead by more than unseen failures could cost it, unless the rival's
    scores are constant too: then nothing suggests that the episodes are random at all.
    """
    leads = [this - that for this, that in zip(these, those, strict=True)]
    if capped(these) and len(set(those)) > 1 and mean(leads) <= mean(these) * unseen_share(len(these)):
        return False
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
