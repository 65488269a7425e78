"""Tab 1: the trial table, with the dashboard under it."""

import asyncio
from collections.abc import Mapping, Sequence
from operator import attrgetter

from textual.app import ComposeResult

from rltui.analysis.ranking.parameters import is_seed
from rltui.analysis.ranking.rank import RankedTrial, Ranking
from rltui.model import Status, Trial, metrics, text
from rltui.tui.actions import bindings, footer, key_for
from rltui.tui.flows import tables
from rltui.tui.flows.messages import ShowCheckpoints, TrialsShown
from rltui.tui.state.session import Session
from rltui.tui.state.view import resolve
from rltui.tui.tabs.base import ChartTab
from rltui.tui.tabs.changes import ChangesPane
from rltui.tui.tabs.dashboard import Dashboard
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.chosen import chosen_columns
from rltui.views.tables.layout import Cell
from rltui.views.tables.trials import TrialColumn, ranking_label

_BLANK = Cell(" ")
_NOTED = Cell("✎", "accent")
_IDLE_TICKS = 30  # Ages are redrawn each second in a live run, and otherwise after this many seconds.
_GROWTH = 1.5  # The parameters are weighed again once this many times as many trials have ended.


class TrialsTab(ChartTab):
    BINDINGS = bindings("columns note next_failure")
    SHOWS_PICK = True

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[RankedTrial] = RowTable(attrgetter("trial.key"), auto_height=True)
        self.table.order = session.settings.sort, session.settings.descending
        self.table.signs, self.table.on_move, self.table.on_sort = self._signs, self._moved, self._sorted
        self._changes = ChangesPane(session)
        self._dashboard = Dashboard(self)
        self._criterion = session.rule.trials
        self._ticks, self._updated = 0, False
        self._redraw_pending = False
        self._offers_output = False
        self._weighed: tuple[Ranking | None, int] = (None, 0)
        self._weigher = Job(self, "weighing the parameters", self._weigh_parameters)
        self._noted_experiments = 0
        self._note_warnings: list[str] = []
        self._note_reader = Job(self, "reading the notes", self._read_notes)

    def compose(self) -> ComposeResult:
        yield from (self.table, self._changes, self._dashboard)

    def on_mount(self) -> None:
        self.set_interval(1, self._redraw_ages)

    @property
    def footer(self) -> Mapping[str, str]:
        session = self.session
        actions = ["choose"]
        saves = session.loading is not None or any(t.checkpoint_count for t in session.view.trials)
        actions += ["best"] * saves + ["logs"] * self._at_failure
        actions += ["next_failure"] * session.view.table.has_failures
        actions += ["filter", "metric", "copy" if saves else "copy_config"]
        if session.can_score:
            actions += ["evaluate", "race"] * saves + ["follow"] * session.snapshot.live
        actions += ["mark", "note", "sort", "columns"]
        actions += ["evaluation_settings"] * (saves and not session.can_score)
        return footer(
            " ".join([*actions, "axis", "enlarge", "save"]),
            choose="open" if self.is_narrow else "checkpoints",
            logs="output",
            evaluation_settings="score with a command",
        )

    @property
    def _at_failure(self) -> bool:
        return self.table.item is not None and self.table.item.trial.status is Status.ERROR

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
        # A new list is sorted anew, which a changed note needs.
        rows = list(view.table.rows) if self.table.order[0] == "note" else view.table.rows
        self.table.show(columns, rows, matching)
        self._updated = True
        title = text.plural(total, "trial") if shown == total else f"{shown} of {total} trials"
        heading = next((column.title for column in columns if column.key == "value"), "")
        ranked = ("★ " if ranking.decided else "") + ranking_label(ranking, name=heading)
        hint = "" if ranking.decided or not total else f" · {key_for('metric')} chooses"
        footnote = " · ".join(filter(None, [self._footnote(), view.table.stop_unit]))
        set_titles(self.table, f"{title}{view.filter_label} · {ranked}{hint}", footnote)
        self.set_class(len(session.snapshot.experiments) > 1, "-several")
        self._changes.update()
        if session.charts_ready:  # by then the first table is on screen
            self._request_background_work()
        if session.charts_ready and session.trial_key != self._key_at_cursor:
            self._moved()
        else:
            self._show_trial()

    def _request_background_work(self) -> None:
        session, ranking = self.session, self.session.view.table.ranking
        if self._noted_experiments != len(session.snapshot.experiments):
            self._noted_experiments = len(session.snapshot.experiments)
            self._note_reader.request()
        has_choice = sum(not is_seed(name) for name in session.snapshot.param_names) > 1
        if has_choice and session.loading is None and ranking.decided:
            # Weighing at every result would make the columns of a live run come and go.
            ended = session.view.table.ended
            if ranking != self._weighed[0] or ended > self._weighed[1] * _GROWTH:
                self._weighed = ranking, ended
                self._weigher.request()

    async def _weigh_parameters(self) -> None:
        table = self.session.view.table
        telling = await asyncio.to_thread(_telling_parameters, table.snapshot.trials, table.ranking)
        if tuple(telling) != self.session.telling:
            self.session.telling = tuple(telling)
            self.session.changed()

    async def _read_notes(self) -> None:
        from rltui.tui.flows.notes import reread_notes

        warnings = await reread_notes(self.session)
        if warnings and warnings != self._note_warnings:
            self.app.notify(" ".join(warnings), severity="warning")
        self._note_warnings = warnings

    @property
    def _key_at_cursor(self) -> str | None:
        return self.table.item.trial.key if self.table.item else None

    def _redraw_ages(self) -> None:
        self._ticks += 1
        if self._ticks % _IDLE_TICKS == 1:  # another rltui may have written a note
            self._note_reader.request()
        is_fresh, self._updated = self._updated, False  # an update in the last second has drawn them
        if self.display and not is_fresh and (self.session.snapshot.live or self._ticks % _IDLE_TICKS == 0):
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
        await self.run_flow(tables.toggle_column, self.session, self._columns(), self.table.in_sight)

    async def action_note(self) -> None:
        from rltui.tui.flows.notes import edit_note

        if (entry := self.table.item) is not None:
            self.table.follow(entry.trial.key)
            await self.run_flow(edit_note, self.session, entry.trial)

    def action_next_failure(self) -> None:
        rows, cursor = self.table.items, self.table.cursor
        failed = [at for at, entry in enumerate(rows) if entry.trial.status is Status.ERROR]
        if failed:
            self.table.move(next((at for at in failed if at > cursor), failed[0]) - cursor)
        elif self.session.view.table.has_failures:
            self.app.notify(f"The filter hides the trials that failed. {key_for('back')} clears it.")
        else:
            self.app.notify(
                "No trial has failed." if self.session.loading is None else "None has failed so far."
            )

    def back(self) -> bool:
        if super().back():
            return True
        had_filter = bool(self.session.filter)
        if had_filter:
            self.session.set_filter("")
        return had_filter

    def _columns(self) -> list[TrialColumn]:
        session, view = self.session, self.session.view
        return chosen_columns(
            view.table.columns,
            view.table.ranking,
            view.fields,
            added=session.settings.added_columns,
            pinned=session.settings.charted,
            notes=session.notes,
            telling=self.session.telling,
        )

    def _signs(self, entry: RankedTrial) -> Sequence[Cell]:
        leader, colour = self.session.view.leader, self.session.colour(entry.trial)
        star = Cell("★", "warning") if leader is not None and leader.trial is entry.trial else _BLANK
        mark = _BLANK if colour is None else Cell("●", colour)
        badges, notes, key = self.session.badges, self.session.notes, entry.trial.key
        signs = [mark, star, badges.get(key, _BLANK)] if badges else [mark, star]
        return [*signs, _NOTED if key in notes else _BLANK] if notes else signs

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
        if self._offers_output != self._at_failure:
            self._offers_output = self._at_failure
            session.on_progress()  # it redraws the footer

    def _sorted(self) -> None:
        key, descending = self.table.order
        self.session.remember(sort=key, descending=descending)

    def _why_empty(self) -> str:
        session = self.session
        advice = f"Press {key_for('filter')} to change the filter, or {key_for('back')} to clear it."
        if error := session.view.filter_error:
            return f"{text.printable(str(error))} {advice}"
        if session.snapshot.trials:
            return f"No trial matches the filter. {advice}"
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


def _telling_parameters(trials: Sequence[Trial], ranking: Ranking) -> Sequence[str]:
    # This imports numpy, which the main thread must not wait for.
    from rltui.analysis.compare.telling import telling_parameters

    return telling_parameters(trials, ranking)
