"""Finding a trial's metrics, and reading their curves."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from statistics import median
from typing import NamedTuple

from rltui.model.experiment import Trial
from rltui.model.row import Shape


class Curve(NamedTuple):
    """A metric's finite values, and their rows' positions in the history."""

    rows: Sequence[int]
    values: Sequence[float]


@lru_cache(maxsize=4096)
def _matching(shapes: tuple[Shape, ...], pattern: re.Pattern[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for shape in shapes for name in shape.index if pattern.search(name)))


def names_like(trial: Trial, pattern: re.Pattern[str]) -> tuple[str, ...]:
    return _matching(trial.history.shapes, pattern)


def first_of(trial: Trial, names: Sequence[str]) -> str | None:
    return next(filter(trial.history.has, names), None)


def curve(trial: Trial, name: str) -> Curve:
    rows, values = trial.history.series(name)
    if math.isfinite(sum(values)):
        return Curve(rows, values)
    kept = [at for at, value in enumerate(values) if math.isfinite(value)]
    return Curve([rows[at] for at in kept], [values[at] for at in kept])


def iteration_at(trial: Trial, position: int) -> int:
    iteration = trial.history.row(position).iteration
    return position + 1 if iteration is None else iteration


def noise(values: Sequence[float]) -> float:
    """About the standard deviation from one value to the next; a trend or a jump does not add to it."""
    step = max(len(values) // 200, 1)
    return median(abs(values[at] - values[at - 1]) for at in range(1, len(values), step))
