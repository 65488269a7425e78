"""Divides a chart's cells between the plot, its axes and its legend."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from rltui.model import text as words
from rltui.views.chart import painting, scale
from rltui.views.chart.backdrop import range_on
from rltui.views.chart.canvas import Canvas
from rltui.views.chart.legend import LegendEntry, has_room, keys_of, legend, legend_height, shortened
from rltui.views.chart.right_axis import RightAxis
from rltui.views.chart.scale import Scale, Ticks
from rltui.views.chart.spec import Chart, ChartSpec
from rltui.views.chart.trace import Trace, bounds, joined, trace_of
from rltui.views.palette import Palette

_MIN_SIZE_FOR_AXES = (20, 5)  # Columns and rows.
_X_AXIS_ROWS = 2
_MIN_ROWS_FOR_LEGEND = 7
_ROWS_PER_LEGEND_LINE = 5
_COLUMNS_PER_TICK = 9
_VALUE_WIDTH = 6
_WIDEST_MARGIN = 4
_CONSOLE = Console()  # Only resolves styles. Nothing is printed to it.


def draw(spec: ChartSpec, width: int, height: int, palette: Palette) -> Chart:
    """Draw a chart of exactly this size. If it is too small, the legend is dropped first, then the axes."""
    width, height = max(width, 0), max(height, 0)
    traces = [trace_of(curve, spec.smoothing, spec.log_x) for curve in spec.curves]
    backdrop = spec.backdrop if spec.backdrop and spec.backdrop.layers else None
    if not width or not height or not (backdrop or any(not np.isnan(trace.y).all() for trace in traces)):
        reported = any(len(trace.x) for trace in traces)
        return _blank("no finite values" if reported else spec.empty, width, height, palette)
    extent = joined([*(trace.extent for trace in traces), backdrop.extent if backdrop else None]) or (
        0.0,
        0.0,
    )
    x_scale = _x_scale(spec, extent)
    plotted, log_y, notes = _on_y_axis(spec, traces)
    in_view = [trace.within(x_scale.low, x_scale.high) for trace in plotted] if spec.x_range else plotted

    framed = width >= _MIN_SIZE_FOR_AXES[0] and height >= _MIN_SIZE_FOR_AXES[1]
    x_labels = [
        *(trace.curve.x_label for trace in traces if len(trace.x)),
        backdrop.x_label if backdrop else "",
    ]
    x_label = spec.x_label or x_labels[0]
    cursor = _snapped(spec.cursor, traces, x_scale)
    keys = keys_of(spec.curves)
    picked = [_picked(trace, cursor, (x_scale.high - x_scale.low) / width) for trace in traces]
    entries = [_entry(*each, x_label, palette) for each in zip(traces, picked, keys, strict=True)]
    fits_legend = framed and height >= _MIN_ROWS_FOR_LEGEND
    room = width - 1, max(height // _ROWS_PER_LEGEND_LINE, 1) if fits_legend else 0
    listed, value_width = _legend_content(spec, entries, _value_width(spec, traces), room, palette)
    legend_rows = legend_height(listed, value_width, *room) if listed else 0
    rows = height - legend_rows - (_X_AXIS_ROWS if framed else 0)

    behind = range_on(backdrop, spec.x_range and (x_scale.low, x_scale.high), log_y) if backdrop else None
    y_range = joined([_left_range(in_view), behind]) or _left_range(plotted)
    y_scale, y_ticks = scale.vertical(*(y_range or (1.0, 1.0)), rows, log_y)
    left = min(max(len(label) for _, label in y_ticks), width // 2) + 2 if framed else 0
    margin = min(sum(key.isalpha() for key in keys), _WIDEST_MARGIN, width // 10) if framed else 0
    right = RightAxis(plotted, y_scale, rows)
    plotted, in_view = right.rescaled(plotted), right.rescaled(in_view)
    label_width = min(right.width, width // 4) if framed else 0
    canvas = Canvas(width - left - margin - label_width, rows, x_scale, y_scale, palette)
    if backdrop:
        painting.paint_backdrop(canvas, backdrop, palette)
        notes += [f"{backdrop.off_scale} off the scale"] if backdrop.off_scale and not log_y else []
    painting.paint_curves(canvas, in_view, keys, palette)
    notes += [f"{painting.RUNG} rung"] if painting.paint_rungs(canvas, spec.rungs, palette) else []
    marks, notches = painting.paint_markers(canvas, plotted, palette)
    beside = painting.paint_keys(canvas, in_view, keys, margin, palette) if framed else {}
    if label_width:
        right.add_labels(beside, canvas, margin, palette)
    if cursor is not None:
        points = [
            (trace.x[at], trace.y[at], entry.colour)
            for trace, at, entry in zip(plotted, picked, entries, strict=True)
            if at is not None
        ]
        painting.paint_cursor(canvas, cursor, points, palette)

    lines = _with_y_axis(canvas, y_ticks, left, beside, palette) if framed else canvas.lines()
    if framed:
        x_ticks = _x_ticks(spec, traces, canvas)
        reading = None if cursor is None else (cursor, _x_reading(spec, cursor))
        below = _x_axis(canvas, x_ticks, reading, x_label, notches, (left, width), palette)
        notes += [f"{mark.value} {mark.name.lower()}" for mark in reversed(marks)]
        named = legend(listed, value_width, notes, (width - 1, legend_rows), palette)
        lines += map(_segments, [*below, *(Text(" ") + line for line in named)])
    exact = [Segment.adjust_line_length(line, width, Style.null()) for line in lines]
    return Chart(exact, x_scale, left, canvas.columns, extent, _stops(traces, canvas))


def _blank(message: str, width: int, height: int, palette: Palette) -> Chart:
    lines = [Text() for _ in range(height)]
    if lines:
        lines[(height - 1) // 2].append(words.printable(message).center(width), palette.muted)
    return Chart([Segment.adjust_line_length(_segments(line), width, Style.null()) for line in lines])


def _segments(text: Text) -> list[Segment]:
    return [Segment(part.text, part.style or Style.null()) for part in text.render(_CONSOLE) if part.text]


def _x_scale(spec: ChartSpec, extent: tuple[float, float]) -> Scale:
    least = 1 / scale.LIMIT if spec.log_x else -scale.LIMIT
    if spec.x_range is not None and all(least <= end <= scale.LIMIT for end in spec.x_range):
        return scale.spanning(min(spec.x_range), max(spec.x_range), spec.log_x)
    if spec.categories and not spec.log_x:
        return Scale(-0.5, len(spec.categories) - 0.5)
    whole = scale.spanning(*extent, spec.log_x)
    if any(curve.is_cloud for curve in spec.curves):
        return whole.padded(0.06)
    # A run starts at zero, though its first result comes a little later.
    return Scale(0.0, whole.high) if not spec.log_x and 0 < extent[0] <= extent[1] / 4 else whole


def _on_y_axis(spec: ChartSpec, traces: list[Trace]) -> tuple[list[Trace], bool, list[str]]:
    """Return the traces that the y axis can show, whether it is logarithmic, and notes for the legend."""
    if not spec.log_y:
        return traces, False, []
    positive = [trace if trace.curve.own_axis else trace.positive() for trace in traces]
    behind = spec.backdrop and range_on(spec.backdrop, None, log=True)
    if not behind and bounds(trace.y for trace in positive if not trace.curve.own_axis) is None:
        return traces, False, ["linear: no values > 0"]
    hidden = sum(np.count_nonzero(trace.reported <= 0) for trace in traces if not trace.curve.own_axis)
    return positive, True, [f"log, {hidden} ≤ 0 hidden" if hidden else "log"]


def _left_range(traces: Sequence[Trace]) -> tuple[float, float] | None:
    return joined(trace.y_range for trace in traces if not trace.curve.own_axis)


def _snapped(cursor: float | None, traces: Sequence[Trace], x_scale: Scale) -> float | None:
    """Return the nearest x in view that has a point, or None if the cursor is out of view."""
    if cursor is None or not -1e-9 <= x_scale.share(cursor) <= 1 + 1e-9:
        return None
    near = [float(t.x[at]) for t in traces if (at := t.nearest(cursor, np.inf)) is not None]
    in_view = [x for x in near if x_scale.low <= x <= x_scale.high]
    return min(in_view, key=lambda x: abs(x - cursor), default=cursor)


def _picked(trace: Trace, cursor: float | None, reach: float) -> int | None:
    """Return the index of the point whose value the legend shows."""
    if cursor is not None:
        return trace.nearest(cursor, reach)
    return len(trace.x) - 1 if len(trace.x) and not trace.curve.scatter else None


def _entry(trace: Trace, at: int | None, key: str, x_label: str, palette: Palette) -> LegendEntry:
    curve = trace.curve
    missing = "" if curve.scatter else words.MISSING
    value = missing if at is None else words.number(float(trace.reported[at]))
    if at is not None and trace.raw is not None and not np.isnan(trace.y[at]):
        value += f" ~{words.number(float(trace.y[at]))}"
    differs = curve.x_label not in ("", x_label) and len(trace.x)
    label = f"{curve.label} (by {curve.x_label})" if differs else curve.label
    label += " →" if curve.own_axis else ""
    return LegendEntry(key if curve.scatter else f"━{key or '━'}", palette.curve(curve.colour), label, value)


def _legend_content(
    spec: ChartSpec, curves: list[LegendEntry], value_width: int, room: tuple[int, int], palette: Palette
) -> tuple[list[LegendEntry], int]:
    """Return what the legend lists, and the width of its values. Names matter more than values."""
    layers = spec.backdrop.layers if spec.backdrop and len(spec.backdrop.layers) > 1 else ()
    experiments = [
        LegendEntry(
            painting.backdrop_sample(one, palette), painting.backdrop_colours(one, palette)[-1], one.label, ""
        )
        for one in layers
    ]
    everything = [*curves, *experiments]
    if not room[1] or not everything:
        return [], 0
    if spec.cursor is not None:
        return curves, value_width
    if spec.brief:
        return (curves if len(curves) > 1 and has_room(curves, 0, (room[0], 1)) else []), 0
    choices = (everything, value_width), (everything, 0), (experiments, 0)
    return next((one for one in choices if one[0] and has_room(*one, room)), choices[0])


def _value_width(spec: ChartSpec, traces: Sequence[Trace]) -> int:
    """Return the legend width that fits any of the values. A scatter shows none, as an x may have several."""
    if any(curve.is_cloud for curve in spec.curves):
        return 0
    low, high = joined(trace.y_range for trace in traces) or (0.0, 0.0)
    size = min(max(abs(low), abs(high)), scale.LIMIT)
    width = max(len(words.number(size * share)) for share in (0.9876, 0.012345)) + (low < 0)
    width = max(width, _VALUE_WIDTH)
    return 2 * width + 2 if spec.smoothing > 0 else width


def _with_y_axis(
    canvas: Canvas, ticks: Ticks, left: int, beside: painting.Margin, palette: Palette
) -> list[list[Segment]]:
    labels = {int(canvas.row_of(value)[0]): label for value, label in ticks}
    muted, axis = Style.parse(palette.muted), Style.parse(palette.axis)
    return [
        [
            Segment(shortened(labels.get(row, ""), left - 2).rjust(left - 2) + " ", muted),
            Segment("┤" if row in labels else "│", axis),
            *line,
            *(Segment(key, Style.parse(colour)) for key, colour in beside.get(row, ())),
        ]
        for row, line in enumerate(canvas.lines())
    ]


def _x_ticks(spec: ChartSpec, traces: Sequence[Trace], canvas: Canvas) -> Ticks:
    if spec.categories:
        room = max(canvas.columns // len(spec.categories) - 1, 3)
        names = [shortened(words.printable(name), room) for name in spec.categories]
        found: Ticks = list(enumerate(names))
    elif spec.x_ticks:
        found = scale.labelled(spec.x_ticks, digits=3)
    else:
        whole = all((trace.x[:100] % 1 == 0).all() for trace in traces)
        most = max(canvas.columns // _COLUMNS_PER_TICK, 2)
        found = scale.ticks(canvas.x, most, whole=whole)
        if len(found) < 2:  # one tick gives no scale
            found = scale.ticks(canvas.x, 2 * most, whole=whole)
    found = [tick for tick in found if tick[0] > 0 or not spec.log_x]
    return [tick for tick in found if -1e-6 <= canvas.x.share(tick[0]) <= 1 + 1e-6]


def _x_reading(spec: ChartSpec, x: float) -> str:
    if 0 <= round(x) < len(spec.categories):
        return words.printable(spec.categories[round(x)])
    return f"{x:,.0f}" if 1000 <= abs(x) < 1e12 else words.number(x)


def _x_axis(
    canvas: Canvas,
    ticks: Ticks,
    reading: tuple[float, str] | None,
    title: str,
    notches: painting.Notches,
    span: tuple[int, int],
    palette: Palette,
) -> list[Text]:
    """Return the axis line and the labels under it. Labels that would overlap the cursor's are dropped."""
    left, width = span
    wanted = [(*reading, f"bold {palette.accent}")] if reading else []
    wanted += [(value, label, palette.muted) for value, label in ticks]
    cells = [("─", palette.axis)] * canvas.columns
    placed: list[tuple[int, int, str, str]] = []
    for value, label, style in wanted:
        column, size = int(canvas.column_of(value)[0]), cell_len(label)
        start = max(min(left + column - (size - 1) // 2, width - size), 0)
        if all(start > end or start + size < begin for begin, end, _, _ in placed):
            placed.append((start, start + size, label, style))
            cells[column] = ("┬", palette.axis)
    for column, notch in notches.items():
        cells[column] = notch
    labels = Text()
    for start, _, label, style in sorted(placed):
        labels.append(" " * (start - labels.cell_len)).append(label, style)
    # The title goes in the axis line, at the rightmost place where it hides no tick or marker.
    title = (
        f" {shortened(words.printable(title), max(canvas.columns // 2, min(canvas.columns - 4, 12)))} "
        if title
        else ""
    )
    size, plain = cell_len(title), "".join(symbol for symbol, _ in cells)
    start = plain.rfind("─" * (size + 1)) if "─" * (size + 1) in plain else canvas.columns - size - 1
    cells[start : start + size] = [(title, palette.muted)]
    runs = [("".join(symbol for symbol, _ in run), style) for style, run in groupby(cells, itemgetter(1))]
    return [Text.assemble((f"{'└':>{left}}", palette.axis), *runs), labels]


def _stops(traces: Sequence[Trace], canvas: Canvas) -> list[float]:
    stops: dict[int, float] = {}
    edges = np.array([canvas.x.value_at(at / canvas.columns) for at in range(canvas.columns + 1)])
    for trace in reversed(traces):
        x = trace.x if trace.in_order else np.sort(trace.x)
        x = x[np.searchsorted(x, canvas.x.low, "left") : np.searchsorted(x, canvas.x.high, "right")]
        if len(x) > 8 * canvas.columns:
            x = x[np.minimum(np.searchsorted(x, edges), len(x) - 1)]
        stops.update(zip(canvas.column_of(x).tolist(), x.tolist(), strict=True))
    return sorted(stops.values())
