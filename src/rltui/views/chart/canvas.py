"""A grid of cells, each a symbol or two by four braille dots, in one colour."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.segment import Segment
from rich.style import Style

from rltui.model import Floats
from rltui.views.chart.scale import Scale
from rltui.views.palette import Palette

Indices = NDArray[np.intp]
Dots = NDArray[np.intp]  # How many lines pass through each dot.

_BRAILLE = 0x2800
_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], dtype=np.uint8)
_BAND_STRENGTH = 0.13
_NUDGE = 1e-6
"""A round value can lie exactly between two dots. This keeps rounding errors from deciding which."""
_FAR = 1e9  # A place further out of view than this many dots would lose precision when it is clipped.
_CROWDED = 60  # With fewer dots lit in the fullest cell, none takes the last colour of a crowd.
_MANY_SEGMENTS = 4000
_MANY_POINTS = 5000  # Placing every point of a longer curve would take most of the time of drawing it.


class Canvas:
    """The ends of both scales fall in the middle of the outermost cells."""

    def __init__(self, columns: int, rows: int, x: Scale, y: Scale, palette: Palette) -> None:
        self.columns, self.rows, self.x, self.y = columns, rows, x, y
        self._palette = palette
        self._dots = np.zeros((rows, columns), dtype=np.uint8)
        self._faint = np.zeros((rows, columns), dtype=bool)
        self._symbols = np.zeros((rows, columns), dtype=np.uint32)
        self._colours: NDArray[Any] = np.full((rows, columns), "", dtype=object)
        self._backgrounds: NDArray[Any] = np.full((rows, columns), "", dtype=object)

    def column_of(self, x: Floats | float) -> Indices:
        return self._across(np.atleast_1d(x)) // 2

    def row_of(self, y: Floats | float) -> Indices:
        return self._down(np.atleast_1d(y)) // 4

    def line(self, x: Floats, y: Floats, colour: str, *, faint: bool = False) -> None:
        """Draw a line. Draw faint lines first, because a normal line clears them from its cells."""
        lit = np.zeros((self.rows * 4, self.columns * 2), dtype=bool)
        lit[_points_along(self._segments(x, y))] = True
        self._light(lit, colour, faint)

    def crowd(self, dots: Dots, colours: Sequence[str]) -> None:
        """Draw many faint lines. A cell that more of them cross takes a later colour."""
        counts = dots.reshape(self.rows, 4, self.columns, 2).sum(axis=(1, 3))
        levels = np.sqrt(counts / max(counts.max(), _CROWDED)) * len(colours)
        shades = np.array(colours, dtype=object)[np.minimum(levels.astype(np.intp), len(colours) - 1)]
        self._light(dots > 0, shades[counts > 0], True)

    def crossings(self, x: Floats, y: Floats) -> Dots:
        """Count the lines through each dot. NaN separates lines, and what is out of view is cut off."""
        size = np.array([self.rows * 4, self.columns * 2])
        with np.errstate(all="ignore"):
            points = np.column_stack([self._place_down(y), self._place_across(x)])
        known = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
        starts, ends = points[:-1][known[:-1] & known[1:]], points[1:][known[:-1] & known[1:]]
        lone = points[known & ~np.append(False, known[:-1]) & ~np.append(known[1:], False)]
        segments = _clipped(np.concatenate([starts, lone]), np.concatenate([ends, lone]), size)
        down, across = _points_along(segments)
        return np.bincount(down * size[1] + across, minlength=size.prod()).reshape(size)

    def _light(self, lit: NDArray[np.bool_], colour: str | NDArray[Any], faint: bool) -> None:
        dots = np.zeros_like(self._dots)
        for (down, across), bit in np.ndenumerate(_DOT_BITS):
            dots |= lit[down::4, across::2] * bit
        entered = dots > 0
        if not faint:
            self._dots[entered & self._faint] = 0
        self._dots |= dots
        self._faint[entered] = faint
        self._colours[entered] = colour

    def band(self, x: Floats, low: Floats, high: Floats, colour: str) -> None:
        """Tint the background of the cells between two lines."""
        rows = np.arange(self.rows)[:, None] * 4 + 1.5
        top, bottom = np.full(self.columns, np.inf), np.full(self.columns, -np.inf)
        for edge, extreme, ends in ((high, np.minimum, top), (low, np.maximum, bottom)):
            down, across = _points_along(self._segments(x, edge))
            extreme.at(ends, across // 2, down)
        inside = (rows >= top - 0.5) & (rows <= bottom + 0.5)
        for background in set(self._backgrounds[inside]):
            tint = self._palette.faded(colour, _BAND_STRENGTH, background or None)
            self._backgrounds[inside & (self._backgrounds == background)] = tint

    def put(self, rows: Indices | int, columns: Indices | int, symbol: str, colour: str) -> None:
        self._symbols[rows, columns] = ord(symbol)
        self._colours[rows, columns] = colour

    def is_empty(self, row: int, column: int) -> bool:
        return not self._symbols[row, column] and not self._dots[row, column]

    def is_free(self, row: int, column: int) -> bool:
        return not self._symbols[row, column] and (not self._dots[row, column] or self._faint[row, column])

    def lines(self) -> list[list[Segment]]:
        braille = np.where(self._dots > 0, self._dots.astype(np.uint32) + _BRAILLE, ord(" "))
        codes = np.where(self._symbols > 0, self._symbols, braille).astype("<u4")
        lines = []
        # A blank cell takes the colour on its left, which makes for fewer segments.
        source = np.maximum.accumulate(np.where(codes == ord(" "), 0, np.arange(self.columns)), axis=1)
        carried = np.take_along_axis(self._colours, source, axis=1)
        for row, *colours in zip(codes, carried.tolist(), self._backgrounds.tolist(), strict=True):
            text, line, at = row.tobytes().decode("utf-32-le"), [], 0
            for (colour, background), run in groupby(zip(*colours, strict=True)):
                style = Style.parse(f"{colour} on {background}" if background else colour or "none")
                start, at = at, at + len(list(run))
                line.append(Segment(text[start:at], style))
            lines.append(line)
        return lines

    def _across(self, x: Floats) -> Indices:
        return np.clip(self._place_across(x), 0, self.columns * 2 - 1).astype(np.intp)

    def _down(self, y: Floats) -> Indices:
        return np.clip(self._place_down(y), 0, self.rows * 4 - 1).astype(np.intp)

    def _place_across(self, x: Floats) -> Floats:
        return _places(x, self.x, 1, self.columns * 2 - 2)

    def _place_down(self, y: Floats) -> Floats:
        margin = 2 if self.rows > 2 else 0.5
        return _places(y, self.y, self.rows * 4 - margin, 2 * margin - self.rows * 4)

    def _column_starts(self, x: Floats) -> Indices:
        """Return the indices of the points at which the line enters another column of dots."""
        if len(x) < _MANY_POINTS or (x[1:] < x[:-1]).any():
            return np.flatnonzero(np.diff(self._across(x), prepend=-1))
        dots = self.columns * 2 - 2
        starts = np.searchsorted(x, [self.x.value_at((at - _NUDGE) / max(dots, 1)) for at in range(dots + 1)])
        return np.append(0, starts[starts < len(x)])

    def _segments(self, x: Floats, y: Floats) -> Indices:
        """Return segments as (y0, x0, y1, x1) in dots. A column's points become one, from min to max."""
        if not len(x):
            return np.empty((0, 4), dtype=np.intp)
        gap = np.isnan(y)
        starts = np.union1d(self._column_starts(x), np.flatnonzero(gap[1:] != gap[:-1]) + 1)
        ends, drawn = np.append(starts[1:], len(x)) - 1, ~gap[starts]
        values = (y[starts], y[ends], np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts))
        first, last, low, high = (self._down(np.where(drawn, value, self.y.low)) for value in values)
        across = self._across(x[starts])
        strokes = np.column_stack([low, across, high, across])[drawn]
        joins = np.column_stack([last[:-1], across[:-1], first[1:], across[1:]])[drawn[:-1] & drawn[1:]]
        segments = np.concatenate([strokes, joins])
        if len(segments) > _MANY_SEGMENTS:  # many gaps, or x goes back and forth: most are repeats
            shape = (self.rows * 4, self.columns * 2) * 2
            distinct = np.unique(np.ravel_multi_index(tuple(segments.T), shape))
            return np.column_stack(np.unravel_index(distinct, shape))
        return segments


