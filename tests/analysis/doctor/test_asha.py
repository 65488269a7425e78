"""The replay of ASHA against Ray's own, and the advice in real runs of each Ray that is installed."""

import re
import subprocess
import sys
from math import nan
from random import Random
from types import SimpleNamespace

import pytest

from rltui.analysis.doctor.asha import Asha, Reports, best_saving, replay
from tests.evaluation.support import VERSIONS, python_with_ray
from tests.support import ask


def random_reports(random):
    """Return trials that overlap in time, with ties, NaN and early ends."""
    trials = []
    for _ in range(random.randint(2, 25)):
        start, pace, draw = random.uniform(0, 30), random.uniform(0.5, 2), random.choice([3, 1000])
        length = random.choice([27, 27, random.randint(1, 27)])
        values = [nan if random.random() < 0.02 else random.randint(0, draw) for _ in range(length)]
        trials.append(Reports(values, [start + pace * at for at in range(length)]))
    return trials


@pytest.mark.ray
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_the_replay_stops_each_trial_where_ray_does():
    from ray.tune.schedulers import ASHAScheduler

    stopped = 0
    for random in map(Random, range(200)):
        trials, asha = random_reports(random), Asha(27, random.randint(1, 9), random.randint(2, 4))
        scheduler = ASHAScheduler(metric="score", mode="max", **asha._asdict())
        handles = [SimpleNamespace(trial_id=str(at)) for at in range(len(trials))]
        for handle in handles:
            scheduler.on_trial_add(None, handle)
        lengths = [len(trial.values) for trial in trials]
        for _, at, n in sorted(
            (time, at, n) for at, t in enumerate(trials) for n, time in enumerate(t.times, 1)
        ):
            result = {"training_iteration": n, "score": trials[at].values[n - 1]}
            if n <= lengths[at] and scheduler.on_trial_result(None, handles[at], result) == "STOP":
                lengths[at] = n
        assert replay(trials, asha) == lengths
        stopped += sum(length < len(trial.values) for length, trial in zip(lengths, trials, strict=True))
    assert stopped > 500


def test_a_winner_that_only_came_first_is_not_counted_as_kept():
    late_bloomer = Reports([0] * 9 + [9], [0] * 10)
    others = [Reports([5 - at / 10] * 10, [at] * 10) for at in range(1, 9)]
    assert replay([late_bloomer, *others], Asha(10, 2, 2))[0] == 10
    assert best_saving([late_bloomer, *others], 0) is None
    assert best_saving([Reports([9] * 10, [0] * 10), *others], 0).saved >= 45


SCRIPT = """
import json, os, re, subprocess, sys, tempfile
import ray
from ray import train, tune

api = tune if hasattr(tune, "RunConfig") and hasattr(tune, "Checkpoint") else train
CheckpointConfig = api.CheckpointConfig

def fit(config):
    for step in range(1, 11):
        with tempfile.TemporaryDirectory() as folder:
            open(os.path.join(folder, "weights"), "w").close()
            score = config["rate"] * (1 - 0.5**step)
            api.report({"score": score}, checkpoint=api.Checkpoint.from_directory(folder))
    if config["rate"] == 1:
        raise OSError(28, "No space left on device")

def run(name, tuning, keeping):
    tuning.max_concurrent_trials, tuning.reuse_actors = 1, True
    where = api.RunConfig(name=name, storage_path=sys.argv[1], verbose=0, checkpoint_config=keeping)
    space = {"rate": tune.grid_search([8, 10, 2, 3, 1])}
    tune.Tuner(fit, param_space=space, tune_config=tuning, run_config=where).fit()

ray.init(num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
run("plain", tune.TuneConfig(metric="score", mode="max"), CheckpointConfig())
doctor = [sys.argv[2], "-m", "rltui", "doctor", os.path.join(sys.argv[1], "plain"), "--json"]

advice = " ".join(finding["advice"] for finding in json.loads(subprocess.check_output(doctor))["findings"])
run("advised", *(eval(re.search(f"`({start}.*?)`", advice)[1]) for start in ("tune.TuneC", "CheckpointC")))
"""


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize("version", ["installed", *VERSIONS])
def test_the_advice_runs_and_saves_what_it_says(version, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray 2.9 also writes to ~/ray_results
    (tmp_path / "sweep.py").write_text(SCRIPT)
    command = [python_with_ray(version), "sweep.py", str(tmp_path), sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    (hopeless,) = (f for f in ask("doctor", tmp_path / "plain")["findings"] if f["code"] == "hopeless")
    saved, total = map(int, re.search(r"\((\d+) of (\d+) iterations", hopeless["advice"]).groups())
    trials = ask("ls", tmp_path / "advised")["trials"]
    assert sum(trial["iteration"] for trial in trials) == total - saved
    assert (trials[0]["params"]["rate"], trials[0]["iteration"], trials[0]["checkpoints"]) == (10, 10, 3)
    assert ask("doctor", tmp_path / "advised")["findings"] == []
