"""Finds the checkpoints that can be deleted, for `checkpoints --beyond`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rltui.analysis.ranking.rank import RankedCheckpoint, best_by_play, choose_ranking, rank_checkpoints
from rltui.model import Snapshot, Status, Trial
from rltui.storage import is_url
from rltui.userdata.played import StoredResults, played_among


def spare_checkpoints(
    snapshot: Snapshot, ranked: Sequence[RankedCheckpoint], keep: int, stored: StoredResults
) -> tuple[list[RankedCheckpoint], Counter[str]]:
    """Return those outside each trial's best `keep` and its latest, and count by reason those held back.

    Each of a trial's Ray Train runs keeps its own best and latest.
    One that is unscored, or scored by a guess, may be the best, so it is never returned.
    """
    winners = _race_winners(ranked, stored)
    may_continue = {t.experiment.path for t in snapshot.trials if t.experiment.live or t.may_be_resumed}
    linked = _linked_checkpoints(snapshot)
    may_resume = {run for t in snapshot.trials if t.status is not Status.TERMINATED for run in t.train_runs}
    saved = [(trial, checkpoint) for trial in snapshot.trials for checkpoint in trial.checkpoints or ()]
    users = Counter(checkpoint.path for _, checkpoint in saved)
    latest = {(trial.key, checkpoint.train_run): checkpoint.path for trial, checkpoint in saved}
    places: Counter[tuple[str, str | None]] = Counter()
    held_back: Counter[str] = Counter()
    spare = []
    for entry in ranked:
        trial, checkpoint = entry.trial, entry.checkpoint
        if entry.value is None or checkpoint.row is None or checkpoint.evidence == "guess":
            continue
        series = trial.key, checkpoint.train_run
        places[series] += 1
        if places[series] <= keep or entry.path == latest.get(series):
            continue
        if entry.path in winners:
            held_back["scored best when played"] += 1
        elif linked and os.path.realpath(entry.path) in linked:
            held_back["a symlink in the experiment points to"] += 1
        elif trial.experiment.population_based and trial.experiment.path in may_continue:
            held_back["PBT may restore another trial from"] += 1
        elif trial.experiment.num_to_keep and trial.may_be_resumed:
            # Deleting one of these makes Ray's counter slip, now or after a restore.
            # It then overwrites a kept checkpoint.
            held_back["Ray is tracking for num_to_keep"] += 1
        elif not may_resume.isdisjoint(trial.train_runs):
            # Train records no end, and refuses to resume a run if any checkpoint that it lists is gone.
            held_back["Ray Train needs in order to resume the run"] += 1
        elif checkpoint.train_run and not (checkpoint.train_run in trial.train_runs and len(trial.history)):
            held_back["may belong to a Ray Train run outside the trial"] += 1
        elif users[entry.path] > 1:
            held_back["another trial also uses"] += 1
        elif entry.path in _needed_to_restore(trial):
            held_back["Tuner.restore may need"] += 1
        else:
            spare.append(entry)
    return spare, held_back


def lists_the_pick(snapshot: Snapshot, listed: Sequence[RankedCheckpoint]) -> list[str]:
    """Warn if the list holds the best by the default ranking, as it can with K = 0 or another metric."""
    ranking = choose_ranking(snapshot)
    if not (listed and ranking.metric and ranking.decided):
        return []
    best = rank_checkpoints(snapshot.trials, ranking)[0]
    if best.value is None or all(entry.path != best.path for entry in listed):
        return []
    return [f"The list holds the best checkpoint by {ranking.metric.label}, which is {best.path}."]


def _linked_checkpoints(snapshot: Snapshot) -> set[str]:
    """Return the targets of the symlinks that lie directly in an experiment's folder or in a trial's."""
    folders = [e.path for e in snapshot.experiments]
    folders += [trial.path for trial in snapshot.trials if trial.path and trial.checkpoints]
    found = (path for folder in folders if not is_url(folder) for path in Path(folder).glob("*"))
    return {os.path.realpath(path) for path in found if path.is_symlink()}


def _race_winners(ranked: Sequence[RankedCheckpoint], stored: StoredResults) -> set[str]:
    """Return the paths of the best checkpoint, and of the one that played most, for each kind of settings."""
    winners: set[str] = set()
    for group in {record.conditions.group for records in stored.values() for record in records}:
        played = played_among(stored, (entry.path for entry in ranked), group)
        played = {path: result for path, result in played.items() if result.fault != "failed"}
        entries = [entry._replace(played=played.get(entry.path)) for entry in ranked]
        # A race of 1.0 did not store its winner, but that one played most, and may not have the best score.
        most = max((result.episodes for result in played.values() if not result.behind), default=0)
        finalists = [entry for entry in entries if entry.played and entry.played.episodes == most]
        winners.update(best.path for best in map(best_by_play, (entries, finalists)) if best)
    return winners


def _needed_to_restore(trial: Trial) -> list[str]:
    """Return the checkpoint that the state names, and the newer ones, which it may name at any moment."""
    paths = [checkpoint.path for checkpoint in trial.checkpoints or ()]
    if trial.restore_checkpoint not in paths:
        # A running trial's first checkpoints come before the state names any.
        return paths if trial.status.unfinished and trial.restore_checkpoint is None else []
    first = paths.index(trial.restore_checkpoint)
    return paths[first:] if trial.status.unfinished else [paths[first]]
