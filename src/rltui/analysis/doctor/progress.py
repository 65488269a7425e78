"""Trials that are unfinished, and report nothing."""

import json
from collections.abc import Iterator, Sequence

from rltui.analysis.activity.stalls import is_console_log, stalls
from rltui.analysis.doctor import spelling
from rltui.analysis.doctor.finding import Context, Symptom
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import text
from rltui.model.experiment import Experiment, Status, Trial


def interrupted(
    experiment: Experiment, trials: Sequence[Trial], _: Context
) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    left = [trial for trial in trials if trial.status is Status.INTERRUPTED]
    if not left:
        return
    saved = sum(bool(trial.checkpoint_count or trial.checkpoints) for trial in left)
    message = f"The run stopped with {text.plural(len(left), 'trial')} unfinished; Ray does not record why."
    if experiment.producer not in TUNE_PRODUCERS:
        message, advice = "The run stopped before it finished.", "Consider starting again from a checkpoint."
    else:
        advice = f"To resume, use {_resume_call(left[0], is_console_log(experiment, trials))}."
        if left[0].path is not None or saved:
            advice += " A trial goes on from its last checkpoint, or starts over if it has none."
    evidence = {"unfinished": len(left), "with_checkpoint": saved}
    yield Symptom("interrupted", message, advice, evidence, experiment.path), left


def _resume_call(trial: Trial, is_log: bool) -> str:
    if spelling.before_ray_2(trial):
        return "`tune.run(..., resume=True)` with the same name and local_dir"
    path = "experiment_folder" if is_log else json.dumps(trial.experiment.path, ensure_ascii=False)
    by_name = spelling.is_rllib(trial) and trial.algorithm and trial.algorithm.isupper()
    trainable = json.dumps(trial.algorithm) if by_name else "..."
    return f"`tune.Tuner.restore({path}, trainable={trainable}).fit()`"


def stalled(
    experiment: Experiment, trials: Sequence[Trial], context: Context
) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    for trial, silence, slowest in stalls(experiment, trials, context.now):
        message = f"It is RUNNING, but has reported nothing for {text.duration(silence)}."
        if slowest is not None:
            message += f" Its recent iterations took at most {text.duration(max(slowest, 1))}."
        pid = trial.latest("pid")
        advice = (
            f"Consider `py-spy dump --pid {'PID' if pid is None else int(pid)}` on its node, or `ray stack`, "
            "because the files cannot show whether it hangs or is only slow."
        )
        evidence = {
            "silent_seconds": round(silence),
            "iteration_seconds": slowest,
            "iteration": trial.iteration,
        }
        yield Symptom("stalled", message, advice, evidence, weight=silence), (trial,)
