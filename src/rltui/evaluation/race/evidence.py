"""Tests that one entrant is not behind another, which stay valid however often they are looked at.

This is testing by betting (Waudby-Smith and Ramdas, 2024). On each shared seed, a gambler stakes part of
their wealth on the leader. If the rival were truly ahead, then by Ville's inequality the chance that the
wealth ever grows k-fold is at most 1/k. Evidence is the logarithm of that growth.
"""

import math

import numpy as np

from rltui.evaluation.race.tolerance import Tolerance
from rltui.model.numbers import Floats

RISK = 0.05  # The highest chance that a settled or a decisive result is wrong.
EXACT = Tolerance(0.0, relative=False)
THOROUGH_EPISODES = 70
"""A rival may have rare episodes above all that were seen. This many seldom miss one in twenty."""
_FEWEST_EPISODES = 5
_STAKES = 0.99 / 2.0 ** np.arange(9)
"""The wealth is spread over these stakes, since the best one depends on the unknown lead and noise."""
_SHARES = 1 / np.arange(1, 10) / sum(1 / np.arange(1, 10))


def needed(place: int, entrants: int) -> float:
    """Return the evidence that the entrant at this place in the order of promise needs against each rival.

    A wrong result has to get past the truly best, so the risk is split only over who could be the winner.
    Half goes to all alike, and half mostly to the promising.
    """
    share = (1 / entrants + 1 / ((place + 1) * (place + 2))) / 2
    return -math.log(RISK * share)


def evidence(leader: Floats, rival: Floats, tolerance: Tolerance, highest: float) -> float:
    """Return the evidence that the rival is not better by more than the tolerance. NaN is no score.

    A bet needs the worst that one seed can bring. That is taken to be the rival scoring `highest`, while the
    leader has its worst episode or loses as much as a whole score. So a run of luck proves little, even if
    its scores are all the same.
    """
    shared = min(len(leader), len(rival))
    counted = ~np.isnan(leader[:shared] + rival[:shared])
    own, other = leader[:shared][counted], rival[:shared][counted]
    if len(own) < _FEWEST_EPISODES:
        return 0.0
    lowest = min(np.nanmin(leader), own.mean() - max(abs(own.mean()), abs(other.mean())))
    leads = own - other + tolerance.amount * (np.sign(other.mean()) * other if tolerance.relative else 1)
    worst = max(highest - lowest, -leads.min()) or 1.0
    growth = np.log1p(np.outer(_STAKES, leads / worst)).sum(axis=1)
    return float(np.logaddexp.reduce(growth + np.log(_SHARES)))
