"""A failed trial's exception, in one line."""

from rltui.model.experiment import Trial


def exception_line(trial: Trial) -> str | None:
    if not trial.error:
        return None
    from rltui.analysis.activity.tracebacks import exception_in  # most commands meet no failure

    return exception_in(trial.error)
