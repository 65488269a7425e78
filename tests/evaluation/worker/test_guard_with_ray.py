"""The import guard with real Ray, real checkpoints and real libraries."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import rltui
from tests.evaluation.support import HERE, VERSIONS, contents, play, python_with_ray, rltui_eval

pytestmark = pytest.mark.ray

_REGISTER = """import os, shutil, numpy, ray, torch
from ray import tune
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from corpus_envs import Corridor
tune.register_env("corridor", lambda config: shutil and Corridor(config))
config = PPOConfig().environment("corridor")
"""
_TRAINING = {
    "tune.Tuner('PPO', param_space=config).fit()": "Tuner",
    "tune.Tuner.restore(os.path.abspath('results/exp'), 'PPO')": "Tuner.restore",
    "tune.run_experiments({})": "ray.tune.run_experiments",
    "config.build_algo()": "AlgorithmConfig.build_algo",
    "PPO(config).train()": "Algorithm",
    "PPO.from_checkpoint('results/exp/trial/checkpoint_000000')": "Algorithm.from_checkpoint",
    "from ray.train.torch import TorchTrainer; TorchTrainer(lambda: 0).fit()": "DataParallelTrainer.fit",
    "ray.remote(lambda: 0).remote()": "RemoteFunction._remote",
    "ray.put(1)": "ray.put",
    "ray.get_gpu_ids()": "a call that starts Ray",
    "from ray.cluster_utils import Cluster; Cluster(initialize_head=True)": "Node",
    "from ray.rllib.examples import utils as u; "
    "u.run_rllib_example_script_experiment(config, u.add_rllib_example_script_args().parse_args())": (
        "a call that starts Ray"
    ),
}


@pytest.fixture
def checkpoint(saved, tmp_path, monkeypatch):
    """A checkpoint of the env `corridor`, in an experiment below the working folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(HERE / "corpus_envs.py", tmp_path)
    path = saved("registered_env", "results/exp/trial/checkpoint_000000")
    (tmp_path / "results/exp/tuner.pkl").touch()
    return path


@pytest.mark.parametrize("version", ["installed", *VERSIONS])
def test_a_script_that_clears_and_trains_its_sweep_plays_and_changes_nothing(tmp_path, version):
    python, project = python_with_ray(version), tmp_path / "project"
    project.mkdir()
    shutil.copy(HERE / "unguarded_train.py", project / "train.py")
    env = {**os.environ, "OMP_NUM_THREADS": "1", "HOME": str(tmp_path)}
    trained = subprocess.run([python, "train.py"], cwd=project, env=env, capture_output=True, text=True)
    assert trained.returncode == 0, trained.stderr[-3000:]
    before = contents(project)

    (experiment,) = (project / "results").iterdir()
    options = "--import", "train.py", "--python", python, "--workers", 2, "--json"
    output, errors = rltui_eval(experiment, *options, cwd=project).communicate()
    assert contents(project) == before
    answer = json.loads(output)
    assert answer["results"][0]["mean"] == 7, errors
    assert answer["warnings"][-2:] == [
        "Calls that rltui skipped in your code: shutil.rmtree (train.py:12), ray.init (train.py:14).",
        "Running your code stopped at ray.tune.run (train.py:33).",
    ]


def test_each_way_into_training_ends_the_import(evaluator, checkpoint, tmp_path):
    scripts = [tmp_path / f"way{number}.py" for number in range(len(_TRAINING))]
    for script, line in zip(scripts, _TRAINING, strict=True):
        script.write_text(f"{_REGISTER}{line}\nraise AssertionError")
    before = contents(tmp_path)
    standings = play(evaluator, checkpoint, imports=tuple(map(str, scripts)), episodes=1)
    assert standings.best.mean == pytest.approx(0.3)
    places = [f"{call} ({script.name}:7)" for call, script in zip(_TRAINING.values(), scripts, strict=True)]
    assert standings.warnings == (f"Running your code stopped at {', '.join(places)}.",)
    assert contents(tmp_path) == before


def test_the_api_warns_of_the_writes_that_libraries_were_asked_for(checkpoint, tmp_path):
    writes = """
numpy.save("results/exp/array", numpy.zeros(3))
numpy.zeros(3).tofile("raw")
torch.save({}, "results/exp/tuner.pkl")
import pandas; pandas.DataFrame({"a": [1]}).to_parquet("table.parquet")
import pyarrow.parquet as pq, pyarrow; pq.write_table(pyarrow.table({"a": [1]}), "table.parquet")
import tensorboardX; writer = tensorboardX.SummaryWriter("runs"); writer.add_scalar("a", 1); writer.close()
"""
    (tmp_path / "train.py").write_text(_REGISTER + writes)
    before = contents(tmp_path)
    with pytest.warns(UserWarning, match="Calls that rltui skipped") as caught:
        assert rltui.evaluate(checkpoint, 1, imports=["train.py"]).mean == pytest.approx(0.3)
    (warning,) = caught
    assert all(f"train.py:{line})" in str(warning.message) for line in range(8, 14))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("env", [None, "corpus_envs.Corridor"], ids=["pickle", "class path"])
def test_a_script_imported_without_being_named_is_guarded(evaluator, checkpoint, saved, tmp_path, env):
    path = checkpoint if env else saved("env_class", "results/exp/trial/checkpoint_000001")
    with open(tmp_path / "corpus_envs.py", "a") as script:
        script.write("import shutil, ray.tune\nshutil.rmtree('results')\nray.tune.run('PPO')")
    before = contents(tmp_path)
    standings = play(evaluator, path, env=env, episodes=1)
    assert standings.best.mean > 0
    assert "shutil.rmtree (corpus_envs.py:29)" in standings.warnings[0]
    assert contents(tmp_path) == before


def test_an_env_starts_its_simulator_and_writes_its_files(evaluator, checkpoint, tmp_path):
    (tmp_path / "train.py").write_text(f"""{_REGISTER}
from subprocess import check_call
def create(config):
    check_call([{sys.executable!r}, "-c", "open('simulator.log', 'w')"])
    open("env.log", "w").close()
    return Corridor(config)
tune.register_env("corridor", create)
config.build_algo()
""")
    assert play(evaluator, checkpoint, imports=("train.py",), episodes=1).best.mean == pytest.approx(0.3)
    assert {path.name for path in tmp_path.glob("*.log")} == {"simulator.log", "env.log"}


def test_an_env_registered_too_late_says_where_the_import_stopped(evaluator, checkpoint, tmp_path):
    (tmp_path / "train.py").write_text(f"import ray; ray.put(1)\n{_REGISTER}")
    failure = play(evaluator, checkpoint, imports=("train.py",)).failure
    assert failure.cause.endswith("Nothing after ray.put (train.py:1) was run.")