def _places(values: Floats, scale: Scale, start: float, length: float) -> Floats:
    low, high = scale.ends
    places: Floats = (np.log10(values) if scale.log else values) - low
    places *= length / (high - low)
    places += start + _NUDGE
    return places


def _clipped(starts: Floats, ends: Floats, size: Indices) -> Indices:
    """Return the parts of these segments that lie within the size, as (y0, x0, y1, x1) in dots."""
    starts, ends = np.clip(starts, -_FAR, _FAR), np.clip(ends, -_FAR, _FAR)
    moves = np.where(ends == starts, _NUDGE, ends - starts)
    at_edges = -starts / moves, (size - starts) / moves
    enter = np.minimum(*at_edges).max(axis=1, initial=0)[:, None]
    leave = np.maximum(*at_edges).min(axis=1, initial=1)[:, None]
    parts = np.hstack([starts + enter * moves, starts + leave * moves])[(enter <= leave)[:, 0]]
    inside: Indices = np.clip(parts, 0, np.tile(size - 1, 2)).astype(np.intp)
    return inside


def _points_along(segments: Indices) -> tuple[Indices, Indices]:
    starts, moves = segments[:, :2], segments[:, 2:] - segments[:, :2]
    counts = np.abs(moves).max(axis=1, initial=0) + 1
    owner = np.repeat(np.arange(len(segments)), counts)
    step = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    shares = step / np.maximum(counts - 1, 1)[owner]
    points = np.floor(starts[owner] + moves[owner] * shares[:, None] + 0.5).astype(np.intp)
    return points[:, 0], points[:, 1]
