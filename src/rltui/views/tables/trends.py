"""The trial table's sparklines. They share both axes, so that rows can be compared by eye."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from rltui.analysis.ranking.metric import Metric
from rltui.model import History, Mode, Trial
from rltui.views.glyphs import bars, stretch_means

Value = TypeVar("Value")

_CACHE: WeakKeyDictionary[History, dict[Hashable, object]] = WeakKeyDictionary()
_STRETCHES = 12
_SAMPLE = 200  # The y axis comes from about this many trials, so its cost does not grow with the sweep.
_FENCE = 3  # A trial is an outlier if it is this many times further from the best than the median trial.
_TALLEST = 6  # The bars leave a quarter of the line free, so that rows do not run together.


class TrendScale(NamedTuple):
    metric: Metric
    low: float
    high: float
    longest: int
    """The length of the longest trial, in iterations."""

    def draw(self, trial: Trial, width: int) -> str:
        """Return the trial's bars. Only the longest trial's fill the width."""

        def work() -> list[float]:
            return stretch_means(self.metric.series(trial.history).values, count)

        count = min(max(round(width * _length(trial) / self.longest), 1), width)
        return bars(per_history(trial, (self.metric, count), work) or (), self.low, self.high, _TALLEST)


def trend_scale(
    trials: Sequence[Trial], leaders: Sequence[Trial], metric: Metric, mode: Mode | None
) -> TrendScale | None:
    """Return the scale for these trials, or None if none of them has a curve to draw."""
    if not trials:
        return None
    furthest = max(trials, key=lambda trial: len(trial.history.curve))
    sample = dict.fromkeys([furthest, *leaders, *trials[:: len(trials) // _SAMPLE + 1]])
    if (longest := max(map(_length, sample))) < 2:
        return None
    if all(t.history.complete and len(metric.series(t.history).rows) < 2 for t in sample):
        return None
    extents = [extent for trial in sample if (extent := _extent(trial, metric))]
    if not extents:
        return TrendScale(metric, 0.0, 0.0, longest)
    # The good end is never cut, since the winner must stand out. The bad end leaves out trials that diverged.
    best = max(high for _, high in extents) if mode == "max" else min(low for low, _ in extents)
    worst = sorted((low if mode == "max" else high for low, high in extents), key=lambda end: abs(end - best))
    usual = next((abs(end - best) for end in worst[(len(worst) - 1) // 2 :] if end != best), 0.0)
    # Six heights are few, so the worst quarter of the trials is cut too.
    reach = max(abs(worst[math.ceil((len(worst) - 1) * 0.75)] - best), usual)
    end = [end for end in worst if abs(end - best) <= min(_FENCE * usual, reach)][-1]
    return TrendScale(metric, min(best, end), max(best, end), longest)


def per_history(trial: Trial, key: Hashable, work: Callable[[], Value]) -> Value | None:
    """Cache a value that scans the whole history. Return None if the history has not been read yet."""
    if not trial.history.complete:
        return None
    known = _CACHE.setdefault(trial.history, {})
    if key not in known:
        known[key] = work()
    return cast("Value", known[key])


def _length(trial: Trial) -> int:
    return trial.iteration or len(trial.history)


def _extent(trial: Trial, metric: Metric) -> tuple[float, float] | None:
    """Return the range of a trial's curve without its start, where a loss can be huge."""

    def work() -> tuple[float, float] | None:
        values = metric.series(trial.history).values
        means = stretch_means(values, min(len(values), _STRETCHES))
        finite = [mean for mean in means[1:] if math.isfinite(mean)]
        if len(means) > 1 and finite and abs(means[0] - finite[0]) <= _FENCE * _spread(finite):
            finite.append(means[0])
        return (min(finite), max(finite)) if finite else None

    return per_history(trial, (metric, "extent"), work)


def _spread(values: Sequence[float]) -> float:
    """Return how far apart the values are. A single value's size stands in for that."""
    return max(values) - min(values) if len(values) > 1 else abs(values[0])
