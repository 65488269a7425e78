"""Helpers that the rules use to find a trial's metrics and read their values."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

from rltui.model import Series, Shape, Trial


@lru_cache(maxsize=4096)
def matching_metrics(shapes: tuple[Shape, ...], pattern: re.Pattern[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for shape in shapes for name in shape.index if pattern.search(name)))


def first_reported(trial: Trial, names: Sequence[str]) -> str | None:
    return next(filter(trial.history.has, names), None)


def finite_series(trial: Trial, name: str) -> Series:
    rows, values = trial.history.series(name)
    if math.isfinite(sum(values)):
        return Series(rows, values)
    kept = [at for at, value in enumerate(values) if math.isfinite(value)]
    return Series([rows[at] for at in kept], [values[at] for at in kept])


def iteration_at(trial: Trial, position: int) -> int:
    iteration = trial.history.row(position).iteration
    return position + 1 if iteration is None else iteration


def noise(values: Sequence[float]) -> float:
    """Return the median change between neighbouring values, which a trend or one jump hardly affects."""
    step = max(len(values) // 200, 1)
    return median(abs(values[at] - values[at - 1]) for at in range(1, len(values), step))
