"""What a user asks, in the words of the command line."""

from __future__ import annotations

from dataclasses import dataclass

from rltui.analysis.ranking.rank import SCOPES, Scope
from rltui.model.errors import UsageError
from rltui.model.experiment import Mode


@dataclass(frozen=True)
class Question:
    paths: tuple[str, ...]
    staging: str | None = None
    metric: str | None = None
    mode: Mode | None = None
    scope: Scope | None = None
    trial: str | None = None
    where: str | None = None
    trial_metric: str | None = None
    trial_mode: Mode | None = None
    trial_scope: Scope | None = None

    def __post_init__(self) -> None:
        for mode in (self.mode, self.trial_mode):
            if mode not in (None, "max", "min"):
                raise UsageError(f"`{mode}` is not a mode.", "Use max or min.")
        for scope in (self.scope, self.trial_scope):
            if scope is not None and scope not in SCOPES:
                raise UsageError(f"`{scope}` is not a scope.", f"Use one of {', '.join(SCOPES)}.")

    @property
    def two_step(self) -> bool:
        """Whether a trial is picked first, and then a checkpoint within it."""
        return any((self.trial_metric, self.trial_mode, self.trial_scope))
