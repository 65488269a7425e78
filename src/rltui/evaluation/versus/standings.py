"""The games of a cross-play, and the standings that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.standings import Result, Standings, State
from rltui.evaluation.race.tolerance import Tolerance
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus import ratings
from rltui.model import mean


class Game(NamedTuple):
    returns: tuple[float, float]
    """By seat."""
    steps: int
    cut: bool
    moves: int
    """A checksum of how it went."""


Games = Mapping[tuple[str, str], Sequence[Game]]
"""By the paths of the checkpoints in the first and the second seat, their games in the order of the seeds."""


@dataclass(frozen=True)
class CrossStandings(Standings):
    """A result's `returns` hold, for each seed, its mean return against all the others in both seats."""

    matrix: tuple[tuple[float | None, ...], ...] = ()
    """The row's mean return against the column, in the order of `results`."""
    cycles: tuple[tuple[int, ...], ...] = ()
    """Places in `results`. Each is shown to beat the next, and the last to beat the first."""
    upsets: tuple[int, ...] = ()
    """The places of those that are shown to beat the leader when the two meet."""
    seats: tuple[str, ...] = ()
    seat_returns: tuple[float, ...] = ()
    """Each seat's mean return, whoever had it."""
    zero_sum: bool = True
    """Whether the two returns had the same sum in every game."""
    repeated: bool = False
    """Whether every seed gave the same greedy games, so that more seeds would tell nothing."""
    games: Games = field(default_factory=dict, compare=False, repr=False)
    contents: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """By path, a digest of the checkpoint that played `games`."""

    @property
    def best(self) -> Result | None:
        return next((result for result in self.results if result.state == "won"), None)

    @property
    def failure(self) -> PlayFailure | None:
        """Return a failure if fewer than two could be played, preferring one that a setting can fix."""
        failures = [result.failure for result in self.results if result.failure is not None]
        if len(self.results) - len(failures) > 1:
            return None
        return min(failures, key=lambda failure: failure.kind not in ("module", "python"))

    @property
    def played(self) -> int:
        """Return the number of games. Each counts for two results."""
        return sum(result.played for result in self.results) // 2

    @property
    def seeds(self) -> int:
        """Return how many seeds every pair has played in both seats."""
        return len(self.results[0].returns)

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        for own, result in zip(fields["results"], self.results, strict=True):
            own["rating"] = result.rating
        return {
            **fields,
            "matrix": [list(row) for row in self.matrix],
            "cycles": [[self.results[place].path for place in cycle] for cycle in self.cycles],
            "seats": dict(zip(self.seats, self.seat_returns, strict=False)),
            "zero_sum": self.zero_sum,
            "repeated": self.repeated,
        }


def standings_of(settings: EvaluationSettings, entrants: Sequence[Result], games: Games) -> CrossStandings:
    """Rate the entrants that have not failed, on the seeds that all of them have played.

    An exact tie goes to the earlier entrant. The matrix also shows the games of an unfinished round.
    """
    sound = [one for one in entrants if one.failure is None]
    games = {pair: games.get(pair, ()) for pair in permutations([one.path for one in sound], 2)}
    seeds = min(map(len, games.values()), default=0)
    rated = [_rated(one, games, seeds) for one in sound]
    if seeds:
        means = np.array([mean(one.returns) for one in rated])
        rated = [replace(one, rating=float(x)) for one, x in zip(rated, ratings.massey(means), strict=True)]
        # Rounding keeps the order of summing from breaking an exact tie.
        scale = float(np.abs(means).max()) or 1.0
        rated.sort(key=lambda one: -round((one.rating or 0.0) / scale, 9))
    results = (*rated, *(one for one in entrants if one.failure is not None))
    matrix = tuple(tuple(_cell(games, row.path, column.path) for column in results) for row in results)
    return CrossStandings(settings, results, matrix=matrix, games=games)


def judged(standings: CrossStandings) -> CrossStandings:
    """Return the standings with a winner, and with what the games so far prove. It needs one whole seed."""
    sound, seeds = [one for one in standings.results if one.failure is None], standings.seeds
    games = {pair: own[:seeds] for pair, own in standings.games.items()}
    returns = np.array([game.returns for own in games.values() for game in own])
    results = np.zeros((len(sound), len(sound), seeds))
    for (i, row), (j, column) in permutations(enumerate(sound), 2):
        results[i, j] = _results(games, row.path, column.path)
    swing = float(np.ptp(returns))
    repeated = not standings.settings.explore and _is_repeated(games, results)
    by_seed = ratings.against_the_field(results)
    if repeated:
        leads = {place: float(by_seed[0, 0] - by_seed[place, 0]) for place in range(1, len(sound))}
    else:
        leads = ratings.least_leads(by_seed, 0, swing)
    allowed = Tolerance.parse(standings.settings.tolerance).at(float(by_seed[0].mean()))
    # A game in which nobody ever scores shows nothing, and neither does a repeated one.
    informative = swing > 0 and not repeated and seeds >= ratings.SEEDS_TO_SETTLE
    states: dict[int, State] = {at: "done" if lead > 1e-9 * swing else "tied" for at, lead in leads.items()}
    states[0] = "won"
    beaten = ratings.shown_to_beat(results, swing, exact=repeated)
    return replace(
        standings,
        results=tuple(
            replace(one, state=states.get(at, "failed")) for at, one in enumerate(standings.results)
        ),
        decisive=informative and "tied" not in states.values(),
        settled=informative and min(leads.values()) >= -allowed,
        cycles=tuple(ratings.cycles(beaten)),
        upsets=tuple(place for place, losers in enumerate(beaten) if 0 in losers),
        seat_returns=tuple(map(float, returns.mean(axis=0))),
        zero_sum=bool(np.ptp(returns.sum(axis=1)) <= 1e-5 * swing),
        repeated=repeated,
    )


def _is_repeated(games: Games, results: ratings.Floats) -> bool:
    """Return whether every pair played the same games on every seed. The env may draw who begins."""
    seeds = results.shape[2]
    most = max(len({game.moves for game in own}) for own in games.values())
    few = (most == 1 and seeds > 1) or (most == 2 and seeds >= ratings.FEWEST_SEEDS)
    return few and not np.ptp(results, axis=2).any()


def _results(games: Games, own: str, other: str) -> list[float]:
    """Return one checkpoint's mean return against another, for each seed that they played in both seats."""
    both = zip(games.get((own, other), ()), games.get((other, own), ()), strict=False)
    return [(first.returns[0] + second.returns[1]) / 2 for first, second in both]


def _cell(games: Games, own: str, other: str) -> float | None:
    return mean(results) if (results := _results(games, own, other)) else None


def _rated(entrant: Result, games: Games, seeds: int) -> Result:
    played = [own for pair, own in games.items() if entrant.path in pair]
    entrant = replace(entrant, played=sum(map(len, played)))
    if not seeds:
        return entrant
    against = [_results(games, own, other)[:seeds] for own, other in games if own == entrant.path]
    returns = tuple(map(float, np.mean(against, axis=0)))
    counted = [game for own in played for game in own[:seeds]]
    metrics = {"return": mean(returns), "length": mean([game.steps for game in counted])}
    cut = sum(game.cut for game in counted)
    return replace(entrant, returns=returns, metrics=metrics, counts=dict.fromkeys(metrics, seeds), cut=cut)
