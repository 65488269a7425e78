"""Tab 1: the trial table, with the compact panel and the chart of the trial under the cursor."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from textual.app import ComposeResult

from rltui.analysis.ranking.rank import RankedTrial
from rltui.model import Error, metrics, text
from rltui.tui.actions import bindings, footer
from rltui.tui.flows import tables
from rltui.tui.flows.messages import ShowCheckpoints, TrialsShown
from rltui.tui.state.session import Session
from rltui.tui.state.view import resolve
from rltui.tui.tabs.base import ChartTab
from rltui.tui.tabs.dashboard import Dashboard
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.layout import Cell, Column
from rltui.views.tables.trials import TrialColumn, added_column, ranking_label

_BLANK = Cell(" ")
_IDLE_TICKS = 30  # Ages are redrawn each second in a live run, and otherwise after this many seconds.


class TrialsTab(ChartTab):
    BINDINGS = bindings("columns")
    SHOWS_PICK = True

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[RankedTrial] = RowTable(attrgetter("trial.key"), auto_height=True)
        self.table.order = session.settings.sort, session.settings.descending
        self.table.signs, self.table.on_move, self.table.on_sort = self._signs, self._moved, self._sorted
        self._dashboard = Dashboard(self)
        self._criterion = session.rule.trials
        self._ticks = 0
        self._redraw_pending = False

    def compose(self) -> ComposeResult:
        yield from (self.table, self._dashboard)

    def on_mount(self) -> None:
        self.set_interval(1, self._redraw_ages)

    @property
    def footer(self) -> Mapping[str, str]:
        actions = "choose best copy evaluate race filter metric mark sort columns axis enlarge save"
        actions = actions.replace("race", "race follow") if self.session.snapshot.live else actions
        if self.session.loading is None and not any(t.checkpoint_count for t in self.session.view.trials):
            actions = actions.replace("best copy evaluate race", "copy_config")
        return footer(actions, choose="open" if self.is_narrow else "checkpoints")

    def before_showing(self) -> None:
        if self.session.trial_key not in (None, self._key_at_cursor):  # another tab moved to a trial
            self.table.follow(self.session.trial_key)

    def update(self) -> None:
        session, view = self.session, self.session.view
        if self._criterion is not session.rule.trials:
            self._criterion = session.rule.trials
            self.table.reset()
        ranking = view.table.ranking
        self.table.given_order = ("value", ranking.mode == "max") if ranking.decided else ("", False)
        # Typing a filter should not move the panes below.
        self.table.empty, self.table.min_rows = self._why_empty(), len(session.snapshot.trials) or 4
        dropped = session.settings.dropped_columns
        columns = [column for column in self._columns() if column.key not in dropped]
        shown, total = len(view.trials), len(session.snapshot.trials)
        matching = (lambda entry: entry.trial.key in view.by_key) if shown < total else None
        self.table.show(columns, view.table.rows, matching)
        title = text.plural(total, "trial") if shown == total else f"{shown} of {total} trials"
        title += f" where {text.printable(session.filter)}" if session.filter else ""
        hint = "" if ranking.decided or not total else " · m chooses"
        set_titles(self.table, f"{title} · {ranking_label(ranking)}{hint}", self._footnote())
        if session.charts_ready and session.trial_key != self._key_at_cursor:
            self._moved()
        else:
            self._show_trial()

    @property
    def _key_at_cursor(self) -> str | None:
        return self.table.item.trial.key if self.table.item else None

    def _redraw_ages(self) -> None:
        self._ticks += 1
        if self.display and (self.session.snapshot.live or self._ticks % _IDLE_TICKS == 0):
            self.table.redraw()
            self._dashboard.show_age(self.table.item.trial if self.table.item else None)

    async def action_choose(self) -> None:
        if (entry := self.table.item) is not None:
            self.table.follow(entry.trial.key)
            await ShowCheckpoints(entry.trial).send_from(self)

    def action_mark(self) -> None:
        if (entry := self.table.item) is not None:
            self.table.follow(entry.trial.key)
            self.session.toggle_mark(entry.trial)

    async def action_columns(self) -> None:
        await self.run_flow(tables.toggle_column, self.session, self._columns())

    def back(self) -> bool:
        if super().back():
            return True
        had_filter = bool(self.session.filter)
        if had_filter:
            self.session.set_filter("")
        return had_filter

    def _columns(self) -> list[TrialColumn]:
        view = self.session.view
        columns = list(view.table.columns)
        place = next((at for at, column in enumerate(columns) if column.key == "checkpoints"), len(columns))
        added = self.session.settings.added_columns
        for name in reversed(added):
            try:
                columns.insert(place, added_column(name, view.fields.expression(name), added))
            except Error:  # no row with this metric has been read yet
                columns.insert(place, Column(name, text.printable(name), lambda _: None, priority=5))
        return columns

    def _signs(self, entry: RankedTrial) -> Sequence[Cell]:
        leader, colour = self.session.view.leader, self.session.colour(entry.trial)
        star = Cell("★", "warning") if leader is not None and leader.trial is entry.trial else _BLANK
        mark = _BLANK if colour is None else Cell("●", colour)
        badges = self.session.badges
        return (mark, star, badges.get(entry.trial.key, _BLANK)) if badges else (mark, star)

    def _moved(self) -> None:
        """Redraw the panel and the chart after the cursor is painted, and only once for a run of keys."""
        self.session.trial_key = self._key_at_cursor
        if not self._redraw_pending:
            self._redraw_pending = True
            self.call_after_refresh(self.call_later, self._show_trial)

    def _show_trial(self) -> None:
        self._redraw_pending = False
        if not self.display:
            return
        session = self.session
        trial = self.table.item.trial if self.table.item else None
        session.trial_key = self._key_at_cursor
        if session.loading is not None:
            visible = (entry.trial for entry in self.table.visible_items)
            self.post_message(TrialsShown([*([trial] if trial else []), *session.marked, *visible]))
        self._dashboard.show(trial)

    def _sorted(self) -> None:
        key, descending = self.table.order
        self.session.remember(sort=key, descending=descending)

    def _why_empty(self) -> str:
        session = self.session
        if error := session.view.filter_error:
            return f"{text.printable(str(error))} Press / to change the filter, or Esc to clear it."
        if session.snapshot.trials:
            return "No trial matches the filter. Press / to change it, or Esc to clear it."
        if missing := session.snapshot.waiting_for:
            return text.printable(f"{missing[0].cause} Waiting for it to appear. {missing[0].advice}")
        if problems := session.snapshot.problems:
            return text.printable(str(problems[0]))
        return "No trials yet. They will show here as they start." if session.loading is None else "Reading…"

    def _footnote(self) -> str:
        view, snapshot = self.session.view, self.session.snapshot
        if not view.table.ranking.decided and (reason := resolve(view.rule.trials, snapshot)[1]):
            return reason
        if problems := snapshot.all_problems:
            return f"{text.plural(len(problems), 'file')} not fully read: see Doctor"
        if any(experiment.notes for experiment in snapshot.experiments):
            return "this source has limits: see Doctor"
        metric = view.table.ranking.metric
        if objectives := view.table.ranking.objectives:
            return f"ranked by 1 of {len(objectives)} objectives · ◆ Pareto front"
        if view.table.ranking.mode_is_implied and metric and metric.name not in metrics.RETURN:
            return "direction taken from the metric's name"
        return ""
