"""Rules for unfinished trials that have stopped reporting: interrupted and stalled ones."""

import json
from collections.abc import Sequence

from rltui.analysis.activity.stalls import is_read_from_log, stalls
from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import Experiment, Status, Trial, text


def interrupted(experiment: Experiment, trials: Sequence[Trial], _: Context) -> Symptoms:
    unfinished = [trial for trial in trials if trial.status is Status.INTERRUPTED]
    if not unfinished:
        return
    saved = sum(bool(trial.checkpoint_count or trial.checkpoints) for trial in unfinished)
    count = text.plural(len(unfinished), "trial")
    message = f"The run stopped with {count} unfinished; Ray does not record why."
    if experiment.producer not in TUNE_PRODUCERS:
        message, advice = "The run stopped before it finished.", "Start it again from a checkpoint."
    else:
        advice = f"To resume, use {_resume_call(unfinished[0], is_read_from_log(experiment, trials))}."
        if unfinished[0].path is not None or saved:
            advice += " Each trial resumes from its last checkpoint, or starts over if it has none."
    evidence = {"unfinished": len(unfinished), "with_checkpoint": saved}
    yield Symptom("interrupted", message, advice, evidence, experiment.path), unfinished


def _resume_call(trial: Trial, is_log: bool) -> str:
    if ray_versions.before_ray_2(trial):
        return "`tune.run(..., resume=True)` with the same name and local_dir"
    path = "experiment_folder" if is_log else json.dumps(trial.experiment.path, ensure_ascii=False)
    by_name = ray_versions.is_rllib(trial) and trial.algorithm and trial.algorithm.isupper()
    trainable = json.dumps(trial.algorithm) if by_name else "..."
    return f"`tune.Tuner.restore({path}, trainable={trainable}).fit()`"


def stalled(experiment: Experiment, trials: Sequence[Trial], context: Context) -> Symptoms:
    for trial, silence, slowest in stalls(experiment, trials, context.now):
        message = f"The trial is RUNNING but has reported nothing for {text.duration(silence)}."
        if slowest is not None:
            message += f" Its recent iterations took at most {text.duration(max(slowest, 1))}."
        pid = trial.latest("pid")
        advice = (
            "The files do not show whether it is stuck or just slow. To find out, run "
            f"`py-spy dump --pid {'PID' if pid is None else int(pid)}` or `ray stack` on its node."
        )
        evidence = {"silent_seconds": round(silence), "iteration_seconds": slowest}
        evidence["iteration"] = trial.iteration
        yield Symptom("stalled", message, advice, evidence, weight=silence), (trial,)
