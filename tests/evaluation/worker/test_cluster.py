"""`--address`, on a real Ray cluster on this machine."""

import json
import socket
import subprocess
import sys

import pytest

from tests.evaluation.support import (
    HERE,
    SCORE_COMMAND,
    TEST_ENVS,
    contents,
    eventually,
    hanging_pids,
    model,
    play,
    running,
)

pytestmark = pytest.mark.ray

_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
_TWO_NODES = """
import sys
from ray.cluster_utils import Cluster

small = {"object_store_memory": 100_000_000, "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
second = cluster.add_node(num_cpus=1, **small)
with open(sys.argv[1], "w") as file:
    print(cluster.address, second.node_id, file=file)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its address, and the id of its second node, which has the only CPU."""
    ready = tmp_path_factory.mktemp("cluster") / "ready"
    with subprocess.Popen(
        [sys.executable, "-c", _TWO_NODES, ready], stdin=subprocess.PIPE, cwd=ready.parent
    ) as nodes:
        eventually(lambda: nodes.poll() is not None or (ready.exists() and ready.read_text()))
        yield ready.read_text().split()


def test_a_node_that_cannot_see_the_folder_races_through_a_killed_worker(cluster, saved, tmp_path):
    if subprocess.run(["sh", "-c", '"$@" true', "-", *_OWN_MOUNTS], capture_output=True).returncode:
        pytest.skip("hiding a folder from the nodes needs a mount namespace")
    address, second_node = cluster
    hidden, log = tmp_path / "hidden", tmp_path / "log"
    hidden.mkdir()
    config = {"quirk": "dies once", "log": str(log), "hidden": str(hidden / "good")}
    hide = 'mount -t tmpfs none hidden && cp -r weak good "$0" hidden && exec "$@"'
    saved("weak"), saved("good")
    rltui = [
        sys.executable,
        "-c",
        "from rltui.cli.main import main; main()",
        "eval",
        "hidden/weak",
        "hidden/good",
    ]
    options = ["--address", address, "--import", "hidden/trial_envs.py", "--env", "quirky", "--json"]
    options += ["--episodes", "20"]
    done = subprocess.run(
        [*_OWN_MOUNTS, "sh", "-c", hide, TEST_ENVS, *rltui, *options, "--env-config", json.dumps(config)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    winner, loser = json.loads(done.stdout)["results"]
    assert (winner["path"], loser["error"]) == (str(hidden / "good"), None)
    reference = json.loads((HERE / "reference_returns.json").read_text())["good"]["greedy"]["mean"]
    assert sum(winner["race_returns"] + winner["returns"]) / 20 == pytest.approx(reference)
    assert set(log.read_text().splitlines()) == {f"{second_node} False"}


def test_a_task_removes_its_copy_of_a_trials_checkpoint(cluster, evaluator, saved, tmp_path):
    path = saved("weak", "trial/checkpoint_000000")
    for name in ("params.json", "params.pkl"):
        (path.parent / name).write_text("{}")
    # A task reports what the guard skipped in the one before it.
    *_, last = (play(evaluator, path, address=cluster[0], episodes=1, seed=seed) for seed in range(2))
    assert (last.best.episodes, last.warnings) == (1, ())


def test_a_hanging_task_is_stopped_and_the_race_goes_on(cluster, evaluator, tmp_path):
    paths = model(tmp_path, "stuck", "0 hang"), model(tmp_path, "fine", 1)
    script = f"env PIDS={tmp_path}/stuck.pids {SCORE_COMMAND}"
    standings = play(evaluator, *paths, command=script, address=cluster[0], episodes=2, timeout=3)
    assert (standings.best.path, standings.results[1].failure.kind) == (str(paths[1]), "timeout")
    assert eventually(lambda: not any(map(running, hanging_pids(paths[0])[:2])), 30)


def test_an_address_where_nothing_listens_is_named(evaluator, saved):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        failure = play(evaluator, saved("weak"), address=address).failure
    assert failure.kind == "cluster"
    assert address in failure.cause


def test_a_node_that_shares_the_disk_imports_a_script_under_the_guard(cluster, evaluator, saved, tmp_path):
    path = saved("weak", "results/exp/trial/checkpoint_000000")
    (tmp_path / "train.py").write_text(f"""import gymnasium, ray, ray.tune, shutil
shutil.rmtree({str(tmp_path / "results")!r})
open({str(tmp_path / "log.txt")!r}, "w")
ray.shutdown(); ray.init()
ray.tune.register_env("mine", lambda config: gymnasium.make("CartPole-v1"))
ray.get(ray.remote(num_cpus=0)(lambda: shutil.rmtree({str(path)!r})).remote())
""")
    before = contents(tmp_path)
    for seed in (0, 1):  # the second task finds the first one's guard in its process
        settings = {"imports": (str(tmp_path / "train.py"),), "env": "mine", "episodes": 1, "seed": seed}
        standings = play(evaluator, path, address=cluster[0], **settings)
        assert standings.best.mean > 5
        assert standings.warnings == (
            "Calls that rltui skipped in your code: "
            "shutil.rmtree (train.py:2), open (train.py:3), ray.init (train.py:4).",
            "Running your code stopped at RemoteFunction._remote (train.py:6).",
        )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("shared", [True, False])
def test_a_script_and_its_project_run_on_a_node(cluster, saved, tmp_path, shared):
    if subprocess.run(["sh", "-c", '"$@" true', "-", *_OWN_MOUNTS], capture_output=True).returncode:
        pytest.skip("hiding a folder from the nodes needs a mount namespace")
    project = tmp_path / "lab"
    project.mkdir()
    source = """from ray import tune
from corpus_envs import Corridor
if __name__ == "__main__":
    tune.register_env(open("name.txt").read() + __import__("sys").argv[1], Corridor)
"""
    (tmp_path / "train.py").write_text(source)
    (tmp_path / "name.txt").write_text("corri")
    fill = 'cp train.py name.txt "$0" lab && cd lab && exec "$@"'
    prefix = (
        ["sh", "-c", fill] if shared else [*_OWN_MOUNTS, "sh", "-c", f"mount -t tmpfs none lab && {fill}"]
    )
    options = ["--address", cluster[0], "--script", "train.py dor", "--episodes", "2", "--json"]
    rltui = [sys.executable, "-m", "rltui", "eval", saved("registered_env"), *options]
    done = subprocess.run(
        [*prefix, HERE / "corpus_envs.py", *rltui], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["results"][0]["mean"] == pytest.approx(0.3)
