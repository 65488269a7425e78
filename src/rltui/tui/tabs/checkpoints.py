"""Tab 2: the checkpoint picker."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from textual.app import ComposeResult

from rltui.analysis.pick.picker import scored_count
from rltui.analysis.ranking.key_metrics import user_metrics
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.model import NothingQualifies, Trial, text
from rltui.storage import size_on_disk
from rltui.tui.actions import bindings, footer, key_for
from rltui.tui.flows.messages import ExportRequested
from rltui.tui.state.session import Session, toggled
from rltui.tui.state.view import resolve
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.captioned import CaptionedCharts
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.board import board_metrics
from rltui.views.panels.digest import ReadoutGroup
from rltui.views.panels.trial import group_lines
from rltui.views.tables.checkpoints import checkpoint_columns, checkpoint_groups, with_bars
from rltui.views.tables.layout import Cell
from rltui.views.tables.trials import ranking_label

_MOST_CHARTS = 4
_BARS_FROM = 170  # A terminal of this width has room for a bar in each row.


class CheckpointsTab(ChartTab):
    BINDINGS = bindings("all_trials")
    SHOWS_PICK = True

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.only: str | None = None
        """The key of the trial whose checkpoints are listed, or None for all trials."""
        self.table: RowTable[RankedCheckpoint] = RowTable(lambda entry: entry.path, auto_height=True)
        self.table.signs, self.table.on_move = self._signs, self._moved
        self._details = CaptionedCharts(Lines(classes="pane"), _MOST_CHARTS, beside=True)
        self._sizes: dict[str, int | None] = {}
        self._unmeasured: set[str] = set()
        self._measurer = Job(self, "measuring checkpoints", self._measure)
        self._rankings = session.checkpoint_rankings
        self._has_pick = False

    def compose(self) -> ComposeResult:
        yield from (self.table, self._details)

    @property
    def footer(self) -> Mapping[str, str]:
        session = self.session
        if not self.table.items:
            return footer("all_trials copy_config back" if self.only else "copy_config back")
        choose = "pick" if session.picking else "export"
        if not session.can_score:
            actions = "choose best copy metric evaluation_settings all_trials mark sort back"
            return footer(actions, choose=choose, evaluation_settings="score by a command")
        scoring = (
            "evaluate race " + "follow " * session.snapshot.live + "watch" * (not session.settings.command)
        )
        actions = f"choose best copy {scoring} metric all_trials mark sort evaluation_settings back"
        return footer(actions, choose=choose)

    def open(self, trial: Trial | None, path: str | None = None) -> None:
        """List one trial's checkpoints, or all; the cursor goes to `path`, or else to the best."""
        self.only = trial.key if trial else None
        self.table.reset(path)
        self.update()

    def update(self) -> None:
        session, view = self.session, self.session.view
        if self._rankings != session.checkpoint_rankings:
            self._rankings = session.checkpoint_rankings
            self.table.reset()
        ranking, trial = view.checkpoint_ranking, view.by_key.get(self.only or "")
        if trial is not None:  # it may have no checkpoint for the cursor to be on
            session.trial_key = trial.key
        entries = view.checkpoints_of(trial) if trial else view.candidates.ranked
        column = "played" if ranking.by_play else "value"
        self.table.given_order = (column, ranking.mode == "max") if ranking.decided else ("", False)
        self.table.empty = self._why_empty(trial)
        prefix = "checkpoint_" if self.is_narrow else ""
        own, name = user_metrics(session.snapshot), view.table.name
        columns = checkpoint_columns(
            entries, view.curve_ranking, self._size_of, name, prefix, own=own, by_play=ranking.by_play
        )
        if ranking.decided and self.app.size.width >= _BARS_FROM:
            columns = with_bars(columns, entries, self.app.size.width // 5)
        self.table.show(columns, list(entries))
        # After the load the cursor stays on its checkpoint, so that Enter cannot take one that just arrived.
        if session.loading is None and not self.table.follows_an_item and self.table.item is not None:
            self.table.follow(self.table.item.path)
        whose = f"Trial {name(trial)}{self._whose(trial)}" if trial else "All trials"
        whose += "" if trial else view.filter_label
        unscored = sum(entry.value is None for entry in entries)
        counted = scored_count(entries) + (f", {unscored} unscored" if unscored else "")
        counted = counted if entries else ""
        top = entries[0].value if entries else None
        # One that lost a race may have been given the winner's score, and that is no tie.
        unbeaten = (
            e for e in entries if not (ranking.by_play and e.played and e.played.score != e.played.mean)
        )
        if top is not None and (ties := sum(entry.value == top for entry in unbeaten)) > 1:
            counted = f"{ties} tie for the best · {counted}"
        if marked := sum(entry.path in session.settings.marked_checkpoints for entry in entries):
            whose += f" · {marked} marked"
        _, error = resolve(view.rule.checkpoints, session.snapshot)
        set_titles(self.table, f"{whose} · {ranking_label(ranking, scope=False)}", error or counted)
        self._moved()
        if session.picked.table.loaded and not self._has_pick:  # the note that it is still reading has gone
            self._has_pick = True
            self._details.refit()

    def checkpoint(self, trial: Trial | None) -> RankedCheckpoint:
        if self.table.lost_its_item:
            self.table.move(0)
            advice = "Check the row that the cursor is on now."
            raise NothingQualifies("That checkpoint is no longer listed.", advice)
        if self.table.item is None:
            raise NothingQualifies("There is no complete checkpoint here.")
        return self.table.item

    def contenders(self) -> Sequence[RankedCheckpoint]:
        trial = self.session.view.by_key.get(self.only or "")
        return self.session.view.by_training([trial]) if trial else super().contenders()

    async def action_choose(self) -> None:
        await ExportRequested().send_from(self)

    def action_all_trials(self) -> None:
        entry = self.table.item
        self.open(None if self.only or entry is None else entry.trial, entry.path if entry else None)

    def action_mark(self) -> None:
        if (entry := self.table.item) is not None:
            marked = toggled(self.session.settings.marked_checkpoints, entry.path)
            self.session.remember(marked_checkpoints=marked)

    def action_unmark(self) -> None:
        self.session.remember(marked_checkpoints=())

    def _signs(self, entry: RankedCheckpoint) -> Sequence[Cell]:
        mark = "●" if entry.path in self.session.settings.marked_checkpoints else " "
        star = "★" if entry.path == self.session.picked.best_path else " "
        return Cell(mark, "accent"), Cell(star, "warning")

    def _moved(self) -> None:
        view, entry = self.session.view, self.table.item
        if entry is not None:
            self.session.trial_key = entry.trial.key
        set_titles(
            self._details.text, view.checkpoint_name(entry) + self._whose(entry.trial) if entry else ""
        )
        ranked, trial = view.curve_ranking.metric, entry.trial if entry else self.session.trial
        snapshot = self.session.snapshot
        listed = board_metrics(snapshot, ranked, self.session.settings.charted)
        charted: Sequence[Metric | None] = listed[:_MOST_CHARTS] if ranked else [None]

        def draw(panes: Sequence[ChartPane]) -> None:
            for pane, metric in zip(panes, charted, strict=False):
                self.chart_trials(
                    pane, metric, trial, entry.path if entry else None, small=pane is not panes[0]
                )

        lines = partial(group_lines, self._groups(entry), self.palette) if entry else None
        self._details.show(lines, draw, len(charted))

    def _groups(self, entry: RankedCheckpoint) -> list[ReadoutGroup]:
        view, picked = self.session.view, self.session.picked
        notes, own = (
            [*picked.warnings_for(entry), *picked.notes_for(entry)],
            user_metrics(self.session.snapshot),
        )
        return checkpoint_groups(entry, view.checkpoint_ranking, view.curve_ranking, notes, own)

    def _whose(self, trial: Trial) -> str:
        """Return the words that name a trial's experiment, if several are open."""
        several = len(self.session.snapshot.experiments) > 1
        return f" of {text.printable(trial.experiment.name)}" if several else ""

    def _why_empty(self, trial: Trial | None) -> str:
        if self.session.loading is not None:
            return "Reading…"
        if self.session.snapshot.live:
            return "There is no complete checkpoint here yet."
        return (
            f"{'This trial has no' if trial else 'No trial here has a'} complete checkpoint. "
            f"Press {key_for('copy_config')} to copy the config of the trial in the chart."
        )

    def _size_of(self, path: str) -> int | None:
        """Return a checkpoint's size if it is known. It is measured in a thread when its row first shows."""
        if path not in self._sizes:
            self._sizes[path] = None
            self._unmeasured.add(path)
            self._measurer.request()
        return self._sizes[path]

    async def _measure(self) -> None:
        paths, self._unmeasured = self._unmeasured, set()
        self._sizes |= await asyncio.to_thread(lambda: {path: size_on_disk(path) for path in paths})
        if self.display:
            self.update()
