"""Arithmetic that several layers share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
"""Quoted so that this module does not import numpy, which takes about 0.15 s."""


def mean(values: Sequence[float]) -> float:
    """Return the mean of finite values. Huge values do not overflow, and equal values give that value."""
    try:
        result = math.fsum(values) / len(values)
    except OverflowError:
        result = sum(value / len(values) for value in values)
    return min(max(result, min(values)), max(values))
