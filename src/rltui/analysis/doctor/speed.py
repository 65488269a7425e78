"""Rules about slow settings, idle GPUs and where the time goes."""

import re
from collections.abc import Sequence

from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.resources import amount_text, requested
from rltui.analysis.doctor.series import finite_series, matching_metrics
from rltui.analysis.doctor.sweep import Sweep
from rltui.analysis.rllib_config import RUNNERS, count_of, positive
from rltui.model import Experiment, Trial, mean, metrics, text

IDLE = 0.1
MOST_OF_THE_TIME = 0.85
LONG_RUN = 600
"""Seconds of training below which a faster setting is not worth a note."""
MIN_ITERATIONS = 3
MANY_DUMPS = 3

_TRACING_BY_DEFAULT = (2, 6)
_TRACING_RELEASED = 1_688_169_600  # July 2023. A run from before then cannot have had Ray 2.6.
_GPU_LOAD = re.compile(r"^perf/gpu_util_percent\d+$")
_TIMERS = (
    ("timers/env_runner_sampling_timer", "timers/learner_update_timer"),
    ("timers/sample_time_ms", "timers/learn_time_ms"),
)


def framework(trial: Trial) -> Symptom | None:
    name = trial.config.get("framework")
    if name not in ("tf", "tf2", "tfe") or not ray_versions.is_rllib(trial):
        return None
    traced = '`config.framework("tf2", eager_tracing=True)`'
    if ray_versions.before_ray_2(trial):
        traced = '`"framework": "tf2", "eager_tracing": True`'
    if name == "tf":
        return Symptom(
            "static-graph",
            'The trial runs TensorFlow as a static graph (framework="tf").',
            f'You are using framework="tf". Consider {traced}: it is about as fast, and you can turn '
            "tracing off to debug line by line. The new API stack supports only torch.",
            {"framework": name},
            traced,
        )
    tracing = trial.config.get("eager_tracing")
    if tracing or (tracing is None and not _is_untraced_by_default(trial)):
        return None
    return Symptom(
        "eager-tracing",
        f'The trial runs TensorFlow eagerly (framework="{name}") without tracing.',
        f"You are using eager_tracing=False. Consider {traced}, because untraced eager mode is several times "
        "slower and is meant for debugging.",
        {"framework": name, "eager_tracing": False},
        traced,
    )


def _is_untraced_by_default(trial: Trial) -> bool:
    if version := ray_versions.recorded_version(trial.experiment):
        return version < _TRACING_BY_DEFAULT
    ran = trial.latest(metrics.TIMESTAMP) or trial.experiment.started
    return ran is not None and ran < _TRACING_RELEASED


def idle_gpu(trial: Trial) -> Symptom | None:
    curves = [finite_series(trial, name).values for name in matching_metrics(trial.history.shapes, _GPU_LOAD)]
    # Despite its name the metric is a fraction.
    loads = [mean(values[len(values) // 2 :]) for values in curves if len(values) >= MIN_ITERATIONS]
    if not loads or not ray_versions.is_rllib(trial):
        return None
    asked = requested(trial).get("GPU", positive(trial.config.get("num_gpus")) or 0)
    busy = sum(load >= IDLE for load in loads)
    evidence = {"gpus_asked": asked, "node_gpu_load": [round(load, 3) for load in loads]}
    if not asked and not busy:
        message = f"The node has {text.plural(len(loads), 'idle GPU')}, and the trial asks for none."
        advice = f"Consider {ray_versions.gpus_setting(trial, 1)} if learning takes most of the time."
        return Symptom("idle-gpu", message, advice, evidence, "unused")
    if busy >= min(asked, len(loads)):
        return None
    idle = f"{len(loads) - busy} of the node's {len(loads)} {'is' if len(loads) - busy == 1 else 'are'}"
    message = f"The trial reserves {amount_text('GPU', asked)}, but {idle} less than {IDLE:.0%} busy."
    change = ray_versions.gpus_setting(trial, busy or round(min(asked, 1) / 2, 3))
    return Symptom("idle-gpu", message, f"Consider {change}, so that more trials can run.", evidence, "held")


def time_split(sweep: Sweep, _: Context) -> Symptoms:
    """Report once, for the best trial, that one half of a long run takes nearly all of its time."""
    trial = sweep.leader()
    if trial and (trial.latest(metrics.TIME_TOTAL) or 0) >= LONG_RUN and (symptom := _uneven_times(trial)):
        yield symptom, (trial,)


def _uneven_times(trial: Trial) -> Symptom | None:
    row, config = trial.history.last, trial.config
    # The timers are per call, so they are comparable only if sampling and updates alternate one for one.
    alternates = not config.get("training_intensity") and "learner_queue_size" not in config
    if row is None or not alternates or (row.iteration or 0) < MIN_ITERATIONS:
        return None
    for names in _TIMERS:
        sampling, learning = (positive(row.get(name)) for name in names)
        if sampling and learning:
            share = sampling / (sampling + learning)
            return _time_split(trial, share) if max(share, 1 - share) >= MOST_OF_THE_TIME else None
    return None


def _time_split(trial: Trial, share: float) -> Symptom:
    if share > 0.5:
        kind, message = "sampling", f"Sampling takes {share:.0%} of the time, and learning {1 - share:.0%}."
        count = count_of(trial.config, RUNNERS)
        envs = "num_envs_per_env_runner" if ray_versions.has_env_runners(trial) else "num_envs_per_worker"
        advice = (
            f"Consider {ray_versions.runners_setting(trial, max(2 * count, 2))} if CPUs are free, "
            f"or a higher `{envs}`. A faster learner would change little."
        )
    else:
        kind, message = "learning", f"Learning takes {1 - share:.0%} of the time, and sampling {share:.0%}."
        gpu = "" if requested(trial).get("GPU") else f"{ray_versions.gpus_setting(trial, 1)}, "
        advice = f"Consider {gpu}fewer epochs or a smaller model. Faster sampling would change little."
    return Symptom("time-split", message, advice, {"sampling_share": round(share, 3)}, kind, abs(share - 0.5))


def verbose_output(experiment: Experiment, trials: Sequence[Trial], _: Context) -> Symptoms:
    if experiment.verbose_dumps < MANY_DUMPS:
        return
    version = ray_versions.recorded_version(experiment)
    if version is None and trials and (ray_versions.ray_version(trials[0]) or ()) >= (2, 43):
        version = (2, 43)  # an inferred version is a lower bound, so it decides only after the last change
    message = f"{experiment.name} contains {experiment.verbose_dumps} full result dicts."
    advice = (
        f"Consider {ray_versions.run_option(version, 'verbose=1')}, which prints only status updates. Every "
        "result is still saved in result.json. `rltui tidy` shortens a log that you already have."
    )
    yield Symptom("verbose-output", message, advice, {"dumps": experiment.verbose_dumps}, experiment.path), ()
