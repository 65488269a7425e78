import math
from dataclasses import replace

import pytest

from rltui.analysis.compare.seeds import band, group_seeds
from rltui.analysis.ranking.parameters import is_seed
from rltui.model.errors import UsageError
from rltui.model.experiment import Experiment, Status
from rltui.views.panels.comparison import compare
from tests.analysis.compare.sweeps import EXPERIMENT, HIGHEST, LOWEST, seeded, trial


def members(grouping):
    return [[seed.trial.id for seed in group.seeds] for group in grouping.groups]


def values(grouping):
    return {seed.trial.id: seed.value for group in grouping.groups for seed in group.seeds}


def test_what_counts_as_a_seed():
    assert all(map(is_seed, ["seed", "env_config/seed", "random_seed", "SEED", "envSeed", "__trial_index__"]))
    assert not any(map(is_seed, ["num_seeds", "action_repeat", "seed_steps", "seed/lr", "reseed"]))


def test_one_lucky_seed_does_not_win():
    grouping = group_seeds(seeded(lucky=[1, 2, 3, 1000], steady=[9, 10, 11, 12]), HIGHEST)
    assert [(g.params, g.iqm, g.mean) for g in grouping.groups] == [
        ({"choice": "steady"}, 10.5, 10.5),
        ({"choice": "lucky"}, 2.5, 251.5),
    ]
    assert grouping.chance == 0.75


def test_lower_is_better_turns_the_order_and_the_chance():
    grouping = group_seeds(seeded(a=[5, 6], b=[1, 5]), LOWEST)
    assert (members(grouping), grouping.chance) == ([["b0", "b1"], ["a0", "a1"]], 0.875)
    assert grouping.groups[0].interval is None


def test_repeats_of_a_config_group_whatever_its_values():
    settings = [[64, 64], {"a": 1}, math.nan, True, 1, "1"]
    trials = [trial(at, {"x": settings[at % 6]}, [-(at % 6)]) for at in range(12)]
    assert [set(ids) for ids in members(group_seeds(trials, HIGHEST))] == [
        {f"{i}", f"{i + 6}"} for i in range(6)
    ]


def test_experiments_merge_only_where_their_whole_configs_agree():
    def run(name, gamma, seed):
        config = {"gamma": gamma, "seed": seed, "log_dir": name, "fn": f"<function f at 0x{seed}>"}
        return trial(name, {}, [gamma], experiment=Experiment(name, f"/{name}"), config=config)

    grouping = group_seeds([run("a", 0.9, 1), run("b", 0.9, 2), run("c", 0.5, 1)], HIGHEST)
    assert members(grouping) == [["a", "b"], ["c"]]
    assert grouping.groups[0].params == {"gamma": 0.9}
    unknown = [trial(name, {}, [1], experiment=Experiment(name, f"/{name}")) for name in "ab"]
    assert members(group_seeds(unknown, HIGHEST)) == [["a"], ["b"]]


def test_group_by_overrides_the_groups():
    trials = seeded(a=[1, 2], b=[3, 4])
    assert members(group_seeds(trials, HIGHEST, ["seed"])) == [["a1", "b1"], ["a0", "b0"]]
    with pytest.raises(UsageError, match="choice"):
        group_seeds(trials, HIGHEST, ["choise"])


@pytest.mark.parametrize(("scope", "value"), [("last", 2), ("all", 4), ("avg", 3)])
def test_training_longer_is_no_advantage(scope, value):
    trials = [
        trial("long", {"x": 1}, [4, 2, 50, 60], steps=[100, 200, 300, 400]),
        trial("brief", {"x": 2}, [5], steps=[200]),
    ]
    grouping = group_seeds(trials, replace(HIGHEST, scope=scope))
    assert values(grouping) == {"brief": 5, "long": value}
    assert (grouping.budget.amount, grouping.budget.exceeded) == (200, True)
    assert values(group_seeds(trials, HIGHEST, budget=350)) == {"long": 55, "brief": None}


def test_a_large_batch_is_no_handicap():
    def on_one_line(batch, end):
        steps = list(range(batch, end + 1, batch))
        return trial(batch, {"batch": batch}, [step / 100 for step in steps], steps=steps)

    found = compare(
        [on_one_line(1000, 10_000), on_one_line(4000, 12_000), on_one_line(7000, 14_000)], HIGHEST
    )
    assert [group.iqm for group in found.groups] == pytest.approx([100, 100, 100])
    assert "Interpolated the value of 2 trials with no result at 10k env steps." in found.warnings


