"""The checkpoints that a rule chooses among, ranked."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from rltui.analysis.pick.rule import Rule
from rltui.analysis.ranking.rank import (
    RankedCheckpoint,
    Ranking,
    leader,
    mode_note,
    rank_checkpoints,
    rank_trials,
    require_trial_metric,
    undecided,
)
from rltui.model.errors import NothingQualifies
from rltui.model.experiment import Snapshot, Trial
from rltui.model.text import number
from rltui.userdata.played import StoredResults, played_among


@dataclass(frozen=True)
class Candidates:
    ranked: list[RankedCheckpoint]
    """Best first, and the unscored last."""
    ranking: Ranking
    trials: Sequence[Trial]
    """The trials that they were taken from: all that were selected, or only the best one."""
    notes: tuple[str, ...] = ()
    """How the best trial was chosen."""


def find_candidates(
    snapshot: Snapshot, trials: Sequence[Trial], rule: Rule, stored: StoredResults
) -> Candidates:
    """Rank the checkpoints of these trials, or of the best of them if the rule picks the trial first."""
    notes: list[str] = []
    if rule.trial_first or rule.latest:
        best, notes = best_trial(snapshot, trials, rule)
        trials = [best]
    paths = (checkpoint.path for trial in trials for checkpoint in trial.checkpoints or ())
    played = played_among(stored, paths)
    ranking = rule.checkpoints.ranking(snapshot)
    if ranking.by_play and rule.checkpoints.mode is None and any(r.mode == "min" for r in played.values()):
        ranking = dataclasses.replace(ranking, mode="min")
    ranked = [entry for entry in rank_checkpoints(trials, ranking, played) if rule.given.include(entry.path)]
    return Candidates(ranked, ranking, trials, tuple(notes))


def best_trial(snapshot: Snapshot, trials: Sequence[Trial], rule: Rule) -> tuple[Trial, list[str]]:
    """Return the best trial that still has a folder, and notes on how it was chosen."""
    ranking = require_trial_metric(rule.trials.ranking(snapshot))
    on_disk = [trial for trial in trials if trial.path is not None]
    if rule.latest and len(on_disk) == 1:
        return on_disk[0], []
    if not any(len(trial.history) for trial in on_disk):
        raise NothingQualifies("No trial has reported a result yet.")
    mode_differs = rule.trials.mode is None and rule.checkpoints.mode is not None
    has_own_metric = rule.trials.metric != rule.checkpoints.metric or mode_differs
    if error := undecided(ranking, snapshot, "--trial-" if has_own_metric else "--"):
        raise error
    assert ranking.metric is not None
    ranked = rank_trials(on_disk, ranking)
    best = leader(ranked, ranking)
    if best is None:
        cause = f"No trial has a finite value of {ranking.metric.name}."
        raise NothingQualifies(cause, "Try another metric.")
    ties = sum(entry.value == best.value for entry in ranked) - 1
    note = (
        f"Trial {best.trial.id} leads by {ranking.metric.label} ({ranking.mode}, {ranking.scope}) "
        f"with {number(best.value)}{f', tied with {ties} more' if ties else ''}."
    )
    return best.trial, [note, *(mode_note(ranking) if has_own_metric else ())]
