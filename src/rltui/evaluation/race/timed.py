"""A race that plays until no rival can be better than the leader by more than a tolerance, or time is up.

It has the form of LUCB (Kalyanakrishnan, Tewari, Auer and Stone, 2012): play the leader and the rivals that
could still beat it, and stop when there are none. Nobody is out for good, since a new leader has to beat
everyone anew. The winner is then scored on seeds that the race never uses. It knows nothing of checkpoints.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from rltui.evaluation.race.evidence import THOROUGH_EPISODES
from rltui.evaluation.race.look import Look, Terms, in_order_of
from rltui.evaluation.race.outcome import FEWEST_FRESH, RaceOutcome
from rltui.evaluation.race.statistics import capped
from rltui.evaluation.race.tolerance import Tolerance

_MOST_EPISODES = 20_000  # For one entrant. It keeps the stored results small.
_OPENING_EPISODES = 2
_OPENING_SHARE = 0.35  # Of the time. Entrants that do not fit start later, if they are worth it.
_THOROUGH_SHARE = 0.4  # Slow episodes make do with as many of `THOROUGH_EPISODES` as fit into this.
_ROUND_SHARE = 1 / 12
_GROWTH = 1.5
_SCORING_SHARE = 0.25
_FRESH_EPISODES = range(60, 1001)
_FRESH_FOR_TAILS = 300  # With fewer, rare bad episodes often go unseen, and the interval misses.
_GIVE_UP_UNSCORED = 20
_GIVE_UP_ALL_ZERO = 300  # After this many, a rate of 1% would have shown with 95% certainty.


class Track(Protocol):
    """Where a race's episodes come from. Entrants are numbered from 0, and a higher score is better."""

    def play(self, counts: Mapping[int, int], *, fresh: bool = False) -> None:
        """Play until each of these entrants has this many episodes, of the race's seeds or of fresh ones."""

    def scores(self, entrant: int, *, fresh: bool = False) -> Sequence[float | None]:
        """Return its scores so far, in seed order. None is an episode that does not count."""

    def has_failed(self, entrant: int) -> bool: ...

    def seconds_each(self, entrant: int) -> float | None:
        """Return how much time one more of its episodes would take, if that is known."""

    def elapsed(self) -> float: ...

    def ceiling(self) -> float | None:
        """Return a score that no episode can exceed, if one is known."""


