"""Real sweeps under each of Tune's schedulers, with the search spaces that people write."""

import subprocess
import sys

import pytest

from tests.support import ask, run

pytestmark = [pytest.mark.ray, pytest.mark.slow]

SCRIPT = """
import sys
import ray
from ray import tune
from ray.tune import schedulers

class Relu: pass
class Tanh: pass

def train(config):
    for step in range(config.get("epochs", 9)):
        tune.report({"score": config["x"] + step})

class Steps(tune.Trainable):
    def step(self):
        return {"score": self.config["x"] + self.iteration}
    def save_checkpoint(self, folder):
        return {}
    def load_checkpoint(self, state):
        pass
    def reset_config(self, config):
        return True

def by_samples(config):
    for samples in range(config["batch"], 65, config["batch"]):
        tune.report({"score": config["x"] + samples, "samples": samples})

def says_done(config):
    for step in range(1, 10):
        tune.report({"score": 0, "done": step == config["x"]})

def sweep(name, trainable, space, scheduler=None, stop=None):
    tuning = tune.TuneConfig(metric="score", mode="max", scheduler=scheduler, reuse_actors=True)
    running = tune.RunConfig(name, sys.argv[1], stop=stop, verbose=0)
    tune.Tuner(trainable, param_space=space, tune_config=tuning, run_config=running).fit()

ray.init(num_cpus=1, include_dashboard=False)
falling = {"x": tune.grid_search([3, 2, 1])}
median = schedulers.MedianStoppingRule("training_iteration", grace_period=2, min_samples_required=1)
sweep("median", train, falling, median)
sweep("hyperband", Steps, {"x": tune.grid_search([5, 4, 3, 2, 1])}, schedulers.HyperBandScheduler(max_t=3))
sweep("short", train, {"x": 0, "epochs": tune.grid_search([9, 3, 1])}, schedulers.ASHAScheduler(max_t=9))
sweep("goal", train, falling, stop={"score": 5})
asha = schedulers.ASHAScheduler("samples", max_t=64, grace_period=16, reduction_factor=4)
batch = tune.sample_from(lambda spec: {3: 32, 2: 9, 1: 2}[spec["config"]["x"]])
sweep("samples", by_samples, {**falling, "batch": batch}, asha)
sweep("done", says_done, falling, schedulers.ASHAScheduler(grace_period=50))
space = {
    "x": tune.sample_from(lambda spec: spec["config"]["seed"] * 2),
    "seed": tune.grid_search([1, 2]),
    "net": {"layer": tune.grid_search([Relu, Tanh]), "hook": lambda: 0},
    "epochs": 1,
}
sweep("space", train, space)
"""


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schedulers")
    done = subprocess.run([sys.executable, "-c", SCRIPT, folder], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder


@pytest.mark.parametrize(
    ("name", "stopped"),
    [
        ("median", [2, 1]),
        ("hyperband", [2, 1]),
        ("samples", [2, 1]),
        ("short", []),
        ("goal", []),
        ("done", []),
    ],
)
def test_only_the_trials_that_a_scheduler_ended_count_as_stopped(sweeps, name, stopped):
    trials = sorted(ask("ls", sweeps / name)["trials"], key=lambda trial: trial["id"])
    assert len({trial["iteration"] for trial in trials}) > 1
    assert [trial["params"].get("x") for trial in trials if trial["stopped_early"]] == stopped


def test_lengths_are_on_the_schedulers_own_clock(sweeps):
    assert "stopped 18/64" in run("ls", sweeps / "samples").stdout
    found = ask("compare", sweeps / "samples")
    assert found["budget"] == {"samples": 64}
    assert [(g["params"]["x"], g["reached"]) for g in found["groups"]] == [(3, [64]), (2, [16]), (1, [16])]


def test_a_choice_among_classes_is_a_parameter_and_a_fixed_function_is_none(sweeps):
    trials = ask("ls", sweeps / "space")["trials"]
    assert {name for trial in trials for name in trial["params"]} == {"x", "seed", "net/layer"}
    shown = run("ls", sweeps / "space").stdout
    assert (shown.count(" Relu "), shown.count(" Tanh ")) == (2, 2)
    assert len(ask("ls", sweeps / "space", "--where", 'layer == "Relu"')["trials"]) == 2
