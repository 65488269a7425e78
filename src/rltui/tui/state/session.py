"""The main screen's state: the latest snapshot and the user's choices. It knows no widget."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from rltui.analysis.pick.rule import GivenPaths
from rltui.analysis.ranking.rank import Criterion
from rltui.live.follower import Update
from rltui.model.experiment import Snapshot, Trial
from rltui.tui.state.request import Request
from rltui.tui.state.view import Basis, Memo, View
from rltui.userdata.settings import SettingsFile

if TYPE_CHECKING:
    from rltui.analysis.doctor.finding import Finding
    from rltui.analysis.memory.plan import Plan
    from rltui.userdata.played import StoredResults


class Session:
    def __init__(self, request: Request, file: SettingsFile, update: Update, given: GivenPaths) -> None:
        self.question = question = request.question
        self.settings = file.load()
        # A script that captures the pick should not depend on how the table was last left.
        self.filter = question.where or ("" if request.picking else self.settings.filter)
        self.rule = question.rule(update.snapshot, given)
        self._filter_criterion = question.criterion
        self._checkpoints_follow_trials = False
        self.trial_key: str | None = None
        """The trial under the cursor."""
        self.stored: StoredResults = {}
        self.findings: Sequence[Finding] | None = None
        self.memory: Plan | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.on_unsaved: Callable[[], object] = lambda: None
        self._unsaved: dict[str, Any] = {}
        self._file = file
        self._update = update
        self.memo = Memo()
        self.view = View.of(self._basis(self._update), self.memo)

    @property
    def snapshot(self) -> Snapshot:
        return self._update.snapshot

    @property
    def loading(self) -> float | None:
        return self._update.loading

    @property
    def trial(self) -> Trial | None:
        trials = self.view.ranked_trials
        return self.view.by_key.get(self.trial_key or "") or (trials[0].trial if trials else None)

    def prepare(self, update: Update) -> Memo:
        """The passes over every trial that `take` would need. Any thread may call this."""
        memo = Memo()
        View.of(self._basis(update), memo).prepare()
        return memo

    def take(self, update: Update, prepared: Memo | None = None) -> None:
        self._update, self.memo = update, prepared or self.memo
        self.changed()

    def progressed(self, update: Update) -> None:
        """Take an update in which only the share loaded is new."""
        self._update = update

    def changed(self) -> None:
        """Call this after setting an attribute."""
        self.view = View.of(self._basis(self._update), self.memo)
        self.on_change()

    def rank_trials(self, criterion: Criterion) -> None:
        """Rank the trials this way, and the checkpoints too if nothing else ranks them."""
        self._checkpoints_follow_trials |= not self.view.checkpoint_ranking.decided
        self._filter_criterion = criterion
        self.rule = dataclasses.replace(self.rule, trials=criterion)
        if self._checkpoints_follow_trials:
            self.rule = dataclasses.replace(self.rule, checkpoints=criterion._replace(scope="last"))
        self.remember(sort="", descending=False)

    def rank_checkpoints(self, criterion: Criterion) -> None:
        self._checkpoints_follow_trials = False
        self.rule = dataclasses.replace(self.rule, checkpoints=criterion)
        self.changed()

    def remember(self, **changes: Any) -> None:
        """They are written by the next `save`."""
        self.settings = dataclasses.replace(self.settings, **changes)
        self._unsaved |= changes
        self.changed()
        self.on_unsaved()

    def save(self) -> None:
        """Raises `WriteError`."""
        changes, self._unsaved = self._unsaved, {}
        if changes:
            self._file.save(changes)

    def _basis(self, update: Update) -> Basis:
        return Basis(
            snapshot=update.snapshot,
            loaded=update.loading is None,
            only_trial=self.question.trial,
            filter=self.filter,
            filter_was_given=self.filter == (self.question.where or ""),
            filter_criterion=self._filter_criterion,
            rule=self.rule,
            stored=self.stored,
            marks=self.settings.marks,
        )

    def colour(self, trial: Trial) -> int | None:
        """A marked trial's slot among the curves' colours. Slot 0 is for the trial under the cursor."""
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
