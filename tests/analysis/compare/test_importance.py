import math

import numpy as np
import pytest
from scipy import stats

from rltui.analysis.compare.importance import _basis, _ranks, importance, sampled_on_log_scale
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
    assert comparison.importance.shares == {}


def test_equal_results_give_no_share():
    assert compare(seeded(a=[1] * 5, b=[1] * 5), HIGHEST).importance.shares == {"choice": 0}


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


def refitted(bases, target):
    """Return the held-out fit by the definition: solve the ridge regression anew at each penalty."""
    if not bases:
        return 0.0
    x, size, errors = np.hstack(bases), len(target), []
    for penalty in (0.03, 0.3, 3.0):
        hat = x @ np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T) + 1 / size
        errors.append((((target - hat @ target) / (1 - hat.diagonal())) ** 2).sum())
    return max(1 - min(errors) / ((target**2).sum() * (size / (size - 1)) ** 2), 0.0)


@pytest.mark.parametrize(("trials", "parameters"), [(10, 1), (15, 3), (100, 20), (200, 12)])
def test_the_shares_equal_those_from_refitting_without_each_parameter(trials, parameters):
    numbers = np.random.default_rng(trials)
    settings = numbers.random((parameters, trials))
    settings[1::2] = settings[1::2] > 0.5
    settings[-1] = settings[0]
    scores = settings[0] + numbers.normal(0, 0.01, trials)
    sweep = [
        trial(at, {f"p{n}": float(values[at]) for n, values in enumerate(settings)}, [scores[at]])
        for at in range(trials)
    ]
    bases = [_basis(values.tolist()) for values in settings]
    target = (stats.rankdata(scores) - (trials + 1) / 2) / (trials - 1)
    without = [refitted(bases[:n] + bases[n + 1 :], target) for n in range(parameters)]
    alone = [refitted([basis], target) for basis in bases]
    gains = np.maximum(np.array(alone) + refitted(bases, target) - without, 0)
    expected = {f"p{n}": gain / sum(gains) for n, gain in enumerate(gains)}
    assert compare(sweep, HIGHEST).importance.shares == pytest.approx(expected, abs=1e-9)


def test_ranks_agree_with_scipy():
    values = np.array([3, 1, 3, -np.inf, 2, 3, 1])
    assert _ranks(values) * 6 + 1 == pytest.approx(stats.rankdata(values))
