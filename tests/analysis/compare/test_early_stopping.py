import math
from dataclasses import replace

import numpy as np
import pytest

from rltui.analysis.compare.conditions import applicable
from rltui.analysis.compare.duels import duels_won
from rltui.analysis.compare.seeds import group_seeds
from rltui.model import Status
from rltui.views.panels.comparison import compare
from tests.analysis.compare.sweeps import HIGHEST, trial


def stopped(name, params, scores, whole=9):
    return trial(name, params, scores, stopped_before=whole if len(scores) < whole else None)


def seeds_of(trials):
    grouping = group_seeds(trials, HIGHEST)
    return [seed for group in grouping.groups for seed in group.seeds], grouping.budget


def under_asha(curves):
    """Cut the curves as ASHA does when it runs them one after the other."""
    rungs = {1: [], 3: []}
    for curve in curves:
        for rung, seen in rungs.items():
            cutoff = np.quantile(seen, 2 / 3) if seen else -math.inf
            seen.append(curve[rung - 1])
            if curve[rung - 1] < cutoff:
                curve = curve[:rung]
                break
        yield curve


@pytest.mark.parametrize("seed", range(5))
def test_stopping_does_not_change_which_parameters_matter(seed):
    # A grid runs in order, so ASHA spares the first value of `early`, which does nothing.
    random = np.random.default_rng(seed)
    params = [{"early": at // 8, "lr": random.uniform(), "seed": at} for at in range(48)]
    curves = [[one["lr"] + step for step in range(9)] for one in params]
    whole = [trial(at, params[at], curve) for at, curve in enumerate(curves)]
    cut = [stopped(at, params[at], curve) for at, curve in enumerate(under_asha(curves))]
    assert sum(one.stopped_early for one in cut) > 24
    assert compare(cut, HIGHEST).importance.shares == pytest.approx(compare(whole, HIGHEST).importance.shares)


@pytest.mark.parametrize("seed", range(5))
def test_each_pair_is_compared_at_the_last_iteration_that_both_reached(seed):
    random = np.random.default_rng(seed)
    curves = [random.integers(5, size=length).tolist() for length in [9, *random.choice([1, 2, 4, 9], 20)]]
    seeds, budget = seeds_of([stopped(at, {"x": at}, curve) for at, curve in enumerate(curves)])

    def result(ours, theirs):
        at = min(len(ours), len(theirs)) - 1
        return (np.sign(ours[at] - theirs[at]) + 1) / 2

    expected = [sum(result(curves[int(one.trial.id)], other) for other in curves) for one in seeds]
    assert duels_won(seeds, HIGHEST, budget).tolist() == expected


def test_a_group_takes_its_value_from_the_seeds_that_got_furthest():
    trials = [
        stopped("a1", {"net": "a", "seed": 1}, [1] * 9),
        stopped("a2", {"net": "a", "seed": 2}, [2] * 9),
        stopped("b1", {"net": "b", "seed": 1}, [5] * 9),
        stopped("b2", {"net": "b", "seed": 2}, [0]),
    ]
    found = group_seeds(trials, HIGHEST)
    assert [(g.params["net"], g.values, g.stopped) for g in found.groups] == [("a", [1, 2], 0), ("b", [5], 1)]
    assert found.chance is None


def test_a_trial_that_finished_sooner_does_not_cut_the_others_short():
    finished = [trial("short", {"x": 1}, [5, 6]), trial("long", {"x": 2}, [*[0] * 8, 7])]
    groups = group_seeds([*finished, stopped("cut", {"x": 3}, [9] * 3)], HIGHEST).groups
    assert [(group.seeds[0].trial.id, group.iqm) for group in groups] == [
        ("long", 7),
        ("short", 6),
        ("cut", 9),
    ]


def test_a_trial_that_just_started_does_not_set_the_budget_of_a_live_sweep():
    running = [replace(trial(n, {"x": n}, [1] * n), status=Status.RUNNING) for n in (1, 6)]
    assert group_seeds([stopped(3, {"x": 3}, [1] * 3), *running], HIGHEST).budget.amount == 6


@pytest.mark.parametrize("filler", [{}, {"momentum": None}, {"momentum": 0.0}])
def test_a_parameter_of_one_branch_applies_only_there(filler):
    params = [
        {"opt": "sgd", "momentum": n / 10} if n % 2 else {"opt": "adam", **filler} for n in range(1, 21)
    ]
    trials = [trial(at, one, [at % 3 + 10 * (one["opt"] == "adam")]) for at, one in enumerate(params)]
    seeds, _ = seeds_of(trials)
    assert applicable(seeds)["momentum"] == [seed.settings["opt"] == "sgd" for seed in seeds]
    comparison = compare(trials, HIGHEST)
    assert comparison.importance.shares["opt"] > 0.9
    assert comparison.parameter_charts["momentum"].categories == ()


def test_none_as_a_choice_of_its_own_is_judged():
    params = [{"depth": depth, "opt": opt} for depth in (None, 3, 6) for opt in ("adam", "sgd")]
    seeds, _ = seeds_of([trial(at, one, [at]) for at, one in enumerate(params)])
    assert all(applicable(seeds)["depth"])
