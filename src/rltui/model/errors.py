"""Expected failures. Each says its cause and the next step, and never shows as a traceback."""


class Error(Exception):
    """The base of every error that rltui raises on purpose."""

    exit_code = 2

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.cause = cause
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}".strip()


class UsageError(Error):
    """The question cannot be answered as asked: an unknown metric, a bad filter, a missing option."""


class ReadError(Error):
    """A file or folder cannot be read."""


class WriteError(Error):
    """An export, or one of our own files, cannot be written."""


class NothingQualifies(Error):
    """The question is fine, but no trial or checkpoint answers it."""

    exit_code = 1


class EvaluationError(Error):
    """No evaluation finished."""
