"""Tab 2: the checkpoint picker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.pick.picker import scored_count
from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.model import text
from rltui.model.errors import NothingQualifies
from rltui.model.experiment import Trial
from rltui.query.sizes import size_on_disk
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import ChartTab, Keys
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.panels.trial import group_lines
from rltui.views.tables.checkpoints import checkpoint_columns, checkpoint_groups
from rltui.views.tables.layout import Cell
from rltui.views.tables.trials import ranking_label


class CheckpointsTab(ChartTab):
    KEYS: ClassVar[Keys] = (
        *(("choose", "export"), "best", "copy", "evaluate", "race", "watch", "metric", "all_trials"),
        *("mark", "sort", ("evaluation_settings", "eval options"), "back"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.only: str | None = None
        """The key of the one trial that is listed."""
        self.table: RowTable[RankedCheckpoint] = RowTable(lambda entry: entry.path, snug=True)
        self.table.signs, self.table.on_move, self.table.on_choose = self._signs, self._moved, self.do_choose
        self._details = Lines(id="details", classes="pane")
        self._chart = ChartPane()
        self._sizes: dict[str, int | None] = {}
        self._unmeasured: set[str] = set()

    def compose(self) -> ComposeResult:
        yield self.table
        yield Widget(self._details, self._chart, classes="row")

    @property
    def keys(self) -> Keys:
        return [("choose", "pick"), *self.KEYS[1:]] if self.main.picking else self.KEYS

    def open(self, trial: Trial | None, path: str | None = None) -> None:
        """List one trial's checkpoints, or all; the cursor goes to `path`, or else to the best."""
        self.only, self.table.order = trial.key if trial else None, ("", False)
        self.table.follow(path)
        self.update()

    def update(self) -> None:
        session, view = self.session, self.session.view
        ranking, trial = view.checkpoint_ranking, view.by_key.get(self.only or "")
        entries = view.checkpoints_of(trial) if trial else view.ranked_checkpoints
        column = "played" if ranking.by_play else "value"
        self.table.given_order = (column, ranking.mode == "max") if ranking.decided else ("", False)
        self.table.empty = (
            "Reading…" if session.loading is not None else "There is no complete checkpoint here yet."
        )
        prefix = "checkpoint_" if self.main.has_class("narrow") else ""
        self.table.show(
            checkpoint_columns(entries, view.curve_ranking, self._size_of, view.name, prefix), list(entries)
        )
        # Once all is read the cursor holds on to its row, so that a newcomer cannot slip under Enter.
        if session.loading is None and not self.table.follows_an_item and self.table.item is not None:
            self.table.follow(self.table.item.path)
        whose = f"Trial {view.name(trial)}" if trial else "All trials"
        whose += f" where {text.printable(session.filter)}" if session.filter and not trial else ""
        unscored = sum(entry.value is None for entry in entries)
        counted = scored_count(entries) + (f", {unscored} unscored" if unscored else "")
        if (
            entries
            and (top := entries[0].value) is not None
            and (ties := sum(e.value == top for e in entries)) > 1
        ):
            counted = f"{ties} tie for the best · {counted}"
        if marked := sum(entry.path in session.settings.marked_checkpoints for entry in entries):
            whose += f" · {marked} marked"
        error = view.errors.get("checkpoints")
        set_titles(
            self.table,
            f"{whose} · {ranking_label(ranking, scope=False)}",
            text.printable(str(error or counted)),
        )
        self._moved()

    def target(self, trial: Trial | None) -> RankedCheckpoint:
        if self.table.lost_its_item:
            self.table.move(0)
            raise NothingQualifies(
                "That checkpoint is no longer listed.", "Check the row that the cursor is on now."
            )
        if self.table.item is None:
            raise NothingQualifies("There is no complete checkpoint here.")
        return self.table.item

    def contenders(self) -> Sequence[RankedCheckpoint]:
        trial = self.session.view.by_key.get(self.only or "")
        return self.session.view.by_training([trial]) if trial else super().contenders()

    async def do_choose(self) -> None:
        await self.main.export()

    def do_all_trials(self) -> None:
        entry = self.table.item
        self.open(None if self.only or entry is None else entry.trial, entry.path if entry else None)

    def do_mark(self) -> None:
        if (entry := self.table.item) is not None:
            marks = self.session.settings.marked_checkpoints
            kept = tuple(path for path in marks if path != entry.path)
            self.session.remember(marked_checkpoints=kept if entry.path in marks else (*marks, entry.path))

    def do_unmark(self) -> None:
        self.session.remember(marked_checkpoints=())

    def _signs(self, entry: RankedCheckpoint) -> Sequence[Cell]:
        best, marked = self.session.view.best, entry.path in self.session.settings.marked_checkpoints
        return Cell("●" if marked else " ", "accent"), Cell(
            "★" if best and best.path == entry.path else " ", "warning"
        )

    def _moved(self) -> None:
        view, entry = self.session.view, self.table.item
        if entry is not None:
            self.session.trial_key = entry.trial.key
        set_titles(
            self._details,
            f"{view.name(entry.trial)} · {text.printable(entry.checkpoint.name)}" if entry else "",
        )
        self._details.show(lambda width, _: self._detail_lines(entry, width))
        trial = entry.trial if entry else self.session.trial
        self.chart_trials(self._chart, view.curve_ranking.metric, trial, entry.path if entry else None)

    def _detail_lines(self, entry: RankedCheckpoint | None, width: int) -> list[Text]:
        if entry is None:
            return []
        view = self.session.view
        groups = checkpoint_groups(
            entry, view.checkpoint_ranking, view.curve_ranking, view.warnings_for(entry)
        )
        return group_lines(groups, self.palette, width)

    def _size_of(self, path: str) -> int | None:
        """Sizes take a walk through each folder, so they are measured in the background as rows show."""
        if path not in self._sizes:
            self._sizes[path] = None
            if not self._unmeasured:
                self.call_later(self._measure)
            self._unmeasured.add(path)
        return self._sizes[path]

    async def _measure(self) -> None:
        paths, self._unmeasured = self._unmeasured, set()

        def measured(sizes: dict[str, int | None]) -> None:
            self._sizes.update(sizes)
            self.update()

        self.main.in_background(lambda: {path: size_on_disk(path) for path in paths}, measured)
