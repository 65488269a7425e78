import math

import numpy as np
import pytest

from rltui.analysis.compare.importance import importance, sampled_on_log_scale
from rltui.analysis.compare.seeds import group_seeds
from rltui.views.panels.comparison import compare
from tests.analysis.compare.sweeps import HIGHEST, LOWEST, seeded, trial


def searched(score, amount=60, seed=0):
    random = np.random.default_rng(seed)
    trials = []
    for at in range(amount):
        params = {
            "lr": 10 ** random.uniform(-5, -1),
            "gamma": random.uniform(0.9, 1),
            "net": str(random.choice(["small", "wide", "deep"])),
            "seed": at,
        }
        trials.append(trial(at, params, [score(**params) + random.normal(0, 0.1)]))
    return trials


@pytest.mark.parametrize("seed", range(5))
def test_a_peak_in_mid_range_is_found(seed):
    comparison = compare(searched(lambda lr, **_: -((math.log10(lr) + 3) ** 2), 30, seed), HIGHEST)
    shares = comparison.importance.shares
    assert shares.keys() == {"lr", "gamma", "net"}
    assert shares["lr"] > 0.85
    assert sum(shares.values()) == pytest.approx(1)
    assert comparison.warnings == []


def test_shares_follow_the_size_of_each_effect():
    trials = searched(lambda gamma, net, **_: 20 * gamma + 3 * (net == "wide"))
    shares = compare(trials, HIGHEST).importance.shares
    assert list(shares) == ["net", "gamma", "lr"]
    assert shares["gamma"] > 0.1 > shares["lr"]


def test_a_parameter_that_makes_trials_diverge_matters():
    trials = searched(lambda lr, **_: math.nan if lr > 0.003 else 1)
    assert compare(trials, LOWEST).importance.shares["lr"] > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_called_noise(seed):
    comparison = compare(searched(lambda **_: 0, seed=seed), HIGHEST)
    assert any("No parameter explains much" in warning for warning in comparison.warnings)


@pytest.mark.parametrize("amount", [2, 6])
def test_too_few_trials_get_a_warning(amount):
    comparison = compare(searched(lambda gamma, **_: gamma, amount), HIGHEST)
    assert any(warning.startswith("Too few trials") for warning in comparison.warnings)


def test_equal_results_give_no_share():
    assert compare(seeded(a=[1, 1], b=[1, 1]), HIGHEST).importance.shares == {"choice": 0}


def test_each_parameter_gets_the_axis_it_was_sampled_on():
    charts = compare(searched(lambda **_: 0), HIGHEST).parameter_charts
    assert (charts["lr"].log_x, charts["gamma"].log_x) == (True, False)
    assert charts["net"].categories == ("deep", "small", "wide")
    assert sampled_on_log_scale([32, 64, 128])
    assert not sampled_on_log_scale([1, 2, 3, 4, 5])
    assert not sampled_on_log_scale([0, 0.01, 1])


def test_a_parameter_that_predicts_nothing_gets_no_share():
    for size in range(4, 12):
        trials = [trial(at, {"name": f"n{at}"}, [at * 7 % size]) for at in range(size)]
        seeds = [seed for group in group_seeds(trials, HIGHEST).groups for seed in group.seeds]
        assert importance(seeds, HIGHEST).shares.get("name", 0) == 0
