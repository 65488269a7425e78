import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.ray

SWEEP = """
import json, os, sys, time
from pathlib import Path
import gymnasium, numpy, ray
from ray import tune
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.connectors.env_to_module import FlattenObservations
import rltui.model.errors
from rltui.tune import with_memory

folder, CAPACITY = Path(sys.argv[1]), "capacity"
os.environ["RAY_worker_niceness"] = "0"  # or a busy machine starves the trials
ray.init(address="local", num_cpus=4, _memory=1e9, include_dashboard=False, object_store_memory=100_000_000)

class Pictures(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (50, 50), numpy.uint8)
    action_space = gymnasium.spaces.Discrete(2)
    def __init__(self, config=None): pass

def memory(trainable, config):
    try:
        return [bundle["memory"] for bundle in trainable.default_resource_request(config.to_dict()).bundles]
    except rltui.model.errors.Error as error:
        return str(error)

def dqn(env, capacity):
    buffer = {"type": "EpisodeReplayBuffer", "capacity": capacity}
    return DQNConfig().environment(env).training(replay_buffer_config=buffer)

flatten = {"env_to_module_connector": lambda *_, **__: FlattenObservations()}
tune.register_env("pictures", Pictures)
seen = {
    "pictures": memory(with_memory("DQN"), dqn("pictures", 100_000)),
    "flattened": memory(with_memory("DQN"), dqn(Pictures, 100_000).env_runners(**flatten)),
    "runners": memory(with_memory("DQN"), dqn("CartPole-v1", 10).env_runners(num_env_runners=1)),
    "number": memory(with_memory("DQN", 5e9), dqn("Unknown-v0", 10)),
    "function": memory(with_memory("DQN", lambda c: c["replay_buffer_config"][CAPACITY] * 7), dqn("X", 10)),
    "bad function": memory(with_memory("DQN", lambda c: None), dqn("X", 10)),
    "no env": memory(with_memory("DQN"), dqn("Unknown-v0", 10)),
    "running": [],
}

def wait_for_a_partner(algorithm, **_):
    # Small trials wait for each other, so that they overlap however slow the machine is.
    if algorithm.config.replay_buffer_config[CAPACITY] < 1000:
        (folder / f"{os.getpid()}.small").touch()
        deadline = time.time() + 120
        while len(list(folder.glob("*.small"))) < 2 and time.time() < deadline:
            time.sleep(0.1)

class Watch(tune.Callback):
    def on_trial_start(self, iteration, trials, trial, **_):
        running = [other for other in trials if other is trial or other.status == "RUNNING"]
        seen["running"].append(sorted(each.config["replay_buffer_config"][CAPACITY] for each in running))

config = dqn("CartPole-v1", tune.grid_search([100, 200, 500_000, 500_001]))
config.reporting(min_sample_timesteps_per_iteration=20, min_time_s_per_iteration=0)
config.rl_module(model_config={"fcnet_hiddens": [8]}).callbacks(on_train_result=wait_for_a_partner)
run = tune.RunConfig("sweep", str(folder), stop={"training_iteration": 1}, callbacks=[Watch()])
results = tune.Tuner(with_memory("DQN"), param_space=config, run_config=run).fit()
seen["errors"] = [str(error) for error in results.errors]
seen["checkpoint"] = results[3].checkpoint.path
(folder / "seen.json").write_text(json.dumps(seen))
"""

RESTORE = """
import sys
sys.modules["rltui"] = None  # any import of it now fails
import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.dqn import DQN

ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
algorithm = Algorithm.from_checkpoint(sys.argv[1])
print(isinstance(algorithm, DQN), algorithm.iteration, algorithm.train()["training_iteration"])
"""


def python(script, argument):
    done = subprocess.run(
        [sys.executable, "-c", script, argument], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with-memory")
    python(SWEEP, str(folder))
    return json.loads(Path(folder, "seen.json").read_text())


def test_large_trials_run_alone_and_small_ones_together(seen):
    assert seen["errors"] == []
    assert [100, 200] in seen["running"]
    assert [running for running in seen["running"] if max(running) > 1000] in (
        [[500_000], [500_001]],
        [[500_001], [500_000]],
    )


def test_a_checkpoint_restores_and_trains_without_rltui(seen):
    assert python(RESTORE, seen["checkpoint"]).splitlines()[-1] == "True 1 2"


def test_the_request_follows_the_env_and_the_user(seen):
    assert seen["pictures"] == [pytest.approx(400e6 + 100_000 * 3400, rel=0.05)]
    assert seen["flattened"] == [pytest.approx(400e6 + 100_000 * 11_900, rel=0.05)]
    assert seen["runners"] == [pytest.approx(400e6, rel=0.01)] * 2
    assert (seen["number"], seen["function"]) == ([5e9], [70])


def test_what_cannot_be_sized_says_so(seen):
    assert "cannot be None" in seen["bad function"]
    assert "cannot size the observations of 'Unknown-v0'" in seen["no env"]
