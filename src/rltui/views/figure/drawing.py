"""Lays a figure out with matplotlib. Sizes are in inches and points, so that it is printed as it is."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from rltui.model import text
from rltui.views.chart.trace import Trace
from rltui.views.figure.content import Panel, Plot, fork_of

# Okabe and Ito's colours for colour-blind readers. Their yellow is too faint on white, so grey stands in.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#8c8c8c")
_MARKERS = "os^Dv<>p"  # These tell the lines apart in grey print.
_DASHES = ("solid", "dashed", "dotted", "dashdot")
_MARKERS_PER_LINE = 7
_ONE_PANEL_WIDTH, _PAGE_WIDTH = 4.5, 6.75
_NARROWEST_PANEL = 2.2
_FONT = 8
_CHARACTER = 0.58 * _FONT / 72  # The mean width of a character, in inches.
_LINE = 1.45 * _FONT / 72
_LEGEND_HANDLE = 0.5
_RIGHT_MARGIN = 0.1  # The ticks can change after the layout, and the last one's label would be cut.
_LOG_LIMIT = 1e100  # Beyond this, as with a diverged loss, matplotlib's margins and ticks overflow.
_STYLE = {
    "font.size": _FONT,
    "axes.labelsize": _FONT + 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "savefig.dpi": 300,
    "text.parse_math": False,  # A dollar sign in a user's label stays one.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
}


def draw(figure: Plot, file: Path, width: float | None) -> None:
    """Write the figure in the format that the file's ending names."""
    count = len(figure.panels)
    width = width or (_ONE_PANEL_WIDTH if count == 1 else _PAGE_WIDTH)
    as_dots = all(len(curve.x) == 1 for panel in figure.panels for curve in panel.curves)
    columns = max(min(2 if count == 4 or as_dots else 3, count, int(width / _NARROWEST_PANEL)), 1)
    rows = math.ceil(count / columns)
    labels = [_wrapped(label, width / 2.5 if as_dots else width - _LEGEND_HANDLE) for label in figure.entries]
    caption = _wrapped(_caption(figure), width - 0.2)
    legend_columns = _legend_columns(labels, width)
    label_lines = sum(label.count("\n") + 1 for label in labels)
    if as_dots:
        height = rows * (0.6 + 1.3 * _LINE * label_lines)
    else:
        height = rows * min(max(width / columns * 0.66, 1.75), 3.5) + _LINE * math.ceil(
            label_lines / legend_columns
        )
    caption_height = _LINE * len(caption.splitlines())
    # The user's own matplotlibrc might ask for LaTeX, which would read labels as code.
    with matplotlib.style.context(["default", _STYLE]):
        page = matplotlib.figure.Figure((width, height + caption_height + 0.1))
        share = caption_height / page.get_figheight()
        page.set_layout_engine("constrained", rect=(0, share, 1 - _RIGHT_MARGIN / width, 1 - share))
        for at, panel in enumerate(figure.panels):
            axes = page.add_subplot(rows, columns, at + 1)
            if as_dots:
                _draw_dots(axes, figure, panel, labels if at % columns == 0 else [""] * len(labels))
            else:
                _draw_curves(axes, figure, panel)
        if not as_dots and any(labels):
            _add_legend(page, figure, labels, legend_columns)
        page.text(0.5, share / 2, caption, ha="center", va="center", fontsize=_FONT - 1, color="#444444")
        page.savefig(file, format=file.suffix[1:].lower())


def _caption(figure: Plot) -> str:
    smoothed = f" Smoothed by {figure.smoothing:g}." if figure.smoothing else ""
    return (figure.caption + smoothed).strip() if figure.has_caption else ""


