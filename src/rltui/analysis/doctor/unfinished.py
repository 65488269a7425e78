"""Rules for unfinished trials that have stopped reporting: interrupted and stalled ones."""

from collections.abc import Sequence

from rltui.analysis.activity.stalls import stalls
from rltui.analysis.activity.tracebacks import parse_failure
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.resuming import has_checkpoint, resume_call
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import Experiment, Status, Trial, text


def interrupted(experiment: Experiment, trials: Sequence[Trial], _: Context) -> Symptoms:
    unfinished = [trial for trial in trials if trial.status is Status.INTERRUPTED]
    if not unfinished:
        return
    saved = sum(map(has_checkpoint, unfinished))
    message = f"The run stopped with {text.plural(len(unfinished), 'trial')} unfinished{_reason(experiment)}."
    if experiment.producer not in TUNE_PRODUCERS:
        message, advice = "The run stopped before it finished.", "Start it again from a checkpoint."
    else:
        # Results show which Ray wrote them, so ask a trial that has some.
        known = max(trials, key=lambda trial: len(trial.history))
        advice = f"To resume, use {resume_call(unfinished[0] if unfinished[0].train_version else known)}."
        if unfinished[0].path is not None or saved:
            advice += " Each trial resumes from its last checkpoint, or starts over if it has none."
    evidence = {"unfinished": len(unfinished), "with_checkpoint": saved}
    yield Symptom("interrupted", message, advice, evidence, experiment.path), unfinished


def _reason(experiment: Experiment) -> str:
    if experiment.job_ending:
        return ", because its job was ended"
    if experiment.signalled:
        return ", at a Ctrl+C or another signal to stop"
    _, root = parse_failure(experiment.driver_error or "")
    if not experiment.driver_error or "Trials did not complete" in root.message:
        return "; Ray does not record why"
    return ", at a Ctrl+C" if root.exception == "KeyboardInterrupt" else ", because the script failed"


def stalled(experiment: Experiment, trials: Sequence[Trial], context: Context) -> Symptoms:
    for trial, silence, slowest in stalls(experiment, trials, context.now):
        message = f"The trial is running but has reported nothing for {text.duration(silence)}."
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
