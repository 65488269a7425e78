"""The view that lists pairs of parameters, beside a heat map of the pair under the cursor."""

from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.parameters import short_names
from rltui.tui.tabs.base import ChartTab, Exportable
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.parameters import why_no_parameters
from rltui.tui.tabs.compare.view import CompareView, fit_list
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.heat_map import Pair, heat_map, heat_map_rows, parameter_pairs
from rltui.views.tables.layout import ESSENTIAL, Column


class HeatMapView(CompareView):
    ACTIONS = "budget save metric"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[Pair](lambda pair: pair)
        self.table.on_move = self._show_map
        self._map = Lines(classes="pane")

    def compose(self) -> ComposeResult:
        yield from (Widget(self.table, self._map, classes="row"), self.notes)

    def exportable(self) -> Exportable:
        found, pair = self.comparer.found, self.table.item
        if found is None or pair is None or self.comparer.outdated:
            return [], []
        return heat_map_rows(found, pair, *self._map.size)

    def update(self) -> None:
        found = self.comparer.found
        names = short_names(list(found.parameter_charts) if found else [])
        columns: list[Column[Pair]] = [
            Column("across", "across", lambda pair: names[pair[0]], priority=ESSENTIAL),
            Column("down", "down", lambda pair: names[pair[1]], priority=ESSENTIAL),
        ]
        self.table.empty = why_no_parameters(found) if found else self.comparer.why_none
        self.table.show(columns, parameter_pairs(found) if found else [])
        fit_list(self.table, self._map)
        set_titles(self.table, "Pairs")
        self._show_map()
        self.say()

    def _show_map(self) -> None:
        found, pair, palette = self.comparer.found, self.table.item, self.tab.palette
        if found is not None and pair is not None:
            stopped = any(group.stopped for group in found.groups)
            how = "IQM of the trials that got furthest" if stopped else "IQM of each cell's trials"
            set_titles(self._map, self.title_or_outdated(found.basis), how)
            self._map.show(lambda width, height: heat_map(found, pair, width, height, palette))