def _draw_curves(axes: Axes, figure: Plot, panel: Panel) -> None:
    traces = figure.traces(panel)
    for trace in traces:
        place = _place(trace)
        style, layer = _line_style(place), 3 - place / 100  # The best is on top.
        if trace.band is not None:
            alpha = 0.18 if len(traces) <= 4 else 0.1
            axes.fill_between(trace.x, *trace.band, color=style["color"], alpha=alpha, linewidth=0)
        elif trace.raw is not None:
            axes.plot(trace.x, trace.raw, color=style["color"], alpha=0.2, linewidth=0.6)
        axes.plot(trace.x, trace.y, zorder=layer, markevery=_marked(trace, place), **style)
        if (fork := fork_of(trace.curve)) is not None:
            ring: dict[str, Any] = {
                "markersize": 8,
                "markerfacecolor": "white",
                "markeredgewidth": 1.3,
                "marker": "o",
            }
            axes.plot(fork, trace.heights(np.array([fork])), zorder=4, **style | ring)
    axes.set_xlabel(panel.x_label)
    axes.set_ylabel(_wrapped(figure.y_label(panel), 1.4))
    axes.margins(x=0.02)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _tick(x)))
    if figure.log_y:
        _use_log_scale(axes, "y")
    _label_values(axes.yaxis, figure.log_y)


def _draw_dots(axes: Axes, figure: Plot, panel: Panel, labels: Sequence[str]) -> None:
    """Draw a row for each group, for trials that report only once."""
    for trace in figure.traces(panel):
        place = _place(trace)
        if trace.band is not None:
            axes.hlines(place, trace.band[0][0], trace.band[1][0], color=COLOURS[0], alpha=0.4, linewidth=2.5)
        axes.plot(trace.y, [place], "o", color=COLOURS[0])
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(_wrapped(figure.y_label(panel), 1.8))
    if figure.log_y:
        _use_log_scale(axes, "x")
    _label_values(axes.xaxis, figure.log_y)


def _place(trace: Trace) -> int:
    return int(trace.curve.colour)


def _line_style(place: int) -> dict[str, Any]:
    turn, slot = divmod(place, len(COLOURS))
    return {"color": COLOURS[slot], "marker": _MARKERS[slot], "linestyle": _DASHES[turn % len(_DASHES)]}


def _marked(trace: Trace, place: int) -> list[int]:
    """Return the points that get a marker: a few, at other places for each line, and those with no line."""
    step = math.ceil(len(trace.x) / _MARKERS_PER_LINE)
    known = np.pad(np.isfinite(trace.y), 1)
    alone = np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:])
    return sorted({*range(place * max(step // len(COLOURS), 1) % step, len(trace.x), step), *alone.tolist()})


def _use_log_scale(axes: Axes, name: str) -> None:
    low, high = getattr(axes.dataLim, f"interval{name}")
    if high > _LOG_LIMIT or low < 1 / _LOG_LIMIT:
        axes.set(**{f"{name}lim": np.clip([low, high], 1 / _LOG_LIMIT, _LOG_LIMIT) * (0.5, 2)})
    axes.set(**{f"{name}scale": "log"})


def _label_values(axis: Any, is_log: bool) -> None:
    if is_log:
        low, high = axis.get_view_interval()
        decades = math.log10(high / low)
        subs = (1,) if decades > 2.5 else (1, 2, 5)
        axis.set_major_locator(MaxNLocator("auto") if decades < 0.8 else LogLocator(subs=subs))
        axis.set_minor_formatter(NullFormatter())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))


def _tick(value: float) -> str:
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if unit <= abs(value) < 1e12:
            return f"{value / unit:.6g}{suffix}".replace("-", "−")
    return f"{value + 0.0:.6g}".replace("-", "−")


def _add_legend(page: matplotlib.figure.Figure, figure: Plot, labels: Sequence[str], columns: int) -> None:
    drawn = sorted({int(curve.colour) for panel in figure.panels for curve in panel.curves})
    handles = [Line2D([], [], **_line_style(place)) for place in drawn]
    legend = page.legend(
        handles,
        ["x"] * len(drawn),
        loc="outside upper center",
        frameon=False,
        ncols=columns,
        columnspacing=1.2,
    )
    # Set afterwards, because matplotlib leaves out a label that begins with an underscore.
    for entry, place in zip(legend.get_texts(), drawn, strict=True):
        entry.set_text(labels[place])


def _legend_columns(labels: Sequence[str], width: float) -> int:
    longest = max(len(line) for label in labels for line in label.split("\n"))
    most = max(int(width / (longest * _CHARACTER + _LEGEND_HANDLE)), 1)
    return math.ceil(len(labels) / math.ceil(len(labels) / most))  # As even as that many rows allow.


def _wrapped(label: str, inches: float) -> str:
    return textwrap.fill(
        text.printable(label), max(int(inches / _CHARACTER), 8), max_lines=4, placeholder="…"
    )
