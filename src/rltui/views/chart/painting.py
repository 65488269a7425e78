"""Paints curves, their markers and the cursor onto a canvas, from back to front."""

from collections.abc import Sequence

import numpy as np

from rltui.model import Floats
from rltui.views.chart.backdrop import dots_of
from rltui.views.chart.canvas import Canvas
from rltui.views.chart.legend import POINT_SYMBOLS
from rltui.views.chart.spec import Backdrop, Layer, Mark
from rltui.views.chart.trace import Trace
from rltui.views.palette import Palette

Notches = dict[int, tuple[str, str]]  # The symbols and colours to set into the x axis, by column.
Margin = dict[int, list[tuple[str, str]]]  # The letters and colours to the right of the plot, by row.

_ROWS_TO_SHIFT_A_KEY = 6
_FAINT_STRENGTH = 0.38
_BACKDROP_STRENGTHS = (0.46, 0.56, 0.68)
_DASHES = ((1, 1, 1, 1), (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 0))
"""Without colour, these tell the layers apart."""
_FIRST_TINT = 2  # The curve colours before it are those of the trial under the cursor.
_COLUMNS_PER_MARKER = 4
RUNG = "┊"


def paint_backdrop(canvas: Canvas, backdrop: Backdrop, palette: Palette) -> None:
    # The layer with the fewest dots goes on top, where a larger one cannot hide it.
    layers = zip(backdrop.layers, dots_of(backdrop, canvas), strict=True)
    for layer, dots in sorted(layers, key=lambda pair: -np.count_nonzero(pair[1])):
        dashes = _dashes(layer, palette)
        canvas.crowd(dots * np.resize(dashes, dots.shape[1]), backdrop_colours(layer, palette))


def _dashes(layer: Layer, palette: Palette) -> tuple[int, ...]:
    return _DASHES[layer.colour or 0 if palette.colourless else 0]


def backdrop_sample(layer: Layer, palette: Palette) -> str:
    """Return a piece of the layer's line, for the legend."""
    dashes = _dashes(layer, palette)
    return "".join(" ⠂⠐⠒"[left + 2 * right] for left, right in (dashes[:2], dashes[2:], dashes[:2]))


def backdrop_colours(layer: Layer, palette: Palette) -> list[str]:
    """Return a layer's colours, from that of a single line to that of the most crowded cell."""
    colour = palette.muted if layer.colour is None else palette.curve(_FIRST_TINT + layer.colour)
    return [palette.faded(colour, strength) for strength in _BACKDROP_STRENGTHS]


def paint_rungs(canvas: Canvas, rungs: Sequence[float], palette: Palette) -> bool:
    """Paint a dotted line at each rung in view, behind the curves. Return whether there was any."""
    in_view = np.array([x for x in rungs if 0 <= canvas.x.share(x) <= 1], dtype=np.float64)
    for column in canvas.column_of(in_view).tolist():
        rows = [row for row in range(canvas.rows) if canvas.is_empty(row, column)]
        canvas.put(np.array(rows, dtype=np.intp), column, RUNG, palette.axis)
    return bool(len(in_view))


def paint_curves(canvas: Canvas, traces: Sequence[Trace], keys: Sequence[str], palette: Palette) -> None:
    backmost_first = [(trace, palette.curve(trace.curve.colour)) for trace in reversed(traces)]
    for trace, colour in backmost_first:
        faint = [] if trace.raw is None else [trace.raw]
        if trace.curve.joined:
            faint.append(trace.y)
        if trace.band and palette.blends(colour):
            canvas.band(trace.x, *trace.band, colour)
        elif trace.band:
            faint += trace.band
        for y in faint:
            canvas.line(trace.x, y, palette.faded(colour, _FAINT_STRENGTH), faint=True)
    for trace, colour in backmost_first:
        if not trace.curve.scatter:
            canvas.line(trace.x, trace.y, colour)
    for (trace, colour), key in zip(backmost_first, reversed(keys), strict=True):
        shown = ~np.isnan(trace.y)
        if trace.curve.scatter or np.count_nonzero(shown) == 1:  # one braille dot is easy to miss
            symbol = key if trace.curve.scatter else POINT_SYMBOLS[0]
            canvas.put(canvas.row_of(trace.y[shown]), canvas.column_of(trace.x[shown]), symbol, colour)


def paint_markers(canvas: Canvas, traces: Sequence[Trace], palette: Palette) -> tuple[list[Mark], Notches]:
    """Paint markers. Return the kinds shown, and the markers for the x axis: crowded or off their line."""
    shown: list[Mark] = []
    notches: Notches = {}
    for mark in Mark:
        places = [_places(canvas, trace, mark) for trace in traces]
        if sum(map(len, places)) * _COLUMNS_PER_MARKER > canvas.columns and mark is not Mark.BEST:
            places = places[:1]
        for trace, x in reversed(list(zip(traces, places, strict=False))):
            if not len(x):
                continue
            if mark not in shown:
                shown.append(mark)
            colour, columns, y = palette.curve(trace.curve.colour), canvas.column_of(x), trace.heights(x)
            crowded = len(x) * _COLUMNS_PER_MARKER > np.ptp(columns) + _COLUMNS_PER_MARKER * 3
            on_line = ~np.isnan(y) & (not crowded)
            canvas.put(canvas.row_of(y[on_line]), columns[on_line], mark.value, colour)
            notches.update(dict.fromkeys(columns[~on_line].tolist(), (mark.value, colour)))
    return shown, notches


def paint_cursor(
    canvas: Canvas, x: float, points: Sequence[tuple[float, float, str]], palette: Palette
) -> None:
    column = int(canvas.column_of(x)[0])
    for row in range(canvas.rows):
        if canvas.is_free(row, column):
            canvas.put(row, column, "│", palette.axis)
    for across, y, colour in reversed(points):
        if 0 <= canvas.x.share(across) <= 1 and not np.isnan(y):
            canvas.put(canvas.row_of(y), canvas.column_of(across), "●", colour)


def paint_keys(
    canvas: Canvas, traces: Sequence[Trace], keys: Sequence[str], margin: int, palette: Palette
) -> Margin:
    """Put each line's letter by its end if there is room. Return those that go in the right margin."""
    beside: Margin = {}
    for trace, key in zip(traces, keys, strict=True):
        if trace.curve.scatter or not key or not len(shown := np.flatnonzero(~np.isnan(trace.y))):
            continue
        end, colour = shown[-1], palette.curve(trace.curve.colour)
        level, column = int(canvas.row_of(trace.y[end])[0]), int(canvas.column_of(trace.x[end])[0]) + 1
        if column == canvas.columns:
            if len(beside.setdefault(level, [])) < margin:
                beside[level].append((key, colour))
            continue
        near = (level, level - 1, level + 1) if canvas.rows >= _ROWS_TO_SHIFT_A_KEY else (level,)
        if free := [row for row in near if 0 <= row < canvas.rows and canvas.is_free(row, column)]:
            canvas.put(free[0], column, key, colour)
    return beside


def _places(canvas: Canvas, trace: Trace, mark: Mark) -> Floats:
    x = np.array([marker.x for marker in trace.curve.markers if marker.mark is mark], dtype=np.float64)
    return x[(x >= canvas.x.low) & (x <= canvas.x.high)]
