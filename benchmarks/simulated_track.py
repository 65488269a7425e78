"""A race track without an env: scores come from a function, and the clock from what episodes would cost."""

from typing import NamedTuple

import numpy as np

from rltui.evaluation.race.fixed import FixedRace
from rltui.evaluation.race.statistics import interval
from rltui.evaluation.race.timed import TimedRace
from rltui.evaluation.race.tolerance import Tolerance

DEFAULT_TOLERANCE = Tolerance.parse("5%")


class SimulatedTrack:
    """`draw(n)` returns the scores of n more seeds, with a row for each entrant."""

    def __init__(self, draw, costs, ceiling=None, request_seconds=0.0):
        self._draw, self._costs, self._ceiling, self._request_seconds = draw, costs, ceiling, request_seconds
        self._tables = {fresh: draw(32) for fresh in (False, True)}
        self.counts = {fresh: [0] * len(costs) for fresh in (False, True)}
        self._each = [None] * len(costs)
        self._clock = 0.0

    def play(self, counts, *, fresh=False):
        while (size := self._tables[fresh].shape[1]) < max(counts.values()):
            self._tables[fresh] = np.hstack([self._tables[fresh], self._draw(size)])
        for one, count in counts.items():
            if (more := count - self.counts[fresh][one]) > 0:
                seconds = self._request_seconds + more * self._costs[one]
                self._clock += seconds
                self._each[one], self.counts[fresh][one] = seconds / more, count

    def scores(self, entrant, *, fresh=False):
        return self._tables[fresh][entrant, : self.counts[fresh][entrant]]

    def has_failed(self, entrant):
        return False

    def seconds_each(self, entrant):
        return self._each[entrant]

    def elapsed(self):
        return self._clock

    def ceiling(self):
        return self._ceiling


class Run(NamedTuple):
    winner: int
    settled: bool
    decisive: bool
    mean: float
    interval: tuple
    episodes: int
    most: int
    """The most episodes that one entrant played."""
    seconds: float


def timed_race(track, promise, seconds=60.0, tolerance=DEFAULT_TOLERANCE):
    outcome = TimedRace(track, promise, tolerance, seconds).run()
    fresh = track.scores(outcome.winner, fresh=True)
    return _run(track, outcome, fresh if len(fresh) else track.scores(outcome.winner))


def fixed_race(track, episodes=20):
    def play(field, count):
        track.play(dict.fromkeys(field, count))
        return {one: track.scores(one)[:count].tolist() for one in field}

    outcome = FixedRace(range(len(track.counts[False])), episodes, play, DEFAULT_TOLERANCE).run()
    return _run(track, outcome, track.scores(outcome.winner)[outcome.chosen_on :])


def _run(track, outcome, scores):
    counts = np.sum(list(track.counts.values()), axis=0)
    ends = interval(scores.tolist(), rate=track.ceiling() == 1)
    verdict = outcome.winner, not outcome.unsettled, outcome.decisive
    return Run(*verdict, scores.mean(), ends, counts.sum(), counts.max(), track.elapsed())
