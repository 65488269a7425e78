"""What the main screen shows: a snapshot, the user's choices, and what follows from them.

It knows no widget. Work is kept per trial for as long as the trial is the same object.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from rltui.analysis import trust
from rltui.analysis.ranking import (
    RankedCheckpoint,
    RankedTrial,
    Ranking,
    Scope,
    checkpoints_in_order,
    choose_ranking,
    in_order,
    leader,
    rank_checkpoints,
    rank_trials,
    value_of,
)
from rltui.analysis.selection import Fields, find_trial
from rltui.live.follower import Update
from rltui.model.errors import Error
from rltui.model.experiment import Mode, Snapshot, Trial
from rltui.store.settings import SettingsFile
from rltui.tui.request import Request
from rltui.views.trial_table import shortener

if TYPE_CHECKING:
    from rltui.analysis.doctor.finding import Finding
    from rltui.analysis.memory_plan import Plan
    from rltui.store.evaluations import Played

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Criterion:
    """A ranking as the user asked for it. What it means can change as rows arrive."""

    metric: str | None = None
    mode: Mode | None = None
    scope: Scope = "last"


class Session:
    def __init__(self, request: Request, file: SettingsFile, update: Update) -> None:
        self.question = question = request.question
        self.settings = file.load()
        # A script that captures the pick should not depend on how the table was last left.
        self.filter = question.where or ("" if request.picking else self.settings.filter)
        self.checkpoint_criterion = Criterion(question.metric, question.mode)
        self.trial_criterion = Criterion(
            question.trial_metric or question.metric,
            question.trial_mode or (None if question.trial_metric else question.mode),
            question.trial_scope or question.scope or "last",
        )
        self.trial_key: str | None = None
        """The trial under the cursor."""
        self.played: Mapping[str, Played] = {}
        self.findings: Sequence[Finding] | None = None
        self.memory: Plan | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.on_unsaved: Callable[[], object] = lambda: None
        self._unsaved: dict[str, Any] = {}
        self._file = file
        self._update = update
        self.memo = Memo()
        self._renew_view()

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

    def take(self, update: Update) -> None:
        self._update = update
        self.changed()

    def progressed(self, update: Update) -> None:
        """Take an update in which only the share loaded is new."""
        self._update = update

    def changed(self) -> None:
        """Call this after setting an attribute."""
        self._renew_view()
        self.on_change()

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

    def _renew_view(self) -> None:
        criteria = (self.trial_criterion, self.checkpoint_criterion)
        basis = (self.snapshot, self.loading is None, self.filter, criteria, self.played, self.settings.marks)
        self.view: View = self.memo.kept("view", basis, lambda: View(self, self.memo))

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


class Memo:
    """Keeps the last result under each name, for as long as what it was made from is the same."""

    def __init__(self) -> None:
        self._results: dict[str, tuple[object, Any]] = {}

    def kept(self, name: str, basis: object, make: Callable[[], Result]) -> Result:
        if name not in self._results or self._results[name][0] != basis:
            self._results[name] = basis, make()
        result: Result = self._results[name][1]
        return result


class View:
    """Everything derived from one state of the session, each part worked out when first asked for."""

    def __init__(self, session: Session, memo: Memo) -> None:
        self.errors: dict[str, Error] = {}
        """Why the filter or a ranking cannot be applied as asked."""
        self._session = session
        self._memo = memo
        self._snapshot = session.snapshot

    @cached_property
    def trial_ranking(self) -> Ranking:
        return self._ranking("trials", self._session.trial_criterion)

    @cached_property
    def checkpoint_ranking(self) -> Ranking:
        criterion = self._session.checkpoint_criterion
        ranking = self._ranking("checkpoints", criterion)
        if criterion == Criterion() and not ranking.decided:
            return dataclasses.replace(self.trial_ranking, scope="last")
        return ranking

    @cached_property
    def curve_ranking(self) -> Ranking:
        """The checkpoints' ranking where it has a curve."""
        return self.trial_ranking if self.checkpoint_ranking.by_play else self.checkpoint_ranking

    @cached_property
    def fields(self) -> Fields:
        return Fields(self._snapshot, self.trial_ranking)

    @cached_property
    def trials(self) -> Sequence[Trial]:
        """Those that the filter lets through. One that cannot be applied lets none through."""
        session, trials = self._session, self._snapshot.trials
        try:
            if session.question.trial is not None and trials:
                trials = (find_trial(trials, session.question.trial),)
            if session.filter and trials:
                return list(filter(self.fields.expression(session.filter), trials))
        except Error as error:
            self.errors["filter"] = error
            return ()
        return trials

    @cached_property
    def by_key(self) -> dict[str, Trial]:
        return {trial.key: trial for trial in self.trials}

    @cached_property
    def name(self) -> Callable[[Trial], str]:
        return self._memo.kept("name", self._snapshot, lambda: shortener(self._snapshot.trials))

    @cached_property
    def marked(self) -> list[Trial]:
        marks = self._session.settings.marks
        return [trial for trial in self._snapshot.trials if trial.key in marks] if marks else []

    @cached_property
    def _shown(self) -> set[Trial]:
        return set(self.trials)

    def narrowed(self, entries: Sequence[RankedTrial]) -> Sequence[RankedTrial]:
        """Those of these that the filter lets through."""
        if len(self.trials) == len(self._snapshot.trials):
            return entries
        return list(compress(entries, map(self._shown.__contains__, map(attrgetter("trial"), entries))))

    @cached_property
    def everyone(self) -> list[RankedTrial]:
        """Best first, whatever the filter."""
        return self._memo.kept("ranked", (self._snapshot, self.trial_ranking), self._rank_everyone)

    @cached_property
    def ranked_trials(self) -> Sequence[RankedTrial]:
        return self.narrowed(self.everyone)

    def _rank_everyone(self) -> list[RankedTrial]:
        ranking = self.trial_ranking
        known: dict[Trial, RankedTrial] = self._memo.kept("values", ranking, dict)
        values = {trial: known.get(trial) or value_of(trial, ranking) for trial in self._snapshot.trials}
        known.clear()
        known.update(values)
        return in_order(values.values(), ranking)

    @cached_property
    def leader(self) -> RankedTrial | None:
        first = next((entry for entry in self.everyone if entry.trial in self._shown), None)
        return leader([first] if first else [], self.trial_ranking)

    def checkpoints_of(self, trial: Trial) -> list[RankedCheckpoint]:
        """Best first."""
        known = self._known_checkpoints
        if trial not in known:
            known[trial] = rank_checkpoints([trial], self.checkpoint_ranking, self._session.played)
        return known[trial]

    @cached_property
    def ranked_checkpoints(self) -> list[RankedCheckpoint]:
        entries = (entry for trial in self.trials for entry in self.checkpoints_of(trial))
        return checkpoints_in_order(entries, self.checkpoint_ranking)

    @cached_property
    def best(self) -> RankedCheckpoint | None:
        """None until every checkpoint has been read, since any of them could be better."""
        if self._session.loading is not None or not self.checkpoint_ranking.decided:
            return None
        basis = (self._snapshot, self.checkpoint_ranking, self._session.played)
        heads = self._memo.kept("heads", basis, self._rank_each_trials_best)
        return next(
            (entry for entry in heads if entry.trial in self._shown and entry.value is not None), None
        )

    def _rank_each_trials_best(self) -> list[RankedCheckpoint]:
        heads = (self.checkpoints_of(trial)[0] for trial in self._snapshot.trials if trial.checkpoints)
        return checkpoints_in_order(heads, self.checkpoint_ranking)

    def by_training(self, trials: Sequence[Trial]) -> list[RankedCheckpoint]:
        """Ranked by a metric of the rows even after a race, which says nothing of those that did not play."""
        return rank_checkpoints(trials, self.curve_ranking, self._session.played)

    def doubts(self, entry: RankedCheckpoint) -> list[str]:
        """The warnings that `rltui best` would give, if it is the best; else those about it alone."""
        ranking = self.checkpoint_ranking
        if self.best is None or entry.path != self.best.path:
            unread = [] if self._session.loading is None else ["Not every checkpoint has been read yet."]
            return [*unread, *trust.doubts(entry, [entry], [], ranking, None)]
        return self._doubts_about_best

    @cached_property
    def _doubts_about_best(self) -> list[str]:
        assert self.best is not None
        ranking, trials = self.checkpoint_ranking, self.trials
        same = ranking == self.trial_ranking
        leading = (
            self.leader
            if same
            else None
            if ranking.by_play
            else leader(rank_trials(trials, ranking), ranking)
        )
        hidden = len(self._snapshot.trials) - len(trials)
        return [
            *([f"The filter hides {hidden} of the {len(self._snapshot.trials)} trials."] if hidden else []),
            *trust.mixed_environments(trials, ranking),
            *trust.doubts(self.best, self.ranked_checkpoints, trials, ranking, leading),
        ]

    @cached_property
    def _known_checkpoints(self) -> dict[Trial, list[RankedCheckpoint]]:
        basis = (self.checkpoint_ranking, self._session.played)
        known: dict[Trial, list[RankedCheckpoint]] = self._memo.kept("checkpoints", basis, dict)
        for outdated in known.keys() - set(self._snapshot.trials):
            del known[outdated]
        return known

    def _ranking(self, of: str, criterion: Criterion) -> Ranking:
        try:
            return choose_ranking(self._snapshot, criterion.metric, criterion.mode, criterion.scope)
        except Error as error:
            self.errors[of] = error
            return Ranking(None, None, criterion.scope)
