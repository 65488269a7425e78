"""Samples every trial's curve of one metric into a backdrop, and finds the scale that suits it."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from rltui.analysis.compare.continued import whole_run
from rltui.model import Floats, Mode, Trial
from rltui.views.chart.canvas import Canvas, Dots
from rltui.views.chart.curves import points_of
from rltui.views.chart.scale import LIMIT
from rltui.views.chart.spec import Backdrop, BackdropRecipe, Curve, Layer, SampledCurve
from rltui.views.chart.trace import bounds, joined, trace_of

_ALL_POINTS = 16_384
_FEWEST_POINTS, _MOST_POINTS = 4, 512
"""Each curve is sampled down to its share of all points, within these limits."""
_FENCE = 4
"""A trial is off the scale if it lies this many times the usual span beyond the usual range."""
_SAMPLED_AT_ONCE, _YIELD_SECONDS = 64, 0.00005
_MOST_TINTS = 4
_CACHED_DRAWINGS = 8


def range_on(
    backdrop: Backdrop, x_range: tuple[float, float] | None, log: bool
) -> tuple[float, float] | None:
    """Return the range of y that a chart needs, zoomed or not. A log scale has room for any outlier."""
    if (usual := backdrop.y_range) is None or not (x_range or log):
        return usual
    x, y = np.concatenate([layer.points for layer in backdrop.layers], axis=1)
    shown = y >= 1 / LIMIT if log else (y >= usual[0]) & (y <= usual[1])
    return bounds([y[shown & (x >= x_range[0]) & (x <= x_range[1]) if x_range else shown]])


def dots_of(backdrop: Backdrop, canvas: Canvas) -> list[Dots]:
    """Return how many of each layer's curves pass through each of the canvas's dots."""
    key, cache = (canvas.columns, canvas.rows, canvas.x, canvas.y), backdrop.drawings
    if (dots := cache.get(key)) is None:
        if len(cache) >= _CACHED_DRAWINGS:
            cache.clear()
        dots = cache[key] = [canvas.crossings(*layer.points) for layer in backdrop.layers]
    return list(dots)


def backdrop_of(
    trials: Sequence[Trial],
    recipe: BackdropRecipe,
    experiments: Mapping[str, str],
    earlier: Backdrop | None = None,
) -> Backdrop:
    """Return the backdrop. `experiments` names each one by its path, and `earlier` lends unchanged curves."""
    limit = _points_each(len(trials))
    known = earlier.curves if earlier and _points_each(len(earlier.trials)) == limit else {}
    curves = {}
    runs = [whole_run(trial) for trial in trials]
    for at, trial in enumerate(runs, 1):
        history = trial.history
        curves[history] = known[history] if history in known else _sampled(trial, recipe, limit)
        if at > _SAMPLED_AT_ONCE and history not in known:
            # numpy lets go of the interpreter too briefly for another thread to take it, and so often that
            # Python never forces a switch. Without this, a key would wait for the whole backdrop.
            time.sleep(_YIELD_SECONDS)
    drawn = [(trial, curve) for trial in runs if (curve := curves[trial.history])]
    tints = list(experiments) if 1 < len(experiments) <= _MOST_TINTS else []
    groups: dict[int | None, list[Floats]] = {}
    for trial, curve in drawn:
        groups.setdefault(tints.index(trial.experiment.path) if tints else None, []).append(curve.points)
    layers = [
        Layer("all trials" if at is None else experiments[tints[at]], at, np.concatenate(own, axis=1))
        for at, own in sorted(groups.items())
    ]
    y_range, off_scale = _usual_range([curve.y_range for _, curve in drawn], recipe.mode)
    extent = bounds(layer.points[0] for layer in layers)
    return Backdrop(trials, curves, layers, extent, y_range, off_scale, drawn[0][1].x_label if drawn else "")


def _points_each(trials: int) -> int:
    """Return a power of two, so that a growing sweep seldom has to sample its curves again."""
    return min(max(_ALL_POINTS >> trials.bit_length(), _FEWEST_POINTS), _MOST_POINTS)


def _sampled(trial: Trial, recipe: BackdropRecipe, limit: int) -> SampledCurve | None:
    x, y, x_label = points_of(trial, recipe.metric, recipe.axis)
    trace = trace_of(Curve("", x, y), recipe.smoothing, log_x=False)
    if trace.y_range is None:
        return None
    count = len(trace.x)
    kept = np.arange(count) if count <= limit else np.arange(limit) * (count - 1) // (limit - 1)
    points = np.full((2, len(kept) + 1), np.nan)
    points[0, :-1], points[1, :-1] = trace.x[kept], trace.y[kept]
    return SampledCurve(points, trace.y_range, x_label)


def _usual_range(
    ranges: Sequence[tuple[float, float]], mode: Mode | None
) -> tuple[tuple[float, float] | None, int]:
    """Return the range of the trials that have not diverged, and the number of the others."""
    if len(ranges) < 3:
        return joined(ranges), 0
    lows, highs = np.array(ranges).T
    low, high = np.quantile(lows, 0.3, method="higher"), np.quantile(highs, 0.7, method="lower")
    if not (reach := (high - low) * _FENCE) > 0:
        return joined(ranges), 0
    too_low, too_high = (lows < low - reach) & (mode != "min"), (highs > high + reach) & (mode != "max")
    return (float(lows[~too_low].min()), float(highs[~too_high].max())), int((too_low | too_high).sum())
