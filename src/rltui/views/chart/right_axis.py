"""A second y axis, for a curve in other units than the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rltui.model import Floats
from rltui.views.chart import scale
from rltui.views.chart.canvas import Canvas
from rltui.views.chart.painting import Margin
from rltui.views.chart.scale import Scale
from rltui.views.chart.trace import Trace, joined
from rltui.views.palette import Palette


class RightAxis:
    """It is linear, and spans the traces that have `own_axis`. Without any, it has no width."""

    def __init__(self, traces: Sequence[Trace], left: Scale, rows: int) -> None:
        self._left = left
        self._own = [trace for trace in traces if trace.curve.own_axis]
        span = joined(trace.y_range for trace in self._own)
        self._scale, self._ticks = scale.vertical(*span, rows, False) if span else (left, [])
        self.width = max((len(label) + 1 for _, label in self._ticks), default=0)

    def rescaled(self, traces: Sequence[Trace]) -> list[Trace]:
        """Return the traces with all values in the units of the left axis."""
        return [replace(one, y=self._on_the_left(one.y)) if one.curve.own_axis else one for one in traces]

    def add_labels(self, beside: Margin, canvas: Canvas, margin: int, palette: Palette) -> None:
        """Add the labels, in the curve's colour, after the `margin` columns that hold the lines' letters."""
        rows = canvas.row_of(self._on_the_left(np.array([value for value, _ in self._ticks])))
        for row, label in dict(zip(rows.tolist(), (label for _, label in self._ticks), strict=True)).items():
            cells = beside.setdefault(row, [])
            cells.append((" " * (margin - len(cells) + 1) + label, palette.curve(self._own[0].curve.colour)))

    def _on_the_left(self, y: Floats) -> Floats:
        low, high = self._left.ends
        places = low + (y - self._scale.low) / (self._scale.high - self._scale.low) * (high - low)
        return np.power(10.0, places) if self._left.log else places
