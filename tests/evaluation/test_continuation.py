"""Runs the script of `best --format continue` on real Ray."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

import rltui
from tests.evaluation.support import SCRIPTS, VERSIONS, contents, play, python_with_ray

pytestmark = pytest.mark.ray

RUNS = [("installed", "new"), ("installed", "old"), *([("2.9", "old")] if "2.9" in VERSIONS else [])]


def run(*command, cwd, **variables):
    variables = {**os.environ, "OMP_NUM_THREADS": "1", "RLTUI_HOME": str(cwd / "home"), **variables}
    variables["HOME"] = str(cwd)  # Ray 2.9 stages runs there, and would upload earlier ones too.
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=variables)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def steps_in(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


@pytest.fixture(scope="module", params=RUNS, ids="-".join)
def continued(request, tmp_path_factory):
    """A run of two iterations, and two more from its last checkpoint at a tenth of the rate."""
    (version, stack), folder = request.param, tmp_path_factory.mktemp("it's continued")
    python, results = python_with_ray(version), folder / "results"
    script = f"{SCRIPTS / 'watched_optimiser.py'}"
    run(python, script, results, stack, cwd=folder, STEPS=str(folder / "before"))
    before = contents(results / "first")

    def ask(*words):
        return run(sys.executable, "-m", "rltui", *words, cwd=folder)

    # Only `eval` can be told the flags that the script needs. It remembers them for `best`.
    flags = f'{script} "{results}" {stack}'
    ask("eval", results, "--script", flags, "--python", python, "--episodes", 1)
    code, changed = re.subn(r"(?m)^LR = 0.003$", "LR = 0.0003", ask("best", results, "--format", "continue"))
    assert changed == 1
    # A user may well keep only one checkpoint, and the parent's must not count as one to delete.
    (folder / "more.py").write_text(
        code.replace('"checkpoint_at_end"', '"num_to_keep": 1, "checkpoint_at_end"')
    )
    run(python, "more.py", cwd=folder, STEPS=str(folder / "after"), RAY_ADDRESS="local")
    (second,) = results.glob("first-continued-*")
    return SimpleNamespace(**locals())


def test_the_first_step_has_the_saved_weights_and_optimiser_but_the_new_rate(continued):
    last, steps = steps_in(continued.folder / "before")[-1], steps_in(continued.folder / "after")
    assert last["lr"] == 0.003
    assert steps[0] == {**last, "lr": 0.0003}
    assert {step["lr"] for step in steps} == {0.0003}
    assert steps[-1]["steps"] == 2 * last["steps"] > 0


def test_the_parent_stays_as_it_was(continued):
    assert contents(continued.results / "first") == continued.before


def test_the_new_experiment_counts_on_and_is_ranked_as_its_parent_was(continued):
    first, second = (rltui.load(continued.results / "first"), rltui.load(continued.second))
    assert second.history()["training_iteration"].tolist() == [3, 4]
    assert second.history()["time_total_s"].min() > first.history()["time_total_s"].max()
    best = second.best_checkpoint()
    assert (best.iteration, best.metric) == (4, "time_total_s")


def test_together_they_draw_as_one_curve_and_differ_only_in_the_rate(continued):
    drawn = json.loads(continued.ask("plot", continued.results, "-m", "return", "-o", "both.svg", "--json"))
    child, parent = drawn["panels"][0]["curves"]
    assert child["x"] == [256, 512, 768, 1024]
    assert (child["x"][:2], child["y"][:2]) == (parent["x"], parent["y"])
    groups = json.loads(continued.ask("compare", continued.results, "--json"))["groups"]
    assert [group["params"] for group in groups] == [{"lr": 0.0003}, {"lr": 0.003}]


def test_the_script_serves_as_the_new_experiments_training_script_and_then_trains_nothing(continued):
    before = contents(continued.results)
    options = "--script", "more.py", "--python", continued.python, "--episodes", 1, "--json"
    (result,) = json.loads(continued.ask("eval", continued.second, *options))["results"]
    assert result["env"] == "watched (registered with Tune)"
    assert contents(continued.results) == before


def test_the_new_experiment_remembers_the_training_script_and_not_the_printed_one(continued):
    again = continued.ask("best", continued.second, "--format", "continue")
    assert "watched_optimiser.py" in next(line for line in again.splitlines() if "with registered_by" in line)
    assert "more.py" not in again


def test_a_script_that_names_itself_is_refused(saved, evaluator, tmp_path):
    script = tmp_path / "more.py"
    script.write_text(f"from rltui import registered_by\nwith registered_by({str(script)!r}):\n    pass\n")
    failure = play(evaluator, saved("registered_env"), script=str(script)).failure
    assert "gives itself to registered_by" in failure.cause


def test_sac_goes_on_with_its_entropy_weight_and_fills_its_buffer_before_it_learns(tmp_path):
    run(sys.executable, SCRIPTS / "sac_to_continue.py", tmp_path, cwd=tmp_path)
    code = run(sys.executable, "-m", "rltui", "best", "first", "--format", "continue", cwd=tmp_path)
    changes = 'OTHER_SETTINGS = {"train_batch_size_per_learner": 8}'
    (tmp_path / "more.py").write_text(code.replace("OTHER_SETTINGS = {}", changes))
    run(sys.executable, "more.py", cwd=tmp_path, RAY_ADDRESS="local")
    (second,) = tmp_path.glob("first-continued-*")
    before, after = rltui.load(tmp_path / "first").history(), rltui.load(second).history()
    alpha, trained = (
        "learners/default_policy/alpha_value",
        "learners/__all_modules__/num_env_steps_trained_lifetime",
    )
    assert after[alpha].iloc[-1] < before[alpha].iloc[-1] ** 1.5 < 0.8
    assert after[trained].iloc[0] == before[trained].iloc[-1]
    assert (after[trained].iloc[-1] - after[trained].iloc[0]) * 2 == pytest.approx(
        before[trained].iloc[-1], rel=0.1
    )
