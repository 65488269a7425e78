"""Why one checkpoint could not be played."""

from typing import Literal

from rltui.model.errors import EvaluationError

FailureKind = Literal[
    "module",  # an environment or a class is missing: ask for `Settings.imports`
    "python",  # no Ray, or another version: ask for `Settings.python`
    "command",  # not RLlib's, or the user's command failed: ask for `Settings.command`
    "checkpoint",  # gone, half-written or changed meanwhile
    "episode",  # the environment raised, an action was NaN, or an episode never ended
    "crash",
    "timeout",
    "render",
    "cluster",
]


class Failure(EvaluationError):
    """Its texts quote the user's code, so make them printable before showing them."""

    def __init__(self, kind: FailureKind, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.args = (kind, cause, advice)
        self.kind = kind


class Cancelled(Exception):
    """Unwinds an evaluation. It never leaves this package."""
