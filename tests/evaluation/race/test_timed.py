"""The timed race, on simulated entrants whose true means are known."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.race_simulation import FIELDS, error_rates, losses
from benchmarks.simulated_track import SimulatedTrack, fixed_race, timed_race
from rltui.evaluation.race.beliefs import from_episodes
from rltui.evaluation.race.evidence import EXACT, evidence, needed
from rltui.evaluation.race.timed import TimedRace
from rltui.evaluation.race.tolerance import Tolerance


def track_of(means, sd=0.0, seconds_each=1e-3, ceiling=None, seed=0):
    random, means = np.random.default_rng(seed), np.array(means, float)[:, None]

    def draw(size):
        return means + sd * random.normal(size=(len(means), size))

    return SimulatedTrack(draw, [seconds_each] * len(means), ceiling)


@pytest.mark.parametrize("rate", [0.02, 0.5, 0.95])
def test_the_evidence_between_equals_seldom_reaches_its_mark_however_often_it_is_looked_at(rate):
    random, looks = np.random.default_rng(0), np.unique(np.geomspace(5, 600, 25).astype(int))
    pairs = (random.random((200, 2, 600)) < rate) * 1.0
    peaks = [max(evidence(one[:n], other[:n], EXACT, 1.0) for n in looks) for one, other in pairs]
    assert np.mean(np.array(peaks) > math.log(20)) <= 0.05


@given(st.integers(1, 300))
def test_the_risks_of_all_possible_winners_add_up_to_at_most_five_percent(size):
    assert sum(math.exp(-needed(place, size)) for place in range(size)) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["successes", "rare disaster", "rare jackpot"])
def test_settled_is_seldom_wrong_and_the_winners_interval_covers(noise):
    found = error_rates(FIELDS["2, just too far apart"], noise, budget=20_000, races=100)
    assert found["settled"] > 0.5
    assert found["wrong"] <= 0.05
    assert found["covered"] >= 0.93


@pytest.mark.slow
def test_the_winners_score_is_not_inflated():
    tracks = [track_of([1.0] * 6, sd=1.0, seconds_each=0.5, seed=seed) for seed in range(60)]
    runs = [timed_race(track, [0] * 6) for track in tracks]
    assert np.mean([track.scores(run.winner).mean() for track, run in zip(tracks, runs, strict=True)]) > 1.1
    assert np.mean([run.mean for run in runs]) == pytest.approx(1, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("fit", "budget", "gain"), [(0.95, 6, -0.003), (0.95, 30, -0.003), (0.0, 150, 0.05)])
def test_with_slow_episodes_it_does_as_well_as_training_and_better_if_that_misleads(fit, budget, gain):
    race, training = losses(fit, "normal", budget, races=40)
    assert training - race >= gain


@pytest.mark.parametrize("seconds_each", [3, 6, 12])
def test_slow_episodes_go_to_the_most_promising(seconds_each):
    for seed in range(10):
        random = np.random.default_rng(seed)
        means = np.append(random.normal(20, 4, 12), random.normal(0, 2, 6))
        promise, track = means + random.normal(0, 3, 18), track_of(means, 3, seconds_each, seed=seed)
        timed_race(track, promise)
        played = [track.counts[False][one] > 0 for one in np.argsort(-promise)]
        assert played == sorted(played, reverse=True)


@pytest.mark.parametrize("race", [fixed_race, lambda track: timed_race(track, [1, 0])])
def test_a_few_zeros_of_a_sparse_reward_settle_nothing(race):
    def draw(size):
        return np.array([[2.45] * size, [100.0 * (seed % 64 >= 58) for seed in range(size)]])

    assert not race(SimulatedTrack(draw, [1.0] * 2)).settled


def test_nobody_is_left_behind_on_a_few_episodes_while_there_is_time():
    track = track_of([100, 1, 2, 3], sd=1)
    run = timed_race(track, [0, 1, 2, 3])
    assert (run.winner, run.decisive, run.settled) == (0, True, True)
    assert min(track.counts[False]) >= 60


def test_a_leader_at_the_ceiling_needs_only_its_own_episodes():
    track = track_of([500] * 12 + list(range(20, 500, 20)), ceiling=500)
    run = timed_race(track, [0] * 36)
    assert (run.winner, run.settled, run.decisive) == (0, True, False)
    assert track.counts[False][1:] == [2] * 35
    assert run.most < 200


def test_a_run_of_luck_at_the_ceiling_is_not_enough():
    def draw(size):
        return np.array([[1.0 if seed % 30 < 25 else 0.0 for seed in range(size)], [1.0] * size])

    assert timed_race(SimulatedTrack(draw, [1e-3] * 2, ceiling=1.0), [1, 0]).winner == 1


def test_shared_seeds_show_a_lead_that_is_far_smaller_than_the_noise():
    ease = np.random.default_rng(0).normal(size=40)
    belief = from_episodes([ease + 0.01, ease[:10], np.array([]), ease[:20] - 0.01], np.zeros(4))
    assert belief.means[0] > belief.means[1] > belief.means[3]


def test_scores_that_are_all_zero_end_the_race_unsettled_long_before_its_time():
    run = timed_race(track_of([0, 0, 0]), [0, 1, 0])
    assert (run.winner, run.settled) == (1, False)
    assert run.seconds < 2


def test_an_entrant_whose_episodes_never_count_is_given_up():
    track = track_of([math.nan, 5])
    track.scores = lambda one, fresh=False, own=track.scores: [
        None if math.isnan(score) else score for score in own(one, fresh=fresh)
    ]
    assert TimedRace(track, [1, 0], EXACT, 60).run().winner == 1
    assert 20 <= track.counts[False][0] < 40


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=6),
    st.sampled_from([0.0, 1.0]),
    st.sampled_from([0.05, 1.0, 25.0, 100.0]),
    st.sampled_from(["5%", "0", "3"]),
)
def test_any_race_ends_in_time_with_a_winner_that_played(means, sd, seconds_each, tolerance):
    track = track_of(means, sd, seconds_each)
    outcome = TimedRace(track, means, Tolerance.parse(tolerance), 60).run()
    assert track.counts[False][outcome.winner] >= 1
    assert track.elapsed() <= max(60, seconds_each) + 1e-6
