"""The rules that explain why a trial or the script failed, from the text of the error."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rltui.analysis.activity.tracebacks import Cause, parse_failure
from rltui.analysis.doctor import scheduling
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.known_failures import FAILURES, JOB_ENDINGS
from rltui.analysis.doctor.known_failures.entry import IN_RLLIB, KnownFailure
from rltui.analysis.doctor.remedies import PHRASES
from rltui.analysis.doctor.resuming import has_checkpoint, rerun_advice
from rltui.model import Experiment, Status, Trial

_FIGURES = {
    "node_memory": re.compile(r"([\d.]{1,9} ?GB(?: used)? ?/ ?[\d.]{1,9} ?GB)"),
    "exit_type": re.compile(r"exit type: (\w+)"),
}
# These say only that a process is gone, which the cause says better.
_NOT_WORTH_QUOTING = re.compile(
    r"(actor|worker) died unexpectedly|killed due to the node running low on memory"
)


class Explanation(NamedTuple):
    known: KnownFailure
    cause: str
    remedy: str


def explain(
    trial: Trial, root: Cause, failure: str, table: Sequence[KnownFailure] = FAILURES
) -> Explanation | None:
    """Return the first entry of the table that fits, with its texts filled in for this trial."""
    frame = root.frames[-1].text if root.frames else ""
    for known in table:
        found = re.search(known.pattern, root.detail)
        if (
            found
            and re.search(known.frame, frame)
            and re.search(known.context, failure)
            and known.when(trial)
        ):
            cause, remedy = (_filled(text, found.groupdict(), trial) for text in (known.cause, known.remedy))
            return Explanation(known, cause, remedy)
    return None


def _filled(text: str, groups: dict[str, str], trial: Trial) -> str:
    return re.sub(r"\$(\w+)", lambda name: groups.get(name[1]) or PHRASES[name[1]](trial), text).strip()


def failed(trial: Trial) -> Symptom | None:
    if trial.error is None and trial.status is not Status.ERROR:
        return None
    symptom = _failure_of(trial)
    if symptom and trial.status is Status.UNKNOWN and not trial.replaced_by:
        doubt = "The trial failed, and its files do not show how it ended."
        return replace(symptom, message=f"{doubt} {symptom.message}")
    return symptom


def _failure_of(trial: Trial) -> Symptom | None:
    failure, root = parse_failure(trial.error or "")
    if scheduling.resource_error(failure):
        return None
    explanation, evidence = explain(trial, root, failure), _evidence(root, failure)
    if trial.replaced_by:
        message = f"The trial failed, and was replaced by {trial.replaced_by}. {root}"
        return Symptom(
            "retried", message, "That trial started over in its place.", evidence, f"new {root.kind}"
        )
    if trial.status not in (Status.ERROR, Status.UNKNOWN):
        advice = "The cause is still worth fixing: each retry loses the training since the last checkpoint."
        symptom = _symptom("retried", root, explanation, advice, evidence)
        return replace(symptom, message=f"The trial failed, and Tune retried it. {symptom.message}")
    if not failure:
        file = trial.error_file or "error.txt in the trial's folder"
        advice = f"Look for the traceback in the console output, or in {file}."
        return Symptom("trial-error", "The trial failed, but no error text was found.", advice, {}, "silent")
    if explanation and (code := explanation.known.code) != "trial-error":
        # These need another config, and a restored trial would keep its old one.
        evidence = {"env": trial.env, **evidence} if code == "env-not-found" else evidence
        kind = explanation.cause + ("" if code == "diverged" else re.sub(r"[\d,]", "", explanation.remedy))
        return replace(_symptom(code, root, explanation, "", evidence), kind=kind)
    has_progress = len(trial.history) or has_checkpoint(trial)
    advice = (rerun_advice(trial) or "Once that is fixed, start the run again.") if has_progress else ""
    if not explanation:
        early = "" if has_progress else "The trial failed before its first result."
        output = f"Look in {PHRASES['output'](trial)} for what led up to it."
        advice = " ".join(filter(None, (early, _origin(root), output, advice)))
    symptom = _symptom("trial-error", root, explanation, advice, evidence)
    # The advice names the experiment, and that for a trial with a checkpoint suits the others too.
    return replace(symptom, kind=symptom.kind + trial.experiment.path, weight=has_checkpoint(trial))


def script_failed(experiment: Experiment, trials: Sequence[Trial], _: Context) -> Symptoms:
    """Explain the driver's traceback, and the message with which Slurm or the shell ended the job."""
    if not (experiment.driver_error or experiment.job_ending):
        return
    # The script has no config or results of its own, so a trial's show which Ray it used.
    some = max(trials, key=lambda trial: len(trial.history), default=Trial("", experiment))
    script = replace(some, error=experiment.driver_error, resources=())
    symptoms = [_job_ended(script, experiment.job_ending)] if experiment.job_ending else []
    failure, root = parse_failure(experiment.driver_error or "")
    if failure and not _is_reported_elsewhere(root, experiment, trials):
        explanation = explain(script, root, failure)
        advice = "" if explanation else f"{_origin(root)} The whole traceback is in the log.".strip()
        symptoms.append(_symptom("driver-error", root, explanation, advice, _evidence(root, failure)))
    for symptom in symptoms:
        evidence = {"log": experiment.name, **symptom.evidence}
        yield replace(symptom, evidence=evidence, kind=symptom.kind + experiment.path), ()


