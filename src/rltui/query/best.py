"""The checkpoint to ship."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from rltui.analysis.pick import trust
from rltui.analysis.ranking.metric import suggestion
from rltui.analysis.ranking.rank import RankedCheckpoint, RankedTrial, Ranking, leader, newest_checkpoint
from rltui.model import metrics
from rltui.model.errors import NothingQualifies, ReadError, UsageError
from rltui.model.experiment import Checkpoint, Snapshot, Trial
from rltui.model.text import number, plural
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail


@dataclass(frozen=True)
class Pick:
    entry: RankedCheckpoint
    ranking: Ranking
    summary: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def pick_best(
    reader: Reader, *, latest: bool = False, if_unscored: str = "Take the newest with --latest"
) -> Pick:
    """The best checkpoint of all trials; or, in two steps or with `latest`, one of the best trial's.

    `if_unscored` is the way out that the caller offers when no checkpoint has a score.
    """
    ranking = reader.ranking
    notes: list[str] = []
    chosen: RankedTrial | None = None
    if reader.question.two_step or latest:
        chosen = _best_trial(reader, notes, only_one_needs_no_rank=latest)
    candidates = reader.ranked_checkpoints(chosen.trial if chosen else None)
    ranking = reader.ranking
    trials = [trial for trial in reader.trials() if chosen is None or trial.key == chosen.trial.key]
    if latest:
        newest = newest_checkpoint(trials[0])
        entry = next((c for c in candidates if c.checkpoint is newest), candidates[0] if candidates else None)
        if entry is None:
            raise NothingQualifies(f"The best trial, {trials[0].id}, has no complete checkpoint.")
        doubts = trust.doubts(entry, [entry], [], ranking, None)
    else:
        entry = _best_scored(reader, candidates, trials, chosen is not None, if_unscored)
        by_last = dataclasses.replace(ranking, scope="last")
        named = reader.named_checkpoints
        leading = (
            None if chosen or ranking.by_play or named else leader(reader.ranked_trials(by_last), by_last)
        )
        doubts = trust.doubts(entry, candidates, [] if named else trials, ranking, leading)
    warnings = [*reader.warnings(), *trust.mixed_environments(reader.trials(), ranking), *doubts]
    summary = trust.describe(entry, candidates, ranking)
    return Pick(entry, ranking, summary, tuple(warnings), (*notes, *mode_note(ranking), *reader.notes()))


def candidates_of(reader: Reader, *, played: bool = False) -> list[RankedCheckpoint]:
    """The checkpoints that `pick_best` chooses among, best first."""
    chosen = _best_trial(reader, [], only_one_needs_no_rank=False).trial if reader.question.two_step else None
    return reader.ranked_checkpoints(chosen, played=played)


def confirm(entry: RankedCheckpoint, staging: str | None = None) -> None:
    """Read the disk afresh before an export. Raises if the checkpoint is gone or is no longer the same."""
    try:
        trials = Reader(Question((entry.trial.path or entry.path,), staging)).trials(Detail.CHECKPOINTS)
    except ReadError:
        trials = []
    now = next((c for trial in trials for c in trial.checkpoints or () if c.path == entry.path), None)
    if now is None:
        raise NothingQualifies(
            f"{entry.path} is gone or incomplete.", "Ray may have pruned it; choose another."
        )
    if _overwritten(entry.checkpoint, now):
        raise NothingQualifies(f"{entry.path} has been overwritten.", "Check its new score and choose again.")


def _overwritten(before: Checkpoint, after: Checkpoint) -> bool:
    if None not in (before.iteration, after.iteration) and before.iteration != after.iteration:
        return True
    if before.row is None:
        return False
    if after.row is None:
        return True
    # A timestamp is in whole seconds, so the time trained tells quick repeats apart.
    stamp, stamp_now = before.row.finite(metrics.TIMESTAMP), after.row.finite(metrics.TIMESTAMP)
    times = {row.finite(metrics.TIME_TOTAL) for row in (before.row, after.row)}
    return stamp not in (None, stamp_now) or len(times) > 1


def mode_note(ranking: Ranking) -> list[str]:
    if not ranking.mode_is_implied or ranking.metric is None or ranking.by_play:
        return []
    return [f"No mode is recorded for {ranking.metric.label}; its name implies --mode {ranking.mode}."]


def undecided(ranking: Ranking, snapshot: Snapshot, prefix: str = "--") -> UsageError | None:
    """What the user must add before anything can be ranked."""
    if ranking.metric is None:
        own = [name for name in snapshot.metric_names if name not in metrics.BOOKKEEPING]
        advice = f"Add {prefix}metric" + (f", such as {', '.join(own[:5])}." if own else ".")
        return UsageError("No metric is recorded, and none is the obvious one.", advice)
    if ranking.mode is None:
        cause = f"It is not clear whether more {ranking.metric.name} is better."
        return UsageError(cause, f"Add {prefix}mode max or {prefix}mode min.")
    return None


def _best_trial(reader: Reader, notes: list[str], *, only_one_needs_no_rank: bool) -> RankedTrial:
    ranking = reader.trial_ranking
    # A trial whose folder is gone has nothing to offer.
    ranked = [entry for entry in reader.ranked_trials(ranking) if entry.trial.path is not None]
    if only_one_needs_no_rank and len(ranked) == 1:
        return ranked[0]
    if not any(len(entry.trial.history) for entry in ranked):
        raise NothingQualifies("No trial has reported a result yet.")
    if error := undecided(ranking, reader.snapshot, "--trial-" if reader.question.trial_metric else "--"):
        raise error
    assert ranking.metric is not None
    best = leader(ranked, ranking)
    if best is None:
        raise NothingQualifies(
            f"No trial has a finite value of {ranking.metric.name}.", "Try another metric."
        )
    ties = sum(entry.value == best.value for entry in ranked) - 1
    notes.append(
        f"Trial {best.trial.id} leads by {ranking.metric.label} ({ranking.mode}, {ranking.scope}) "
        f"with {number(best.value)}{f', tied with {ties} more' if ties else ''}."
    )
    notes += mode_note(ranking) if reader.question.trial_metric else []
    return best


def _best_scored(
    reader: Reader, candidates: list[RankedCheckpoint], trials: list[Trial], within_one: bool, way_out: str
) -> RankedCheckpoint:
    ranking = reader.ranking
    has_rows = any(len(trial.history) for trial in trials)
    if has_rows and (error := undecided(ranking, reader.snapshot)):
        raise error
    if candidates and candidates[0].value is not None and ranking.decided:
        return candidates[0]
    owner = f"The best trial, {trials[0].id}, has no" if within_one else "There is no"
    unread = " ".join(reader.warnings(trials)[:2])
    if not candidates:
        lost = sum(len(trial.lost_checkpoints) for trial in trials)
        if lost:
            advice = f"{plural(lost, 'checkpoint')} that Ray recorded cannot be found here."
        elif not has_rows:
            advice = "No trial has reported a result; `rltui doctor` may say why."
        elif all(trial.path is None for trial in trials) or reader.notes():
            advice = "If the run saved some, give the experiment's own folder."
        else:
            advice = (
                "Save some with CheckpointConfig(checkpoint_frequency=...) or tune.report(checkpoint=...)."
            )
        raise NothingQualifies(f"{owner} complete checkpoint.", unread or advice)
    name = ranking.metric.name if ranking.metric else "any metric"
    advice = f"{way_out}, or let them play: rltui eval --top all."
    if has_rows and ranking.metric and name not in reader.snapshot.metric_names and not ranking.by_play:
        advice = suggestion(name, reader.snapshot.metric_names)
    raise NothingQualifies(
        f"{owner} scored checkpoint: none of the {len(candidates)} was saved at a finite value of {name}.",
        " ".join(filter(None, [unread, *(trust.without_rows(trials) if has_rows else ()), advice])),
    )
