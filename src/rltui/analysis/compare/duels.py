"""Scores the trials of an early-stopped sweep without the bias that stopping brings.

Last values come from different lengths of training, and ASHA lets the first trials run on however bad they
are. So each pair of trials is compared at the last point that both reached, which neither of those affects.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rltui.analysis.compare.budget import Budget, end_of, value_at
from rltui.analysis.compare.seeds import Seed
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Floats

_MOST_LEVELS = 8  # Median stopping can end trials at any iteration, and each level is a pass over the trials.


def duels_won(seeds: Sequence[Seed], ranking: Ranking, budget: Budget) -> Floats:
    """Return how many of the other seeds each seed beats. A tie counts half, and a diverged seed loses."""
    reached = np.array([seed.reached for seed in seeds])
    levels = np.unique(reached)
    if len(levels) > _MOST_LEVELS:
        levels = np.unique(np.quantile(reached, np.linspace(0, 1, _MOST_LEVELS), method="lower"))
    last_level = levels[np.searchsorted(levels, reached, side="right") - 1]
    wins = np.zeros(len(seeds))
    for level in levels.tolist():
        playing = np.flatnonzero(last_level >= level)
        scores = np.array(
            [_score(seeds[at], ranking, replace(budget, amount=level)) for at in playing.tolist()]
        )
        ends_here = last_level[playing] == level
        wins[playing] += np.where(ends_here, _beaten(scores, scores), _beaten(scores, scores[ends_here]))
    return wins


def _score(seed: Seed, ranking: Ranking, budget: Budget) -> float:
    if seed.value is None or seed.reached == budget.amount or end_of(seed.trial, budget.axis) < budget.amount:
        return ranking.goodness(seed.value)
    value = value_at(seed.trial, ranking, budget)[0]
    # A console log may lack that result, but the scheduler let the trial pass there.
    return math.inf if value is None else ranking.goodness(value)


def _beaten(scores: Floats, rivals: Floats) -> Floats:
    ordered = np.sort(rivals)
    return np.asarray((np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2)
