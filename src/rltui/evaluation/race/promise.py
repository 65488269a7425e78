"""Judges how likely each checkpoint is to play best, from its training score, logged evaluation and play."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rltui.analysis.ranking.metric import LOGGED_EVALUATION
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking, best_by_play, scored
from rltui.evaluation.race import beliefs
from rltui.evaluation.race.candidates import Candidate, spread
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import metrics
from rltui.model.numbers import Floats
from rltui.userdata.played import Played
from rltui.userdata.records import RETURN

_EVALUATION_WEIGHT = 2 / 3  # Logged evaluation is closer to greedy play than the training return is.


def with_promise(entries: Sequence[RankedCheckpoint], ranking: Ranking) -> list[Candidate]:
    """Return the checkpoints as candidates for a race, which falls back on their promise if time is short."""
    values = (
        one.value if ranking.by_play else scored(one.trial, one.checkpoint, ranking).value for one in entries
    )
    return [
        replace(Candidate.of(entry.trial, entry.checkpoint, value), promise=promise)
        for entry, value, promise in zip(entries, values, _promise(entries, ranking).tolist(), strict=True)
    ]


def most_promising(
    entries: Sequence[RankedCheckpoint], count: int, ranking: Ranking, settings: EvaluationSettings
) -> list[RankedCheckpoint]:
    """Choose the `count` checkpoints that are most likely to play best, and keep their order."""
    if count >= len(entries) or ranking.by_play:
        return list(entries[:count])
    promise = _promise(entries, ranking)
    entries = [one._replace(played=_comparable(one.played, settings)) for one in entries]
    if not promise.any() and not any(one.played for one in entries):
        return spread(entries, count)
    belief = beliefs.from_means(*_observed(entries, settings), promise)
    hopes = belief.means + np.sqrt(belief.variances)  # one that has not played gets the benefit of the doubt
    chosen = np.argsort(-hopes.round(9), kind="stable")[:count].tolist()
    # One result alone cannot show how play relates to training, so the best so far defends its place.
    if count > 1 and (holder := best_by_play(entries)) and (place := entries.index(holder)) not in chosen:
        last = entries[chosen[-1]]
        bar = scored(last.trial, last.checkpoint, ranking).value
        same_units = _is_return(ranking) and settings.score == RETURN and settings.mode == "max"
        if not same_units or bar is None or (holder.played and holder.played.score >= bar):
            chosen[-1] = place
    return [entries[place] for place in sorted(chosen)]


def _is_return(ranking: Ranking) -> bool:
    return ranking.metric is not None and ranking.metric.name in metrics.RETURN and ranking.mode == "max"


def _promise(entries: Sequence[RankedCheckpoint], ranking: Ranking) -> Floats:
    """Return what training logged about each checkpoint, as one number in which higher is better."""
    promise = _logged(entries, ranking)
    if _is_return(ranking):
        evaluated = _logged(entries, Ranking(LOGGED_EVALUATION, "max"))
        # Greedy play often scores more at every checkpoint, which must not favour those that logged it.
        both = ~np.isnan(promise + evaluated)
        evaluated -= np.median((evaluated - promise)[both]) if both.sum() > 2 else 0.0
        blend = _EVALUATION_WEIGHT * evaluated + (1 - _EVALUATION_WEIGHT) * promise
        promise = np.where(both, blend, np.where(np.isnan(promise), evaluated, promise))
    if np.isnan(promise).all():
        return np.zeros(len(entries))
    return beliefs.standardised(_with_gaps_filled(promise, entries))


def _logged(entries: Sequence[RankedCheckpoint], ranking: Ranking) -> Floats:
    values = (ranking.goodness(scored(entry.trial, entry.checkpoint, ranking).value) for entry in entries)
    return np.array([value if math.isfinite(value) else math.nan for value in values])


def _with_gaps_filled(promise: Floats, entries: Sequence[RankedCheckpoint]) -> Floats:
    """Give an unscored checkpoint the promise of its trial's previous scored one, or else the lowest."""
    filled, latest = promise.copy(), dict[str, float]()
    for place in sorted(range(len(entries)), key=lambda at: entries[at].checkpoint.iteration or 0):
        trial = entries[place].trial.key
        if math.isnan(promise[place]):
            filled[place] = latest.get(trial, np.nanmin(promise))
        latest[trial] = filled[place]
    return filled


def _comparable(played: Played | None, settings: EvaluationSettings) -> Played | None:
    wanted = settings.cache and played and (played.label, played.mode) == (settings.label, settings.mode)
    return played if wanted else None


def _observed(entries: Sequence[RankedCheckpoint], settings: EvaluationSettings) -> tuple[Floats, Floats]:
    """Return each checkpoint's played mean, and its variance, which is infinite if it has not played."""
    results = [entry.played for entry in entries]
    means = np.array([one.mean if one else 0.0 for one in results]) * (1 if settings.mode == "max" else -1)
    unit = np.abs(means).max() or 1.0
    # An interval is about four standard errors wide. The longest results know an episode's noise best.
    known = [one for one in results if one and one.low is not None and one.high is not None]
    noises = [(((one.high or 0) - (one.low or 0)) / unit / 4) ** 2 * one.episodes for one in known]
    noise = np.average(noises, weights=[one.episodes**2 for one in known]) if known else 1.0
    return means / unit, np.array([noise / one.episodes if one else math.inf for one in results])
