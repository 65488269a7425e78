"""A race in which no entrant plays more than a given number of episodes. It knows nothing of checkpoints.

Successive halving (Karnin, Koren and Somekh, 2013) allots the episodes. Paired t-tests on the shared seeds
(racing: Maron and Moore, 1994) eliminate entrants that are worse, and only they can make a result decisive.
The winner's last episodes are used for neither, so their mean is free of the luck that made it win.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Generic

import numpy as np

from rltui.evaluation.race.evidence import EXACT, RISK, THOROUGH_EPISODES
from rltui.evaluation.race.look import Look, Terms
from rltui.evaluation.race.outcome import Entrant, RaceOutcome
from rltui.evaluation.race.statistics import shown_higher
from rltui.evaluation.race.tolerance import Tolerance
from rltui.model import mean

Scores = Sequence[float | None]
"""In seed order. None is an episode that does not count, such as one that the scored policy sat out."""

_HELD_OUT_SHARE = 0.35
_ROUND_SHARES = (0.23, 0.38, 0.62, 1.0)
"""With the field halved each round, a large race costs under a third of a full evaluation."""
_FEWEST_FOR_PROOF = 5
"""Returns are often all or nothing, and a t-test mistakes a few equal ones for certainty."""
_FINALISTS = 3
_KEPT_BEFORE_PROOF = 5
_SMALL_FIELD = 6  # Settling a result may always cost as much as a full evaluation of this many entrants.


class _EntrantFailed(Exception):
    pass


class FixedRace(Generic[Entrant]):
    """A race in which a higher score is better, and a tie goes to the earlier entrant.

    `play(entrants, n)` returns the first n scores of each entrant that can play. It is asked for the same
    episodes repeatedly, so it should cache them.
    """

    def __init__(
        self,
        entrants: Sequence[Entrant],
        episodes: int,
        play: Callable[[Sequence[Entrant], int], Mapping[Entrant, Scores]],
        tolerance: Tolerance = EXACT,
    ) -> None:
        self._tolerance = tolerance
        self._entrants = list(entrants)
        self._episodes = episodes
        self._play = play
        self._rounds = rounds(episodes)
        self._proving = [n for n in self._rounds if n >= min(_FEWEST_FOR_PROOF, max(self._rounds[-1], 3))]
        self._played: dict[Entrant, int] = {}
        self._known: dict[Entrant, Scores] = {}
        self._beaten: set[Entrant] = set()

    def run(self) -> RaceOutcome[Entrant] | None:
        """Return the outcome, or None if no entrant can play."""
        while self._entrants:
            try:
                return self._decide()
            except _EntrantFailed:
                # Start again, because the failed entrant may have eliminated others.
                self._played, self._beaten = {}, set()
        return None

    def _decide(self) -> RaceOutcome[Entrant]:
        if len(self._entrants) == 1:
            self._scores(self._entrants, self._episodes)
            return RaceOutcome(self._entrants[0], 0, (), 0, decisive=False)
        winner, *finalists = self._halve()
        if not finalists:
            winner = self._settle(winner)
        rivals = [one for one in self._entrants if one != winner and one not in self._beaten]
        tied = tuple(one for one in rivals if self._kept_up(one, winner))
        unsettled = self._could_be_better(winner)
        outcome = RaceOutcome(winner, self._played[winner], tied, unsettled, decisive=not rivals)
        self._scores([winner], self._episodes)
        return outcome

    def _could_be_better(self, winner: Entrant) -> int:
        """Return how many could be better by more than the tolerance, by the timed race's stricter test."""
        scores = {at: np.array(self._known[one], float) for at, one in enumerate(self._entrants)}
        if np.isnan(scores[leader := self._entrants.index(winner)]).all():
            return len(scores) - 1
        terms = Terms(np.zeros(len(scores)), self._tolerance, None, THOROUGH_EPISODES)
        return Look(scores, terms, leader).unsettled

    def _kept_up(self, rival: Entrant, winner: Entrant) -> bool:
        if self._played[rival] == self._rounds[-1]:
            return True
        shared = min(self._played[rival], self._played[winner])
        return _mean(self._known[rival][:shared]) >= _mean(self._known[winner][:shared])

    def _halve(self) -> list[Entrant]:
        """Run the rounds, and return the remaining entrants, best first."""
        field = self._entrants
        for episodes in self._rounds:
            fewest = _FINALISTS if episodes >= _FEWEST_FOR_PROOF else _KEPT_BEFORE_PROOF
            places = max(math.ceil(len(field) / 2), fewest)
            field = self._round(field, episodes)[:places]
            if len(field) == 1:
                break
        return field

    def _settle(self, winner: Entrant) -> Entrant:
        """Give eliminated entrants more episodes if that could settle the result within the budget."""
        budget = self._episodes * max(len(self._entrants) / 3, _SMALL_FIELD)
        field = [one for one in self._entrants if one not in self._beaten]
        for episodes in self._proving:
            if len(field) == 1:
                break
            played = {**self._played, **{one: max(self._played[one], episodes) for one in field}}
            if winner in field and sum({**played, winner: self._episodes}.values()) > budget:
                return winner
            field = self._round(field, episodes)
        return field[0] if self._proving else winner

    def _round(self, field: Sequence[Entrant], episodes: int) -> list[Entrant]:
        """Play up to `episodes`, and return those not shown to be worse than the leader, best first."""
        members = set(field)
        field = [one for one in self._entrants if one in members]
        scores = self._scores(field, episodes)
        leader, *others = sorted(field, key=lambda one: -_mean(scores[one]))
        if episodes in self._proving:
            # A verdict is wrong only if one of the two truly best loses a test, to any rival in any round.
            risk = RISK / (2 * (len(self._entrants) - 1) * len(self._proving))
            self._beaten.update(one for one in others if _shown_higher(scores[leader], scores[one], risk))
        return [leader, *(one for one in others if one not in self._beaten)]

    def _scores(self, field: Sequence[Entrant], episodes: int) -> Mapping[Entrant, Scores]:
        scores = self._play(field, episodes)
        if withdrawn := set(field) - set(scores):
            self._entrants = [one for one in self._entrants if one not in withdrawn]
            raise _EntrantFailed
        for one in field:
            self._played[one] = max(self._played.get(one, 0), episodes)
            self._known[one] = max(self._known.get(one, ()), scores[one], key=len)
        return scores


def _mean(scores: Scores) -> float:
    counted = [score for score in scores if score is not None]
    return mean(counted) if counted else -math.inf


def _shown_higher(these: Scores, those: Scores, risk: float) -> bool:
    pairs = [
        (this, that) for this, that in zip(these, those, strict=True) if this is not None and that is not None
    ]
    enough = len(pairs) >= min(len(these), _FEWEST_FOR_PROOF)
    return enough and shown_higher([this for this, _ in pairs], [that for _, that in pairs], risk)


def rounds(episodes: int) -> list[int]:
    """Return how many episodes an entrant has played after each round: 3, 5, 8 and 13 of 20."""
    choosing = max(episodes - max(round(episodes * _HELD_OUT_SHARE), 2), 1)
    return sorted({max(round(choosing * share), min(choosing, 2)) for share in _ROUND_SHARES})
