"""Trials that are unfinished, and report nothing."""

import json
import math
from collections.abc import Iterator, Sequence

from rltui.analysis.doctor import spelling
from rltui.analysis.doctor.finding import Context, Symptom
from rltui.model import metrics, text
from rltui.model.experiment import Experiment, Status, Trial

MIN_SILENCE = 90.0
"""Seconds. Ray's files lag by 10 s or more, and saving or restoring takes time too."""
SILENT_ITERATIONS = 5
FIRST_RESULT = 1800.0
"""With no iteration to compare with, only a long silence counts."""
_RECENT = 20
_PAUSING_SCHEDULERS = ("Population", "PB2", "HyperBand", "MedianStopping", "ResourceChanging")


def interrupted(
    experiment: Experiment, trials: Sequence[Trial], _: Context
) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    left = [trial for trial in trials if trial.status is Status.INTERRUPTED]
    if not left:
        return
    saved = sum(bool(trial.checkpoint_count or trial.checkpoints) for trial in left)
    message = f"The run stopped with {text.plural(len(left), 'trial')} unfinished; Ray does not record why."
    if experiment.producer != "ray":
        message, advice = "The run stopped before it finished.", "Consider starting again from a checkpoint."
    else:
        advice = f"To resume, use {_resume_call(experiment, left[0])}."
        if left[0].path is not None or saved:
            advice += " A trial goes on from its last checkpoint, or starts over if it has none."
    evidence = {"unfinished": len(left), "with_checkpoint": saved}
    yield Symptom("interrupted", message, advice, evidence, experiment.path), left


def _resume_call(experiment: Experiment, trial: Trial) -> str:
    if (spelling.ray_version(trial) or (2, 0)) < (2, 0):
        return "`tune.run(..., resume=True)` with the same name and local_dir"
    is_log = bool(experiment.notes) and trial.path is None
    path = "experiment_folder" if is_log else json.dumps(experiment.path, ensure_ascii=False)
    by_name = spelling.is_rllib(trial) and trial.algorithm and trial.algorithm.isupper()
    return (
        f"`tune.Tuner.restore({path}, trainable={json.dumps(trial.algorithm) if by_name else '...'}).fit()`"
    )


def stalled(
    experiment: Experiment, trials: Sequence[Trial], context: Context
) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    # A restored or unpaused trial's last result is older than its silence.
    active = experiment.started or 0.0
    newest = max((trial.updated or 0.0 for trial in trials), default=0.0)
    for trial in trials:
        if trial.status is not Status.RUNNING:
            continue
        may_have_waited = trial.updated is None or (experiment.scheduler or "").startswith(
            _PAUSING_SCHEDULERS
        )
        since = max(active, newest if may_have_waited else trial.updated or 0.0)
        silence = context.now - since
        if not since or silence < MIN_SILENCE:
            continue
        slowest = _slowest_recent_iteration(trial)
        if silence < (FIRST_RESULT if slowest is None else SILENT_ITERATIONS * slowest):
            continue
        age = context.now - (trial.updated or since)
        message = f"It is RUNNING, but has reported nothing for {text.duration(age)}."
        if slowest is not None:
            message += f" Its recent iterations took at most {text.duration(max(slowest, 1))}."
        pid = trial.latest("pid")
        advice = (
            f"Consider `py-spy dump --pid {'PID' if pid is None else int(pid)}` on its node, or `ray stack`, "
            "because the files cannot show whether it hangs or is only slow."
        )
        evidence = {"silent_seconds": round(age), "iteration_seconds": slowest, "iteration": trial.iteration}
        yield Symptom("stalled", message, advice, evidence, weight=age), (trial,)


def _slowest_recent_iteration(trial: Trial) -> float | None:
    seconds = trial.history.series(metrics.TIME_THIS_ITERATION).values[-_RECENT:]
    return max(filter(math.isfinite, seconds), default=None)
