"""The parts of a known failure's cause and remedy that depend on the trial and on its Ray version."""

import re
import shlex
from collections.abc import Callable
from difflib import get_close_matches

from rltui.analysis.activity.tracebacks import parse_failure
from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.learning import divergence_advice
from rltui.analysis.doctor.ray_versions import is_before, is_rllib, ray_version
from rltui.analysis.memory.plan import replay_of
from rltui.analysis.memory.trend import RAM
from rltui.model import Trial, metrics

_NOT_METRICS = metrics.BOOKKEEPING | {
    *("trial_id", "experiment_id", "experiment_tag", "date", "hostname", "node_ip", "checkpoint_dir_name"),
    *("config", "timesteps_total", "episodes_total"),
}


def _less_ram(trial: Trial) -> str:
    advice = f"Consider fewer trials at once, with {ray_versions.concurrency_setting(trial, 'N')}"
    if replay := replay_of(trial):
        return (
            f"You are using a replay buffer of {replay.buffer.capacity:,} steps. {advice}, or a lower "
            f"`{replay.buffer.setting}`; `rltui memory` says how many fit."
        )
    return f"{advice}, or smaller batches, because Ray counts only the memory that a trial asks for."


def _reported(trial: Trial) -> str:
    """Return a sentence with the names in the result that are most like the one that Tune missed."""
    detail = parse_failure(trial.error or "")[1].detail
    found = re.search(r"(?:metric\(s\) `|criteria )([^`\s]+).*?(?:Result: \{|Keys are \[)(.*)", detail, re.S)
    if not found:
        return ""
    listed = re.findall(
        r"'([^']+)': " if "Result: {" in detail else r"'([^']+)'", found[2].split("'config'")[0]
    )
    own = [name for name in listed if name not in _NOT_METRICS and not name.startswith("config/")]
    if not own:
        return "The result holds only what Tune adds, so the trial may have ended without reporting."
    return f"The closest names in the result: {', '.join(get_close_matches(found[1], own, 3, 0))}."


def _keep_directory(trial: Trial) -> str:
    if not is_before(trial, (2, 7)):
        return "set `RAY_CHDIR_TO_TRIAL_DIR=0` in the environment before Ray starts"
    if (ray_version(trial) or ()) >= (2, 2):
        return "pass `tune.TuneConfig(chdir_to_trial_dir=False)`"
    return "call `os.chdir` with your project's absolute path at the start of the trial"


def _report(trial: Trial) -> str:
    old, new = '`train.report({"loss": loss})`', '`tune.report({"loss": loss})`'
    if is_before(trial, (2, 0)) and "no attribute 'report'" in (trial.error or ""):
        return "`tune.track.log(loss=loss)`"
    if is_before(trial, (2, 7)):
        return "`tune.report(loss=loss)`"
    if is_before(trial, (2, 43)):
        return old
    return new if (ray_version(trial) or ()) >= (2, 43) else f"{new} (Ray 2.7 to 2.42: {old})"


def _ask_for_gpu(trial: Trial) -> str:
    if is_rllib(trial):
        return ray_versions.gpus_setting(trial, 1)
    if trial.experiment.producer == "ray-train" or "train_loop_config" in trial.config:
        return "`ScalingConfig(use_gpu=True)`"
    if ray_versions.uses_tune_run(trial):
        return '`tune.run(..., resources_per_trial={"cpu": 1, "gpu": 1})`'
    return '`tune.with_resources(trainable, {"cpu": 1, "gpu": 1})`'


def _old_stack(trial: Trial) -> str:
    # Where no file records the version, the message still names the switch of its own Ray.
    error = trial.error or ""
    if "_enable_new_api_stack" not in error and (
        "_enable_rl_module_api" in error or is_before(trial, (2, 9))
    ):
        return "`config.rl_module(_enable_rl_module_api=False).training(_enable_learner_api=False)`"
    if "_enable_new_api_stack" in error or is_before(trial, (2, 22)):
        return "`config.experimental(_enable_new_api_stack=False)`"
    return "`config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)`"


def _retry(trial: Trial) -> str:
    if ray_versions.uses_tune_run(trial):
        return "`tune.run(..., max_failures=3)`"
    return "`RunConfig(failure_config=FailureConfig(max_failures=3))`"


def _output(trial: Trial) -> str:
    if trial.experiment.producer == "console":
        return "the log"
    return f"`{shlex.join(['rltui', 'logs', trial.experiment.path, '--trial', trial.id])}`"


def _list_spare(trial: Trial) -> str:
    if trial.experiment.producer == "console":
        return "`rltui checkpoints --beyond 3` with the experiment's folder"
    return f"`{shlex.join(['rltui', 'checkpoints', '--beyond', '3', trial.experiment.path])}`"


def _by_major(ray_1: str, ray_2: str) -> Callable[[Trial], str]:
    return lambda trial: ray_1 if ray_versions.before_ray_2(trial) else ray_2


PHRASES: dict[str, Callable[[Trial], str]] = {
    "ask_for_gpu": _ask_for_gpu,
    "divergence": divergence_advice,
    "env": lambda trial: "the env" if trial.env is None else f'the env "{trial.env}"',
    "fewer_at_once": lambda trial: ray_versions.concurrency_setting(trial, "N"),
    "keep_directory": _keep_directory,
    "keep_fewer": _by_major("`tune.run(..., keep_checkpoints_num=3)`", "`CheckpointConfig(num_to_keep=3)`"),
    "less_ram": _less_ram,
    "list_spare": _list_spare,
    "no_runners": lambda trial: ray_versions.runners_setting(trial, 0),
    "old_stack": _old_stack,
    "output": _output,
    "ram": lambda trial: f"{trial.latest(RAM):.3g}%",
    "report": _report,
    "reported": _reported,
    "retry": _retry,
    "short_names": lambda trial: "`{}trial_dirname_creator=lambda trial: trial.trial_id)`".format(
        "tune.run(..., " if ray_versions.before_ray_2(trial) else "tune.TuneConfig("
    ),
    "tune_options": _by_major("`tune.run`", "`tune.TuneConfig` or `tune.run`"),
}
"""What each `$name` in a cause or a remedy stands for."""
