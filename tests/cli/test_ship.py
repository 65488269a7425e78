"""`rltui ship` and `best --format continue` as commands. tests/evaluation tests what they produce."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.evaluation.conftest import archive, saved  # noqa: F401 - fixtures
from tests.evaluation.support import python_with_ray
from tests.support import copy_of, real, refusal, run, scenario, write_trial

FIELDS = "path format_version source played module policy agents env observation_space action_space graph"
FIELDS += " check versions gif warnings"


def test_a_taken_or_harmful_place_is_refused_before_anything_starts(tmp_path):
    experiment = real("ppo_cartpole")
    assert "already exists" in refusal(2, "ship", experiment, "-o", tmp_path)
    trial = next(experiment.glob("PPO_*"))
    assert "rltui never changes" in refusal(2, "ship", experiment, "-o", trial / "checkpoint_000099")
    assert "rltui ship has no option --size" in refusal(2, "ship", experiment, "--script", "a.py", "--size")


def test_a_checkpoint_that_is_not_rllibs_is_refused(tmp_path):
    write_trial(tmp_path / "exp", "a", [1, 2])
    message = refusal(2, "ship", tmp_path / "exp", "-o", tmp_path / "out")
    assert "iteration 2" in message
    assert "not a checkpoint of an RLlib algorithm" in message
    assert "--command" not in message
    assert not (tmp_path / "out").exists()


def test_strict_refuses_a_doubtful_pick(tmp_path):
    trial = write_trial(tmp_path / "exp", "a", [1, 2, 3])
    rows = (trial / "result.json").read_text().splitlines()
    (trial / "result.json").write_text("\n".join([rows[0], "{damaged", *rows[1:], ""]))
    assert "--strict refuses" in refusal(1, "ship", tmp_path / "exp", "-o", tmp_path / "out", "--strict")


@pytest.fixture
def unscored(tmp_path):
    """An experiment's only checkpoint, which Tune did not save there."""
    experiment = copy_of("ppo_cartpole", tmp_path)
    kept, *others = sorted(experiment.glob("*/checkpoint_*"))
    for folder in others:
        shutil.rmtree(folder)
    return kept.rename(kept.with_name("checkpoint_000077"))


def test_an_unscored_checkpoint_is_refused_as_by_best_unless_it_is_named(unscored, tmp_path):
    experiment, out = unscored.parents[1], tmp_path / "out"
    assert refusal(1, "ship", experiment, "-o", out) == refusal(1, "best", experiment)
    assert "another trial's checkpoint" in refusal(1, "ship", unscored, "-o", out, "--strict")


@pytest.mark.ray
def test_a_mistyped_path_beside_a_checkpoint_is_named(saved, tmp_path):  # noqa: F811
    assert "does not exist" in refusal(2, "ship", saved("dqn"), tmp_path / "typo", "-o", tmp_path / "out")


@pytest.mark.ray
def test_it_ships_a_checkpoint_outside_any_experiment(saved, tmp_path):  # noqa: F811
    done = run("ship", saved("dqn"), "-o", tmp_path / "out", "--episodes", 2, "--max-steps", 20, "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found.keys() == set(FIELDS.split())
    assert found == {"path": str(tmp_path / "out"), **json.loads((tmp_path / "out/policy.json").read_text())}


@pytest.mark.ray
def test_it_says_what_to_install_in_the_other_interpreter(saved, tmp_path):  # noqa: F811
    python = python_with_ray("2.37")
    message = refusal(2, "ship", saved("good"), "-o", tmp_path / "out", "--python", python)
    assert (
        f"Install with: {python} -m pip install onnx onnxscript onnxruntime numpy==1.26.4 protobuf=="
        in message
    )


@pytest.mark.ray
def test_continuing_warns_of_the_replay_buffer_only_where_there_is_one(saved):  # noqa: F811
    from rltui.evaluation.continuation import continuation
    from rltui.model import Checkpoint, Experiment, Trial

    trial = Trial('"\n1/0', Experiment("a'b\"\n", "/x/y"))
    for name, count in [("dqn", 1), ("good", 0)]:
        script, warnings = continuation(trial, Checkpoint(str(saved(name)), 3, "row"))
        assert sum("replay buffer is not restored" in one for one in warnings) == count
        assert script.count("# Warning: The replay buffer") == count
        assert not any(isinstance(node, ast.Div) for node in ast.walk(ast.parse(script)))


def test_continuing_a_sweep_of_ones_own_says_what_the_trainable_needs():
    done = run("best", scenario("asha_optuna"), "--format", "continue")
    assert "your own code must load it" in done.stderr
    assert "tune.get_checkpoint()" in done.stdout
    (config,) = (line for line in done.stdout.splitlines() if line.startswith("CONFIG = "))
    assert ast.literal_eval(config[9:]).keys() == {"model", "optimizer", "batch_size"}


@pytest.mark.ray
def test_that_script_runs_once_the_trainable_is_imported(tmp_path):
    write_trial(tmp_path / "results" / "exp", "a", [1, 7, 3], config={"gain": 2})
    (tmp_path / "more.py").write_text(run("best", tmp_path / "results", "--format", "continue").stdout)
    (tmp_path / "your_script.py").write_text(
        "from ray import tune\n"
        "def trainable(config):\n"
        "    with tune.get_checkpoint().as_directory() as folder:\n"
        "        tune.report({'score': config['gain'] * float(open(folder + '/state.json').read())})\n"
    )
    variables = {**os.environ, "RAY_ADDRESS": "local"}
    done = subprocess.run([sys.executable, "more.py"], cwd=tmp_path, capture_output=True, env=variables)
    assert done.returncode == 0, done.stderr[-3000:]
    (results,) = tmp_path.glob("results/exp-continued-*/*/result.json")
    assert json.loads(results.read_text().splitlines()[0])["score"] == 14
