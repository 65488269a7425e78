"""A comparison's table columns and importance bars, and the page that `rltui compare` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len, set_cell_size
from rich.console import RenderableType
from rich.segment import Segment, SegmentLines
from rich.text import Text

from rltui.analysis.compare.budget import end_of
from rltui.analysis.compare.seeds import Seed, SeedGroup, furthest_of
from rltui.analysis.ranking.parameters import is_number, short_names
from rltui.model import mean, text
from rltui.views.chart.layout import draw
from rltui.views.chart.legend import keys_of, shortened
from rltui.views.palette import Palette
from rltui.views.panels.comparison import Comparison
from rltui.views.panels.group_labels import experiment_names, experiments_of, trial_namer
from rltui.views.tables.layout import ESSENTIAL, GAP, Cell, Column, table_lines

GroupColumn = Column[SeedGroup]

_EIGHTHS = " ▏▎▍▌▋▊▉"
_LONGEST_BAR = 40
_MAX_PARAMETER_CHARTS = 6
_WIDEST_CHART = 120
_CHART_HEIGHT = 18
_PARAMETER_CHART_WIDTHS = (38, 60)
_PARAMETER_CHART_HEIGHT = 12


def group_columns(comparison: Comparison, *, exporting: bool = False) -> list[GroupColumn]:
    """Return the columns for `comparison.groups`, without those that would be empty.

    With `exporting`, they do not depend on what the run calls things, since programs read them.
    """
    groups = comparison.groups
    names = short_names(list(groups[0].params) if groups else [])
    by_weight = sorted(names, key=lambda name: -comparison.importance.shares.get(name, 0))
    params = [_param(groups, name, title, by_weight.index(name)) for name, title in names.items()]
    if not exporting and "experiment" not in names:
        params[:0] = _experiment_column(groups)
    failed: GroupColumn = Column(
        "failed", "failed", lambda g: g.failed, numeric=True, priority=95, tone="bad"
    )
    failures = [replace(failed, shown=lambda n: str(n or ""))] if any(g.failed for g in groups) else []
    failures += _stop_columns(comparison)
    value: GroupColumn = Column("iqm", "IQM", lambda g: g.iqm, numeric=True, priority=ESSENTIAL, tone="bold")
    if not comparison.has_repeats:
        name = (lambda trial: trial.id) if exporting else trial_namer([g.seeds[0].trial for g in groups])
        trial: GroupColumn = Column("trial", "trial", lambda g: name(g.seeds[0].trial), priority=ESSENTIAL)
        return [_swatch(comparison), trial, *params, *failures, replace(value, title="value")]
    intervals: list[GroupColumn] = [
        Column("low", "95% low", lambda g: g.interval and g.interval[0], numeric=True, priority=80),
        Column("high", "high", lambda g: g.interval and g.interval[1], numeric=True, priority=80),
    ]
    each = "seeds" if exporting else f"{comparison.noun}s"
    return [
        _swatch(comparison),
        *params,
        Column("n", "n", lambda group: len(group.values), numeric=True, priority=96),
        *failures,
        value,
        *(intervals if any(group.interval for group in groups) else []),
        Column("mean", "mean", lambda group: group.mean, numeric=True, priority=30),
        Column("seeds", each, lambda g: [s.value for s in g.seeds], _seeds, False, 40, 80, fills=True),
    ]


def _experiment_column(groups: Sequence[SeedGroup]) -> list[GroupColumn]:
    names = experiment_names(seed.trial for group in groups for seed in group.seeds)
    column: GroupColumn = Column("experiment", "experiment", lambda g: experiments_of(g, names), priority=97)
    return [column] if len(names) > 1 else []


def _stop_columns(comparison: Comparison) -> list[GroupColumn]:
    budget = comparison.grouping.budget
    if budget is None or not any(group.stopped for group in comparison.groups):
        return []
    title = {"env steps": "steps", "iteration": "iter"}.get(budget.axis, text.printable(budget.axis))

    def length(group: SeedGroup) -> float | None:
        ends = [end_of(seed.trial, budget.axis) for seed in group.seeds if seed.value is not None]
        return min(mean(ends), budget.amount) if ends else None

    reached: GroupColumn = Column("reached", title, length, numeric=True, priority=98, shown=text.count)
    if not comparison.has_repeats:
        return [reached]
    stopped: GroupColumn = Column("stopped", "stopped", lambda g: g.stopped, numeric=True, priority=85)
    return [stopped, replace(reached, title=f"mean {title}")]


def importance_bars(comparison: Comparison, width: int, palette: Palette) -> list[Text]:
    shares = comparison.importance.shares
    names = {name: shortened(short, max(width // 2, 1)) for name, short in short_names(list(shares)).items()}
    room = max(map(cell_len, names.values()), default=0)
    length = min(max(width - room - 7, 0), _LONGEST_BAR)
    lines = []
    for name, share in shares.items():
        whole, part = divmod(round(share * length * 8), 8)
        bar = "█" * whole + _EIGHTHS[part].strip()
        label = f"{set_cell_size(names[name], room)} {share:4.0%}  "
        lines.append(Text.assemble(label, (bar, palette.accent)))
        if trials := comparison.importance.conditional.get(name):
            lines[-1].append(f"{' ' if bar else ''}in the {trials} trials that use it", palette.muted)
            lines[-1].truncate(width, overflow="ellipsis")
    return lines


def importance_columns(comparison: Comparison, bar_length: int) -> list[Column[str]]:
    """Return the columns for a list of the parameters' names. Without enough trials there are no shares."""
    shares, names = comparison.importance.shares, short_names(list(comparison.parameter_charts))
    label: Column[str] = Column("parameter", "parameter", names.get, priority=ESSENTIAL)
    share: Column[str] = Column("share", "share", shares.get, None, True, ESSENTIAL, shown="{:.0%}".format)
    bar: Column[str] = Column(
        "bar", "", shares.get, lambda name: Cell("━" * round(shares.get(name, 0) * bar_length), "accent")
    )
    leader = comparison.groups[0].seeds[0].settings if comparison.groups else {}
    shared = {n: v for n, v in leader.items() if all(s.settings[n] == v for s in comparison.groups[0].seeds)}
    best: Column[str] = Column("best", "winner", shared.get, priority=40, widest=14)
    # A lone parameter has the whole share however little it explains.
    return [label, share, bar, best] if len(shares) > 1 else [label, best]


