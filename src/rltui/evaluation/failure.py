"""The error for a checkpoint that could not be played."""

from typing import Literal

from rltui.model import EvaluationError

FailureKind = Literal[
    "module",  # an environment or a class is missing: ask for `EvaluationSettings.imports`
    "python",  # no Ray, or another version: ask for `EvaluationSettings.python`
    "command",  # not RLlib's, or the user's command failed: ask for `EvaluationSettings.command`
    "checkpoint",  # gone, half-written or changed meanwhile
    "episode",  # the environment raised, an action was NaN, or an episode never ended
    "crash",
    "timeout",
    "render",
    "cluster",
]


class PlayFailure(EvaluationError):
    """Its messages may quote the user's code, so escape them before showing them."""

    def __init__(self, kind: FailureKind, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.args = (kind, cause, advice)
        self.kind = kind


class Cancelled(Exception):
    """Stops an evaluation. It is always caught inside this package."""
