import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.evaluation.race.statistics import interval
from rltui.model.numbers import mean


def test_a_skewed_interval_is_stretched_toward_its_long_tail():
    assert interval([1.0, 2.0, 3.0, 4.0, 20.0]) == pytest.approx((-3.816, 38.8), abs=0.001)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(-sys.float_info.max, sys.float_info.max), min_size=2, max_size=12))
def test_an_interval_holds_the_mean_of_any_finite_scores(scores):
    low, high = interval(scores)
    assert low is None or low <= mean(scores) <= high


@pytest.mark.parametrize("successes", [0, 1, 6, 7])
def test_a_success_rate_has_the_exact_binomial_interval(successes):
    from scipy.stats import binomtest

    scores = [1.0] * successes + [0.0] * (7 - successes)
    assert interval(scores, rate=True) == pytest.approx(tuple(binomtest(successes, 7).proportion_ci()))
