"""The statistics of a race of fixed length, on simulated entrants whose true means are known."""

import math
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.fixed_race_simulation import risky_wins, simulate
from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.race.candidates import spread
from rltui.evaluation.race.fixed import FixedRace, rounds
from rltui.evaluation.race.statistics import interval, shown_higher
from rltui.model.experiment import Checkpoint, Experiment, Trial


def race(table, episodes):
    """An entrant with fewer scores than it is asked for fails there."""
    played = dict.fromkeys(table, 0)

    def play(field, count):
        played.update({one: max(played[one], count) for one in field})
        return {one: table[one][:count] for one in field if len(table[one]) >= count}

    return FixedRace(list(table), episodes, play).run(), played


@pytest.mark.parametrize("noise", ["normal", "coin"])
@pytest.mark.parametrize(
    "means", [[0.0] * 2, [0.0] * 12, [0.0, 0.0, *[-8.0] * 10], [0.0, -0.3, *[-8.0] * 10]]
)
def test_error_rates_hold_over_repeated_looks(means, noise):
    found = simulate(means, noise, episodes=20, races=1000)
    assert found["covered"] >= 0.93
    assert found["wrong"] <= 0.05


def test_the_winners_mean_is_not_inflated_by_its_selection():
    found = simulate([0.0] * 12, "normal", episodes=20, races=1000)
    assert found["naive bias"] > 0.2
    assert abs(found["bias"]) < 0.04


def test_a_clear_leader_is_nearly_always_shown_to_be_one():
    found = simulate([0.0, *[-3.0] * 5], "normal", episodes=20, races=300)
    assert found["decisive"] > 0.95
    assert found["wrong"] == 0


@given(st.integers(18, 80), st.sampled_from([20, 30, 50, 100]), st.sampled_from([0, 0.1, 1, 10]))
def test_a_large_race_costs_at_most_a_third(size, episodes, gap):
    noise = np.random.default_rng(size).normal(size=(size, episodes))
    outcome, played = race({one: list(noise[one] - gap * one) for one in range(size)}, episodes)
    assert sum(played.values()) <= size * episodes / 3
    assert played[outcome.winner] == episodes


@given(st.integers(1, 12), st.integers(1, 40))
def test_any_field_and_length_finds_a_constant_best(size, episodes):
    outcome, played = race({one: [float(one)] * episodes for one in range(size)}, episodes)
    assert outcome.winner == size - 1
    assert max(played.values()) == episodes
    assert outcome.chosen_on < episodes or episodes == 1


def test_equals_are_tied_and_the_earlier_wins():
    outcome, _ = race({"first": [500.0] * 20, "second": [500.0] * 20, "poor": [9.0] * 20}, 20)
    assert (outcome.winner, outcome.tied, outcome.decisive) == ("first", ("second",), False)


def test_those_halved_away_while_level_with_the_winner_are_tied_with_it():
    outcome, played = race({one: [500.0 if one < 15 else 9.0] * 20 for one in range(20)}, 20)
    assert min(played[one] for one in range(15)) == 3
    assert (outcome.winner, outcome.tied) == (0, tuple(range(1, 15)))
    assert outcome.unsettled == 19


def test_a_lucky_run_at_the_cap_proves_only_a_large_lead():
    assert risky_wins(episodes=20, races=200) <= 0.05
    assert race({"capped": [500.0] * 20, "poor": [190.0, 210.0] * 10}, 20)[0].decisive
    assert race({"fixed": [500.0] * 20, "fixed lower": [499.0] * 20}, 20)[0].decisive


def test_one_halved_away_by_an_unlucky_start_comes_back():
    table = {one: [10.0 - one] * 20 for one in range(6)} | {"late": [0.0] * 3 + [100.0] * 17}
    outcome, _ = race(table, 20)
    assert outcome.winner == "late"


def test_when_the_leader_fails_those_it_beat_race_again():
    outcome, _ = race({"fails": [9.0] * 15, "good": [5.0] * 20, "poor": [1.0] * 20}, 20)
    assert (outcome.winner, outcome.decisive) == ("good", True)
    assert race({"a": [], "b": [1.0] * 4}, 20)[0] is None


def test_the_rounds_of_the_default():
    assert rounds(20) == [3, 5, 8, 13]


def test_interval_and_test_agree_with_scipy():
    even = [1.0, 2.0, 4.0, 6.0, 7.0]
    assert interval(even) == pytest.approx(stats.t.interval(0.95, 4, fmean(even), stats.sem(even)))
    other = [0.5, 2.5, 2.0, 5.0, 4.0]
    chance = stats.ttest_rel(even, other, alternative="greater").pvalue
    assert shown_higher(even, other, chance * 1.01)
    assert not shown_higher(even, other, chance * 0.99)


def test_intervals_cover_capped_returns():
    returns = np.minimum(np.random.default_rng(0).normal(size=(2000, 7)), 0).tolist()
    truth = -1 / math.sqrt(2 * math.pi)
    assert fmean(low <= truth <= high for low, high in map(interval, returns)) >= 0.93


@pytest.mark.parametrize("size", [7, 20])
@pytest.mark.parametrize("failing", [0.02, 0.1, 0.3])
def test_intervals_allow_for_failures_that_no_episode_has_shown(size, failing):
    random = np.random.default_rng(0)
    returns = 500 - (random.random((500, size)) < failing) * random.uniform(0, 400, (500, size))
    assert fmean(low <= 500 - 200 * failing <= high for low, high in map(interval, returns.tolist())) >= 0.93


def test_equal_scores_reach_toward_zero_by_the_share_that_could_go_unseen():
    assert interval([500.0] * 7) == pytest.approx((325.9, 500), abs=0.1)
    assert interval([-200.0] * 20) == pytest.approx((-200, -172.2), abs=0.1)


def test_intervals_cover_exponential_returns():
    returns = np.random.default_rng(0).exponential(size=(3000, 7)).tolist()
    assert fmean(low <= 1 <= high for low, high in map(interval, returns)) >= 0.935


def test_extreme_scores_give_no_interval_rather_than_an_error():
    assert interval([1.7e308, -1.7e308, 1.7e308, 1.7e308, 1.7e308]) == (None, None)
    assert interval([3.0]) == (None, None)


def test_unranked_candidates_are_spread_over_trials():
    trials = {name: Trial(name, Experiment("exp", "/exp")) for name in "abc"}
    ranked = [
        RankedCheckpoint(trials[name[0]], Checkpoint(f"/exp/{name[0]}/{name}", None, "guess"), None)
        for name in ("a1", "a2", "a3", "b1", "c1", "b2")
    ]
    assert [one.path[-2:] for one in spread(ranked, 4)] == ["a1", "a2", "b1", "c1"]
    assert spread(ranked, 10) == ranked
