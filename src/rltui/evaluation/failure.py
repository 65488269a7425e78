"""The error for a checkpoint that could not be played."""

from typing import Literal

from rltui.evaluation.scripts import FoundScript
from rltui.model import EvaluationError

FailureKind = Literal[
    "module",  # an environment or a class is missing: ask for `EvaluationSettings.script`
    "python",  # no Ray, or another version: ask for `EvaluationSettings.python`
    "command",  # not RLlib's, or the user's command failed: ask for `EvaluationSettings.command`
    "checkpoint",  # gone, half-written or changed meanwhile
    "episode",  # the environment raised, or an action was NaN
    "setting",  # the checkpoint has no such policy or score, or does not fit the env
    "crash",
    "timeout",
    "policy",  # only one policy can be shipped: ask for `EvaluationSettings.policy`
    "render",
    "export",  # it cannot be shipped, or the shipped policy would act differently
    "cluster",
]


class PlayFailure(EvaluationError):
    """Its messages may quote the user's code, so escape them before showing them."""

    def __init__(self, kind: FailureKind, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.args = (kind, cause, advice)
        self.kind = kind
        self.script: FoundScript | None = None
        """A training script that could fix it. It is run only if the user asks."""


class Cancelled(Exception):
    """Stops an evaluation. It is always caught inside this package."""
