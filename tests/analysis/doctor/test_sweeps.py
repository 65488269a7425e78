"""The findings that compare a sweep's trials, and `overfitting`."""

import json
from dataclasses import replace
from math import inf, nan
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulated_sweeps import KINDS, SCORE, grid, sampled, sweep_of
from rltui.export.tables import strict_json
from rltui.model import Range, Status, history_of
from tests.analysis.doctor.cases import EXPERIMENT, found, trial
from tests.support import ask, case, refusal, scenario

RISING = [10, 40, 70, 85, 92, 96, 98, 99, 100, 100, 100, 100]


def doctor(*arguments):
    return {finding["code"]: finding for finding in ask("doctor", *arguments)["findings"]}


def scaled(heights, **facts):
    """Return the trials of a sweep, given each one's parameters and final score."""
    runs = [(params, {"score": [10 + (v - 10) * top / 100 for v in RISING]}) for params, top in heights]
    return sweep_of(runs, **{"metric": "score", **facts}).trials


def by_lr(*tops, seeds=2, **facts):
    cells = [(lr, top, seed) for seed in range(seeds) for lr, top in zip((2, 4, 8, 16), tops, strict=False)]
    return scaled([({"lr": lr, "seed": seed}, top + seed) for lr, top, seed in cells], **facts)


def cut(run, length, status=Status.RUNNING, **fields):
    return replace(run, status=status, history=history_of(list(run.history)[:length]), **fields)


def test_two_of_three_learning_rates_never_learn():
    findings = doctor(scenario("reach/reach_w1"))
    hopeless = findings["hopeless"]
    assert [id[-1] for id in hopeless["trials"]] == list("023568")
    assert hopeless["evidence"]["values"] == {"lr": [1e-5, 0.1]}
    assert "ASHAScheduler(max_t=20, " in hopeless["advice"]
    assert not {"time-split", "value-function", "range-edge", "best-not-saved"} & set(findings)


def test_losses_that_are_nan_beside_a_finite_accuracy():
    assert "61f21_00004" in doctor(scenario("lightning"))["diverged"]["trials"]


def test_a_sweep_under_asha_overfits_and_is_not_told_to_use_asha():
    findings = doctor(scenario("asha_optuna"))
    assert list(findings) == ["overfitting"]
    assert findings["overfitting"]["trials"] == ["5999c23e", "897503ea", "b4ba3b55", "da386b42"]
    assert "val_loss rose from 0.3627 at iteration 7 to 0.6038" in findings["overfitting"]["message"]


def test_the_best_eta_is_at_the_top_of_its_range():
    (edge,) = ask("doctor", scenario("xgb"))["findings"]
    assert (edge["code"], edge["trials"]) == ("range-edge", ["8e403_00003"])
    assert "eta above 0.1" in edge["advice"]


def test_an_env_that_never_ends():
    (finding,) = doctor(case("no-episode-ever-ends") / "exp").values()
    assert finding["message"] == "No episode has ended in 40 iterations and 40,000 env steps."


def test_the_ranking_in_force_decides():
    assert "hopeless" in doctor(scenario("searcher_only"))
    by_loss = doctor(scenario("searcher_only"), "-m", "train_loss")["hopeless"]
    assert 'metric="train_loss", mode="min"' in by_loss["advice"]
    assert (
        "ASHA"
        not in doctor(scenario("searcher_only"), "-m", "2 * val_f1", "--mode", "max")["hopeless"]["advice"]
    )
    assert "hopeless" not in doctor(scenario("reach/reach_w1"), "--mode", "min")
    assert "No trial has a metric" in refusal(2, "doctor", scenario("xgb"), "-m", "nope")


def test_one_good_seed_clears_a_value():
    assert found(*by_lr(100, 10, 100))["hopeless"].evidence["values"] == {"lr": [4]}
    tops = {(2, 0): 100, (2, 1): 101, (4, 0): 10, (4, 1): 95}
    assert "hopeless" not in found(*scaled([({"lr": lr, "seed": s}, top) for (lr, s), top in tops.items()]))


def test_a_value_is_not_blamed_for_what_another_parameter_did():
    heights = [({"lr": at, "act": "gelu" if at < 2 else "relu"}, 10 if at < 7 else 100) for at in range(10)]
    finding = found(*scaled(heights))["hopeless"]
    assert (len(finding.trials), "values" in finding.evidence) == (7, False)


@pytest.mark.parametrize(
    "facts",
    [
        {"scheduler": "AsyncHyperBandScheduler"},
        {"scheduler": "PopulationBasedTraining"},
        {"metric": None, "mode": None, "objectives": (("score", "max"), ("cost", "min"))},
    ],
)
def test_nothing_is_hopeless_under_a_scheduler_or_with_several_objectives(facts):
    assert "hopeless" in found(*by_lr(100, 10, 100, scheduler="FIFOScheduler"))
    assert "hopeless" not in found(*by_lr(100, 10, 100, **facts))


def test_a_running_trial_is_compared_at_its_own_iteration():
    good, slow = by_lr(100, 100), by_lr(100, 10)
    assert "hopeless" not in found(*(cut(t, 6) if t.params["lr"] == 4 else t for t in good))
    assert "so far" in found(*(cut(t, 8) if t.params["lr"] == 4 else t for t in slow))["hopeless"].message
    assert "hopeless" not in found(*(cut(t, 8, stop={"training_iteration": 100}) for t in slow))
    halfway = found(*(cut(t, 12, stop={"training_iteration": 24}) for t in slow))["hopeless"]
    assert "ASHA" not in halfway.advice


