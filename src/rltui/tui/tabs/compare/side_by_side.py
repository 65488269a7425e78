"""The view of the marked trials side by side: a grid of charts, and how their configs differ."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.compare.budget import shared_axis
from rltui.analysis.ranking.metric import Metric
from rltui.model import Trial, metrics, text
from rltui.tui.actions import key_for
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import toggled
from rltui.tui.tabs.base import SHORT, ChartTab, Exportable
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.view import MOST_CHOSEN, CompareView, arrange, toggle_chooser
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.board import board_metrics
from rltui.views.figure.content import Plot, of_trials
from rltui.views.tables.configs import Rows, config_diff, schedule, schedule_charts
from rltui.views.tables.layout import Column, fit, natural_widths, table_lines

_WIDE = 130  # From this many columns on, three charts fit in a row.
_MOST_SCHEDULE_CHARTS = 2
_MOST_SCHEDULE_TABLES = 3
_CHART_HEIGHT = 15
_SAME_CONFIGS = "Their configs are the same."
_HOW_TO_MARK = "Mark trials with {key} in Trials to overlay them and see how they differ."


class SideBySideView(CompareView):
    ACTIONS = "columns axis smoother log_scale save metric zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[Trial](lambda trial: trial.key)  # The screen needs one, but it is never shown.
        self._charts = [ChartPane() for _ in range(MOST_CHOSEN)]
        self._grid = Widget(*self._charts, classes="charts")

    def compose(self) -> ComposeResult:
        yield from (self._grid, self.notes)

    @property
    def labels(self) -> dict[str, str]:
        return {"columns": "charts"}

    @property
    def first_pane(self) -> Widget:
        return self.notes

    def exportable(self) -> Exportable:
        trials = self._side_by_side
        return config_diff(trials) if len(trials) != 1 else schedule(trials[0])

    def figure(self) -> Callable[[], Plot]:
        trials = self._side_by_side
        names, axis = list(map(self.trial_name, trials)), shared_axis(trials, self.tab.axis)
        return partial(of_trials, trials, names, self._grid_metrics(), axis)

    async def choose_columns(self, screen: BaseScreen) -> None:
        chosen = self.session.settings.charted
        names = metrics.by_interest(self.session.snapshot.metric_names)
        if name := await screen.ask(toggle_chooser("Pin a metric's chart, or unpin it", chosen, names)):
            self.session.remember(charted=toggled(chosen, name))

    @property
    def _beside_the_marked(self) -> Trial | None:
        """The trial under the cursor, which is shown too while fewer than two are marked."""
        return self.session.trial if len(self.session.marked) < 2 else None

    @property
    def _side_by_side(self) -> list[Trial]:
        first = self._beside_the_marked
        return list(dict.fromkeys([*([first] if first else []), *self.session.marked]))

    def update(self) -> None:
        trials, first = self._side_by_side, self._beside_the_marked
        schedules = (
            list(schedule_charts(first, self.tab.axis).items())[:_MOST_SCHEDULE_CHARTS] if first else []
        )
        charted = self._grid_metrics()[: MOST_CHOSEN - len(schedules)]
        count = len(charted) + len(schedules)
        arrange(self._grid, self._charts, count, 3 if self.app.size.width >= _WIDE and count != 4 else 2)
        for pane, metric in zip(self._charts, charted, strict=False):
            self.tab.chart_trials(pane, metric, first)
        if len(trials) > 1 and len(charted) > 2 and self.app.size.height < SHORT:
            # Charts this small have no room for a legend.
            names = zip("abcdefgh", map(self.trial_name, trials), strict=False)
            set_titles(self._charts[0], charted[0].label, "  ".join(f"{key} {name}" for key, name in names))
        for pane, (name, spec) in zip(self._charts[len(charted) :], schedules, strict=False):
            self.show_chart(pane, f"{text.printable(name)} under PBT", spec, (name, self.tab.axis))
        self.show_notes("Config differences" if len(trials) > 1 else "", partial(self._differences, trials))

    def _differences(self, trials: Sequence[Trial], width: int) -> list[Text]:
        lines = []
        if len(trials) > 1:
            lines = self._rows(config_diff(trials, self.trial_name), width) or self.prose(
                [_SAME_CONFIGS], width
            )
        for trial in trials[:_MOST_SCHEDULE_TABLES]:
            if stages := self._rows(schedule(trial), width):
                title = Text(f"PBT schedule of {self.trial_name(trial)}", self.tab.palette.accent)
                lines += [title, *stages]
        return lines or self.prose([_HOW_TO_MARK.format(key=key_for("mark"))], width)

    def _rows(self, table: Rows, width: int) -> list[Text]:
        header, rows = table
        columns = [
            Column[list[str]](str(at), title, itemgetter(at), priority=-at, widest=40)
            for at, title in enumerate(header)
        ]
        if not rows:
            return []
        hidden = len(columns) - len(fit(columns, natural_widths(columns, rows), width))
        note = f"{text.plural(hidden, 'more column')} would not fit; {key_for('save')} saves them all."
        lines = table_lines(columns, rows, width, self.tab.palette)
        return [Text(note, self.tab.palette.muted), *lines] if hidden else lines

    def _grid_metrics(self) -> list[Metric]:
        session, pinned = self.session, self.session.settings.charted
        rows = min(max(self.app.size.height // _CHART_HEIGHT, 1), 3)
        listed = board_metrics(session.snapshot, session.view.table.ranking.metric, pinned)
        return listed[: max(2 * rows, 1 + len(pinned))]
