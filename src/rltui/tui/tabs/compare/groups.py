"""The view with one row and one curve for each group of trials."""

from collections.abc import Sequence
from dataclasses import replace

from textual.app import ComposeResult

from rltui.analysis.compare.seeds import SeedGroup
from rltui.model import Trial, text
from rltui.tui.tabs.base import ChartTab, Exportable
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.view import NO_TRIALS, CompareView
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.spec import ChartSpec
from rltui.views.panels.comparison import Comparison, group_curve
from rltui.views.tables.comparison import group_columns

_MOST_BANDS = 5  # More overlapping bands than this are unreadable.


class GroupsView(CompareView):
    ACTIONS = "choose budget columns mark axis smoother log_scale save metric zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[SeedGroup](
            lambda group: min(trial.key for trial in trials_in(group)), classes="pane above", auto_height=True
        )
        self.table.on_move = self._show_curves
        self.table.signs = lambda group: [self.mark_sign(trials_in(group))]
        self._chart = ChartPane()
        self._shown: Comparison | None = None

    def compose(self) -> ComposeResult:
        yield from (self.table, self._chart, self.notes)

    @property
    def labels(self) -> dict[str, str]:
        return {"columns": "group"}

    @property
    def trials(self) -> Sequence[Trial]:
        return trials_in(self.table.item) if self.table.item else ()

    def exportable(self) -> Exportable:
        return ([], []) if self.comparer.outdated else super().exportable()

    def update(self) -> None:
        found = self.comparer.found
        self.table.empty = NO_TRIALS if found else self.comparer.why_none
        if found is not self._shown:
            self._shown = found
            self.table.show(group_columns(found) if found else [], found.groups if found else ())
        self.table.redraw()
        self._chart.display = found is not None
        counted = f"{text.plural(len(found.groups), 'group')} · {found.basis}" if found else ""
        set_titles(self.table, self.title_or_outdated(counted))
        self._show_curves()
        self.say(*([found.verdict, *found.group_warnings()] if found else []))

    def _show_curves(self) -> None:
        if (found := self._shown) is None:
            return
        at = next((at for at, group in enumerate(found.groups) if group is self.table.item), 0)
        bands = sum(curve.band is not None for curve in found.curves.curves)
        uncharted = bool(found.groups) and found.colours[at] is None
        tab, palette = self.tab, self.tab.palette

        def make() -> ChartSpec:
            curves = list(found.curves.curves)
            if bands > _MOST_BANDS:
                kept = found.colours[0], found.colours[at]
                curves = [curve if curve.colour in kept else replace(curve, band=None) for curve in curves]
            if uncharted:
                own = group_curve(
                    found.groups[at], found.labels[at], palette.muted, found.ranking, found.axis
                )
                curves += [own] if own else []
            return tab.styled(replace(found.curves, curves=tuple(curves)))

        title = text.printable(found.ranking.metric.label) if found.ranking.metric else ""
        if bands:
            title += f": interquartile mean, between the lowest and highest {found.noun}"
        elif None in found.colours:
            title += f": the best {len(found.curves.curves)}, and the cursor's"
        set_titles(self._chart, title, tab.chart_options)
        cursor = at if uncharted or bands > _MOST_BANDS else None
        self._chart.show(make, (found, cursor, tab.chart_options, palette), tab.axis)


def trials_in(group: SeedGroup) -> list[Trial]:
    return [seed.trial for seed in group.seeds]
