"""The view that lists the parameters by importance, beside a plot of the one under the cursor."""

from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.parameters import short_names
from rltui.model import text
from rltui.tui.tabs.base import ChartTab, Exportable
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.view import NO_TRIALS, CompareView, fit_list
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.panels.comparison import Comparison
from rltui.views.tables.comparison import importance_columns


class ParametersView(CompareView):
    ACTIONS = "budget log_scale save metric zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[str](lambda name: name)
        self.table.on_move = self._show_plot
        self._chart = ChartPane()

    def compose(self) -> ComposeResult:
        yield from (Widget(self.table, self._chart, classes="row"), self.notes)

    def exportable(self) -> Exportable:
        if (found := self.comparer.found) is None or self.comparer.outdated:
            return [], []
        return ["parameter", "importance"], list(found.importance.shares.items())

    def update(self) -> None:
        found = self.comparer.found
        names = list(found.parameter_charts) if found else []
        self.table.empty = why_no_parameters(found) if found else self.comparer.why_none
        self.table.show(importance_columns(found, 6 if self.tab.is_narrow else 14) if found else [], names)
        fit_list(self.table, self._chart)
        title = "Which parameters matter" if found and len(found.importance.shares) > 1 else "Parameters"
        set_titles(self.table, self.title_or_outdated(title))
        self._show_plot()

    def _show_plot(self) -> None:
        found, name = self.comparer.found, self.table.item
        if found is None or name is None or found.ranking.metric is None:
            self.say()
            return
        label = short_names(list(found.parameter_charts))[name]
        title = f"{text.printable(found.ranking.metric.label)} against {label}"
        self.show_chart(self._chart, title, found.parameter_charts[name], name, found.basis)
        users = found.importance.conditional.get(name)
        self.say(
            found.importance_summary,
            f"Only {users} trials use {label}, and it is judged among those." if users else "",
        )


def why_no_parameters(found: Comparison) -> str:
    if not found.groups:
        return NO_TRIALS
    if not any(group.values for group in found.groups):
        return f"No trial has a value of {found.basis}."
    if found.grouping.mixed_envs or not found.grouping.independent:
        return next(found.group_warnings())
    return "Too few parameters vary between these trials."
