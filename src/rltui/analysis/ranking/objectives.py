"""The Pareto front of a search that had several objectives."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import ge

from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.rank import Ranking, value_of
from rltui.model import Row, Snapshot, Status, Trial
from rltui.model.text import number


def objective_rankings(snapshot: Snapshot) -> list[Ranking]:
    return [Ranking(named(name), mode) for name, mode in snapshot.objectives]


@lru_cache(maxsize=1)
def pareto_front(snapshot: Snapshot) -> Mapping[str, bool]:
    """Map each trial's key to whether it is on the front, or return nothing if there is one objective."""
    rankings = objective_rankings(snapshot)
    return front_of(snapshot.trials, rankings) if rankings else {}


def front_of(trials: Sequence[Trial], rankings: Sequence[Ranking]) -> dict[str, bool]:
    """Map each trial's key to whether no other is as good by every ranking and better by one."""
    points = {
        trial.key: tuple(ranking.goodness(value_of(trial, ranking).value) for ranking in rankings)
        for trial in trials
        if trial.status is not Status.ERROR and trial.replaced_by is None
    }
    front: set[tuple[float, ...]] = set()
    # In this order, a point comes after every point that beats it.
    for point in sorted(set(points.values()), reverse=True):
        if -math.inf not in point and not any(all(map(ge, better, point)) for better in front):
            front.add(point)
    return {trial.key: points.get(trial.key) in front for trial in trials}


def one_of_several(ranking: Ranking, row: Row | None = None, trials: Sequence[Trial] = ()) -> list[str]:
    """Warn if the user did not choose the objective that ranks, and say how this row does on the others."""
    if ranking.metric is None or not ranking.metric_is_arbitrary:
        return []
    listed = ", ".join(f"{name} {mode}" for name, mode in ranking.objectives)
    sentences = [
        f"The search had {len(ranking.objectives)} objectives ({listed}), "
        f"and only {ranking.metric.name} ranks here.",
        *_on_the_others(ranking, row, trials),
        "Name one with --metric; `rltui ls` marks the Pareto front.",
    ]
    return [" ".join(sentences)]


def _on_the_others(ranking: Ranking, row: Row | None, trials: Sequence[Trial]) -> Iterator[str]:
    for name, mode in ranking.objectives:
        other = Ranking(named(name), mode)
        if other.metric == ranking.metric or (own := named(name).of(row)) is None:
            continue
        values = [value for trial in trials if (value := value_of(trial, other).value) is not None]
        if better := [value for value in values if other.goodness(value) > other.goodness(own)]:
            is_worst = all(other.goodness(value) >= other.goodness(own) for value in values)
            place = "the worst" if is_worst else f"behind {len(better)}"
            best = number(max(better, key=other.goodness))
            yield f"On {name} the pick is {place} of {len(values)} trials, with {number(own)} against {best}."