def _job_ended(script: Trial, lines: str) -> Symptom:
    explanation = explain(script, Cause("", "", detail=lines), lines, JOB_ENDINGS)
    pattern = explanation.known.pattern if explanation else ""
    line = next((line for line in lines.splitlines() if re.search(pattern, line)), lines)
    advice = "" if explanation else "`sacct -j JOB` shows how Slurm recorded the job's end."
    return _symptom("driver-error", Cause("", line.strip()), explanation, advice, {})


def _is_reported_elsewhere(root: Cause, experiment: Experiment, trials: Sequence[Trial]) -> bool:
    """Return whether the script's exception only follows from a signal, or from a trial's failure."""
    if root.exception == "KeyboardInterrupt" or (root.exception == "SystemExit" and experiment.job_ending):
        return True
    if "Trials did not complete" in root.message:
        return any(trial.status in (Status.ERROR, Status.INTERRUPTED) for trial in trials)
    errors = {trial.error for trial in trials if trial.error}
    if scheduling.resource_error(root.detail):
        return any(map(scheduling.resource_error, errors))
    return any(parse_failure(error)[1].kind == root.kind for error in errors)


def _symptom(
    code: str, root: Cause, explanation: Explanation | None, advice: str, evidence: dict[str, str | None]
) -> Symptom:
    if explanation is None:
        return Symptom(code, str(root), advice, evidence, root.kind)
    known, cause, remedy = explanation
    message = cause if _NOT_WORTH_QUOTING.search(root.message) else f"{cause} {root}"
    kind = known.name + root.kind
    return Symptom(code, message, f"{remedy} {advice}".strip(), evidence, kind, cause=cause, remedy=remedy)


def _origin(root: Cause) -> str:
    """Return whose code raised the exception, and what to check in that case."""
    if root.place is None:
        return ""
    if root.frames[-1].is_own:
        return "Your own code raised the exception."
    if root.place.is_own:
        return (
            f"A library raised the exception, at {root.frames[-1]}. The place above is the call in your code "
            "that led there, so check what it passes."
        )
    in_rllib = any(re.search(IN_RLLIB, frame.path) for frame in root.frames)
    inputs = "the config, what your env and model return," if in_rllib else "the config,"
    return (
        "A library raised the exception, with none of your code in the calls that led there. "
        f"Check {inputs} and that the packages' versions fit each other."
    )


def _evidence(root: Cause, failure: str) -> dict[str, str | None]:
    found = {"exception": root.exception, "place": str(root.place or "")}
    if _NOT_WORTH_QUOTING.search(root.message):
        found = {name: figure[1] for name, pattern in _FIGURES.items() if (figure := pattern.search(failure))}
    return {name: value for name, value in found.items() if value}
