"""Student's t, for the mean of episodes and for the difference between two checkpoints on shared seeds."""

import functools
import math
from collections.abc import Sequence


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
    """The 95% interval of the mean. One score gives none."""
    if len(scores) < 2:
        return None, None
    margin = _margin(scores, 0.025)
    return (mean(scores) - margin, mean(scores) + margin) if math.isfinite(margin) else (None, None)


def shown_higher(these: Sequence[float], those: Sequence[float], risk: float) -> bool:
    """A one-sided paired test, wrong with a chance of at most `risk`."""
    leads = [this - that for this, that in zip(these, those, strict=True)]
    return mean(leads) > _margin(leads, risk)


def _margin(scores: Sequence[float], tail: float) -> float:
    return _t_quantile(len(scores) - 1, tail) * deviation(scores) / math.sqrt(len(scores))


def _huge(scores: Sequence[float]) -> bool:
    """Whether their sum overflows, as it can when a script reports failure by the largest float."""
    return not math.isfinite(sum(map(abs, scores)))


@functools.cache
def _t_quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