class TimedRace:
    """`promise` has a number for each entrant, on any scale. A tie goes to the earlier entrant.

    With `episodes`, no entrant plays more than that many, of which the winner keeps a third for its score.
    """

    def __init__(
        self,
        track: Track,
        promise: Sequence[float],
        tolerance: Tolerance,
        seconds: float,
        episodes: int | None = None,
    ) -> None:
        self._track, self._tolerance, self._seconds = track, tolerance, seconds
        self._promise = np.array(promise, float)
        self._order = in_order_of(self._promise)
        self._most_fresh = episodes // 3 if episodes else _FRESH_EPISODES[-1]
        self._most = episodes - self._most_fresh if episodes else _MOST_EPISODES
        self._costs: dict[int, float] = {}
        """The seconds that an episode takes. It is empty until one has been timed."""

    def run(self) -> RaceOutcome[int] | None:
        """Return the outcome, or None if no entrant can play."""
        while self._field():
            self._open()
            look = self._look()
            while look is not None and (counts := self._next_round(look)):
                self._play(counts)
                look = self._look()
            if look is not None:
                look = look.at_the_end()
                self._score(look.leader)
                if not self._track.has_failed(look.leader):
                    return look.outcome()
            elif field := self._field():  # nobody has a score yet
                self._play({field[0]: self._count(field[0]) + 1})
        return None

    def _field(self) -> list[int]:
        """Return the entrants, most promising first, but for those that have failed or give no scores."""
        patience = min(_GIVE_UP_UNSCORED, self._most)
        return [
            one
            for one in self._order
            if not self._track.has_failed(one)
            and (self._count(one) < patience or any(score is not None for score in self._track.scores(one)))
        ]

    def _count(self, entrant: int) -> int:
        return min(len(self._track.scores(entrant)), self._most)

    def _play(self, counts: Mapping[int, int], *, fresh: bool = False) -> None:
        self._track.play(counts, fresh=fresh)
        known = {one: cost for one in self._order if (cost := self._track.seconds_each(one))}
        if known:  # one that has not played is taken to be as slow as the slowest
            self._costs = dict.fromkeys(self._order, max(known.values())) | known

    def _open(self) -> None:
        """Give each entrant its first episodes, in order of promise, as far as the time allows."""
        size = min(_OPENING_EPISODES, self._most)
        while waiting := [one for one in self._field() if self._count(one) < size]:
            if not self._costs:
                self._play({waiting[0]: self._count(waiting[0]) + 1})
                continue
            left = _OPENING_SHARE * self._seconds - self._track.elapsed()
            if (fitting := min(left / (size * self._costs[waiting[0]]), len(waiting))) < 1:
                return
            self._play(dict.fromkeys(waiting[: math.ceil(fitting / 2)], size))

    def _look(self) -> Look | None:
        scores = {one: np.array(self._track.scores(one)[: self._most], float) for one in self._field()}
        if all(np.isnan(own).all() for own in scores.values()):
            return None
        ceiling, fewest = self._track.ceiling(), min(THOROUGH_EPISODES, self._most)
        if ceiling is not None:
            fewest = 0
        elif self._costs:
            fewest = int(
                min(fewest, _THOROUGH_SHARE * self._seconds / sum(map(self._costs.__getitem__, scores)))
            )
        return Look(scores, Terms(self._promise, self._tolerance, ceiling, fewest))

    def _steps(self, look: Look) -> list[dict[int, int]]:
        """Return what would be worth playing next, as counts of episodes, with the most useful first."""
        leader, rivals = look.leader, look.rivals
        if look.near_ceiling is not None and (not look.unsettled or self._count(leader) < self._most):
            return [{leader: self._grown(self._count(leader), look.near_ceiling)}] if look.unsettled else []
        steps = []
        for one, rival in rivals.items():
            # One that is nearly shown to be worse plays on too, since a little more gives a plainer verdict.
            is_wanted = rival.near < 1 or 0.5 < rival.worse < 1
            if is_wanted and not (look.all_zero and rival.shared >= _GIVE_UP_ALL_ZERO):
                count = self._grown(rival.shared, rival.near if rival.near < 1 else rival.worse)
                seconds = max(count - self._count(one), 1) * self._costs.get(one, 1.0)
                steps.append((rival.gain / seconds, dict.fromkeys((leader, one), count)))
        return [step for _, step in sorted(steps, key=lambda pair: -pair[0])]

    def _grown(self, count: int, progress: float) -> int:
        """Return the next count of episodes for a test that has this share of the evidence it needs."""
        factor = min(_GROWTH, 1.03 / progress) if progress > 0 else _GROWTH
        return min(max(math.ceil(count * factor), count + 2), self._most)

    def _next_round(self, look: Look) -> dict[int, int]:
        """Return the most useful steps that fit into a round, some of them cut short."""
        left = self._seconds - self._track.elapsed() - self._time_to_score(look.leader)
        budget = min(left, _ROUND_SHARE * self._seconds)
        counts: dict[int, int] = {}
        for step in self._steps(look):
            have = {one: counts.get(one, self._count(one)) for one in step}
            target, least = max(step.values()), min(have.values()) + 1
            if target < least:
                continue
            if not self._costs:
                return {min(have, key=have.__getitem__): least}
            while target > least and self._price(target, have) > budget:
                target = least + (target - least) * 3 // 4
            if (price := self._price(target, have)) <= (budget if counts else left):
                counts |= {one: target for one in step if target > have[one]}
                budget -= price
        return counts

    def _price(self, target: int, have: Mapping[int, int]) -> float:
        return sum(max(target - count, 0) * self._costs[one] for one, count in have.items())

    def _fresh_wanted(self, winner: int) -> int:
        """Return how many episodes make the winner's interval reach about as far as the tolerance."""
        own = np.array(self._track.scores(winner)[: self._most], float)
        unit = float(np.nanmax(np.abs(own))) or 1.0
        width = self._tolerance.in_units_of(unit).at(float(np.nanmean(own / unit)))
        count = min((2 * np.nanstd(own / unit) / max(width, 1e-9)) ** 2, _FRESH_EPISODES[-1])
        if not capped(own[~np.isnan(own)].tolist()):  # the interval of capped scores allows for a tail
            cost = self._costs.get(winner) or math.ulp(0)
            count = max(count, min(_FRESH_FOR_TAILS, _SCORING_SHARE / 2 * self._seconds / cost))
        return min(max(math.ceil(count), _FRESH_EPISODES[0]), self._most_fresh)

    def _time_to_score(self, winner: int) -> float:
        cost, most = self._costs.get(winner, 0.0), _SCORING_SHARE * self._seconds
        missing = self._fresh_wanted(winner) - len(self._track.scores(winner, fresh=True))
        return min(max(missing, 0) * cost, most) if FEWEST_FRESH * cost <= most else 0.0

    def _score(self, winner: int) -> None:
        """Play the winner's fresh episodes. Their number must not depend on how they turn out."""
        wanted, have = self._fresh_wanted(winner), len(self._track.scores(winner, fresh=True))
        if have < wanted and not self._costs:
            self._play({winner: (have := have + 1)}, fresh=True)
        if have < wanted and self._costs:
            left = max(self._seconds - self._track.elapsed(), self._time_to_score(winner))
            if (count := int(min(have + left / self._costs[winner], wanted))) >= FEWEST_FRESH:
                self._play({winner: count}, fresh=True)
