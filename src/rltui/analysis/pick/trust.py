"""How far to trust a picked checkpoint."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Sequence

from rltui.analysis.ranking.environments import distinct_environments
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import RankedCheckpoint, RankedTrial, Ranking, scored
from rltui.model import metrics
from rltui.model.experiment import Trial
from rltui.model.text import number, plural

LOGGED_EVALUATION = Metric(metrics.EVAL_RETURN[0], metrics.EVAL_RETURN[:-1])


def describe(pick: RankedCheckpoint, candidates: Sequence[RankedCheckpoint], ranking: Ranking) -> str:
    """One line: the trial, the iteration, the value, what is behind it, and how many were scored."""
    checkpoint, metric = pick.checkpoint, ranking.metric
    parts = [f"trial {pick.trial.id}"]
    if checkpoint.iteration is not None:
        parts.append(
            f"iteration {checkpoint.iteration}{' (a guess)' if checkpoint.evidence == 'guess' else ''}"
        )
    if metric is not None and pick.value is not None:
        episodes = (
            pick.played.episodes if ranking.by_play and pick.played else metric.episodes(checkpoint.row)
        )
        behind = "" if episodes is None else f" over {plural(episodes, 'episode')}"
        parts.append(f"{metric.name} {number(pick.value)} ({ranking.mode}){behind}")
    else:
        parts.append("unscored")
    line = f"{', '.join(parts)}; {scored_count(candidates)}"
    if ties := sum(other.value == pick.value and other.path != pick.path for other in candidates):
        line += f"; tied with {plural(ties, 'other')}" if pick.value is not None else ""
    return line


def scored_count(candidates: Sequence[RankedCheckpoint]) -> str:
    with_value = sum(entry.value is not None for entry in candidates)
    return f"{with_value} of {plural(len(candidates), 'checkpoint')} scored"


def doubts(
    pick: RankedCheckpoint,
    candidates: Sequence[RankedCheckpoint],
    trials: Sequence[Trial],
    ranking: Ranking,
    leading: RankedTrial | None,
) -> list[str]:
    """`candidates` are those of `trials`, best first; `leading` is the best trial by the same metric."""
    return [
        *_about_the_pick(pick),
        *(_played_less(pick, candidates) if ranking.by_play else ()),
        *about_the_leader(pick, candidates, ranking, leading),
        *([] if ranking.by_play else without_rows(trials)),
        *_better_but_gone(pick, trials, ranking),
        *_evaluation_disagrees(pick, candidates, ranking),
    ]


def mixed_environments(trials: Sequence[Trial], ranking: Ranking) -> list[str]:
    envs = distinct_environments(trial for trial in trials if len(trial.history))
    if len(envs) < 2 or ranking.metric is None:
        return []
    listed = ", ".join(envs[:4]) + (" and more" if len(envs) > 4 else "")
    return [
        f"These trials ran on different environments ({listed}), whose values do not compare. "
        f"Choose one with --where {shlex.quote(f'env == {json.dumps(envs[0])}')}."
    ]


def about_the_leader(
    pick: RankedCheckpoint,
    candidates: Sequence[RankedCheckpoint],
    ranking: Ranking,
    leading: RankedTrial | None,
) -> Iterator[str]:
    if leading is None or pick.value is None:
        return
    own = next((entry for entry in candidates if entry.trial.key == leading.trial.key), None)
    lead = f"The leading trial, {leading.trial.id} ({number(leading.value)}),"
    if own is None:
        yield f"{lead} has no checkpoint."
    elif own.value is None:
        yield f"{lead} has no scored checkpoint."
    elif ranking.goodness(leading.value) > ranking.goodness(pick.value):
        yield f"{lead} has no checkpoint as good: its best scores {number(own.value)}."
    elif own.value != pick.value:
        yield (
            f"{lead} has no checkpoint as good: its best scores {number(own.value)}, "
            f"and {pick.trial.id} peaked at {number(pick.value)} before falling back."
        )


def without_rows(trials: Sequence[Trial]) -> Iterator[str]:
    """Ray copies checkpoints to storage at once, and rows only every 10 s."""
    behind = {t: n for t in trials if t.experiment.producer == "ray" and (n := _newer_than_rows(t))}
    if behind:
        total, names = sum(behind.values()), ", ".join(trial.id for trial in list(behind)[:4])
        advice = (
            "Their rows are still on their way."
            if any(trial.status.unfinished for trial in behind)
            else "If the driver was killed, Ray's temporary folder may have them; see --staging."
        )
        yield (
            f"{plural(total, 'newer checkpoint')} {'has' if total == 1 else 'have'} no rows "
            f"and may be better ({names}{' and more' if len(behind) > 4 else ''}). {advice}"
        )


def _newer_than_rows(trial: Trial) -> int:
    count = 0
    for checkpoint in reversed(trial.checkpoints or ()):
        within_rows = checkpoint.iteration is not None and checkpoint.iteration <= (trial.iteration or 0)
        if checkpoint.row is not None or within_rows:
            break
        count += 1
    return count


def _about_the_pick(pick: RankedCheckpoint) -> Iterator[str]:
    checkpoint, experiment = pick.checkpoint, pick.trial.experiment
    if checkpoint.evidence == "guess" and checkpoint.row is not None:
        yield f"No file records the iteration of {checkpoint.name}, so that and its value are a guess."
    if checkpoint.caveat:
        yield checkpoint.caveat
    if experiment.num_to_keep and experiment.live and pick.trial.status.unfinished:
        yield (
            f"The trial is still running with num_to_keep={experiment.num_to_keep}, "
            "so Ray may delete this checkpoint. Copy it to keep it."
        )


def _played_less(pick: RankedCheckpoint, candidates: Sequence[RankedCheckpoint]) -> Iterator[str]:
    most = max((entry.played.episodes for entry in candidates if entry.played), default=0)
    if pick.played and pick.played.episodes < most:
        yield (
            f"It has played {plural(pick.played.episodes, 'episode')}, and another checkpoint {most}. "
            "It may have failed or dropped out, so race them again before you rely on its lead."
        )


def _better_but_gone(pick: RankedCheckpoint, trials: Sequence[Trial], ranking: Ranking) -> Iterator[str]:
    lost = [scored(trial, checkpoint, ranking) for trial in trials for checkpoint in trial.lost_checkpoints]
    best = max(lost, key=lambda entry: ranking.goodness(entry.value), default=None)
    if best and pick.value is not None and ranking.goodness(best.value) > ranking.goodness(pick.value):
        yield (
            f"A better checkpoint is gone or incomplete: {best.checkpoint.name} of {best.trial.id} "
            f"scored {number(best.value)}."
        )


def _evaluation_disagrees(
    pick: RankedCheckpoint, candidates: Sequence[RankedCheckpoint], ranking: Ranking
) -> Iterator[str]:
    if ranking.metric is None or ranking.metric.name not in metrics.RETURN or ranking.mode != "max":
        return
    logged = Ranking(LOGGED_EVALUATION, "max")
    own = scored(pick.trial, pick.checkpoint, logged).value
    best = max(candidates, key=lambda entry: logged.goodness(LOGGED_EVALUATION.of(entry.checkpoint.row)))
    value = LOGGED_EVALUATION.of(best.checkpoint.row)
    if logged.goodness(value) > logged.goodness(own):
        against = "the pick was not evaluated" if own is None else f"the pick's is {number(own)}"
        yield (
            f"Logged evaluation prefers {best.checkpoint.name} of {best.trial.id} "
            f"({number(value)}; {against}). Rank by eval_return, or race them."
        )