def page(
    comparison: Comparison, width: int, palette: Palette, *, limit: int | None, charts: bool, colour: bool
) -> Iterator[RenderableType]:
    groups, found = comparison.groups, comparison.importance
    trials = text.plural(sum(len(group.seeds) for group in groups), "trial")
    grouped = f" in {text.plural(len(groups), 'group')}" if comparison.has_repeats else ""
    yield from (_title(trials + grouped, comparison.basis, palette), Text())
    columns = [column for column in group_columns(comparison) if charts or column.title]
    yield from table_lines(columns, groups[:limit], width, palette)
    if limit is not None and len(groups) > limit:
        yield Text(f"and {len(groups) - limit} more", palette.muted)
    if comparison.verdict:
        yield from (Text(), Text(comparison.verdict))
    # Without colour, a band's edges would look like curves.
    curves = [curve if colour else replace(curve, band=None) for curve in comparison.curves.curves]
    if charts and curves:
        banded = f", with the lowest and highest {comparison.noun}" if any(c.band for c in curves) else ""
        note = f"interquartile mean{banded}" if comparison.has_repeats else ""
        yield from (Text(), _title("Curves", note, palette))
        spec = replace(comparison.curves, curves=tuple(curves))
        yield draw(spec, min(width, _WIDEST_CHART), _CHART_HEIGHT, palette)
    if found.shares:
        note = f"together they explain {found.explained:.0%} of the variance in rank"
        yield from (Text(), _title("Which parameters matter", note, palette))
        yield from importance_bars(comparison, width, palette)
    if charts:
        yield from _parameter_charts(comparison, width, palette)


def _title(title: str, note: str, palette: Palette) -> Text:
    return Text.assemble((title, "bold"), (f"  {note}" if note else "", palette.muted))


def _parameter_charts(comparison: Comparison, width: int, palette: Palette) -> Iterator[RenderableType]:
    specs = list(comparison.parameter_charts.values())[:_MAX_PARAMETER_CHARTS]
    narrowest, widest = _PARAMETER_CHART_WIDTHS
    across = max(min((width + GAP) // (narrowest + GAP), len(specs), 3), 1)
    each = min((width + GAP) // across - GAP, widest)
    for first in range(0, len(specs), across):
        row = specs[first : first + across]
        charts = [draw(spec, each, _PARAMETER_CHART_HEIGHT, palette).lines for spec in row]
        gap = Segment(" " * GAP)
        lines = [[s for part in parts for s in (gap, *part)][1:] for parts in zip(*charts, strict=True)]
        yield from (Text(), SegmentLines(lines, new_lines=True))


def _swatch(comparison: Comparison) -> GroupColumn:
    """Return the column that shows each group's colour and letter, as the chart's legend does."""
    curves = comparison.curves.curves
    keys = {curve.colour: key for curve, key in zip(curves, keys_of(curves), strict=True)}
    cells = {
        id(group): Cell(f"━{keys[slot] or '━'}", slot)
        for group, slot in zip(comparison.groups, comparison.colours, strict=True)
        if slot is not None and slot in keys
    }
    return Column("curve", "", lambda _: None, lambda group: cells.get(id(group), Cell("")), priority=90)


def _param(groups: tuple[SeedGroup, ...], name: str, title: str, place: int) -> GroupColumn:
    numeric = all(is_number(group.params[name]) or group.params[name] is None for group in groups)
    priority = max(99 - 10 * place, 45)
    return Column(f"param:{name}", title, lambda g: g.params[name], numeric=numeric, priority=priority)


def _seeds(group: SeedGroup) -> Cell:
    furthest = {seed.trial for seed in furthest_of(group.seeds)}

    def shown(seed: Seed) -> str:
        left_behind = seed.outcome == "stopped" and seed.trial not in furthest
        return (
            seed.outcome if left_behind or (seed.failed and seed.value is None) else text.number(seed.value)
        )

    return Cell("  ".join(map(shown, group.seeds)), "muted")
