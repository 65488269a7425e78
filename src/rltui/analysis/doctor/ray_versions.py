"""Works out which Ray version ran a trial, and writes settings in that version's syntax."""

import re

from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import Experiment, Trial

Version = tuple[int, int]

_FIRST_WITH_KEY: tuple[tuple[str, Version], ...] = (
    ("num_aggregator_actors_per_learner", (2, 43)),
    ("num_env_runners", (2, 22)),
    ("enable_rl_module_and_learner", (2, 22)),
    ("_enable_new_api_stack", (2, 9)),
    ("_enable_learner_api", (2, 4)),
    ("num_rollout_workers", (2, 0)),
    ("enable_connectors", (2, 0)),
    ("replay_buffer_config", (1, 13)),
    ("num_workers", (1, 0)),
)
_FIRST_WITH_METRIC: tuple[tuple[str, Version], ...] = (
    ("env_runners/episode_len_mean", (2, 22)),
    ("num_env_steps_sampled", (1, 13)),
)
_FIRST_WITH_FILE: tuple[tuple[str, Version], ...] = (
    ("env_runner_group.py", (2, 22)),
    ("tune_controller.py", (2, 4)),
    ("event_manager.py", (2, 4)),
    ("function_trainable.py", (2, 0)),
)
_FIRST_WITHOUT_FILE: tuple[tuple[str, Version], ...] = (
    ("function_runner.py", (2, 0)),
    ("trainer_template.py", (2, 0)),
    ("ray_trial_executor.py", (2, 8)),
    ("trial_runner.py", (2, 8)),
)


def recorded_version(experiment: Experiment) -> Version | None:
    found = re.match(r"(\d{1,4})\.(\d{1,4})", experiment.version or "")
    return (int(found[1]), int(found[2])) if found else None


def ray_version(trial: Trial) -> Version | None:
    """Return the recorded version, or else about the oldest one that has the trial's settings and metrics."""
    if recorded := recorded_version(trial.experiment):
        return recorded
    hints = [version for key, version in _FIRST_WITH_KEY if key in trial.config and is_rllib(trial)]
    hints += [version for name, version in _FIRST_WITH_METRIC if trial.history.has(name)]
    hints += _versions_in_traceback(trial, _FIRST_WITH_FILE)
    if trial.experiment.has_tuner and hints:
        hints.append((2, 0))
    return max(hints, default=None)


def is_before(trial: Trial, version: Version) -> bool:
    """Return whether the trial is known to have run on a Ray older than this one."""
    if recorded := recorded_version(trial.experiment):
        return recorded < version
    limits = _versions_in_traceback(trial, _FIRST_WITHOUT_FILE)
    if trial.history.has("warmup_time"):  # Ray 1.12 to 2.3 add it to each result.
        limits.append((2, 4))
    elif (last := trial.history.last) is not None and "timesteps_since_restore" in last:
        limits += [(1, 12)] if last.text("experiment_id") else []
    if "env" in trial.config and (ray_version(trial) or (2, 0)) < (2, 0):
        limits.append((2, 0))
    return any(limit <= version for limit in limits)


def _versions_in_traceback(trial: Trial, files: tuple[tuple[str, Version], ...]) -> list[Version]:
    found = set(re.findall(r'[/\\]ray[/\\][\w/\\]{0,60}?(\w+\.py)"', trial.error)) if trial.error else ()
    return [version for name, version in files if name in found]


def is_rllib(trial: Trial) -> bool:
    return trial.experiment.producer in TUNE_PRODUCERS and "env" in trial.config


def before_ray_2(trial: Trial) -> bool:
    return is_before(trial, (2, 0))


def uses_tune_run(trial: Trial) -> bool:
    """Return whether `tune.run` is known to have started the trial, and not a Tuner."""
    return before_ray_2(trial) or (trial.experiment.producer == "ray" and not trial.experiment.has_tuner)


def has_env_runners(trial: Trial) -> bool:
    return (ray_version(trial) or (2, 22)) >= (2, 22)


def config_setting(trial: Trial, method: str, name: str, value: float) -> str:
    """Return the code that sets a value: an AlgorithmConfig call, or a dict entry before Ray 2."""
    return f'`"{name}": {value}`' if before_ray_2(trial) else f"`config.{method}({name}={value})`"


def runners_setting(trial: Trial, count: int) -> str:
    if has_env_runners(trial):
        return config_setting(trial, "env_runners", "num_env_runners", count)
    name = "num_workers" if before_ray_2(trial) else "num_rollout_workers"
    return config_setting(trial, "rollouts", name, count)


def gpus_setting(trial: Trial, count: float) -> str:
    if trial.config.get("enable_rl_module_and_learner"):
        return config_setting(trial, "learners", "num_gpus_per_learner", count)
    return config_setting(trial, "resources", "num_gpus", count)


def run_option(version: Version | None, option: str) -> str:
    """Return the code that passes an option to `RunConfig`, or to `tune.run` before Ray 2."""
    if version is None:
        return f"`{option}` in `RunConfig` or `tune.run`"
    if version < (2, 0):
        return f"`tune.run(..., {option})`"
    module = "air" if version < (2, 7) else "train" if version < (2, 43) else "tune"
    return f"`{module}.RunConfig({option})`"


def concurrency_setting(trial: Trial, count: int | str) -> str:
    if before_ray_2(trial):
        if (ray_version(trial) or ()) < (1, 7):  # which added the option
            return f"`ray.init(num_cpus=...)` set to the CPUs that {count} of them ask for"
        return f"`tune.run(..., max_concurrent_trials={count})`"
    return f"`tune.TuneConfig(max_concurrent_trials={count})`"