@pytest.mark.parametrize(
    ("tops", "advice"),
    [((40, 70, 100), "above 8"), ((100, 70, 40), "below 2"), ((40, 100, 70), None), ((40, 99, 100), None)],
)
def test_a_grid_whose_best_value_is_its_end(tops, advice):
    edge = found(*by_lr(*tops)).get("range-edge")
    assert advice in edge.advice if advice else edge is None


def test_a_grid_has_no_edge_before_a_value_that_failed_or_while_it_runs():
    assert "range-edge" not in found(*by_lr(40, 70, 100, live=True))
    trials = by_lr(40, 70, 100, 0)
    assert "range-edge" not in found(
        *(cut(t, 2, Status.ERROR) if t.params["lr"] == 16 else t for t in trials)
    )


@pytest.mark.parametrize(
    ("name", "bounds", "slope", "noted"),
    [
        ("dropout", Range(0.1, 0.5), -1, True),
        ("dropout", Range(0, 0.5), -1, False),
        ("subsample", Range(0.5, 1.0), 1, False),
        ("num_epochs", Range(2, 50), 1, False),
    ],
)
def test_a_range_that_cannot_or_need_not_be_widened(name, bounds, slope, noted):
    values = [bounds.low + (bounds.high - bounds.low) * (at + 0.5) / 12 for at in range(12)]
    heights = [({name: value}, 80 + slope * at) for at, value in enumerate(values)]
    assert ("range-edge" in found(*scaled(heights, ranges={name: bounds}))) == noted


U = [0.9, 0.6, 0.45, 0.4, 0.42, 0.46, 0.5, 0.55, 0.6, 0.65]
FALLING = [1 / n for n in range(1, 11)]


@pytest.mark.parametrize(
    ("columns", "metric", "watched"),
    [
        ({"val_loss": U, "loss": FALLING}, None, "val_loss"),
        ({"test-logloss": U}, None, "test-logloss"),
        ({"loss": U, "train_loss": FALLING}, "loss", "loss"),
        ({"val/acc": [1 - v for v in U]}, None, "val/acc"),
        ({"val_loss": U, "val_acc": [0.8] * 10}, "val_acc", "val_loss"),
        ({"val_loss": U, "val_acc": [0.5 + n / 30 for n in range(10)]}, "val_acc", None),
        ({"val_loss": U, "train_loss": U}, None, None),
        ({"loss": U}, "loss", None),
        ({"interval_loss": U}, None, None),
        ({"val_loss": [*FALLING, 0.9]}, None, None),
    ],
)
def test_overfitting_is_a_held_out_metric_that_turns_while_training_improves(columns, metric, watched):
    finding = found(trial(columns, experiment=replace(EXPERIMENT, metric=metric))).get("overfitting")
    assert (finding and finding.evidence["metric"]) == watched


@pytest.mark.slow
@pytest.mark.parametrize(("code", "is_due", "make"), [pytest.param(c, d, m, id=k) for c, k, d, m in KINDS])
def test_simulated_sweeps(code, is_due, make):
    share = sum(code in found(*make(Random(seed)).trials) for seed in range(20)) / 20
    assert share >= 0.5 if is_due else share <= 0.2


@pytest.mark.parametrize("seed", range(5))
def test_negating_the_metric_and_the_mode_changes_no_verdict(seed):
    for sweep in (grid(Random(seed), [0.2, 0.5, 0.75, 1]), sampled(Random(seed), 1.3, trials=15)):
        runs = [(t.params, {SCORE: [-v for v in t.history.series(SCORE).values]}) for t in sweep.trials]
        mirrored = sweep_of(runs, mode="min", ranges=sweep.experiments[0].ranges)
        verdicts = [
            [
                (f.code, f.trials, f.evidence.get("asha"))
                for f in found(*s.trials).values()
                if "return" not in f.title
            ]
            for s in (sweep, mirrored)
        ]
        assert verdicts[0] == verdicts[1] != []


NUMBERS = st.sampled_from([nan, inf, -inf, 0, 1e308, -1e308]) | st.floats(-100, 100)
VALUES = st.sampled_from([None, "a", [1], True, nan, -1, 0, 1, 2, 3.5])


@given(
    st.lists(st.tuples(VALUES, VALUES, st.lists(NUMBERS, max_size=12)), min_size=1, max_size=10),
    st.booleans(),
)
def test_any_sweep_gives_strict_json_and_never_calls_its_winner_hopeless(runs, has_range):
    ranges = {"x": Range(1, 3, log=True)} if has_range else {}
    sweep = sweep_of(
        [({"x": x, "y": y}, {"val_acc": v}) for x, y, v in runs], metric="val_acc", ranges=ranges
    )
    findings = found(*sweep.trials)
    assert len(json.loads(strict_json([finding.as_json() for finding in findings.values()]))) == len(findings)
    if "hopeless" in findings:
        ends = {t.id: t.history.last.finite("val_acc") for t in sweep.trials if len(t.history)}
        top = max(end for end in ends.values() if end is not None)
        assert any(end == top and id not in findings["hopeless"].trials for id, end in ends.items())
