"""Ships checkpoints that Ray trains here, and plays the folders without Ray."""

import json
import os
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.continuation import continuation
from rltui.evaluation.failure import Cancelled, PlayFailure
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.shipping.shipment import ship
from rltui.model import Checkpoint, Experiment, Trial, WriteError
from rltui.userdata import evaluations
from tests.evaluation.support import contents, play

pytestmark = pytest.mark.ray

HERE = Path(__file__).parent
SAMPLE = HERE.parents[1] / "fixtures" / "stored" / "shipped" / "policy.json"
PLAYED = {"episodes": 6, "imports": [str(HERE / "noise.py")]}
SHIPS = """
    ppo-filter-rescaling ppo-frame-stacking ppo-dict-previous-lstm ppo-dict-actions ppo-action-mask
    ppo-own-module ppo-one-at-a-time appo-pixels impala-lstm dqn-dueling dqn-rainbow sac bc
    shared-policy two-policies
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    command, variables = [sys.executable, HERE / "cases.py", folder], {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder


def field_names(about):
    """Return the names in a policy.json, to two levels."""
    inner = ((name, part) for name, part in about.items() if isinstance(part, dict))
    return {*about, *(f"{name}.{key}" for name, part in inner for key in part)}


def entry_of(path, **trial):
    trial = Trial("t1", Experiment("exp", str(path.parent)), **trial)
    return RankedCheckpoint(trial, Checkpoint(str(path), 7, "row"), None)


@pytest.fixture(scope="module")
def shipped(trained, warm, tmp_path_factory):
    """Returns the folder of a case, which is shipped once."""
    folder = tmp_path_factory.mktemp("shipped")

    def folder_of(name):
        if not (folder / name).exists():
            ship(warm, entry_of(trained / name), folder / name, EvaluationSettings(**settings_of(name)))
        return folder / name

    return folder_of


def settings_of(name):
    return {**PLAYED, "policy": "second" if name == "two-policies" else None}


@pytest.mark.parametrize("name", SHIPS.split())
def test_without_ray_or_torch_it_earns_the_returns_of_eval(name, trained, shipped, warm):
    command = [sys.executable, "-B", HERE / "without_ray.py", shipped(name), str(PLAYED["episodes"])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    played, about = json.loads(done.stdout), json.loads((shipped(name) / "policy.json").read_text())
    expected = play(warm, trained / name, **settings_of(name)).best.returns
    assert played["returns"] == pytest.approx(expected, rel=1e-5, abs=1e-4)
    assert played["different_actions"] >= 2
    assert about["played"]["returns"] == pytest.approx(expected, rel=1e-5, abs=1e-4)
    assert 0 <= about["check"]["output_difference"] < 1e-4
    assert about["graph"]["takes_batches"] == (name != "ppo-one-at-a-time")
    assert about["check"]["steps"] >= 60
    assert (about["gif"], about["warnings"]) == (None, [])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lost-filter", "observation filter holds no statistics"),
        ("own-connector", "the connector __main__.Doubling has no tensor version"),
        ("counting", r"network's outputs differ from RLlib's at step \d of seed 0"),
        ("branching", "Exporting the module failed: .*Could not guard on data-dependent"),
        ("two-policies", "several trained policies, and a folder holds one: first, second"),
    ],
)
def test_what_cannot_be_shipped_is_named_and_nothing_is_written(name, cause, trained, warm, tmp_path):
    with pytest.raises(PlayFailure, match=cause):
        ship(warm, entry_of(trained / name), tmp_path / "new" / "policy", EvaluationSettings(**PLAYED))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "count"), [("lost-filter", 1), ("ppo-filter-rescaling", 0)])
def test_playing_and_continuing_warn_of_a_filter_that_rllib_saved_empty(name, count, trained, warm):
    entry = entry_of(trained / name)
    for warnings in (play(warm, trained / name, **PLAYED).warnings, continuation(*entry[:2]).warnings):
        assert sum("holds no statistics" in warning for warning in warnings) == count


def test_the_old_api_stack_is_refused(saved, warm, tmp_path):
    with pytest.raises(PlayFailure, match="old API stack"):
        ship(warm, entry_of(saved("ray-2.9")), tmp_path / "policy", EvaluationSettings())
    assert not (tmp_path / "policy").exists()


def test_the_policy_says_what_is_wrong_with_a_call(shipped):
    policy = runpy.run_path(shipped("ppo-dict-previous-lstm") / "policy.py")["Policy"]()
    observation = {"z z": (0, np.zeros((2, 2))), "z_z": [1, 3], "flags": [0, 1], "bytes": [2, 0]}
    first = policy.act(observation), policy.outputs.tolist()
    with pytest.raises(TypeError, match=r"act\(observation, reward\)"):
        policy.act(observation)
    with pytest.raises(ValueError, match="lacks the part 'flags'"):
        policy.act({key: part for key, part in observation.items() if key != "flags"}, 0.0)
    with pytest.raises(ValueError, match=r"has the shape \(1, 2\), but the policy takes \(2,\)"):
        policy.act({**observation, "flags": [[0, 1]]}, 0.0)
    with pytest.raises(ValueError, match="NaN"):
        policy.act(observation, np.nan)
    policy.reset()
    assert (policy.act(observation, 99.0), policy.outputs.tolist()) == first  # The last episode's reward.
    with pytest.raises(ValueError, match=r"one of \['a', 'b'\]"):
        runpy.run_path(shipped("shared-policy") / "policy.py")["Policy"]()


def test_the_graph_takes_a_batch_and_names_no_path_of_this_machine(shipped):
    import onnxruntime

    file = shipped("ppo-filter-rescaling") / "policy.onnx"
    session, rows = onnxruntime.InferenceSession(file), np.linspace(500, 520, 15).reshape(5, 3)
    (together,) = session.run(["action"], {"observation": rows})
    singly = [session.run(["action"], {"observation": row[None]})[0][0] for row in rows]
    assert together == pytest.approx(np.array(singly), abs=1e-5)
    assert b"site-packages" not in file.read_bytes()


def test_a_folder_explains_itself_and_changes_neither_the_checkpoint_nor_the_stored_results(
    saved, warm, tmp_path
):
    path = saved("filter", "exp/checkpoint")
    before, params = contents(tmp_path / "exp"), {"note": "<b>*x*</b>\n# [a](b)"}
    shipment = ship(warm, entry_of(path, params=params), tmp_path / "out", EvaluationSettings(episodes=4))
    folder = Path(shipment.folder)
    assert sorted(os.listdir(folder)) == [
        "README.md",
        "episode.gif",
        "policy.json",
        "policy.onnx",
        "policy.py",
    ]
    about, readme = json.loads((folder / "policy.json").read_text()), (folder / "README.md").read_text()
    source = about["source"]
    assert (source["experiment"], source["trial"], source["iteration"]) == ("exp", "t1", 7)
    assert (about["format_version"], source["parameters"]) == (1, params)
    assert about["played"]["low"] <= about["played"]["mean"] <= about["played"]["high"]
    assert [one["class"].rpartition(".")[2] for one in about["env"]["wrappers"]] == ["TimeLimit"]
    assert field_names(json.loads(SAMPLE.read_text())) <= field_names(about)
    assert {"rltui", "ray", "torch", "onnxruntime"} <= about["versions"].keys()
    assert "<b>" not in readme
    assert "\n# \\[a" not in readme
    assert contents(tmp_path / "exp") == before
    assert not evaluations.any_stored()

    example = readme.split("```python\n")[1].split("```")[0]
    assert len(example.splitlines()) == 5
    start = f"import gymnasium\nenv = gymnasium.make({about['env']['description'].split()[0]!r})\n"
    code = f"{start}observation, _ = env.reset(seed=0)\n{example}print(terminated)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) == "False\n"


@pytest.mark.parametrize("disturbance", ["folder appears", "checkpoint changes", "cancelled"])
def test_a_disturbance_at_the_last_moment_writes_nothing(disturbance, saved, warm, tmp_path):
    path, target, cancel = saved("good"), tmp_path / "out", threading.Event()
    disturb, error = {
        "folder appears": (target.mkdir, WriteError),
        "checkpoint changes": (lambda: (path / "more").write_text("x"), PlayFailure),
        "cancelled": (cancel.set, Cancelled),
    }[disturbance]

    def on_activity(activity):
        if activity.startswith("Recording"):
            disturb()

    settings = EvaluationSettings(episodes=1, max_steps=5)
    with pytest.raises(error):
        ship(warm, entry_of(path), target, settings, on_activity=on_activity, cancel=cancel)
    assert {one.name for one in tmp_path.iterdir()} <= {"good", "out"}
    assert not list(target.glob("*"))
    assert target.exists() == (disturbance == "folder appears")
