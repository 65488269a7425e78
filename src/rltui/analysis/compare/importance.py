"""Estimates which parameters matter, by how much each helps to predict the rank of a held-out trial.

Each parameter gets a free-form curve, so a peak in mid-range counts as much as a trend. Using ranks
keeps one exploded loss from deciding everything, and lets a diverged trial count, in last place.

A parameter's share is the mean of its gain alone and its gain on top of all the others.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress, pairwise
from typing import Any

import numpy as np

from rltui.analysis.compare.budget import Budget
from rltui.analysis.compare.conditions import applicable
from rltui.analysis.compare.duels import duels_won
from rltui.analysis.compare.seeds import Seed
from rltui.analysis.ranking.parameters import identity, is_number
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Floats, Range

_TRIALS_PER_PARAMETER = 5
_TRIALS_TO_TRUST = 10
_MAX_KNOTS = 7
_MAX_CATEGORIES = 24
_NEGLIGIBLE = 0.005  # A share of the variance that shows as 0%, and may be only rounding error.
_PENALTIES = (0.03, 0.3, 3.0)


@dataclass(frozen=True)
class Importance:
    shares: Mapping[str, float] = field(default_factory=dict)
    """Greatest first. They add up to 1, or are all 0 if no parameter predicts anything.

    There are none with fewer than `trials_needed` trials.
    """
    explained: float = 0.0
    """The share of the variance in rank that the parameters predict."""
    trials: int = 0
    trials_needed: int = 0
    """Roughly how many trials are needed for the shares to be reliable."""
    conditional: Mapping[str, int] = field(default_factory=dict)
    """For each parameter that applies to only some of the trials, how many those are."""


def importance(seeds: Sequence[Seed], ranking: Ranking, budget: Budget | None = None) -> Importance:
    seeds = [seed for seed in seeds if seed.outcome in ("counted", "stopped", "diverged")]
    applies = applicable(seeds)
    columns = {
        name: [seed.settings[name] for seed in compress(seeds, used)] for name, used in applies.items()
    }
    columns = {name: values for name, values in columns.items() if len(set(map(identity, values))) > 1}
    columns = {n: v for n, v in columns.items() if len(v) >= min(_TRIALS_PER_PARAMETER, len(seeds))}
    in_each_trial = sum(map(len, columns.values())) / max(len(seeds), 1)
    needed = max(round(_TRIALS_PER_PARAMETER * in_each_trial), _TRIALS_TO_TRUST) if columns else 0
    if len(seeds) < needed or not columns:
        return Importance(trials=len(seeds), trials_needed=needed)
    bases = {name: _zero_elsewhere(_basis(values), applies[name]) for name, values in columns.items()}
    if budget is not None and any(seed.outcome == "stopped" for seed in seeds):
        ranks = _ranks(duels_won(seeds, ranking, budget))
    else:
        worst = math.inf if ranking.mode == "min" else -math.inf
        ranks = _ranks(np.array([worst if seed.value is None else seed.value for seed in seeds]))
    ranks -= ranks.mean()
    if not ranks.any():
        return Importance(dict.fromkeys(bases, 0.0), 0.0, len(seeds), needed)

    # A parameter's fit alone includes the effect of correlated parameters. What it adds to all the others
    # includes none of that. Its share is proportional to the mean of the two.
    together, *without = _held_out_fits(list(bases.values()), ranks)
    alone = [_held_out_fits([basis], ranks)[0] for basis in bases.values()]
    gains = {name: max(alone[at] + (together - without[at]), 0.0) for at, name in enumerate(bases)}
    explained = max(together, *alone)
    if explained < _NEGLIGIBLE:
        return Importance(dict.fromkeys(bases, 0.0), 0.0, len(seeds), needed)
    total = sum(gains.values()) or 1.0
    shares = {name: gains[name] / total for name in sorted(gains, key=lambda name: -gains[name])}
    conditional = {name: len(values) for name, values in columns.items() if len(values) < len(seeds)}
    return Importance(shares, explained, len(seeds), needed, conditional)


def has_log_axis(values: Sequence[float], sampled: Range | None) -> bool:
    """Return whether a parameter's axis is logarithmic: as it was sampled, or else as its values suggest."""
    return sampled.log and min(values) > 0 if sampled else sampled_on_log_scale(values)


