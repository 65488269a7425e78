"""Helpers that the rules use to find a trial's metrics and read their values."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

from rltui.analysis.ranking.rank import Ranking
from rltui.model import Series, Shape, Trial


@lru_cache(maxsize=4096)
def matching_metrics(shapes: tuple[Shape, ...], pattern: re.Pattern[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for shape in shapes for name in shape.index if pattern.search(name)))


def first_reported(trial: Trial, names: Sequence[str]) -> str | None:
    return next(filter(trial.history.has, names), None)


def finite_series(trial: Trial, name: str) -> Series:
    return _finite(trial.history.series(name))


def goodness_series(trial: Trial, ranking: Ranking, until: int | None = None) -> Series:
    """Return the ranked metric's finite values, up to iteration `until`, negated if lower is better."""
    rows, values = _finite(ranking.metric.series(trial.history) if ranking.metric else Series((), ()))
    if until is not None:
        end = bisect_right(rows, until, key=lambda row: iteration_at(trial, row))
        rows, values = rows[:end], values[:end]
    return Series(rows, values if ranking.mode == "max" else [-value for value in values])


def _finite(series: Series) -> Series:
    rows, values = series
    if math.isfinite(sum(values)):
        return series
    kept = [at for at, value in enumerate(values) if math.isfinite(value)]
    return Series([rows[at] for at in kept], [values[at] for at in kept])


def rolling_medians(series: Series) -> Series:
    """Return the medians of overlapping windows, so that one iteration cannot make a peak or a fall."""
    size = len(series.values)
    width = max(3, size // 20)
    starts = [*range(0, size - width, max(width // 2, 1)), size - width]
    return Series(
        [series.rows[start + width // 2] for start in starts],
        [median(series.values[start : start + width]) for start in starts],
    )


def iteration_at(trial: Trial, position: int) -> int:
    iteration = trial.history.row(position).iteration
    return position + 1 if iteration is None else iteration


def noise(values: Sequence[float]) -> float:
    """Return the median change between neighbouring values, which a trend or one jump hardly affects."""
    step = max(len(values) // 200, 1)
    return median(abs(values[at] - values[at - 1]) for at in range(1, len(values), step))
