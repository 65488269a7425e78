import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rltui.analysis.compare.seed_statistics import chance_to_beat, interquartile_mean, interval
from rltui.model.numbers import mean

samples = st.lists(st.floats(-1e6, 1e6) | st.integers(0, 3).map(float), min_size=1, max_size=20)


@given(samples)
def test_means_agree_with_scipy(values):
    assert mean(values) == pytest.approx(np.mean(values), abs=1e-6)
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25), abs=1e-6)


@given(samples, samples)
def test_the_chance_is_mann_and_whitneys_statistic(ours, theirs):
    expected = stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic / (len(ours) * len(theirs))
    assert chance_to_beat(ours, theirs) == pytest.approx(expected)


@pytest.mark.parametrize("amount", [3, 5, 10, 40])
def test_the_interval_agrees_with_scipy(amount):
    values = np.random.default_rng(amount).normal(100, 20, amount)
    expected = stats.bootstrap(
        (values,),
        lambda sample, axis: stats.trim_mean(sample, 0.25, axis=axis),
        method="percentile",
        n_resamples=50_000,
        random_state=1,
    ).confidence_interval
    assert interval(list(values)) == pytest.approx(expected, abs=0.04 * (expected.high - expected.low))


def test_the_interval_needs_three_seeds_and_ignores_their_order():
    assert interval([1, 2]) is None
    assert interval([5, 1, 4, 2, 9]) == interval([9, 5, 4, 2, 1])
    assert interval([0.1] * 3) == (0.1, 0.1)


def test_huge_values_do_not_overflow():
    assert mean([1e308] * 3) == interquartile_mean([1e308] * 5) == 1e308
