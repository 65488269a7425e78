"""Tab 1: the trial table, with the compact panel and the chart of the trial under the cursor."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.rank import RankedTrial
from rltui.analysis.ranking.selection import config_names
from rltui.model import metrics, text
from rltui.model.errors import Error
from rltui.model.experiment import Trial
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import ChartTab, Keys
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.panels.digest import Group
from rltui.views.panels.trial import panel_lines, panel_title, params_group, sentence
from rltui.views.tables.layout import Cell, Column
from rltui.views.tables.trials import TrialColumn, added_column, ranking_label

_BLANK = Cell(" ")
_SAID_BY_THE_PANEL = ("trial-error", "interrupted")


class TrialsTab(ChartTab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table: RowTable[RankedTrial] = RowTable(attrgetter("trial.key"), snug=True)
        self.table.order = session.settings.sort, session.settings.descending
        self.table.signs, self.table.on_move, self.table.on_sort = self._signs, self._moved, self._sorted
        self.table.on_choose = self.do_choose
        self._panel = Lines(id="panel", classes="pane")
        self._chart = ChartPane()
        self._behind = False
        self._badges: dict[str, Cell] = {}

    def compose(self) -> ComposeResult:
        yield self.table
        yield Widget(self._panel, self._chart, classes="row")

    @property
    def keys(self) -> Keys:
        return (
            ("choose", "open" if self.main.has_class("narrow") else "checkpoints"),
            *("best", "copy", "evaluate", "race", "filter", "metric", "mark"),
            *("sort", "columns", "axis", "enlarge", ("save", "save")),
        )

    def update(self) -> None:
        session, view = self.session, self.session.view
        ranking = view.trial_ranking
        self._badges = session.memo.kept("badges", session.findings, self._grave_badges)
        self.table.given_order = ("value", ranking.mode == "max") if ranking.decided else ("", False)
        # Typing a filter should not move the panes below.
        self.table.empty, self.table.least_rows = self._why_empty(), max(len(session.snapshot.trials), 1)
        dropped = session.settings.dropped_columns
        columns = [column for column in self._columns() if column.key not in dropped]
        self.table.show(columns, view.table_rows, view.narrowed)
        shown, total = len(view.trials), len(session.snapshot.trials)
        title = text.plural(total, "trial") if shown == total else f"{shown} of {total} trials"
        title += f" where {text.printable(session.filter)}" if session.filter else ""
        hint = "" if ranking.decided or not total else " · m chooses"
        set_titles(self.table, f"{title} · {ranking_label(ranking)}{hint}", self._footnote())
        if self.main.painted and session.trial_key != self._key_at_cursor:
            self._moved()
        else:
            self._show_trial()

    @property
    def _key_at_cursor(self) -> str | None:
        return self.table.item.trial.key if self.table.item else None

    def age(self) -> None:
        """Redraw what depends on the clock alone."""
        self.table.redraw()
        if (entry := self.table.item) is not None:
            set_titles(self._panel, panel_title(entry.trial, self.session.view.name(entry.trial)))

    def catch_up(self) -> None:
        """Go to the trial that another tab has moved to."""
        key, entry = self.session.trial_key, self.table.item
        if key is not None and (entry is None or entry.trial.key != key):
            self.table.follow(key)

    async def do_choose(self) -> None:
        if (entry := self.table.item) is not None:
            self.table.follow(entry.trial.key)
            await self.main.open_checkpoints(entry.trial)

    def do_mark(self) -> None:
        if (entry := self.table.item) is not None:
            self.table.follow(entry.trial.key)
            self.session.toggle_mark(entry.trial)

    def do_unmark(self) -> None:
        self.session.remember(marks=())

    async def do_columns(self) -> None:
        from rltui.tui.screens.chooser import Choice, Chooser

        snapshot, dropped = self.session.snapshot, self.session.settings.dropped_columns
        own = {column.key: column for column in self._columns() if column.key != "trial"}
        choices = [
            Choice(k, f"{'+' if k in dropped else '−'} {c.title}", "hidden" if k in dropped else "shown")
            for k, c in own.items()
        ]
        choices += [
            Choice(name, f"+ {name}", "metric")
            for name in metrics.by_interest(snapshot.metric_names)
            if name not in own
        ]
        settings = [f"config/{name}" for name in config_names(snapshot)]
        choices += [Choice(name, f"+ {name}", "config") for name in settings if name not in own]
        chooser = Chooser("Add or drop a column", choices, free_text="add this expression")
        await self.main.ask(chooser, lambda key: self._toggle_column(key, key in own))

    def back(self) -> bool:
        if super().back():
            return True
        had_filter = bool(self.session.filter)
        if had_filter:
            self.main.set_filter("")
        return had_filter

    def _toggle_column(self, key: str, exists: bool) -> None:
        added, dropped = self.session.settings.added_columns, self.session.settings.dropped_columns
        if key in added:
            self.session.remember(added_columns=tuple(name for name in added if name != key))
        elif key in dropped:
            self.session.remember(dropped_columns=tuple(name for name in dropped if name != key))
        elif exists:
            self.session.remember(dropped_columns=(*dropped, key))
        else:
            self.session.view.fields.expression(key)
            self.session.remember(added_columns=(*added, key))

    def _columns(self) -> list[TrialColumn]:
        view = self.session.view
        columns = list(view.table_columns)
        place = next((at for at, column in enumerate(columns) if column.key == "checkpoints"), len(columns))
        added = self.session.settings.added_columns
        for name in reversed(added):
            try:
                columns.insert(place, added_column(name, view.fields.expression(name), added))
            except Error:  # no row that has it has been read yet
                columns.insert(place, Column(name, text.printable(name), lambda _: None, priority=5))
        return columns

    def _grave_badges(self) -> dict[str, Cell]:
        if not self.session.findings:
            return {}
        from rltui.views.panels.findings import BADGES, badges

        return {key: BADGES[kind] for key, kind in badges(self.session.findings).items() if kind != "info"}

    def _signs(self, entry: RankedTrial) -> Sequence[Cell]:
        leader, colour = self.session.view.leader, self.session.colour(entry.trial)
        star = Cell("★", "warning") if leader is not None and leader.trial is entry.trial else _BLANK
        mark = _BLANK if colour is None else Cell("●", colour)
        return (mark, star, self._badges.get(entry.trial.key, _BLANK)) if self._badges else (mark, star)

    def _moved(self) -> None:
        """The cursor is painted first, and a run of keys redraws the panel and the chart once."""
        self.session.trial_key = self._key_at_cursor
        if not self._behind:
            self._behind = True
            self.call_after_refresh(self._show_trial)

    def _show_trial(self) -> None:
        self._behind = False
        if not self.display:
            return
        session, view = self.session, self.session.view
        trial = self.table.item.trial if self.table.item else None
        session.trial_key = self._key_at_cursor
        self.main.following.follower.focus(
            [*([trial] if trial else []), *view.marked, *(e.trial for e in self.table.visible_items)]
        )
        set_titles(self._panel, panel_title(trial, view.name(trial)) if trial else "")
        self._panel.show(lambda width, height: self._panel_lines(trial, width, height))
        self.chart_trials(
            self._chart, view.trial_ranking.metric, trial, view.best.path if view.best else None
        )

    def _panel_lines(self, trial: Trial | None, width: int, height: int) -> list[Text]:
        if trial is None:
            return []
        return panel_lines(
            trial, self.session.view.trial_ranking, self.palette, width, height, self._extra(trial)
        )

    def _extra(self, trial: Trial) -> list[Group]:
        groups = []
        plan = self.session.memory
        if need := next((need for need in (plan.needs if plan else ()) if need.trial.key == trial.key), None):
            from rltui.views.tables.memory import summary_line

            groups.append(sentence("memory", summary_line(need, self.palette).plain))
        own = [finding for finding in self.session.findings or () if trial.key in finding.keys]
        for finding in own:
            if finding.severity != "info" and finding.code not in _SAID_BY_THE_PANEL:
                # A folded finding quotes the worst of its trials, which may be another one.
                words = f"{finding.code}: press 5" if finding.message.startswith("In ") else finding.message
                groups.append(sentence("doctor", words, "warning"))
        if trial.params:
            groups.append(params_group(trial))
        if notes := [finding.code for finding in own if finding.severity == "info"]:
            groups.append(sentence("notes", f"{', '.join(notes)} (press 5)", "muted"))
        return groups

    def _sorted(self) -> None:
        key, descending = self.table.order
        self.session.remember(sort=key, descending=descending)

    def _why_empty(self) -> str:
        session = self.session
        if not session.view.trials and (error := session.view.errors.get("filter")):
            return f"{text.printable(str(error))} Press / to change the filter, or Esc to clear it."
        if session.snapshot.trials:
            return "No trial matches the filter. Press / to change it, or Esc to clear it."
        if problems := session.snapshot.problems:
            return text.printable(str(problems[0]))
        return "No trials yet. They will show here as they start." if session.loading is None else "Reading…"

    def _footnote(self) -> str:
        view, snapshot = self.session.view, self.session.snapshot
        if error := view.errors.get("trials"):
            return text.printable(str(error))
        if problems := snapshot.all_problems:
            return f"{text.plural(len(problems), 'file')} not fully read: see Doctor"
        if any(experiment.notes for experiment in snapshot.experiments):
            return "this source has limits: see Doctor"
        metric = view.trial_ranking.metric
        if view.trial_ranking.mode_is_implied and metric and metric.name not in metrics.RETURN:
            return "direction taken from the metric's name"
        return ""
