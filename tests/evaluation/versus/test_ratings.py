import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.evaluation.versus import ratings
from tests.evaluation.versus.made_up import hands, noisy, table


def order(standings):
    return [result.path for result in standings.results]


@given(st.integers(2, 7), st.integers(0, 1000))
def test_ratings_are_the_least_squares_fit_to_a_zero_sum_matrix(size, seed):
    upper = np.triu(np.random.default_rng(seed).normal(size=(size, size)), 1)
    matrix = upper - upper.T
    pairs = [(i, j) for i in range(size) for j in range(i)]
    design = [np.eye(size)[i] - np.eye(size)[j] for i, j in pairs]
    fitted = np.linalg.lstsq(design, [matrix[pair] for pair in pairs], rcond=None)[0]
    assert ratings.massey(ratings.against_the_field(matrix[:, :, None])[:, 0]) == pytest.approx(
        fitted, abs=1e-9
    )


def test_an_advantage_of_one_seat_cancels_out():
    standings = table(["0", "1", "0.5"], noisy, 400)
    assert order(standings) == ["1", "0.5", "0"]
    assert [result.rating for result in standings.results] == pytest.approx([0.5, 0, -0.5], abs=0.06)
    assert standings.seat_returns == pytest.approx((2, -2), abs=0.06)
    assert (standings.decisive, standings.zero_sum, standings.cycles) == (True, True, ())


def test_one_that_wins_everything_has_a_finite_rating():
    standings = table(["scissors", "rock"], hands, 96)
    assert [(one.path, one.rating) for one in standings.results] == [("rock", 0.5), ("scissors", -0.5)]
    assert standings.settled
    assert not table(["scissors", "rock"], hands, 95).settled


def test_rock_paper_and_scissors_are_level_and_in_a_cycle():
    standings = table(["rock", "paper", "scissors"], hands, 40)
    assert [one.state for one in standings.results] == ["won", "tied", "tied"]
    assert standings.to_json()["cycles"] == [["rock", "scissors", "paper"]]
    assert (standings.upsets, standings.decisive) == ((1,), False)


def test_luck_makes_no_cycle():
    assert table([f"0.{'0' * n}" for n in range(1, 8)], noisy, 60).cycles == ()


@given(st.lists(st.sets(st.integers(0, 5)), min_size=6, max_size=6))
def test_cycles_are_real_and_cover_everyone_who_is_on_one(losers):
    beaten = [sorted(own - {at}) for at, own in enumerate(losers)]
    found = ratings.cycles(beaten)
    assert all(b in beaten[a] for cycle in found for a, b in pairwise((*cycle, cycle[0])))
    edges = np.array([[b in own for b in range(6)] for own in beaten], int)
    returns_home = sum(np.linalg.matrix_power(edges, n) for n in range(1, 7)).diagonal()
    assert {at for cycle in found for at in cycle} == set(np.flatnonzero(returns_home))


def test_in_a_cooperative_game_the_best_partner_wins():
    standings = table(["1", "3", "2"], lambda a, b, seed: (float(a) + float(b),) * 2, 20)
    assert order(standings) == ["3", "2", "1"]
    assert not standings.zero_sum


def test_a_repeated_game_and_a_game_without_rewards_settle_nothing():
    repeated = table(["scissors", "rock"], hands, 100, varied=False)
    assert (repeated.best.path, repeated.repeated, repeated.settled) == ("rock", True, False)
    assert not table(["a", "b"], lambda *_: (0, 0), 100).settled


@pytest.mark.parametrize(("gain", "loss"), [(1, 1), (0.1, 2)])
def test_the_bound_holds_however_often_it_is_looked_at(gain, loss):
    """The true lead is 0. The second case mostly wins a little, and seldom loses a lot."""
    random, wrong = np.random.default_rng(0), 0
    for _ in range(300):
        leads = np.where(random.random(800) < loss / (gain + loss), gain, -loss)
        wrong += any(ratings.lower_bound(leads[:n], loss, 0.05) > 0 for n in range(16, 800, 32))
    assert wrong <= 0.05 * 300
    assert ratings.lower_bound(np.ones(15), 1, 0.05) == -math.inf
