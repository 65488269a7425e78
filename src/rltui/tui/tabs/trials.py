"""Tab 1: the trial table, with the compact panel and the chart of the trial under the cursor."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.rank import RankedTrial
from rltui.model import Error, Trial, metrics, text
from rltui.tui.actions import bindings, footer
from rltui.tui.flows import tables
from rltui.tui.flows.messages import ShowCheckpoints, TrialsShown
from rltui.tui.state.session import Session
from rltui.tui.state.view import resolve
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.panels.digest import FigureGroup
from rltui.views.panels.trial import panel_lines, panel_title, params_group, sentence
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
        self._panel = Lines(id="panel", classes="pane")
        self._chart = ChartPane()
        self._criterion = session.rule.trials
        self._ticks = 0
        self._redraw_pending = False

    def compose(self) -> ComposeResult:
        yield from (self.table, Widget(self._panel, self._chart, classes="row"))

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
            if (entry := self.table.item) is not None:
                set_titles(self._panel, panel_title(entry.trial, self.session.view.table.name(entry.trial)))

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
        session, view = self.session, self.session.view
        trial = self.table.item.trial if self.table.item else None
        session.trial_key = self._key_at_cursor
        if session.loading is not None:
            visible = (entry.trial for entry in self.table.visible_items)
            self.post_message(TrialsShown([*([trial] if trial else []), *session.marked, *visible]))
        set_titles(self._panel, panel_title(trial, view.table.name(trial)) if trial else "")
        self._panel.show(lambda width, height: self._panel_lines(trial, width, height))
        self.chart_trials(self._chart, view.table.ranking.metric, trial, session.picked.best_path)

    def _panel_lines(self, trial: Trial | None, width: int, height: int) -> list[Text]:
        if trial is None:
            return []
        ranking = self.session.view.table.ranking
        return panel_lines(trial, ranking, self.palette, width, height, self._extra_groups(trial))

    def _extra_groups(self, trial: Trial) -> list[FigureGroup]:
        groups = []
        plan = self.session.memory
        if need := next((need for need in (plan.needs if plan else ()) if need.trial.key == trial.key), None):
            from rltui.views.tables.memory import summary_line

            groups.append(sentence("memory", summary_line(need, self.palette).plain))
        if self.session.findings:
            from rltui.views.panels.findings import doctor_groups

            groups += doctor_groups(self.session.findings, trial.key, "5")
        groups += [params_group(trial)] if trial.params else []
        return sorted(groups, key=lambda group: group.label == "note")  # a short panel drops the last first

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
