"""What follows from a snapshot and the user's choices: rankings, the filter's trials, the best checkpoint.

It knows no widget. Work is kept per trial for as long as the trial is the same object.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from rltui.analysis.pick.candidates import Candidates, find_candidates
from rltui.analysis.pick.picker import Pick, pick_checkpoint
from rltui.analysis.pick.rule import Rule
from rltui.analysis.pick.warnings import about_checkpoint
from rltui.analysis.ranking.rank import (
    Criterion,
    RankedCheckpoint,
    RankedTrial,
    Ranking,
    in_order,
    leader,
    needs_history,
    rank_checkpoints,
    value_of,
)
from rltui.analysis.ranking.selection import Fields, find_trial
from rltui.model.errors import Error
from rltui.model.experiment import Snapshot, Trial
from rltui.userdata.played import StoredResults
from rltui.views.tables.trials import TrialColumn, by_environment, shortener, trial_columns

Result = TypeVar("Result")


class Basis(NamedTuple):
    """All that a view is made from."""

    snapshot: Snapshot
    loaded: bool
    only_trial: str | None
    filter: str
    filter_was_given: bool
    """Whether the filter is the command line's `--where`, which needs no reminder."""
    filter_criterion: Criterion
    """What `value` and `best` mean in the filter."""
    rule: Rule
    stored: StoredResults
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
        self._picks: dict[bool, Pick] = {}

    @classmethod
    def of(cls, basis: Basis, memo: Memo) -> View:
        return memo.kept("view", basis, lambda: cls(basis, memo))

    def prepare(self) -> None:
        """Do now what takes a pass over every trial."""
        _ = self.table_rows, self.table_columns, self.leader, self.by_key, self.best

    @cached_property
    def trial_ranking(self) -> Ranking:
        return self._ranking("trials", self._basis.rule.trials)

    @cached_property
    def checkpoint_ranking(self) -> Ranking:
        ranking = self._ranking("checkpoints", self._basis.rule.checkpoints)
        return self._candidates.ranking if ranking.by_play else ranking  # stored results give its mode

    @cached_property
    def curve_ranking(self) -> Ranking:
        """The checkpoints' ranking where it has a curve."""
        return self.trial_ranking if self.checkpoint_ranking.by_play else self.checkpoint_ranking

    @cached_property
    def fields(self) -> Fields:
        return Fields(self._snapshot, self._ranking("filter values", self._basis.filter_criterion))

    @cached_property
    def trials(self) -> Sequence[Trial]:
        """Those that the filter lets through. One that cannot be applied lets none through."""
        basis, trials = self._basis, self._snapshot.trials
        try:
            if basis.only_trial is not None and trials:
                trials = (find_trial(trials, basis.only_trial),)
            if basis.filter and trials:
                return list(filter(self.fields.condition(basis.filter), trials))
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

    @cached_property
    def ranked_checkpoints(self) -> list[RankedCheckpoint]:
        """The checkpoints of all shown trials, best first."""
        return self._candidates.ranked

    def checkpoints_of(self, trial: Trial) -> list[RankedCheckpoint]:
        """Return one trial's checkpoints, best first."""
        return self._ranked([trial], self._basis.rule.checkpoints).ranked

    def by_training(self, trials: Sequence[Trial]) -> list[RankedCheckpoint]:
        """Rank by a metric of the rows even after a race, which says nothing of those that did not play."""
        rule = self._basis.rule
        criterion = rule.trials if self.checkpoint_ranking.by_play else rule.checkpoints
        return self._ranked(trials, criterion).ranked

    def pick(self, *, trial_first: bool = False) -> Pick:
        """Return what `rltui best` picks with the same options. Raises `Error` if that is nothing."""
        if not self.trials and "filter" in self.errors:
            raise self.errors["filter"]
        if trial_first not in self._picks:
            rule = self._basis.rule
            rule = dataclasses.replace(rule, trial_first=trial_first or rule.trial_first)
            self._picks[trial_first] = pick_checkpoint(self._snapshot, self.trials, rule, self._basis.stored)
        return self._picks[trial_first]

    @cached_property
    def best(self) -> RankedCheckpoint | None:
        """The pick, or None until every checkpoint has been read, since any of them could be better."""
        with suppress(Error):
            return self.pick().entry if self._basis.loaded else None
        return None

    def warnings_for(self, entry: RankedCheckpoint) -> list[str]:
        """Return the picker's warnings if it picked this checkpoint, else those about it alone."""
        if not self._basis.loaded:
            return ["Not every checkpoint has been read yet.", *about_checkpoint(entry)]
        for trial_first in (False, True):
            with suppress(Error):
                if (pick := self.pick(trial_first=trial_first)).entry.path == entry.path:
                    return [*self._filter_reminder(), *pick.warnings]
        return about_checkpoint(entry)

    def _filter_reminder(self) -> list[str]:
        total = len(self._snapshot.trials)
        hidden = total - len(self.trials)
        needed = hidden and not self._basis.filter_was_given
        return [f"The filter hides {hidden} of the {total} trials."] if needed else []

    @cached_property
    def _candidates(self) -> Candidates:
        return self._ranked(self.trials, self._basis.rule.checkpoints)

    def _ranked(self, trials: Sequence[Trial], criterion: Criterion) -> Candidates:
        try:
            return find_candidates(self._snapshot, trials, Rule(criterion), self._basis.stored)
        except Error:  # the metric has no row yet, so the checkpoints are listed unscored
            unranked = Ranking(None, None)
            return Candidates(rank_checkpoints(trials, unranked), unranked, trials)

    def _ranking(self, of: str, criterion: Criterion) -> Ranking:
        try:
            return criterion.ranking(self._snapshot)
        except Error as error:
            self.errors[of] = error
            return Ranking(None, None, criterion.scope)
