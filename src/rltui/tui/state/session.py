"""The TUI's state: what it was started with, the latest snapshot, and the user's choices."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from rltui.analysis.pick.candidates import GivenPaths
from rltui.analysis.ranking.key_metrics import is_rl
from rltui.analysis.ranking.metric import implied_mode
from rltui.analysis.ranking.rank import Criterion
from rltui.live.follower import Update
from rltui.model import Mode, Snapshot, Trial
from rltui.query.question import Question
from rltui.query.reader import ProgressDisplay
from rltui.sources.base import no_progress
from rltui.tui.state.view import TrialTable, View
from rltui.userdata.settings import SettingsFile
from rltui.views.tables.layout import Cell

if TYPE_CHECKING:
    from rltui.analysis.cluster import Cluster
    from rltui.analysis.doctor.finding import Finding
    from rltui.analysis.memory.plan import Plan
    from rltui.evaluation.client.evaluator import Evaluator
    from rltui.model.errors import Error
    from rltui.tui.state.following import Following
    from rltui.userdata.followed import PastResults
    from rltui.userdata.played import StoredResults


class Request(NamedTuple):
    question: Question
    picking: bool = False
    """Whether stdout is captured, so that Enter on a checkpoint ends the TUI."""
    cluster: Mapping[str, float] = MappingProxyType({})
    """The cluster's size as the user stated it, by Ray's resource names."""
    progress: ProgressDisplay = no_progress
    """Shows how far a long log has been read, before the first screen."""


class Answer(NamedTuple):
    path: str
    warnings: tuple[str, ...] = ()


class Session:
    def __init__(self, request: Request, file: SettingsFile, update: Update, given: GivenPaths) -> None:
        self.question = question = request.question
        self.picking = request.picking
        self.settings = file.load()
        # A script that captures the pick should not depend on a remembered filter.
        self.filter = question.where or ("" if request.picking else self.settings.filter)
        self.rule = question.rule(update.snapshot, given)
        self._filter_criterion = question.criterion
        self._checkpoints_follow_trials = False
        self.trial_key: str | None = None  # The trial under the cursor.
        self.checkpoint_rankings = (
            0  # Each new ranking by the user puts the picker's cursor on its first row.
        )
        self.stored: StoredResults = {}
        self.past: PastResults = {}
        self.notes: Mapping[str, str] = {}
        """The user's notes, by the trial's key."""
        self.clusters: Mapping[str, Cluster] = {}
        """Each experiment's cluster, by its path, once the doctor has run."""
        self.following: Following | None = None
        self.has_followed = False
        self.findings: Sequence[Finding] | None = None
        self.badges: dict[str, Cell] = {}
        """The symbol for each trial that has a warning or an error, by the trial's key."""
        self.memory: Plan | None = None
        self.doctor_error: Error | None = None
        self.evaluator: Evaluator | None = None
        """Created by the first evaluation, and kept so that its worker processes stay warm."""
        self.charts_ready = False  # Whether numpy has been imported, which happens after the first paint.
        self.on_change: Callable[[], object] = lambda: None
        self.on_progress: Callable[[], object] = lambda: None
        self.on_unsaved: Callable[[], object] = lambda: None
        self.update = update
        self.view = self._view_of(self.table_for(update))
        self.picked = self.view
        """The latest view whose picks are computed. The star on screen comes from it, and may lag briefly."""
        self._load_ended = asyncio.Event()
        self._unsaved: dict[str, Any] = {}
        self._file = file

    @property
    def snapshot(self) -> Snapshot:
        return self.update.snapshot

    @property
    def loading(self) -> float | None:
        return self.update.loading

    @property
    def trial(self) -> Trial | None:
        trials = self.view.ranked_trials
        return self.view.by_key.get(self.trial_key or "") or (trials[0].trial if trials else None)

    @property
    def marked(self) -> list[Trial]:
        marks = self.settings.marks
        return [trial for trial in self.snapshot.trials if trial.key in marks] if marks else []

    @property
    def can_score(self) -> bool:
        """Whether to offer evaluations: the run is RL, or the user has a command that scores it."""
        return is_rl(self.snapshot) or bool(self.settings.command)

    def direction_of(self, name: str) -> Mode | None:
        """Return whether a metric is better high or low, if that is known."""
        ranking = self.view.table.ranking
        if ranking.metric is not None and ranking.metric.name == name and ranking.mode:
            return ranking.mode
        return dict(self.snapshot.objectives).get(name) or implied_mode(name)

    def table_for(self, update: Update) -> TrialTable:
        return TrialTable(update.snapshot, self.rule.trials, loaded=update.loading is None)

    def apply(self, update: Update, table: TrialTable) -> None:
        """Take an update, with the table that the follower's thread has computed for it."""
        self.update = update
        if update.loading is None or update.error is not None:
            self._load_ended.set()
        if self.table_for(update) == self.view.table:
            self.on_progress()
        else:
            self.view = self._view_of(table)
            self.changed()

    async def wait_for_load(self) -> None:
        """Return once everything is read, or raise the error that stopped the load."""
        await self._load_ended.wait()
        if self.loading is not None and self.update.error is not None:
            raise self.update.error

    def changed(self) -> None:
        """Bring the view and the screen up to date. Call this after setting an attribute."""
        table = self.table_for(self.update)
        if (view := self._view_of(self.view.table if table == self.view.table else table)) != self.view:
            self.view = view
        self.on_change()

    def set_stored(self, stored: StoredResults) -> None:
        if stored != self.stored:
            self.stored = stored
            self.changed()

    def set_filter(self, condition: str) -> None:
        self.filter = condition
        self.remember(filter=condition)

    def rank_trials(self, criterion: Criterion) -> None:
        """Rank the trials this way, and the checkpoints too if nothing else ranks them."""
        self._checkpoints_follow_trials |= not self.view.checkpoint_ranking.decided
        self._filter_criterion = criterion
        self.rule = self.rule._replace(trials=criterion)
        if self._checkpoints_follow_trials:
            self.rule = self.rule._replace(checkpoints=criterion._replace(scope="last"))
            self.checkpoint_rankings += 1
        self.remember(sort="", descending=False)

    def rank_checkpoints(self, criterion: Criterion, *, keep_cursor: bool = False) -> None:
        self.checkpoint_rankings += not keep_cursor
        self._checkpoints_follow_trials = False
        self.rule = self.rule._replace(checkpoints=criterion)
        self.changed()

    def remember(self, **changes: Any) -> None:
        """Change settings. The next `save` writes them."""
        self.settings = dataclasses.replace(self.settings, **changes)
        self._unsaved |= changes
        self.changed()
        self.on_unsaved()

    def save(self) -> None:
        """Write the changed settings, or raise `WriteError`."""
        changes, self._unsaved = self._unsaved, {}
        if changes:
            self._file.save(changes)

    def _view_of(self, table: TrialTable) -> View:
        criterion = self._filter_criterion
        return View(table, self.rule, self.stored, self.question, self.filter, criterion, self.notes)

    def colour(self, trial: Trial) -> int | None:
        """Return the number of a marked trial's colour. Colour 0 is for the trial under the cursor."""
        marks = self.settings.marks
        return marks.index(trial.key) + 1 if trial.key in marks else None

    def toggle_mark(self, trial: Trial) -> None:
        marks = list(self.settings.marks)
        if trial.key in marks:
            marks[marks.index(trial.key)] = ""
        elif "" in marks:
            marks[marks.index("")] = trial.key
        else:
            marks.append(trial.key)
        self.remember(marks=tuple(marks) if any(marks) else ())


def toggled(items: tuple[str, ...], item: str) -> tuple[str, ...]:
    """Return the items without this one if it is among them, and otherwise with it at the end."""
    return tuple(other for other in items if other != item) if item in items else (*items, item)
