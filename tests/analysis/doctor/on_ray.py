"""Provokes failures on whichever Ray runs it, and then follows the doctor's advice.

    python on_ray.py FOLDER RAY_TEMP_FOLDER

The first run leaves experiments and logs in FOLDER, and is killed in its last experiment.
Once FOLDER/advice.json quotes the doctor, a second run executes the code in it.
"""

import functools
import importlib
import inspect
import json
import os
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import ray
from ray import train, tune

FOLDER = Path(sys.argv[1])
ADVICE = json.loads((FOLDER / "advice.json").read_text()) if (FOLDER / "advice.json").exists() else None
VERSION = tuple(map(int, ray.__version__.split(".")[:2]))
api = tune if VERSION >= (2, 43) else train
KINDS = ("relative-path", "crash", "sys-exit", "report-call")


def climb(config):
    """Report 4 iterations with checkpoints. Until the advice is followed, fail in the way of `kind`."""
    kind, mended = config["kind"], ADVICE is not None
    assert config.get("factory", int)() == 0
    if kind == "relative-path":
        Path("data.txt").read_text()
    elif kind == "sys-exit" and not mended:
        sys.exit(2)
    elif kind == "report-call" and not mended:
        tune.report(score=1)
    elif kind == "report-call":
        exec(
            ADVICE["report"],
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


def space():
    """Ray keeps no copy of a function in the config, so a restored trial gets it only from `param_space`."""
    return {"kind": tune.grid_search(list(KINDS)), "factory": lambda: 0}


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


class OldReset(Walk):
    def reset(self):
        return np.zeros(3)


class NoConfig(Walk):
    def __init__(self):
        pass


def walk(**members):
    return type("Walk", (Walk,), members)


def algorithm(env=Walk, name="PPO", new_stack=VERSION >= (2, 37)):
    config = tune.registry.get_trainable_cls(name).get_default_config().environment(env).framework("torch")
    if VERSION < (2, 37):
        return config.rollouts(num_rollout_workers=0, rollout_fragment_length=4).experimental(
            _enable_new_api_stack=new_stack
        )
    stack = {"enable_rl_module_and_learner": new_stack, "enable_env_runner_and_connector_v2": new_stack}
    return config.env_runners(num_env_runners=0, rollout_fragment_length=4).api_stack(**stack)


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
TOO_LONG = walk(reset=lambda self, **_: (np.zeros(300, "f"), {}))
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
    "old-gym-api": lambda: sample(algorithm(walk(step=lambda self, _: (np.zeros(2, "f"), 0.0, True, {})))),
    "env-constructor": lambda: sample(algorithm(NoConfig)),
    "observation-space": lambda: sample(algorithm(TOO_LONG, new_stack=False)),
    "conv-filters": lambda: sample(algorithm(walk(observation_space=BOX(0, 1, (7, 9, 3))), new_stack=False)),
    "action-space": lambda: sample(algorithm(walk(action_space=BOX(-1, 1, (1,))), "DQN", VERSION > (2, 37))),
    "old-stack-setting": lambda: sample(custom_model()),
    "unknown-setting": lambda: algorithm().training(learning_rate=1),
    "batch-sizes": lambda: algorithm(new_stack=False).training(train_batch_size=8).validate(),
    "init-twice": ray.init,
}
if VERSION >= (2, 37):  # Ray 2.9 adapts these envs, or checks them first.
    SCRIPT_FAILURES["observation-space.shape"] = lambda: sample(algorithm(TOO_LONG))
    SCRIPT_FAILURES["no-encoder"] = lambda: sample(algorithm(NESTED))
    SCRIPT_FAILURES["old-gym-api.reset"] = lambda: sample(algorithm(OldReset))


class KillOnceSaved(tune.Callback):
    """Kill the driver, as a job's time limit would, once the state in storage names a checkpoint."""

    def on_step_end(self, **_):
        saved = any(
            "checkpoint_000001" in p.read_text() for p in FOLDER.glob("killed/experiment_state-*.json")
        )
        # Ray copies the files one by one, and cannot resume if the searcher's is still empty.
        if saved and any(p.stat().st_size for p in FOLDER.glob("killed/basic-variant-state-*.json")):
            os.kill(os.getpid(), signal.SIGKILL)


def break_things():
    config = {name: value for name, value in algorithm().to_dict().items() if isinstance(value, (int, float))}
    Path("ray.json").write_text(json.dumps({"version": ray.__version__, "config": config}))
    tuner("sweep", space=space()).fit()
    run("killed", "hang", callbacks=[KillOnceSaved()])


def follow_advice():
    """Run the doctor's calls, with the user's own arguments where they have `...`."""
    names = {"tune": tune, "climb": climb, "space": space}
    eval(ADVICE["sweep"].replace("trainable=...", "trainable=climb").replace("=...", "=space()"), names)
    eval(ADVICE["killed"].replace("...", "climb, verbose=0"), names)

    # `ray.init` checks its arguments before it notices that Ray is running.
    init = functools.partial(ray.init, ignore_reinit_error=True)
    names = {
        **{name: getattr(api, name) for name in ("RunConfig", "FailureConfig", "CheckpointConfig")},
        "train": train,
        "gymnasium": gymnasium,
        "os": os,
        "ScalingConfig": train.ScalingConfig,
        "tune": SimpleNamespace(**{**vars(tune), "run": inspect.signature(tune.run).bind}),
        "ray": SimpleNamespace(init=init, util=ray.util),
        "trainable": climb,
        "data": [1],
        "N": 2,
        "env": NESTED(),
        "path": "results",
    }
    for call in ADVICE["calls"]:
        print("Running", call)
        config = algorithm()
        eval(call, {**names, "config": config})
        for name, value in re.findall(r"(\w+)=([\w.]+)", call) if call.startswith("config.") else ():
            assert hasattr(algorithm(), name), call
            assert getattr(config, name) == eval(value), call

    sample(eval(ADVICE["old stack"], {"config": custom_model()}))
    for new_stack, tracer in zip((False, VERSION >= (2, 37)), ADVICE["tracers"], strict=True):
        if tracer != "tracemalloc":
            package = "callbacks" if VERSION > (2, 37) else "algorithms"
            callbacks = importlib.import_module(f"ray.rllib.{package}.callbacks")
            sample(algorithm(new_stack=new_stack).callbacks(getattr(callbacks, tracer)))
            tracemalloc.stop()
    if VERSION >= (2, 37):
        size_with_a_connector()


def size_with_a_connector():
    """`with_memory` builds the env's connectors, whose arguments differ between Rays."""
    sys.path += ADVICE["rltui's path"]
    from ray.rllib.connectors.env_to_module import FlattenObservations

    from rltui.tune import with_memory

    buffer = {"type": "EpisodeReplayBuffer", "capacity": 100_000}
    config = algorithm("FrozenLake-v1", "DQN").training(replay_buffer_config=buffer)
    request = with_memory("DQN").default_resource_request
    plain = request(config.to_dict()).bundles[0]["memory"]
    config.env_runners(env_to_module_connector=lambda *_, **__: FlattenObservations())
    assert request(config.to_dict()).bundles[0]["memory"] > plain


os.chdir(FOLDER)
Path("data.txt").write_text("1")
if ADVICE:
    os.environ.update([ADVICE["variable"].split("=")])
ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=80_000_000, _temp_dir=sys.argv[2])
if ADVICE:
    follow_advice()
else:
    # Here, and not in a function, so that each traceback starts at the top of the script.
    for name, provoke in SCRIPT_FAILURES.items():
        try:
            provoke()
        except Exception:
            Path(f"{name}.log").write_text(traceback.format_exc())
    break_things()
