"""Arithmetic that several layers share."""

import math
from collections.abc import Sequence


def mean(values: Sequence[float]) -> float:
    """Return the mean of finite values. Huge values do not overflow, and equal values give that value."""
    try:
        result = math.fsum(values) / len(values)
    except OverflowError:
        result = sum(value / len(values) for value in values)
    return min(max(result, min(values)), max(values))
