"""What a user asks, in the words of the command line."""

from dataclasses import dataclass

from rltui.analysis.pick.candidates import GivenPaths, Rule
from rltui.analysis.ranking.rank import SCOPES, Criterion, Scope
from rltui.model import Mode, Snapshot, UsageError, metrics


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
    def criterion(self) -> Criterion:
        """The ranking that `--metric`, `--mode` and `--scope` ask for."""
        return Criterion(self.metric, self.mode, self.scope or "last")

    def rule(self, snapshot: Snapshot, given: GivenPaths) -> Rule:
        """Return the rule for picking a checkpoint. Trials rank as checkpoints do, unless told otherwise."""
        # Only checkpoints are played, so with that metric the trials keep their default ranking.
        by_play = self.metric == metrics.PLAYED and self.metric not in snapshot.metric_names
        metric, mode = (self.trial_metric, None) if self.trial_metric or by_play else (self.metric, self.mode)
        return Rule(
            checkpoints=Criterion(self.metric, self.mode),
            trials=Criterion(metric, self.trial_mode or mode, self.trial_scope or self.scope or "last"),
            trial_first=any((self.trial_metric, self.trial_mode, self.trial_scope)),
            given=given,
        )
