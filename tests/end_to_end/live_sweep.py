"""Three trials on a cluster with room for two. Each prints, and reports only once `release` exists."""

import os
import sys
import time

import ray
from ray import train, tune

ROOT = sys.argv[1]
api = tune if hasattr(tune, "RunConfig") else train


@ray.remote(num_cpus=0)
class Runner:
    def greet(self):
        os.write(1, b"the runner is up\n")  # as C code would, past sys.stdout


def objective(config):
    print(f"trial {config['n']} is up", flush=True)
    if config["n"] == 0:
        runner = Runner.remote()
        ray.get(runner.greet.remote())
    while not os.path.exists(f"{ROOT}/release"):
        time.sleep(0.2)
    print(f"trial {config['n']} is released", file=sys.stderr, flush=True)
    if config["n"] == 1:
        raise ValueError("before the first result")
    api.report({"score": 1})


os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "1"
ray.init(address="local", num_cpus=5, include_dashboard=False, object_store_memory=100_000_000)
tune.Tuner(
    tune.with_resources(objective, {"cpu": 2}),
    param_space={"n": tune.grid_search([0, 1, 2])},
    tune_config=tune.TuneConfig(reuse_actors=False),
    run_config=api.RunConfig(name="sweep", storage_path=ROOT),
).fit()
