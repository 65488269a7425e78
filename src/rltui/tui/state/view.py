"""What follows from a snapshot and the user's choices: rankings, the filter's trials, the best checkpoint.

It knows no widget. Work is kept per trial for as long as the trial is the same object.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from rltui.analysis.pick import trust
from rltui.analysis.ranking.rank import (
    RankedCheckpoint,
    RankedTrial,
    Ranking,
    Scope,
    checkpoints_in_order,
    choose_ranking,
    in_order,
    leader,
    needs_history,
    rank_checkpoints,
    rank_trials,
    value_of,
)
from rltui.analysis.ranking.selection import Fields, find_trial
from rltui.model.errors import Error
from rltui.model.experiment import Mode, Snapshot, Trial
from rltui.views.tables.trials import TrialColumn, by_environment, shortener, trial_columns

if TYPE_CHECKING:
    from rltui.userdata.evaluations import Played

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Criterion:
    """A ranking as the user asked for it. What it means can change as rows arrive."""

    metric: str | None = None
    mode: Mode | None = None
    scope: Scope = "last"


class Basis(NamedTuple):
    """All that a view is made from."""

    snapshot: Snapshot
    loaded: bool
    only_trial: str | None
    filter: str
    trial_criterion: Criterion
    checkpoint_criterion: Criterion
    played: Mapping[str, Played]
    marks: tuple[str, ...]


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
    """Each part is worked out when first asked for. `memo` carries over what an earlier view knew."""

    def __init__(self, basis: Basis, memo: Memo) -> None:
        self.errors: dict[str, Error] = {}
        """Why the filter or a ranking cannot be applied as asked."""
        self._basis = basis
        self._memo = memo
        self._snapshot = basis.snapshot

    @classmethod
    def of(cls, basis: Basis, memo: Memo) -> View:
        return memo.kept("view", basis, lambda: cls(basis, memo))

    def prepare(self) -> None:
        """Do now what takes a pass over every trial."""
        _ = self.table_rows, self.table_columns, self.leader, self.by_key, self.best

    @cached_property
    def trial_ranking(self) -> Ranking:
        return self._ranking("trials", self._basis.trial_criterion)

    @cached_property
    def checkpoint_ranking(self) -> Ranking:
        criterion = self._basis.checkpoint_criterion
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
        basis, trials = self._basis, self._snapshot.trials
        try:
            if basis.only_trial is not None and trials:
                trials = (find_trial(trials, basis.only_trial),)
            if basis.filter and trials:
                return list(filter(self.fields.expression(basis.filter), trials))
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
        marks = self._basis.marks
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
    def _everyone(self) -> list[RankedTrial]:
        """Best first, whatever the filter."""
        return self._memo.kept("ranked", self._ranked_from, self._rank_everyone)

    @property
    def _ranked_from(self) -> object:
        return self._snapshot, self.trial_ranking, self._basis.loaded

    @cached_property
    def _unread(self) -> set[Trial]:
        """Those whose value has to wait for more of their rows."""
        trials = () if self._basis.loaded else self._snapshot.trials
        return self._memo.kept(
            "unread", self._ranked_from, lambda: {t for t in trials if needs_history(t, self.trial_ranking)}
        )

    @cached_property
    def ranked_trials(self) -> Sequence[RankedTrial]:
        return self.narrowed(self._everyone)

    @cached_property
    def table_rows(self) -> Sequence[RankedTrial]:
        """Whatever the filter."""
        return self._memo.kept("rows", self._ranked_from, lambda: by_environment(self._everyone))

    @cached_property
    def table_columns(self) -> Sequence[TrialColumn]:
        trials, ranking = self._snapshot.trials, self.trial_ranking
        basis = (self._snapshot, ranking)
        return self._memo.kept("columns", basis, lambda: trial_columns(trials, ranking, self.name))

    def _rank_everyone(self) -> list[RankedTrial]:
        ranking = self.trial_ranking
        known: dict[Trial, RankedTrial] = self._memo.kept("values", ranking, dict)
        read = (trial for trial in self._snapshot.trials if trial not in self._unread)
        values = {trial: known.get(trial) or value_of(trial, ranking) for trial in read}
        known.clear()
        known.update(values)
        unranked = (RankedTrial(trial, None, None) for trial in self._unread)
        return in_order([*values.values(), *unranked], ranking)

    @cached_property
    def leader(self) -> RankedTrial | None:
        """None while an unread trial could be ahead."""
        if not self._unread.isdisjoint(self._shown):
            return None
        first = next((entry for entry in self._everyone if entry.trial in self._shown), None)
        return leader([first] if first else [], self.trial_ranking)

    def checkpoints_of(self, trial: Trial) -> list[RankedCheckpoint]:
        """Best first."""
        known = self._known_checkpoints
        if trial not in known:
            known[trial] = rank_checkpoints([trial], self.checkpoint_ranking, self._basis.played)
        return known[trial]

    @cached_property
    def ranked_checkpoints(self) -> list[RankedCheckpoint]:
        entries = (entry for trial in self.trials for entry in self.checkpoints_of(trial))
        return checkpoints_in_order(entries, self.checkpoint_ranking)

    @cached_property
    def best(self) -> RankedCheckpoint | None:
        """None until every checkpoint has been read, since any of them could be better."""
        if not self._basis.loaded or not self.checkpoint_ranking.decided:
            return None
        basis = (self._snapshot, self.checkpoint_ranking, self._basis.played)
        heads = self._memo.kept("heads", basis, self._rank_each_trials_best)
        return next(
            (entry for entry in heads if entry.trial in self._shown and entry.value is not None), None
        )

    def _rank_each_trials_best(self) -> list[RankedCheckpoint]:
        heads = (self.checkpoints_of(trial)[0] for trial in self._snapshot.trials if trial.checkpoints)
        return checkpoints_in_order(heads, self.checkpoint_ranking)

    def by_training(self, trials: Sequence[Trial]) -> list[RankedCheckpoint]:
        """Ranked by a metric of the rows even after a race, which says nothing of those that did not play."""
        return rank_checkpoints(trials, self.curve_ranking, self._basis.played)

    def doubts(self, entry: RankedCheckpoint) -> list[str]:
        """The warnings that `rltui best` would give, if it is the best; else those about it alone."""
        ranking = self.checkpoint_ranking
        if self.best is None or entry.path != self.best.path:
            unread = [] if self._basis.loaded else ["Not every checkpoint has been read yet."]
            return [*unread, *trust.doubts(entry, [entry], [], ranking, None)]
        return self._doubts_about_best

    @cached_property
    def _doubts_about_best(self) -> list[str]:
        assert self.best is not None
        ranking, trials = self.checkpoint_ranking, self.trials
        hidden = len(self._snapshot.trials) - len(trials)
        return [
            *([f"The filter hides {hidden} of the {len(self._snapshot.trials)} trials."] if hidden else []),
            *trust.mixed_environments(trials, ranking),
            *trust.doubts(self.best, self.ranked_checkpoints, trials, ranking, self._leader_by(ranking)),
        ]

    def _leader_by(self, ranking: Ranking) -> RankedTrial | None:
        if ranking == self.trial_ranking:
            return self.leader
        return None if ranking.by_play else leader(rank_trials(self.trials, ranking), ranking)

    @cached_property
    def _known_checkpoints(self) -> dict[Trial, list[RankedCheckpoint]]:
        basis = (self.checkpoint_ranking, self._basis.played)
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