def in_axis_order(choices: Mapping[Any, Any]) -> list[Any]:
    """Return the keys of a parameter's choices, with the numbers first and then the rest as text."""
    return sorted(
        choices, key=lambda key: (0, choices[key], "") if is_number(choices[key]) else (1, 0, str(key))
    )


def sampled_on_log_scale(values: Sequence[float]) -> bool:
    """Guess from whether the logarithms are spread more evenly, for a grid or an unknown sampler."""
    distinct = sorted(set(values))
    if len(distinct) < 3 or distinct[0] <= 0 or distinct[-1] < 4 * distinct[0]:
        return False

    def unevenness(places: Sequence[float]) -> float:
        span, gaps = places[-1] - places[0], len(places) - 1
        return sum(abs((place - places[0]) / span - at / gaps) for at, place in enumerate(places))

    return unevenness([math.log(value) for value in distinct]) < unevenness(distinct)


def _ranks(values: Floats) -> Floats:
    """Return ranks scaled from 0 to 1. Equal values get their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts + 1) / 2)[which] / (len(values) - 1))


def _basis(values: Sequence[Any]) -> Floats:
    """Return a parameter's regression features: piecewise linear for a number, and one-hot for a choice."""
    keys = [identity(value) for value in values]
    choices = [key for key, _ in Counter(keys).most_common(_MAX_CATEGORIES)]
    if all(map(is_number, values)) and (len(choices) > _MAX_KNOTS or 2 * len(choices) > len(values)):
        knots = min(max(round(math.sqrt(len(values)) / 1.5), 3), _MAX_KNOTS)
        places = _ranks(np.array(values, dtype=np.float64))[:, None] * (knots - 1)
        columns = np.maximum(1 - np.abs(places - np.arange(knots)), 0)
    else:
        columns = np.array([[key == choice for choice in choices] for key in keys], dtype=np.float64)
    return np.asarray(columns - columns.mean(axis=0))


def _zero_elsewhere(basis: Floats, used: Sequence[bool]) -> Floats:
    """Return the basis with zeros for the trials that lack the parameter, so that it says nothing of them."""
    whole = np.zeros((len(used), basis.shape[1]))
    whole[np.array(used)] = basis
    return whole


def _held_out_fits(bases: Sequence[Floats], target: Floats) -> list[float]:
    """Return the variance that ridge regression predicts with all the bases, then without each in turn.

    Errors are leave-one-out, at the best penalty. Only one model is fitted. With A = (X'X + penalty)^-1 and
    W = XA, dropping the columns b subtracts W[:, b] A[b, b]^-1 W[:, b]' from the hat matrix.
    """
    size = len(target)
    left, singular, right = np.linalg.svd(np.hstack(bases), full_matrices=False)
    errors = np.empty((len(_PENALTIES), len(bases) + 1))
    for row, penalty in enumerate(_PENALTIES):
        shrinkage = singular**2 / (singular**2 + penalty)
        residual = target - left @ (shrinkage * (target @ left))
        slack = 1 - left**2 @ shrinkage - 1 / size  # one minus each trial's leverage
        errors[row, 0] = ((residual / slack) ** 2).sum()
        weights = (left * (singular / (singular**2 + penalty))) @ right
        for at, (start, end) in enumerate(pairwise(accumulate((b.shape[1] for b in bases), initial=0)), 1):
            block, w = right[:, start:end], weights[:, start:end]
            inverse = (np.eye(end - start) - (block.T * shrinkage) @ block) / penalty
            solved = w @ np.linalg.inv(inverse)
            held_out = (residual + solved @ (target @ w)) / (slack + (solved * w).sum(axis=1))
            errors[row, at] = (held_out**2).sum()
    baseline = float((target**2).sum()) * (size / (size - 1)) ** 2
    return [max(1 - float(error) / baseline, 0.0) for error in errors.min(axis=0)]
