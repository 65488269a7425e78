"""A failed trial's exception, in one line."""

from rltui.model.experiment import Trial


def exception_line(trial: Trial) -> str | None:
    if not trial.error:
        return None
    from rltui.analysis.doctor.tracebacks import last_failure, root_cause

    return str(root_cause(last_failure(trial.error)))
