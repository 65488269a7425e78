"""Picks the checkpoint to ship. The commands, the Python API and the TUI all call `pick_checkpoint`."""

from collections.abc import Sequence
from typing import NamedTuple

from rltui.analysis.pick import warnings
from rltui.analysis.pick.candidates import Candidates, Rule, find_candidates, leading_trial
from rltui.analysis.ranking.metric import suggestion
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking, mode_note, undecided
from rltui.analysis.rllib_config import ENVS_PER_RUNNER
from rltui.model import Error, NothingQualifies, Snapshot, Trial
from rltui.model.text import number, plural
from rltui.userdata.played import StoredResults


class NoneScored(NothingQualifies):
    """There are checkpoints, but none has a value to rank it by."""


class NoneSaved(NothingQualifies):
    """The trials saved no checkpoint, so the best one's config is the result."""


class Pick(NamedTuple):
    entry: RankedCheckpoint
    ranking: Ranking
    summary: str
    """One line: the trial, the iteration, the value, and how many checkpoints were scored."""
    warnings: tuple[str, ...]
    """Reasons not to trust the pick."""
    notes: tuple[str, ...]
    """How it was chosen, and what the sources cannot show."""
    peaked: tuple[str, ...] = ()
    """The note that says why it is not in the leading trial, if it is not."""


def pick_checkpoint(snapshot: Snapshot, trials: Sequence[Trial], rule: Rule, stored: StoredResults) -> Pick:
    """Return the checkpoint of these trials that the rule picks, or raise an `Error` that says why none.

    `trials` are those of the snapshot that the user selected. It reads no file.
    """
    candidates = find_candidates(snapshot, trials, rule, stored)
    if rule.latest:
        entry = _newest(candidates)
        about_pick = warnings.about_checkpoint(entry)
    else:
        entry = _best_scored(snapshot, candidates, rule)
        about_pick = warnings.warnings_for(entry, candidates, rule)
    ranking = candidates.ranking
    about_input = [*warnings.unreadable(snapshot, trials), *warnings.mixed_environments(trials, ranking)]
    deciding = rule.trials.ranking(snapshot) if rule.trial_first or rule.latest else ranking
    if len(trials) > 1:
        about_input += one_of_several(deciding, entry.checkpoint.row, trials)
    peaked = [] if rule.latest or ranking.by_play else warnings.peaked_elsewhere(entry, candidates)
    notes = (*candidates.notes, *mode_note(ranking), *warnings.source_notes(snapshot), *peaked)
    return Pick(
        entry, ranking, _summary(entry, candidates), (*about_input, *about_pick), notes, tuple(peaked)
    )


def scored_count(ranked: Sequence[RankedCheckpoint]) -> str:
    """Return "3 of 5 checkpoints scored"."""
    with_value = sum(entry.value is not None for entry in ranked)
    return f"{with_value} of {plural(len(ranked), 'checkpoint')} scored"


def _newest(candidates: Candidates) -> RankedCheckpoint:
    (trial,) = candidates.trials
    by_path = {entry.path: entry for entry in candidates.ranked}
    for checkpoint in reversed(trial.checkpoints or ()):
        if checkpoint.path in by_path:
            return by_path[checkpoint.path]
    raise NothingQualifies(f"The best trial, {trial.id}, has no complete checkpoint.")


def _best_scored(snapshot: Snapshot, candidates: Candidates, rule: Rule) -> RankedCheckpoint:
    ranked, ranking, trials = candidates.ranked, candidates.ranking, candidates.trials
    has_rows = any(len(trial.history) for trial in trials)
    if has_rows and (error := undecided(ranking, snapshot)):
        raise error
    if ranked and ranked[0].value is not None and ranking.decided:
        return ranked[0]
    has_no = f"The best trial, {trials[0].id}, has no" if rule.trial_first else "There is no"
    unreadable = " ".join(warnings.unreadable(snapshot, trials)[:2])
    if not ranked:
        cause = f"{has_no} complete checkpoint."
        try:
            leader, (leads, *_) = leading_trial(snapshot, trials, rule)
        except Error:
            only = trials[0] if len(trials) == 1 else None
            raise NothingQualifies(cause, unreadable or _why_none(snapshot, trials, only)) from None
        cause = cause if rule.trial_first else f"{cause} {leads}"
        advice = " ".join(one_of_several(ranking)) or unreadable or _why_none(snapshot, trials, leader)
        if not leader.config:
            raise NothingQualifies(cause, advice)
        raise NoneSaved(cause, f"`rltui best --config` prints its config. {advice}")
    name = ranking.metric.name if ranking.metric else "any metric"
    cause = f"none of the {len(ranked)} was saved at a finite value of {name}"
    advice = "Take the newest with `rltui best --latest`, or race them with `rltui eval --top all`."
    if ranking.by_play:
        cause = f"none of the {len(ranked)} has been played"
        if any(entry.discarded for entry in ranked):
            cause += ", apart from results that failed or are outdated"
    elif has_rows and ranking.metric and name not in snapshot.metric_names:
        advice = suggestion(name, snapshot.metric_names)
    missing_rows = warnings.missing_rows(trials) if has_rows else []
    advice = " ".join(filter(None, [unreadable, *missing_rows, advice]))
    raise NoneScored(f"{has_no} scored checkpoint: {cause}.", advice)


def _why_none(snapshot: Snapshot, trials: Sequence[Trial], leader: Trial | None) -> str:
    if lost := sum(len(trial.lost_checkpoints) for trial in trials):
        return f"{plural(lost, 'checkpoint')} that Ray recorded cannot be found here."
    if not any(len(trial.history) for trial in trials):
        return "No trial has reported a result; `rltui doctor` may say why."
    if leader is not None:
        if path := leader.logged_checkpoint:
            return f"The log last names {path} for it. To rank its checkpoints, give the run's own folder."
        if (last := leader.history.last) is not None and (path := last.text("checkpoint_path")):
            return f"Its last result names {path}, but no run of Ray Train is there or with the experiment."
    if all(trial.path is None for trial in trials) or warnings.source_notes(snapshot):
        return "If the run saved some, give the experiment's own folder."
    # Tune refuses `checkpoint_frequency` for a function.
    if any(name in trial.config for trial in trials for name in ENVS_PER_RUNNER):
        return "To save checkpoints, set CheckpointConfig(checkpoint_frequency=...)."
    return "To save checkpoints, pass one to `report`, or write `save_checkpoint` in a Trainable class."


def _summary(pick: RankedCheckpoint, candidates: Candidates) -> str:
    checkpoint, ranking, metric = pick.checkpoint, candidates.ranking, candidates.ranking.metric
    parts = [f"trial {pick.trial.id}"]
    if checkpoint.iteration is not None:
        guessed = " (a guess)" if checkpoint.evidence == "guess" else ""
        parts.append(f"iteration {checkpoint.iteration}{guessed}")
    if metric is None or pick.value is None:
        return f"{', '.join(parts)}, unscored; {scored_count(candidates.ranked)}"
    played = pick.played if ranking.by_play else None
    episodes = played.episodes if played else metric.episodes(checkpoint.row, pick.trial.config)
    behind = "" if episodes is None else f" over {plural(episodes, 'episode')}"
    how = f" ({played.label})" if played else ""
    parts.append(f"{metric.name} {number(pick.value)} ({ranking.mode}){behind}{how}")
    ties = sum(other.value == pick.value for other in candidates.ranked) - 1
    tied = f"; tied with {plural(ties, 'other')}" if ties else ""
    return f"{', '.join(parts)}; {scored_count(candidates.ranked)}{tied}"