@pytest.mark.parametrize(("scope", "value"), [("last", 90), ("all", 100), ("avg", 190 / 3)])
def test_a_peak_beyond_the_budget_counts_only_as_far_as_the_line_has_come(scope, value):
    peaked = trial("a", {}, [100, 0, 180], steps=[400, 800, 1200])
    assert values(group_seeds([peaked], replace(HIGHEST, scope=scope), budget=1000)) == {
        "a": pytest.approx(value)
    }


def test_an_occasional_metric_keeps_its_last_value():
    (group,) = group_seeds(
        [trial("a", {}, [9, None, 18], steps=[900, 1200, 1800])], HIGHEST, budget=1000
    ).groups
    assert (group.iqm, group.seeds[0].interpolated) == (9, False)


def test_diverging_after_the_budget_takes_no_value_away():
    late = trial("late", {"x": 1}, [3, math.nan], steps=[100, 300])
    assert values(group_seeds([late], replace(HIGHEST, scope="avg"), budget=200)) == {"late": 3}


def test_a_few_steps_of_overshoot_cost_no_iteration():
    trials = [
        trial("a", {"x": 1}, [1, 2], steps=[1026, 2051]),
        trial("b", {"x": 2}, [3, 4], steps=[1030, 2060]),
    ]
    grouping = group_seeds(trials, HIGHEST)
    assert values(grouping) == {"a": 2, "b": 4}
    assert not grouping.budget.exceeded


def test_failed_and_unfinished_seeds_are_counted_but_set_no_budget():
    runs = [
        ([1, 2, 3], Status.TERMINATED),
        ([9], Status.ERROR),
        ([1, 2, math.nan], Status.TERMINATED),
        ([1, 2, 5, 9], Status.ERROR),
        ([9], Status.RUNNING),
        ([], Status.PENDING),
    ]
    trials = [trial(at, {"seed": at}, scores, status=status) for at, (scores, status) in enumerate(runs)]
    comparison = compare(trials, HIGHEST)
    (group,) = comparison.groups
    assert [s.outcome for s in group.seeds] == ["counted", "failed", "diverged", "counted", "short", "short"]
    assert (group.values, group.failed) == ([3, 5], 3)
    assert "Left out 2 trials that did not reach iteration 3." in comparison.warnings
    assert any(warning.startswith("2 of the best group's 6 seeds failed") for warning in comparison.warnings)


def test_pbt_trials_get_no_groups_intervals_or_importance():
    population = replace(EXPERIMENT, scheduler="PopulationBasedTraining")
    trials = [replace(one, experiment=population) for one in seeded(a=[1, 2, 3], b=[4, 5, 6])]
    comparison = compare(trials, HIGHEST)
    assert [len(group.seeds) for group in comparison.groups] == [1] * 6
    assert not comparison.importance.shares
    asked = group_seeds(trials, HIGHEST, ["choice"])
    assert [(group.iqm, group.interval) for group in asked.groups] == [(5, None), (2, None)]
    assert asked.chance is None


def test_environments_never_share_a_group_or_a_contest():
    trials = [trial(at, {"seed": at}, [at], config={"env": "AB"[at % 2]}) for at in range(4)]
    comparison = compare(trials, HIGHEST)
    assert members(comparison.grouping) == [["0", "2"], ["1", "3"]]
    assert comparison.verdict == ""
    assert any("different environments" in warning for warning in comparison.warnings)


def test_the_band_lines_seeds_up_by_env_steps():
    trials = [
        trial("a", {"seed": 1}, [0, 10, 20], steps=[0, 10, 20]),
        trial("b", {"seed": 2}, [0, 60], steps=[0, 20]),
    ]
    found = band(group_seeds(trials, HIGHEST).groups[0], HIGHEST.metric, "env steps")
    assert [list(part) for part in found] == [[0, 10, 20], [0, 20, 40], [0, 10, 20], [0, 30, 60]]


def test_overtaking_changes_no_colour():
    def colours(comparison):
        return {curve.label: curve.colour for curve in comparison.curves.curves}

    before = compare(seeded(a=[1, 2], b=[3, 4]), HIGHEST)
    after = compare(seeded(a=[5, 6], b=[3, 4]), HIGHEST, earlier=before)
    assert colours(before) == colours(after) == {"choice=b": 0, "choice=a": 1}


def test_env_steps_that_stay_at_zero_are_no_budget():
    trials = [trial("a", {"x": 1}, [1, 2], steps=[0, 0]), trial("b", {"x": 2}, [0, 1, 9], steps=[0, 0, 0])]
    grouping = group_seeds(trials, HIGHEST)
    assert (grouping.budget.axis, [group.iqm for group in grouping.groups]) == ("iteration", [2, 1])
