"""Which parameters matter: how much each helps to predict the rank of a trial that is held out.

Each parameter gets a free-form curve, so a peak in mid-range counts as much as a trend. Ranks keep
one exploded loss from deciding everything, and give a diverged trial a place: the last.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rltui.analysis.compare.seeds import Seed
from rltui.analysis.ranking.parameters import identity, is_number
from rltui.analysis.ranking.rank import Ranking

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

_LEAST_TRIALS = 4
_TRIALS_PER_PARAMETER = 5
_TRIALS_TO_TRUST = 10
_MOST_KNOTS = 7
_MOST_CATEGORIES = 24
_NOTHING = 0.005
"""A share of the variance that shows as 0%, and may be only rounding error."""
_PENALTIES = (0.03, 0.3, 3.0)


@dataclass(frozen=True)
class Importance:
    shares: Mapping[str, float] = field(default_factory=dict)
    """Greatest first. They add up to 1, or are all 0 if no parameter predicts anything."""
    explained: float = 0.0
    """The share of the variance in rank that the parameters predict."""
    trials: int = 0
    trials_needed: int = 0
    """Roughly how many it takes to trust the shares."""


def importance(seeds: Sequence[Seed], ranking: Ranking) -> Importance:
    import numpy as np

    seeds = [seed for seed in seeds if seed.outcome in ("counted", "diverged")]
    columns = {name: [seed.settings[name] for seed in seeds] for name in (seeds[0].settings if seeds else ())}
    bases = {name: _basis(values) for name, values in columns.items() if len(set(map(identity, values))) > 1}
    needed = max(_TRIALS_PER_PARAMETER * len(bases), _TRIALS_TO_TRUST) if bases else 0
    if len(seeds) < _LEAST_TRIALS or not bases:
        return Importance(trials=len(seeds), trials_needed=needed)
    worst = math.inf if ranking.mode == "min" else -math.inf
    ranks = _ranks(np.array([worst if seed.value is None else seed.value for seed in seeds]))
    ranks -= ranks.mean()
    if not ranks.any():
        return Importance(dict.fromkeys(bases, 0.0), 0.0, len(seeds), needed)

    def predicted(names: Sequence[str]) -> float:
        return _held_out_fit(np.hstack([bases[name] for name in names]), ranks) if names else 0.0

    # Alone, a parameter gets credit for those it goes along with; added last, for none. Take the mean.
    together = predicted(list(bases))
    alone = {name: predicted([name]) for name in bases}
    last = {name: together - predicted([other for other in bases if other != name]) for name in bases}
    gains = {name: max(alone[name] + last[name], 0.0) for name in bases}
    explained = max(together, *alone.values())
    if explained < _NOTHING:
        return Importance(dict.fromkeys(bases, 0.0), 0.0, len(seeds), needed)
    total = sum(gains.values()) or 1.0
    shares = {name: gains[name] / total for name in sorted(gains, key=lambda name: -gains[name])}
    return Importance(shares, explained, len(seeds), needed)


def sampled_on_log_scale(values: Sequence[float]) -> bool:
    """Whether their logarithms are spread more evenly than they are. Ray does not record the sampler."""
    distinct = sorted(set(values))
    if len(distinct) < 3 or distinct[0] <= 0 or distinct[-1] < 4 * distinct[0]:
        return False

    def unevenness(places: Sequence[float]) -> float:
        span, gaps = places[-1] - places[0], len(places) - 1
        return sum(abs((place - places[0]) / span - at / gaps) for at, place in enumerate(places))

    return unevenness([math.log(value) for value in distinct]) < unevenness(distinct)


def _ranks(values: Floats) -> Floats:
    """From 0 to 1; equal values share theirs."""
    import numpy as np

    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts + 1) / 2)[which] / (len(values) - 1))


def _basis(values: Sequence[Any]) -> Floats:
    """Columns whose weighted sum is any curve of the parameter: joined lines, or a level for each choice."""
    import numpy as np

    keys = [identity(value) for value in values]
    choices = [key for key, _ in Counter(keys).most_common(_MOST_CATEGORIES)]
    if all(map(is_number, values)) and (len(choices) > _MOST_KNOTS or 2 * len(choices) > len(values)):
        knots = min(max(round(math.sqrt(len(values)) / 1.5), 3), _MOST_KNOTS)
        places = _ranks(np.array(values, dtype=np.float64))[:, None] * (knots - 1)
        columns = np.maximum(1 - np.abs(places - np.arange(knots)), 0)
    else:
        columns = np.array([[key == choice for choice in choices] for key in keys], dtype=np.float64)
    return np.asarray(columns - columns.mean(axis=0))


def _held_out_fit(columns: Floats, target: Floats) -> float:
    """The share of variance that ridge regression predicts, leaving out one trial at a time."""
    import numpy as np

    amount = len(target)
    strengths, directions = np.linalg.eigh(columns.T @ columns)
    turned = columns @ directions
    errors = []
    for penalty in _PENALTIES:
        weighted = turned / (strengths + penalty)
        leverage = (weighted * turned).sum(axis=1) + 1 / amount
        errors.append(float((((target - weighted @ (turned.T @ target)) / (1 - leverage)) ** 2).sum()))
    without = float((target**2).sum()) * (amount / (amount - 1)) ** 2
    return max(1 - min(errors) / without, 0.0)
