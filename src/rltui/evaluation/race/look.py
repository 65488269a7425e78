"""One look at a timed race between two rounds: who leads, and who could still be better."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rltui.evaluation.race import beliefs
from rltui.evaluation.race.evidence import EXACT, THOROUGH_EPISODES, evidence, needed
from rltui.evaluation.race.outcome import RaceOutcome
from rltui.evaluation.race.tolerance import Tolerance
from rltui.model.numbers import Floats

_DOUBT_OF_LEADER = 0.05  # With this chance of being better, the most promising entrant is picked instead.


class Terms(NamedTuple):
    promise: Floats
    tolerance: Tolerance
    ceiling: float | None
    """A score that no episode can exceed."""
    fewest: int
    """How many shared episodes a test needs."""


class Rival(NamedTuple):
    """`near` and `worse` are shares of the evidence that is needed, so 1 is proof."""

    near: float
    """That it is not better than the leader by more than the tolerance."""
    worse: float
    gain: float
    """How much better than the leader it is expected to be, counting a worse result as 0."""
    shared: int
    """How many episodes both have played."""


def in_order_of(promise: Floats) -> list[int]:
    return sorted(range(len(promise)), key=lambda one: -promise[one])


class Look:
    """`scores` has each entrant that is still in the race, in order of promise. At least one has a score."""

    def __init__(self, scores: Mapping[int, Floats], terms: Terms, leader: int | None = None) -> None:
        self._given, self._terms = scores, terms
        self._scored = [one for one, own in scores.items() if not np.isnan(own).all()]
        # In these units no square of a score overflows.
        unit = max(float(np.nanmax(np.abs(scores[one]))) for one in self._scored) or 1.0
        self._scores = {one: own / unit for one, own in scores.items()}
        self._tolerance = terms.tolerance.in_units_of(unit)
        self._places = {one: place for place, one in enumerate(scores)}
        self._beliefs = beliefs.from_episodes(list(self._scores.values()), terms.promise[list(scores)])
        seen = max(float(np.nanmax(self._scores[one])) for one in self._scored)
        self._highest = seen if terms.ceiling is None else terms.ceiling / unit
        self.all_zero = not any(np.nan_to_num(own).any() for own in scores.values())

        perfect = self._against_ceiling() if terms.ceiling is not None else {}
        if leader is None and perfect:
            leader = max(perfect, key=lambda one: (perfect[one], self._mean(one)))
        elif leader is None:
            means = self._beliefs.means.round(12)
            leader = max(self._scored, key=lambda one: means[self._places[one]])
        self.leader: int = leader
        self._enough = needed(in_order_of(terms.promise).index(leader), len(terms.promise))
        self.near_ceiling = perfect[leader] / self._enough if leader in perfect else None
        """If the leader seems near the ceiling, the share of the evidence that would prove it."""

    @cached_property
    def rivals(self) -> dict[int, Rival]:
        own, gains = self._scores[self.leader], self._beliefs.gains_over(self._places[self.leader])
        found = {}
        for one, other in self._scores.items():
            if one != self.leader:
                shared = min(len(own), len(other))
                # Zeros alone, as from a sparse reward, give no hint of what a success would score.
                is_blank = self._terms.ceiling is None and not np.nan_to_num(other).any()
                fewest = THOROUGH_EPISODES if is_blank else self._terms.fewest
                near, worse = (
                    evidence(own, other, tolerance, self._highest) / self._enough if shared >= fewest else 0.0
                    for tolerance in (self._tolerance, EXACT)
                )
                found[one] = Rival(
                    max(near, worse, self.near_ceiling or 0), worse, gains[self._places[one]], shared
                )
        return found

    @property
    def unsettled(self) -> int:
        return sum(rival.near < 1 for rival in self.rivals.values())

    def at_the_end(self) -> "Look":
        """Return this look, or one led by the most promising entrant if play has not clearly overruled it."""
        favourite, promise = self._scored[0], self._terms.promise
        chance = self._beliefs.chances_over(self._places[self.leader])[self._places[favourite]]
        if self.unsettled and promise[favourite] > promise[self.leader] and chance > _DOUBT_OF_LEADER:
            return Look(self._given, self._terms, favourite)
        return self

    def outcome(self) -> RaceOutcome[int]:
        standing = [one for one, rival in self.rivals.items() if rival.worse < 1]
        return RaceOutcome(
            self.leader,
            chosen_on=len(self._scores[self.leader]),
            tied=tuple(filter(self._kept_up, standing)),
            unsettled=self.unsettled,
            decisive=bool(self.rivals) and not standing,
        )

    def _kept_up(self, rival: int) -> bool:
        """Return whether it is within the tolerance of the leader on the seeds that both have played."""
        shared = self.rivals[rival].shared
        leads = self._scores[self.leader][:shared] - self._scores[rival][:shared]
        width = self._tolerance.at(self._mean(self.leader))
        return not np.isnan(leads).all() and bool(np.nanmean(leads) <= width)

    def _against_ceiling(self) -> dict[int, float]:
        """Test those near the ceiling against a rival who always reaches it, which stands for every rival."""
        width = self._tolerance.at(self._highest)
        near = [one for one in self._scored if self._mean(one) > self._highest - width / 2]
        perfect = {one: np.full(len(self._scores[one]), self._highest) for one in near}
        return {
            one: evidence(self._scores[one], perfect[one], self._tolerance, self._highest) for one in near
        }

    def _mean(self, entrant: int) -> float:
        return float(np.nanmean(self._scores[entrant]))
