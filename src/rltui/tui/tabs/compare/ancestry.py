"""The view of PBT's winner: the trials that its weights came through, and its schedule along them."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.compare.ancestry import Ancestor, ancestry
from rltui.model import Trial, text
from rltui.tui.state.view import View
from rltui.tui.tabs.base import SHORT, ChartTab
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.view import NO_TRIALS, CompareView, arrange
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.spec import ChartSpec
from rltui.views.panels.ancestry import ancestor_columns, descent_chart, descent_schedules, descent_summary

_MOST_SCHEDULES = 4
_SCHEDULE_HEIGHT = 11
_LIVE_PAUSE = 1.0


class _Descent(NamedTuple):
    line: Sequence[Ancestor]
    chart: ChartSpec
    schedules: dict[str, ChartSpec]


class AncestryView(CompareView):
    ACTIONS = "choose mark smoother log_scale save metric zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[Ancestor](_key, classes="pane above", auto_height=True)
        self.table.signs = lambda ancestor: [self.mark_sign([ancestor.trial])]
        self._chart = ChartPane()
        self._schedules = [ChartPane() for _ in range(_MOST_SCHEDULES)]
        self._grid = Widget(*self._schedules, classes="charts")
        self._asked: View | None = None
        self._descent: _Descent | None = None
        self._tracer = Job(self, "following the winner's ancestry", self._trace)

    def compose(self) -> ComposeResult:
        yield from (self.table, Widget(self._chart, self._grid, classes="row"), self.notes)

    @property
    def trials(self) -> Sequence[Trial]:
        return [self.table.item.trial] if self.table.item else ()

    def update(self) -> None:
        session, tab, name = self.session, self.tab, self.trial_name
        ranking, found = session.view.table.ranking, self._descent
        if session.loading is None and self._asked is not session.view:
            self._tracer.request()
        self._chart.display = self._grid.display = found is not None
        if found is None or ranking.metric is None:
            no_winner = ranking.decided and session.loading is None and session.view.leader is None
            self.table.empty = NO_TRIALS if no_winner else self.comparer.why_none
            self.table.show([], [])
            self.say()
            return
        self.table.show(ancestor_columns(found.line, ranking.metric, name), found.line)
        if not self.table.follows_an_item or self.table.lost_its_item:
            self.table.follow(_key(found.line[-1]))
        who = "leader" if session.snapshot.live else "winner"
        set_titles(self.table, f"Ancestry of the {who}, {name(found.line[-1].trial)}")
        set_titles(self._chart, f"{text.printable(ranking.metric.label)} along this line", tab.chart_options)
        self._chart.show(lambda: tab.styled(found.chart), (found.chart, tab.chart_options))
        height = self.app.size.height
        count = min(
            len(found.schedules), _MOST_SCHEDULES, 1 if height < SHORT else height // _SCHEDULE_HEIGHT - 1
        )
        self._grid.display = count > 0
        arrange(self._grid, self._schedules, count, 1)
        for pane, (label, spec) in zip(self._schedules, found.schedules.items(), strict=False):
            self.show_chart(pane, f"schedule of {label}", spec, label)
        self.say(descent_summary(found.line, name))

    async def _trace(self) -> float:
        view, name = self.session.view, self.trial_name
        if self._asked is view:
            return 0
        self._asked, leader, metric = view, view.leader, view.table.ranking.metric

        def trace() -> _Descent | None:
            if leader is None or metric is None:
                return None
            line = ancestry(leader.trial, view.table.snapshot.trials)
            return _Descent(line, descent_chart(line, metric, name), descent_schedules(line))

        self._descent = await asyncio.to_thread(trace)
        self.update()
        return _LIVE_PAUSE if self.session.snapshot.live else 0


def _key(ancestor: Ancestor) -> tuple[str, int]:
    return ancestor.trial.key, ancestor.rows[0]
