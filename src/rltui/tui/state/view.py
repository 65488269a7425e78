"""What is derived from a snapshot and the user's choices: rankings, the filtered trials, the pick."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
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
from rltui.model import text
from rltui.model.errors import Error
from rltui.model.experiment import Snapshot, Trial
from rltui.userdata.played import StoredResults
from rltui.views.tables.trials import TrialColumn, by_environment, shortener, trial_columns

Result = TypeVar("Result")


class ViewInputs(NamedTuple):
    """Everything that a view is computed from."""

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


class Cache:
    """Keeps the last result under each name, until the inputs that it was computed from change."""

    def __init__(self) -> None:
        self._results: dict[str, tuple[object, Any]] = {}

    def get(self, name: str, inputs: object, compute: Callable[[], Result]) -> Result:
        if name not in self._results or self._results[name][0] != inputs:
            self._results[name] = inputs, compute()
        result: Result = self._results[name][1]
        return result


class View:
    """Computes each part on first use. Parts that do not depend on the filter outlive it, in `cache`."""

    def __init__(self, inputs: ViewInputs, cache: Cache) -> None:
        self.inputs = inputs
        self.errors: dict[str, Error] = {}
        """Why the filter or a ranking cannot be applied, under "filter", "trials" or "checkpoints"."""
        self._cache = cache
        self._snapshot = inputs.snapshot
        self._picks: dict[bool, Pick | Error] = {}

    @cached_property
    def trial_ranking(self) -> Ranking:
        return self._ranking("trials", self.inputs.rule.trials)

    @cached_property
    def checkpoint_ranking(self) -> Ranking:
        ranking = self._ranking("checkpoints", self.inputs.rule.checkpoints)
        return self._candidates.ranking if ranking.by_play else ranking  # stored results give its mode

    @cached_property
    def curve_ranking(self) -> Ranking:
        """The ranking to chart checkpoints by. `played` has no curve, so the trials' ranking stands in."""
        return self.trial_ranking if self.checkpoint_ranking.by_play else self.checkpoint_ranking

    @cached_property
    def fields(self) -> Fields:
        return Fields(self._snapshot, self._ranking("filter values", self.inputs.filter_criterion))

    @cached_property
    def trials(self) -> Sequence[Trial]:
        """The trials that match the filter. An invalid filter matches none."""
        inputs, trials = self.inputs, self._snapshot.trials
        try:
            if inputs.only_trial is not None and trials:
                trials = (find_trial(trials, inputs.only_trial),)
            if inputs.filter and trials:
                return list(filter(self.fields.condition(inputs.filter), trials))
        except Error as error:
            self.errors["filter"] = error
            return ()
        return trials

    @cached_property
    def by_key(self) -> dict[str, Trial]:
        return {trial.key: trial for trial in self.trials}

    @cached_property
    def name(self) -> Callable[[Trial], str]:
        return self._cache.get("name", self._snapshot, lambda: shortener(self._snapshot.trials))

    def checkpoint_name(self, entry: RankedCheckpoint) -> str:
        return f"{self.name(entry.trial)} · {text.printable(entry.checkpoint.name)}"

    @cached_property
    def _shown(self) -> set[Trial]:
        return set(self.trials)

    def narrowed(self, entries: Sequence[RankedTrial]) -> Sequence[RankedTrial]:
        """Return the entries whose trials match the filter."""
        if len(self.trials) == len(self._snapshot.trials):
            return entries
        return list(compress(entries, map(self._shown.__contains__, map(attrgetter("trial"), entries))))

    @cached_property
    def _all_ranked(self) -> list[RankedTrial]:
        """All trials, best first, ignoring the filter."""
        return self._cache.get("ranked", self._ranking_inputs, self._rank_all)

    @property
    def _ranking_inputs(self) -> object:
        return self._snapshot, self.trial_ranking, self.inputs.loaded

    @cached_property
    def _unread(self) -> set[Trial]:
        """The trials whose value depends on rows that are not loaded yet."""
        trials = () if self.inputs.loaded else self._snapshot.trials
        return self._cache.get(
            "unread",
            self._ranking_inputs,
            lambda: {t for t in trials if needs_history(t, self.trial_ranking)},
        )

    @cached_property
    def ranked_trials(self) -> Sequence[RankedTrial]:
        return self.narrowed(self._all_ranked)

    @cached_property
    def table_rows(self) -> Sequence[RankedTrial]:
        """All trials in the table's default order, ignoring the filter."""
        return self._cache.get("rows", self._ranking_inputs, lambda: by_environment(self._all_ranked))

    @cached_property
    def table_columns(self) -> Sequence[TrialColumn]:
        trials, ranking = self._snapshot.trials, self.trial_ranking
        return self._cache.get(
            "columns", (self._snapshot, ranking), lambda: trial_columns(trials, ranking, self.name)
        )

    def _rank_all(self) -> list[RankedTrial]:
        ranking = self.trial_ranking
        # A trial that has not changed is the same object, so a live update computes only the new values.
        known: dict[Trial, RankedTrial] = self._cache.get("values", ranking, dict)
        read = (trial for trial in self._snapshot.trials if trial not in self._unread)
        values = {trial: known.get(trial) or value_of(trial, ranking) for trial in read}
        known.clear()
        known.update(values)
        unranked = (RankedTrial(trial, None, None) for trial in self._unread)
        return in_order([*values.values(), *unranked], ranking)

    @cached_property
    def leader(self) -> RankedTrial | None:
        """The best trial that matches the filter, or None while an unread trial could be better."""
        if not self._unread.isdisjoint(self._shown):
            return None
        first = next((entry for entry in self._all_ranked if entry.trial in self._shown), None)
        return leader([first] if first else [], self.trial_ranking)

    @cached_property
    def ranked_checkpoints(self) -> list[RankedCheckpoint]:
        """The checkpoints of all shown trials, best first."""
        return self._candidates.ranked

    def checkpoints_of(self, trial: Trial) -> list[RankedCheckpoint]:
        """Return one trial's checkpoints, best first."""
        return self._ranked([trial], self.inputs.rule.checkpoints).ranked

    def by_training(self, trials: Sequence[Trial]) -> list[RankedCheckpoint]:
        """Rank checkpoints by a training metric, because `played` has no value for those yet to play."""
        rule = self.inputs.rule
        criterion = rule.trials if self.checkpoint_ranking.by_play else rule.checkpoints
        return self._ranked(trials, criterion).ranked

    def with_current_results(self, entry: RankedCheckpoint) -> RankedCheckpoint:
        """Return the same checkpoint of the same state of its trial, with this view's evaluation results."""
        return next((now for now in self.checkpoints_of(entry.trial) if now.path == entry.path), entry)

    def compute_picks(self) -> None:
        """Run the picker for `b` and `B`. This visits every checkpoint, so call it in a thread."""
        rule, stored = self.inputs.rule, self.inputs.stored
        for trial_first in {rule.trial_first, True} if self.inputs.loaded else ():
            try:
                if not self.trials and "filter" in self.errors:
                    raise self.errors["filter"]
                rule = dataclasses.replace(rule, trial_first=trial_first)
                self._picks[trial_first] = pick_checkpoint(self._snapshot, self.trials, rule, stored)
            except Error as error:
                self._picks[trial_first] = error

    def pick(self, *, trial_first: bool) -> Pick:
        """Return what `rltui best` picks with the same options, or raise its error. Needs `compute_picks`."""
        pick = self._picks[trial_first or self.inputs.rule.trial_first]
        if isinstance(pick, Error):
            raise pick
        return pick

    @property
    def best_path(self) -> str | None:
        pick = self._picks.get(self.inputs.rule.trial_first)
        return pick.entry.path if isinstance(pick, Pick) else None

    def warnings_for(self, entry: RankedCheckpoint) -> list[str]:
        """Return the picker's warnings if it picked this checkpoint, else those about it alone."""
        if not self.inputs.loaded:
            return ["Not every checkpoint has been read yet.", *about_checkpoint(entry)]
        for pick in map(self._picks.get, (False, True)):
            if isinstance(pick, Pick) and pick.entry.path == entry.path:
                return [*self._filter_reminder(), *pick.warnings]
        return about_checkpoint(entry)

    def _filter_reminder(self) -> list[str]:
        total = len(self._snapshot.trials)
        hidden = total - len(self.trials)
        needed = hidden and not self.inputs.filter_was_given
        return [f"The filter hides {hidden} of the {total} trials."] if needed else []

    @cached_property
    def _candidates(self) -> Candidates:
        return self._ranked(self.trials, self.inputs.rule.checkpoints)

    def _ranked(self, trials: Sequence[Trial], criterion: Criterion) -> Candidates:
        try:
            return find_candidates(self._snapshot, trials, Rule(criterion), self.inputs.stored)
        except Error:  # the metric has no row yet, so the checkpoints are listed unscored
            unranked = Ranking(None, None)
            return Candidates(rank_checkpoints(trials, unranked), unranked, trials)

    def _ranking(self, of: str, criterion: Criterion) -> Ranking:
        try:
            return criterion.ranking(self._snapshot)
        except Error as error:
            self.errors[of] = error
            return Ranking(None, None, criterion.scope)
