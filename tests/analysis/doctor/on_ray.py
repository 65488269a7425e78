"""Provokes failures on whichever Ray runs it, and then follows the doctor's advice. It imports no rltui.

python on_ray.py break FOLDER     leaves experiments and logs there, and is killed in its last run
python on_ray.py mend FOLDER      runs the code in FOLDER/advice.json, which quotes the doctor
"""

import json
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import gymnasium
import numpy as np
import ray
from ray import train, tune

STAGE, FOLDER = sys.argv[1], Path(sys.argv[2])
VERSION = tuple(map(int, ray.__version__.split(".")[:2]))
api = tune if VERSION >= (2, 43) else train
KINDS = ("relative-path", "crash", "sys-exit", "report-call")


def climb(config):
    """Report 4 iterations with checkpoints. Until the advice is followed, fail in the way of `kind`."""
    kind, mended = config["kind"], (FOLDER / "advice.json").exists()
    if kind == "relative-path":
        Path("data.txt").read_text()
    elif kind == "sys-exit" and not mended:
        sys.exit(2)
    elif kind == "report-call" and not mended:
        tune.report(score=1)
    elif kind == "report-call":
        exec(
            json.loads((FOLDER / "advice.json").read_text())["report"],
            {"tune": tune, "train": train, "loss": 1},
        )
    restored = api.get_checkpoint()
    start = int(Path(restored.path, "step").read_text()) if restored else 0
    for step in range(start + 1, 5):
        if step == 3 and not mended:
            time.sleep(600 if kind == "hang" else 0)
            raise RuntimeError("the simulator went away")
        with tempfile.TemporaryDirectory() as saved:
            Path(saved, "step").write_text(str(step))
            api.report({"score": step, "start": start}, checkpoint=api.Checkpoint.from_directory(saved))


def tuner(name, trainable=climb, space=None, run=None, **options):
    run_config = api.RunConfig(**{"name": name, "storage_path": str(FOLDER), "verbose": 0, **(run or {})})
    space, tune_config = space or {"kind": "crash"}, tune.TuneConfig(**options)
    return tune.Tuner(trainable, param_space=space, tune_config=tune_config, run_config=run_config)


def run(name, kind, **options):
    return tune.run(climb, name=name, storage_path=str(FOLDER), config={"kind": kind}, verbose=0, **options)


class Walk(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, config=None):
        pass

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


def walk(**members):
    return type("Walk", (Walk,), members)


def algorithm(env=Walk, name="PPO", new_stack=VERSION >= (2, 37)):
    config = tune.registry.get_trainable_cls(name).get_default_config().environment(env).framework("torch")
    if VERSION < (2, 37):
        return config.rollouts(num_rollout_workers=0).experimental(_enable_new_api_stack=new_stack)
    stack = {"enable_rl_module_and_learner": new_stack, "enable_env_runner_and_connector_v2": new_stack}
    return config.env_runners(num_env_runners=0).api_stack(**stack)


def sample(config):
    built = config.build()
    runner = getattr(built, "env_runner", None) or built.workers.local_worker()
    runner.sample(
        **({"num_timesteps": 2} if getattr(config, "enable_env_runner_and_connector_v2", 0) else {})
    )
    built.stop()


def capturing(thing):
    return lambda config: {"score": id(thing)}


def custom_model():
    from ray.rllib.models import ModelCatalog
    from ray.rllib.models.torch.fcnet import FullyConnectedNetwork

    ModelCatalog.register_custom_model("mine", FullyConnectedNetwork)
    return algorithm(new_stack=True).training(model={"custom_model": "mine"})


BOX, ASHA = gymnasium.spaces.Box, tune.schedulers.ASHAScheduler
NESTED = walk(observation_space=gymnasium.spaces.Dict({"position": Walk.observation_space}))
SCRIPT_FAILURES = {
    "missing-metric": lambda: tuner("missing-metric", metric="accuracy", mode="max").fit(),
    "no-metric": lambda: tuner("no-metric", scheduler=ASHA()).fit(),
    "metric-twice": lambda: tuner(
        "twice", scheduler=ASHA(metric="a", mode="max"), metric="a", mode="max"
    ).fit(),
    "not-serializable": lambda: tuner("lock", capturing(threading.Lock())).fit(),
    "relative-storage": lambda: tune.run(climb, storage_path="results/relative"),
    "unknown-trainable": lambda: tuner("unknown", "PPO2").fit(),
    "checkpoint-frequency": lambda: tuner(
        "frequency", run={"checkpoint_config": api.CheckpointConfig(checkpoint_frequency=1)}
    ).fit(),
    "nothing-to-restore": lambda: tune.Tuner.restore(str(FOLDER), climb),
    "unresolved-space": lambda: 2 * tune.uniform(0, 1),
    "env-not-found": lambda: sample(algorithm("Maze-v7")),
    "old-gym-api": lambda: sample(algorithm(walk(reset=lambda self: np.zeros(2)))),
    "old-gym-api.step": lambda: sample(
        algorithm(walk(step=lambda self, _: (np.zeros(2, "f"), 0.0, True, {})))
    ),
    "env-constructor": lambda: sample(algorithm(walk(__init__=lambda self: None))),
    "observation-space": lambda: sample(
        algorithm(walk(reset=lambda self, **_: (np.zeros(300, "f"), {})), new_stack=False)
    ),
    "no-encoder": lambda: sample(algorithm(NESTED, new_stack=True)),
    "conv-filters": lambda: sample(algorithm(walk(observation_space=BOX(0, 1, (7, 9, 3))), new_stack=False)),
    "action-space": lambda: sample(algorithm(walk(action_space=BOX(-1, 1, (1,))), "DQN", new_stack=False)),
    "old-stack-setting": lambda: sample(custom_model()),
    "unknown-setting": lambda: algorithm().training(learning_rate=1),
    "batch-sizes": lambda: algorithm(new_stack=False).training(train_batch_size=8).validate(),
}


class KillOnceSaved(tune.Callback):
    """Kill the driver, as a job's time limit would, once the state in storage names a checkpoint."""

    def on_step_end(self, **_):
        if any("checkpoint_000001" in p.read_text() for p in FOLDER.glob("killed/experiment_state-*.json")):
            os.kill(os.getpid(), signal.SIGKILL)


os.chdir(FOLDER)
Path("data.txt").write_text("1")
if STAGE == "mend":
    advice = json.loads(Path("advice.json").read_text())
    os.environ.update([advice["variable"].split("=")])
ray.init(
    num_cpus=2, include_dashboard=False, object_store_memory=80_000_000, _temp_dir=os.environ["SHORT_TMP"]
)

if STAGE == "break":
    for name, provoke in SCRIPT_FAILURES.items():
        try:
            provoke()
        except Exception:
            Path(f"{name}.log").write_text(traceback.format_exc())
    tuner("sweep", space={"kind": tune.grid_search(KINDS)}).fit()
    run("killed", "hang", callbacks=[KillOnceSaved()])
