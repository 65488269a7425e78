"""Writes the call that resumes an experiment, for the API and the Ray version that started it."""

import json
import re
from typing import Literal

from rltui.analysis.doctor import ray_versions
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import Experiment, Trial

Errored = Literal["resume_errored", "restart_errored"] | None

_RESUME_OF_TUNE_RUN = {
    None: True,
    "resume_errored": "AUTO+ERRORED",
    "restart_errored": "AUTO+RESTART_ERRORED",
}
_RESUME_OF_TRAINER = {
    1: "the Trainer's own `restore` (such as `TorchTrainer.restore(run_folder).fit()`)",
    2: "a new run with the same `name` and `storage_path` in its `RunConfig`",
}


def has_checkpoint(trial: Trial) -> bool:
    return bool(trial.checkpoint_count or trial.checkpoints)


def resume_call(trial: Trial, errored: Errored = None) -> str:
    """Return the call that resumes the trial's experiment. `errored` says what to do with failed trials."""
    if trial.train_version:
        return _RESUME_OF_TRAINER[trial.train_version]
    experiment, is_ray_1 = trial.experiment, ray_versions.before_ray_2(trial)
    resume = _code("ERRORED_ONLY" if errored and is_ray_1 else _RESUME_OF_TUNE_RUN[errored])
    if not _shows_its_api(experiment):
        again = f"`tune.run(..., resume={resume})` with the same name and folder"
        restore = _restore_call(trial, "experiment_folder", errored)
        return again if is_ray_1 else f"{restore} (without a Tuner: {again})"
    if experiment.has_tuner and not is_ray_1:
        return _restore_call(trial, _code(experiment.path), errored)
    name = re.split(r"[/\\]", experiment.path)[-1]
    option = "local_dir" if ray_versions.is_before(trial, (2, 7)) else "storage_path"
    parent = experiment.path[: -len(name) - 1] or "/"
    return f"`tune.run(..., name={_code(name)}, {option}={_code(parent)}, resume={resume})`"


def rerun_advice(trial: Trial) -> str:
    """Return how to run a failed trial again, or nothing if Tune did not run it."""
    if trial.experiment.producer not in TUNE_PRODUCERS:
        return ""
    if trial.train_version:
        return (
            f"Once that is fixed, {resume_call(trial)} continues from the last checkpoint, if there is one."
        )
    if ray_versions.before_ray_2(trial) or (trial.path is not None and not has_checkpoint(trial)):
        return f"Once that is fixed, {resume_call(trial, 'restart_errored')} runs the failed trials again."
    with_tuner = trial.experiment.has_tuner or not _shows_its_api(trial.experiment)
    restart = (
        "restart_errored=True" if with_tuner else f"resume={_code(_RESUME_OF_TUNE_RUN['restart_errored'])}"
    )
    return (
        f"Once that is fixed, {resume_call(trial, 'resume_errored')} continues each failed trial from its "
        f"last checkpoint. With `{restart}` instead, they start over."
    )


def _shows_its_api(experiment: Experiment) -> bool:
    """Return whether this is the folder to resume, where tuner.pkl would be. Ray's staging folder is not."""
    return experiment.producer != "console" and not experiment.path.endswith("driver_artifacts")


def _restore_call(trial: Trial, path: str, errored: Errored) -> str:
    arguments = [path]
    # Ray 2.2 takes neither of these. Since 2.4 it stores no copy of the functions and classes in a config.
    if not ray_versions.is_before(trial, (2, 4)):
        by_name = ray_versions.is_rllib(trial) and trial.algorithm and trial.algorithm.isupper()
        arguments += [f"trainable={_code(trial.algorithm) if by_name else '...'}", "param_space=..."]
    if errored:
        arguments.append(f"{errored}=True")
    return f"`tune.Tuner.restore({', '.join(arguments)}).fit()`"


def _code(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
