"""A comparison's rows and bars, and the whole of it as a page for the command line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from rltui.analysis.seeds import Group
from rltui.model import text
from rltui.views.chart import draw
from rltui.views.chart.legend import keys_of, shortened
from rltui.views.comparison import Comparison
from rltui.views.configs import short_names
from rltui.views.palette import Palette

_EIGHTHS = " ▏▎▍▌▋▊▉"
_LONGEST_BAR = 40
_LONGEST_SETTING = 24
_MOST_SEEDS_LISTED = 10
_MOST_PARAMETER_CHARTS = 6
_CHART_WIDTHS = (38, 110)
_GAP = 2


class Heading(NamedTuple):
    title: str
    right: bool
    priority: int
    """On a narrow screen, the column with the highest number gives way first."""


def group_rows(comparison: Comparison, palette: Palette) -> tuple[list[Heading], list[list[Text]]]:
    """A row for each of `comparison.groups`. Columns that no group fills are left out."""
    groups = comparison.groups
    names = short_names(list(groups[0].params) if groups else [])
    grouped = any(len(group.seeds) > 1 for group in groups)
    weight = comparison.importance.shares
    by_weight = sorted(names, key=lambda name: -weight.get(name, 0))
    columns = {Heading("", False, 0): list(_swatches(comparison, palette))}
    if not grouped or not names:
        columns[Heading("trials" if grouped else "trial", False, 1)] = [
            Text(label) for label in _ids(comparison)
        ]
    for name, title in names.items():
        cells = [Text(shortened(text.setting(group.params[name]), _LONGEST_SETTING)) for group in groups]
        columns[Heading(title, True, 3 + 2 * by_weight.index(name))] = cells
    if grouped:
        columns[Heading("n", True, 2)] = [Text(str(len(group.values))) for group in groups]
    if any(group.failed for group in groups):
        columns[Heading("failed", True, 2)] = [Text(str(g.failed or ""), palette.bad) for g in groups]
    columns[Heading("IQM" if grouped else "value", True, 0)] = [
        Text(text.number(g.iqm), "bold") for g in groups
    ]
    if any(group.interval for group in groups):
        columns[Heading("95% interval", True, 4)] = [Text(_interval(group)) for group in groups]
    if grouped:
        columns[Heading("mean", True, 2 * len(names) + 6)] = [Text(text.number(g.mean)) for g in groups]
        columns[Heading("seeds", False, 2 * len(names) + 5)] = [_seed_values(g, palette) for g in groups]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def importance_bars(comparison: Comparison, width: int, palette: Palette) -> list[Text]:
    shares = comparison.importance.shares
    names = {name: shortened(short, max(width // 2, 1)) for name, short in short_names(list(shares)).items()}
    room = max((Text(name).cell_len for name in names.values()), default=0)
    length = min(max(width - room - 7, 0), _LONGEST_BAR)
    lines = []
    for name, share in shares.items():
        label, (whole, part) = Text(names[name], no_wrap=True), divmod(round(share * length * 8), 8)
        label.align("left", room)
        lines.append(
            label.append(f" {share:4.0%}  ").append("█" * whole + _EIGHTHS[part].strip(), palette.accent)
        )
    return lines


def page(
    comparison: Comparison, width: int, palette: Palette, *, limit: int | None = None, charts: bool = True
) -> Iterator[RenderableType]:
    groups, found = comparison.groups, comparison.importance
    trials = text.plural(sum(len(group.seeds) for group in groups), "trial")
    grouped = f" in {text.plural(len(groups), 'group')}" if any(len(g.seeds) > 1 for g in groups) else ""
    yield Text.assemble((trials + grouped, "bold"), (f"  {comparison.basis}", palette.muted), "\n")
    headings, rows = group_rows(comparison, palette)
    yield _table(headings, rows[:limit], width, palette)
    if limit is not None and len(rows) > limit:
        yield Text(f"and {len(rows) - limit} more", palette.muted)
    if comparison.verdict:
        yield Text("\n" + comparison.verdict)
    if charts and comparison.curves.curves:
        banded = any(curve.band for curve in comparison.curves.curves)
        yield _title("Curves", "IQM, between the lowest and highest seed" if banded else "", palette)
        yield draw(comparison.curves, min(width, _CHART_WIDTHS[1]), 18, palette)
    if found.shares:
        note = f"together they predict {found.explained:.0%} of the variance in rank"
        yield _title("Which parameters matter", note, palette)
        yield from importance_bars(comparison, width, palette)
    if charts:
        yield from _parameter_charts(comparison, width, palette)


def _title(title: str, note: str, palette: Palette) -> Text:
    return Text.assemble("\n", (title, "bold"), (f"  {note}" if note else "", palette.muted))


def _table(headings: list[Heading], rows: list[list[Text]], width: int, palette: Palette) -> Table:
    widths = {
        at: max(Text(heading.title).cell_len, *(row[at].cell_len for row in rows), 1) + _GAP
        for at, heading in enumerate(headings)
    }
    while sum(widths.values()) - _GAP > width and len(widths) > 2:
        del widths[max(widths, key=lambda at: headings[at].priority)]
    table = Table(box=None, pad_edge=False, header_style=palette.muted)
    for at in widths:
        table.add_column(
            Text(headings[at].title), justify="right" if headings[at].right else "left", no_wrap=True
        )
    for row in rows:
        table.add_row(*(row[at] for at in widths))
    return table


def _parameter_charts(comparison: Comparison, width: int, palette: Palette) -> Iterator[RenderableType]:
    specs = list(comparison.parameter_charts.values())[:_MOST_PARAMETER_CHARTS]
    across = max(min((width + _GAP) // (_CHART_WIDTHS[0] + _GAP), len(specs), 3), 1)
    each = min((width + _GAP) // across - _GAP, 60)
    for first in range(0, len(specs), across):
        grid = Table.grid(padding=(0, _GAP))
        for _ in specs[first : first + across]:
            grid.add_column(width=each)
        grid.add_row(*(draw(spec, each, 11, palette) for spec in specs[first : first + across]))
        yield from (Text(), grid)


def _swatches(comparison: Comparison, palette: Palette) -> Iterator[Text]:
    """As in the chart's legend."""
    curves = comparison.curves.curves
    keys = {curve.colour: key for curve, key in zip(curves, keys_of(curves), strict=True)}
    for colour in comparison.colours:
        yield (
            Text(f"━{keys[colour] or '━'}", palette.curve(colour))
            if colour is not None and colour in keys
            else Text()
        )


def _ids(comparison: Comparison) -> Iterator[str]:
    for group, label in zip(comparison.groups, comparison.labels, strict=True):
        yield text.printable(group.seeds[0].trial.id) if len(group.seeds) == 1 else label


def _interval(group: Group) -> str:
    return " to ".join(map(text.number, group.interval)) if group.interval else text.MISSING


def _seed_values(group: Group, palette: Palette) -> Text:
    cells = [
        Text(text.number(seed.value))
        if seed.value is not None
        else Text(*((seed.outcome, palette.bad) if seed.failed else (text.MISSING, palette.muted)))
        for seed in group.seeds[:_MOST_SEEDS_LISTED]
    ]
    more = len(group.seeds) - len(cells)
    return Text("  ").join([*cells, *([Text(f"+{more}", palette.muted)] if more else [])])
