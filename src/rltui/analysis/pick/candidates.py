"""What the user asked the picker for, and the checkpoints that it chooses among."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from rltui.analysis.ranking import rank
from rltui.analysis.ranking.rank import Criterion, RankedCheckpoint, RankedTrial, Ranking
from rltui.model import NothingQualifies, Snapshot, Trial
from rltui.model.text import number
from rltui.storage import join, parent_of
from rltui.userdata.played import StoredResults, played_among


class GivenPaths(NamedTuple):
    """The paths that the user opened, and those among them that are checkpoints."""

    paths: tuple[str, ...] = ()
    checkpoints: tuple[str, ...] = ()

    def include(self, path: str) -> bool:
        """Return whether this checkpoint was asked for.

        Opening a checkpoint reads its whole trial, but does not ask for the trial's other checkpoints.
        """
        if not self.checkpoints or path in self.checkpoints:
            return True
        if path.startswith(tuple(join(folder, "") for folder in self.paths)):
            return True
        # A state file or a log also stands for trials, which do not lie under its path.
        has_other_paths = len(set(self.checkpoints)) < len(self.paths)
        return has_other_paths and parent_of(path) not in map(parent_of, self.checkpoints)


class Rule(NamedTuple):
    """How to pick a checkpoint."""

    checkpoints: Criterion = Criterion()
    trials: Criterion = Criterion()
    trial_first: bool = False
    """Pick the best trial by `trials`, and then one of its checkpoints."""
    latest: bool = False
    """Take the best trial's newest checkpoint, scored or not."""
    given: GivenPaths = GivenPaths()


@dataclasses.dataclass(frozen=True)
class Candidates:
    ranked: list[RankedCheckpoint]
    """Best first, and the unscored last."""
    ranking: Ranking
    trials: Sequence[Trial]
    """The trials that they were taken from: all that were selected, or only the best one."""
    notes: tuple[str, ...] = ()
    """How the best trial was chosen."""

    @cached_property
    def leader(self) -> RankedTrial | None:
        """The trial with the best last value of the checkpoints' metric."""
        ranking = dataclasses.replace(self.ranking, scope="last")
        return rank.leader(rank.rank_trials(self.trials, ranking), ranking)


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
    ranked = [one for one in rank.rank_checkpoints(trials, ranking, played) if rule.given.include(one.path)]
    return Candidates(ranked, ranking, trials, tuple(notes))


def best_trial(snapshot: Snapshot, trials: Sequence[Trial], rule: Rule) -> tuple[Trial, list[str]]:
    """Return the best trial that still has a folder, and notes on how it was chosen."""
    rank.require_trial_metric(rule.trials.ranking(snapshot))
    on_disk = [trial for trial in trials if trial.path is not None]
    return (on_disk[0], []) if rule.latest and len(on_disk) == 1 else leading_trial(snapshot, on_disk, rule)


def leading_trial(snapshot: Snapshot, trials: Sequence[Trial], rule: Rule) -> tuple[Trial, list[str]]:
    """Return the best of these trials, and notes on how it was chosen."""
    ranking = rank.require_trial_metric(rule.trials.ranking(snapshot))
    if not any(len(trial.history) for trial in trials):
        raise NothingQualifies("No trial has reported a result yet.")
    mode_differs = rule.trials.mode is None and rule.checkpoints.mode is not None
    has_own_metric = rule.trials.metric != rule.checkpoints.metric or mode_differs
    if error := rank.undecided(ranking, snapshot, "--trial-" if has_own_metric else "--"):
        raise error
    assert ranking.metric is not None
    ranked = rank.rank_trials(trials, ranking)
    best = rank.leader(ranked, ranking)
    if best is None:
        cause = f"No trial has a finite value of {ranking.metric.name}."
        raise NothingQualifies(cause, "Try another metric.")
    ties = sum(entry.value == best.value for entry in ranked) - 1
    note = (
        f"Trial {best.trial.id} leads by {ranking.metric.label} ({ranking.mode}, {ranking.scope}) "
        f"with {number(best.value)}{f', tied with {ties} more' if ties else ''}."
    )
    return best.trial, [note, *(rank.mode_note(ranking) if has_own_metric else ())]
