"""Prepares a curve's numbers for drawing: cleans them, smooths them and clips them to the view."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rltui.model import Floats
from rltui.views.chart.scale import LIMIT
from rltui.views.chart.spec import Curve, Numbers

_MAX_SMOOTHING = 0.9999


@dataclass(frozen=True, eq=False)
class Trace:
    """A curve as arrays. Every x is finite. A value that cannot be drawn is NaN."""

    curve: Curve
    x: Floats
    y: Floats
    raw: Floats | None = None
    """The values before smoothing, if there is any."""
    band: tuple[Floats, Floats] | None = None

    @cached_property
    def in_order(self) -> bool:
        return bool((self.x[1:] >= self.x[:-1]).all())

    @cached_property
    def extent(self) -> tuple[float, float] | None:
        return bounds([self.x[[0, -1]] if len(self.x) and self.in_order else self.x])

    @property
    def reported(self) -> Floats:
        return self.y if self.raw is None else self.raw

    @cached_property
    def y_range(self) -> tuple[float, float] | None:
        return bounds([self.y, *([] if self.raw is None else [self.raw]), *(self.band or ())])

    def _mapped(self, x: Floats, change: Callable[[Floats], Floats]) -> Trace:
        raw = None if self.raw is None else change(self.raw)
        band = self.band and (change(self.band[0]), change(self.band[1]))
        return replace(self, x=x, y=change(self.y), raw=raw, band=band)

    def positive(self) -> Trace:
        """Keep only what a log axis can show. A band that reaches zero ends at the lowest value left."""
        kept = self._mapped(self.x, lambda y: np.where(y >= 1 / LIMIT, y, np.nan))
        if self.band and kept.band and (found := kept.y_range):
            low = np.where(self.band[0] < 1 / LIMIT, found[0], self.band[0])
            return replace(kept, band=(low, kept.band[1]))
        return kept

    def within(self, low: float, high: float) -> Trace:
        """Return the part between these x values, with lines interpolated up to the edges."""
        if self.curve.scatter or not self.in_order or not len(self.x):
            inside = (self.x >= low) & (self.x <= high)
            return self._mapped(np.clip(self.x, low, high), lambda y: np.where(inside, y, np.nan))
        start, stop = np.searchsorted(self.x, low, "left"), np.searchsorted(self.x, high, "right")
        before = [low] if 0 < start < len(self.x) else []
        after = [high] if 0 < stop < len(self.x) else []

        def cut(y: Floats) -> Floats:
            first, last = (_interpolate(edge, self.x, y) for edge in (before, after))
            return np.concatenate([first, y[start:stop], last])

        return self._mapped(np.concatenate([before, self.x[start:stop], after]), cut)

    def nearest(self, x: float, reach: float = 0.0) -> int | None:
        """Return the index of the point closest to x, unless the curve ends further than `reach` from it."""
        if self.extent is None or not self.extent[0] - reach <= x <= self.extent[1] + reach:
            return None
        end = int(np.searchsorted(self.x, x, "right")) + 1 if self.in_order else len(self.x)
        start = max(end - 2, 0) if self.in_order else 0
        distances = np.abs(self.x[start:end] - x)
        return start + len(distances) - 1 - int(distances[::-1].argmin())

    def heights(self, x: Floats) -> Floats:
        """Return the line's y at each x, or NaN where the line does not pass."""
        order = slice(None) if self.in_order else np.argsort(self.x, kind="stable")
        if not len(self.x):
            return np.full(len(x), np.nan)
        return _interpolate(x, self.x[order], self.y[order])


def trace_of(curve: Curve, smoothing: float, log_x: bool) -> Trace:
    x = _cleaned(curve.x)
    placed = x >= 1 / LIMIT if log_x else ~np.isnan(x)
    kept = slice(None) if placed.all() else placed
    x, y = x[kept], _cleaned(curve.y)[kept]
    band = curve.band and (_cleaned(curve.band[0])[kept], _cleaned(curve.band[1])[kept])
    if smoothing <= 0 or curve.scatter:
        return Trace(curve, x, y, None, band)
    band = band and (smoothed(band[0], smoothing), smoothed(band[1], smoothing))
    return Trace(curve, x, smoothed(y, smoothing), y, band)


def bounds(arrays: Iterable[Floats]) -> tuple[float, float] | None:
    """Return the lowest and highest number in any of the arrays."""
    ends = [float(end.reduce(values)) for values in arrays if len(values) for end in (np.fmin, np.fmax)]
    return joined((end, end) for end in ends if not math.isnan(end))


def joined(spans: Iterable[tuple[float, float] | None]) -> tuple[float, float] | None:
    ends = [end for span in spans for end in span or ()]
    return (min(ends), max(ends)) if ends else None


def smoothed(values: Floats, weight: float) -> Floats:
    """Return TensorBoard's exponential moving average, with its correction for the bias at the start."""
    if (gaps := np.isnan(values)).any():
        result = values.copy()
        result[~gaps] = smoothed(values[~gaps], weight)
        return result
    weight = min(weight, _MAX_SMOOTHING)
    result = _decayed_sums(values, weight)
    result *= 1 - weight
    early = min(len(values), math.ceil(-37 / math.log(weight)))  # later, the correction rounds to 1
    result[:early] /= -np.expm1(np.arange(1, early + 1) * math.log(weight))
    return result


def _decayed_sums(values: Floats, weight: float) -> Floats:
    """Return sums[i] = values[i] + weight * sums[i - 1]. scipy.signal.lfilter takes a second to import."""
    sums, shift = values.copy(), 1
    while weight and shift < len(sums):  # each pass doubles the number of terms in each sum
        sums[shift:] += weight * sums[:-shift]
        weight, shift = weight * weight, 2 * shift
    return sums


def _interpolate(places: Numbers, x: Floats, y: Floats) -> Floats:
    """Interpolate without slopes. Those of `np.interp` overflow or lose the sign beside a diverged loss."""
    at = np.asarray(places, dtype=np.float64)
    right = np.minimum(np.searchsorted(x, at, "right"), len(x) - 1)
    left = np.maximum(np.searchsorted(x, at, "right") - 1, 0)
    apart = x[right] - x[left]
    share = np.clip(at - x[left], 0, apart) / np.where(apart > 0, apart, 1)
    mixed = np.where(share > 0, (1 - share) * y[left] + share * y[right], y[left])
    return np.where((at >= x[0]) & (at <= x[-1]), mixed, np.nan)


def _cleaned(numbers: Numbers) -> Floats:
    values = np.asarray(numbers, dtype=np.float64)
    if not len(values) or (values.min() >= -LIMIT and values.max() <= LIMIT):
        return values
    return np.where(np.isfinite(values), np.clip(values, -LIMIT, LIMIT), np.nan)
