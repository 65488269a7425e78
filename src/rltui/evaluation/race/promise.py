"""Judges how likely each checkpoint is to play best, from its training score, logged evaluation and play.

Promise is the value under the ranking. If that is the training return, logged evaluation counts twice as much
beside it. An unscored checkpoint takes the promise of the one before it. Earlier play corrects the promise,
or if it is in other units only reorders those that played. If nothing ranks the checkpoints, each trial's
newest come first.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rltui.analysis.ranking.metric import LOGGED_EVALUATION
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking, scored
from rltui.evaluation.race.candidates import Candidate, spread
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from rltui.model import metrics
from rltui.model.numbers import Floats
from rltui.userdata.evaluations import stored_results
from rltui.userdata.played import Played, played_among
from rltui.userdata.records import RETURN

_EVALUATION_WEIGHT = 2 / 3  # Logged evaluation is closer to greedy play than the training return is.
_EPISODES_LIKE_TRAINING = 5  # This many played episodes count as much as all that training logged.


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
    """Choose the `count` checkpoints that are most likely to play best, in their order. It reads files."""
    if count >= len(entries) or ranking.by_play:
        return list(entries[:count])
    promise = _promise(entries, ranking)
    earlier = _played_before([entry.path for entry in entries], settings)
    played = [(place, earlier[entry.path]) for place, entry in enumerate(entries) if entry.path in earlier]
    sign = 1 if settings.mode == "max" else -1
    played.sort(key=lambda pair: (-sign * pair[1].score, pair[1].behind))
    places = [place for place, _ in played]
    if not np.ptp(promise):  # the best so far goes first, since nothing else tells them apart
        first = [entries[place] for place in places[:1]]
        chosen = spread([*first, *(entry for entry in entries if entry not in first)], count)
        return [entry for entry in entries if entry in chosen]
    if played and _is_return(ranking) and settings.score == RETURN and sign == 1 and not settings.command:
        scores, episodes = np.array([(result.score, result.episodes) for _, result in played]).T
        trust = episodes / (episodes + _EPISODES_LIKE_TRAINING)
        promise[places] += trust * (scores - promise[places] - max(_usual_lead(scores, promise[places]), 0))
        promise[places[0]] = max(promise[places[0]], scores[0])
    elif played:
        # In other units, play can only reorder those that have played. The best of them gets a place.
        promise[places] = np.sort(promise[places])[::-1]
        if count > 1:
            promise[places[0]] = math.inf
    return [entries[place] for place in sorted(np.argsort(-promise, kind="stable")[:count].tolist())]


def _usual_lead(scores: Floats, promise: Floats) -> float:
    """Return how much more greedy play scores in general, which must not favour those that had it."""
    return float(np.median(scores - promise)) if len(scores) > 2 else 0.0


def _is_return(ranking: Ranking) -> bool:
    return ranking.metric is not None and ranking.metric.name in metrics.RETURN and ranking.mode == "max"


def _promise(entries: Sequence[RankedCheckpoint], ranking: Ranking) -> Floats:
    """Return what training logged about each checkpoint, as one number in which higher is better."""
    promise = _logged(entries, ranking)
    if _is_return(ranking):
        evaluated = _logged(entries, Ranking(LOGGED_EVALUATION, "max"))
        both = ~np.isnan(promise + evaluated)
        evaluated -= _usual_lead(evaluated[both], promise[both])
        blend = _EVALUATION_WEIGHT * evaluated + (1 - _EVALUATION_WEIGHT) * promise
        promise = np.where(both, blend, np.where(np.isnan(promise), evaluated, promise))
    if np.isnan(promise).all():
        return np.zeros(len(entries))
    return _with_gaps_filled(promise, entries)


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


def _played_before(paths: Sequence[str], settings: EvaluationSettings) -> dict[str, Played]:
    """Return the sound results that are stored under these settings."""
    if not settings.cache:
        return {}
    group = conditions_of(settings, WorkerSetup.of(settings)).group
    results = played_among(stored_results(paths), paths, group)
    return {path: one for path, one in results.items() if one.mode == settings.mode and not one.fault}
