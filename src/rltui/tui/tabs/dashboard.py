"""The lower part of the Trials tab: the panel of the trial under the cursor, and as many charts as fit."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.timer import Timer
from textual.widget import Widget

from rltui.analysis.ranking.metric import Metric
from rltui.model import Trial
from rltui.tui.actions import key_for
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.errors import Guarded, showing_errors
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.views.panels.arrangement import Arrangement, arrange, panel_width
from rltui.views.panels.digest import ReadoutGroup
from rltui.views.panels.trial import (
    background_groups,
    group_lines,
    lines_within,
    panel_groups,
    panel_title,
    params_group,
    rank_group,
    sentence,
)

if TYPE_CHECKING:
    from rltui.views.chart.sweep import SweepChart

_FIRST_PAINT = 0.02  # The table is painted alone first, which is what a user waits for.
_KEY_PAUSE = 0.08  # The small charts follow the cursor once it has rested for this long.
_BACKDROP_WAITS = 1.5  # If no new backdrop comes within this many of its usual pauses, redraw without it.
_ALL_LINES = 1000
_BORDER, _PADDING = 2, 2


class Dashboard(Guarded):
    def __init__(self, tab: ChartTab) -> None:
        super().__init__(classes="row")
        self._tab, self._session = tab, tab.session
        self._panel = Lines(id="panel", classes="pane")
        self._main = ChartPane(id="main", in_thread=True)
        self._columns = [Widget(self._panel, id="left"), Widget(self._main, id="middle")]
        self._panes: list[list[ChartPane]] = [[], []]
        """Each column's small charts. They are added when first needed, and hidden when there is no room."""
        self._trial: Trial | None = None
        self._started = self._panel_is_cut = False
        self._panel_need = (0, 0)  # A width, and the lines that the panel keeps at that width.
        self._drawn_for: tuple[object, ...] = (None,)
        self._drawn_at = 0.0
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from self._columns

    def on_mount(self) -> None:
        self.call_after_refresh(self.set_timer, _FIRST_PAINT, self._start)

    def _start(self) -> None:
        self._started = True
        self.show(self._trial)

    def on_resize(self) -> None:
        self.show(self._trial)

    def show(self, trial: Trial | None) -> None:
        session, self._trial = self._session, trial
        if not self._started:
            return
        self._panel.show(partial(self._panel_lines, trial))
        self._paint(self._main, next(iter(self._charts()), session.view.table.ranking.metric))
        ready = session.charts_ready, session.loading is None, session.findings is None, session.telling
        choices = session.settings, session.filter, session.rule, self.size, self._tab.backdrops.revision
        wanted = (trial and trial.key, ready, choices)
        if wanted[1:] != self._drawn_for[1:]:
            self._show_small_charts()
        elif wanted != self._drawn_for:
            self._show_small_charts_in(_KEY_PAUSE)
        elif self._timer is None:
            # New results alone can wait. New backdrops usually come first, and draw them too.
            due = self._drawn_at + self._tab.backdrops.pause * _BACKDROP_WAITS
            self._show_small_charts_in(max(due - time.monotonic(), _KEY_PAUSE))
        self._drawn_for = wanted

    def show_age(self, trial: Trial | None) -> None:
        """Set the panel's titles, which say how old the trial's last result is."""
        name, room = self._session.view.table.name, self._panel.size.width - _BORDER
        more = f"{key_for('next_pane')} {key_for('enlarge')} shows more" if self._panel_is_cut else ""
        set_titles(self._panel, panel_title(trial, name(trial), room) if trial else "", more)

    def _show_small_charts_in(self, seconds: float) -> None:
        if self._timer is not None:
            self._timer.stop()
        self._timer = self.set_timer(seconds, self._show_small_charts)

    def _show_small_charts(self) -> None:
        if self._timer is not None:
            self._timer.stop()
        self._timer, self._drawn_at = None, time.monotonic()
        if not self.size.area or self.screen.maximized is self._panel:
            return
        with showing_errors(self.app, "drawing the charts"):
            session, (width, height) = self._session, self.size
            charts = self._charts()[1:]
            pinned = sum(name in session.snapshot.metric_names for name in session.settings.charted)
            needed = self._lines_needed(panel_width(width, pinned)) + _BORDER
            panes = self._place(arrange(width, height, needed, len(charts), pinned), needed)
            for pane, chart in zip(panes, charts, strict=False):
                self._paint(pane, chart)

    def _place(self, plan: Arrangement, panel_height: int) -> list[ChartPane]:
        """Show the panes that the plan has, and return them with the largest first."""
        counts = [plan.under_panel, plan.under_main, *plan.columns]
        while len(self._columns) < len(counts):
            self._columns.append(Widget())
            self._panes.append([])
            self.mount(self._columns[-1])
        counts += [0] * (len(self._columns) - len(counts))
        for at, (column, panes, count) in enumerate(zip(self._columns, self._panes, counts, strict=True)):
            while len(panes) < count:
                panes.append(ChartPane(in_thread=True))
                column.mount(panes[-1])
            column.display = at < 2 or count > 0
            for place, pane in enumerate(panes):
                pane.display = place < count
        self._columns[0].styles.width = plan.panel_width
        for column in self._columns[2:]:
            column.styles.width = plan.column_width
        self._panel.styles.height = panel_height if plan.under_panel else "1fr"
        shown = [panes[:count] for panes, count in zip(self._panes, counts, strict=True)]
        return [pane for panes in (*shown[2:], shown[1], shown[0]) for pane in panes]

    def _charts(self) -> Sequence[Metric | SweepChart]:
        """Return the charts, the main one first. There are none until numpy has been imported."""
        if not self._session.charts_ready:
            return []
        from rltui.views.chart.sweep import dashboard_charts

        session, table = self._session, self._session.view.table
        return dashboard_charts(
            table.snapshot, table.ranking, session.settings.charted, session.telling, session.direction_of
        )

    def _paint(self, pane: ChartPane, chart: Metric | SweepChart | None) -> None:
        small = pane is not self._main
        if chart is None or isinstance(chart, Metric):
            star = None if small else self._session.picked.best_path
            self._tab.chart_trials(pane, chart, self._trial, star, small=small)
        else:
            self._tab.chart_sweep(pane, chart, self._trial, small=small)

    def _panel_lines(self, trial: Trial | None, width: int, height: int) -> list[Text]:
        groups, spare = (self._groups(trial), background_groups(trial)) if trial else ([], [])
        room = _ALL_LINES if self.screen.maximized is self._panel else height  # enlarged, it can scroll
        lines, self._panel_is_cut = lines_within(groups, spare, self._tab.palette, width, room)
        self.show_age(trial)
        return lines

    def _lines_needed(self, width: int) -> int:
        """Return the panel's height. It goes by the leader, so the charts stay put as the cursor moves."""
        ranked = self._session.view.ranked_trials
        groups = self._groups(ranked[0].trial) if ranked else []
        lines = len(group_lines(groups, self._tab.palette, width - _BORDER - _PADDING))
        known_width, known = self._panel_need
        self._panel_need = width, max(lines, known if width == known_width else 0)
        return self._panel_need[1]

    def _groups(self, trial: Trial) -> list[ReadoutGroup]:
        """Return the panel's groups, in the order in which a short panel keeps them."""
        session, view = self._session, self._session.view
        first = [sentence("note", note, "accent")] if (note := session.notes.get(trial.key)) else []
        last = [params_group(trial)]
        if session.findings:
            from rltui.views.panels.findings import doctor_groups

            for group in doctor_groups(session.findings, trial.key, key_for("doctor")):
                (first if group.readouts[0].tone == "warning" else last).append(group)
        if view.leader:
            first.append(rank_group(trial, view.ranked_trials, view.table.ranking))
        plan = session.memory
        if need := next((need for need in (plan.needs if plan else ()) if need.trial.key == trial.key), None):
            from rltui.views.tables.memory import summary_line

            last.append(sentence("memory", summary_line(need, self._tab.palette).plain))
        return panel_groups(trial, view.table.ranking, first, last, session.direction_of)
