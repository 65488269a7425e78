"""Immutable snapshots of an evaluation's results."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race import statistics
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import numbers

State = Literal["waiting", "playing", "dropped", "tied", "won", "done", "failed"]


@dataclass(frozen=True)
class Result:
    candidate: Candidate
    state: State = "waiting"
    returns: tuple[float, ...] = ()
    """The scores, in seed order. For the winner of a race, only those played after it was chosen."""
    race_returns: tuple[float, ...] = ()
    """The winner's earlier returns, on the seeds that its rivals played too."""
    played: int = 0
    """How many episodes have ended, including those of an unfinished batch, which do not count yet."""
    by_policy: Mapping[str, float] = field(default_factory=dict)
    """In a multi-agent environment, each policy's mean return over the episodes that it played."""
    scored: tuple[str, ...] = ()
    """The policies that `returns` count."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """The mean of `return`, `length` and each `info.KEY`."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """How many episodes each of those means is over."""
    is_rate: bool = False
    """Whether the score can only be 0 or 1."""
    rates: tuple[str, ...] = ()
    """The metrics that are true or false in each episode."""
    cut: int = 0
    """How many of the returns were stopped at the step limit."""
    route: str = ""
    """The environment, how it was found, and which of its variants it is."""
    activity: str = ""
    """What takes long at the moment, such as "restoring" or "step 4,000"."""
    failure: PlayFailure | None = None
    reused: int = 0
    """How many of `played` came from the stored results."""
    rating: float | None = None
    """Its strength in cross-play."""
    lost_with: float | None = None
    """Once it has lost a race, its score: `mean`, but no better than the winner's."""

    @property
    def path(self) -> str:
        return self.candidate.path

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @cached_property
    def mean(self) -> float | None:
        return numbers.mean(self.returns) if self.returns else None

    @property
    def score(self) -> float | None:
        """Return the one score that is shown and ranked by, here and in the picker."""
        return self.mean if self.lost_with is None else self.lost_with

    @cached_property
    def sd(self) -> float | None:
        return statistics.deviation(self.returns) if len(self.returns) > 1 else None

    @cached_property
    def _interval(self) -> tuple[float | None, float | None]:
        return statistics.interval(self.returns, rate=self.is_rate)

    @property
    def low(self) -> float | None:
        return self._interval[0]

    @property
    def high(self) -> float | None:
        return self._interval[1]

    def to_json(self) -> dict[str, Any]:
        figures = {"mean": self.mean, "sd": self.sd, "low": self.low, "high": self.high}
        figures |= {"played": self.score, "training_value": self.candidate.training_value}
        return {
            "path": self.path,
            "trial": self.candidate.trial,
            "episodes": self.episodes,
            "returns": list(self.returns),
            **{name: x if x is not None and math.isfinite(x) else None for name, x in figures.items()},
            "error": None if self.failure is None else str(self.failure),
            "state": self.state,
            "race_returns": list(self.race_returns),
            "policies": dict(self.by_policy),
            "scored_policies": list(self.scored),
            "metrics": dict(self.metrics),
            "cut": self.cut,
            "env": self.route or None,
            **({} if self.rating is None else {"rating": self.rating}),
        }


@dataclass(frozen=True)
class Standings:
    settings: EvaluationSettings
    results: tuple[Result, ...]
    """Best first; failures last."""
    finished: bool = False
    cancelled: bool = False
    decisive: bool = False
    """Whether the winner was shown to be the best of those that could play."""
    settled: bool = False
    """Whether it was shown, at 95%, that no other is better than the winner by more than the tolerance."""
    unsettled: int = 0
    """How many checkpoints could still be better than that."""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    """How much of the time for playing has gone."""

    @property
    def is_race(self) -> bool:
        return len(self.results) > 1

    @property
    def best(self) -> Result | None:
        """Return the winner or the only result. Return None before the end and after a cancellation."""
        return next((result for result in self.results if result.state in ("won", "done")), None)

    @property
    def tied(self) -> tuple[Result, ...]:
        return tuple(result for result in self.results if result.state == "tied")

    @property
    def failure(self) -> PlayFailure | None:
        """Return a failure if nothing could be played, preferring one that a setting can fix."""
        failures = [result.failure for result in self.results if result.failure is not None]
        if not failures or len(failures) < len(self.results):
            return None
        return min(failures, key=lambda failure: failure.kind not in ("module", "python", "command"))

    @property
    def played(self) -> int:
        return sum(result.played for result in self.results)

    @property
    def reused(self) -> int:
        return sum(result.reused for result in self.results)

    def to_json(self) -> dict[str, Any]:
        return {
            "explore": self.settings.explore,
            "seed": self.settings.seed,
            "score": self.settings.score,
            "env_from": self.settings.env_from,
            "best": None if self.best is None else self.best.path,
            "decisive": self.decisive,
            "settled": self.settled,
            "tied": [result.path for result in self.tied],
            "results": [result.to_json() for result in self.results],
            "warnings": list(self.warnings),
        }
