"""How far trials have come, and their values at a point that all of them reached."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import Ranking, value_of
from rltui.model import metrics
from rltui.model.experiment import Status, Trial
from rltui.model.history import History, Series
from rltui.model.row import Row

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Axis = Literal["env steps", "iteration", "time"]

_SOURCES = {"env steps": metrics.ENV_STEPS, "iteration": (metrics.ITERATION,), "time": (metrics.TIME_TOTAL,)}
_LABELS = {"time": "seconds"}
SLACK = 0.02
"""RLlib overshoots each batch a little, so equal runs end at slightly different env steps."""


@dataclass(frozen=True)
class Budget:
    axis: Axis
    amount: float
    cuts: bool
    """Whether any trial went on beyond it."""


def shared_axis(trials: Sequence[Trial], axis: Axis) -> Axis:
    """The axis asked for if every trial with results has it, and otherwise the iteration."""
    histories = [trial.history for trial in trials if len(trial.history)]
    if not all(any(map(history.has, _SOURCES[axis])) for history in histories):
        return "iteration"
    # Ray 2.2 reports 0 env steps for a restored function that counts none.
    return axis if not histories or any(trial.latest(*_SOURCES[axis]) for trial in trials) else "iteration"


def positions(trial: Trial, axis: Axis) -> tuple[NDArray[np.float64], str]:
    """The x of every row, and what it counts: the axis asked for, else the iteration, else the row."""
    import numpy as np

    history = trial.history
    for choice in (axis, "iteration"):
        for name in filter(history.has, _SOURCES[choice]):
            x = np.array(history.column(name), dtype=np.float64)
            if len(known := np.flatnonzero(np.isfinite(x))):
                x = x if len(known) == len(x) else np.interp(np.arange(len(x)), known, x[known])
                return x, _LABELS.get(choice, choice)
    return np.arange(1.0, len(history) + 1), "result"


def common_budget(trials: Sequence[Trial], amount: float | None = None) -> Budget | None:
    """Where the first trial to finish stopped. A failed or unfinished one counts only if none has.

    Otherwise one early crash, or one trial that has just begun, would erase everyone's training.
    """
    trials = [trial for trial in trials if len(trial.history)]
    if not trials:
        return None
    axis = shared_axis(trials, "env steps")
    ends = [(trial.status, float(positions(trial, axis)[0][-1])) for trial in trials]
    finished = [end for status, end in ends if status in (Status.TERMINATED, Status.UNKNOWN)]
    unfailed = [end for status, end in ends if status != Status.ERROR]
    furthest = max(end for _, end in ends)
    if amount is None:
        amount = min(finished or unfailed or [end for _, end in ends])
    return Budget(axis, amount, furthest > amount + _slack(axis, amount))


class Reading(NamedTuple):
    value: float | None
    interpolated: bool = False


def value_at(trial: Trial, ranking: Ranking, budget: Budget) -> Reading:
    """Its value by the ranking's scope, as if it had stopped at the budget. None if it fell short."""
    import numpy as np

    history = trial.history
    if ranking.metric is None or not len(history):
        return Reading(None)
    x, slack = positions(trial, budget.axis)[0], _slack(budget.axis, budget.amount)
    x = x[np.array(history.curve, dtype=np.intp)] if history.restarts else x
    within = np.flatnonzero(x <= budget.amount + slack)
    if x[-1] < budget.amount - slack or not len(within):
        return Reading(None)
    distances = np.abs(x[within] - budget.amount)
    last = int(within[distances == distances.min()][-1])
    metric, curve = ranking.metric, history.curve
    between = None
    if distances.min() > slack:
        # Its last result before the budget would put a trial with large batches behind the others.
        beyond = int(within[-1]) + 1
        before, after = (metric.of(history.row(curve[at])) for at in (last, beyond))
        if before is not None and after is not None and math.isfinite(after - before):
            between = before + (after - before) * float((budget.amount - x[last]) / (x[beyond] - x[last]))
    if between is not None and ranking.scope == "last":
        return Reading(between, interpolated=True)
    if last < len(curve) - 1:
        cut = _UpTo(metric.name, metric.spellings, metric.expression, metric.parts, curve[last], between)
        ranking = replace(ranking, metric=cut)
    return Reading(value_of(trial, ranking).value, interpolated=between is not None)


def _slack(axis: Axis, amount: float) -> float:
    return abs(amount) * SLACK if axis == "env steps" else 0.0


@dataclass(frozen=True)
class _UpTo(Metric):
    """A metric that sees no row after this position, so that the usual ranking rules apply to the rest."""

    last: int = 0
    closing_value: float | None = None
    """One more value, which lies between that row and the next."""

    def series(self, history: History) -> Series:
        rows, values = super().series(history)
        kept = bisect_right(rows, self.last)
        if self.closing_value is None:
            return Series(rows[:kept], values[:kept])
        return Series([*rows[:kept], self.last], [*values[:kept], self.closing_value])

    def newest(self, history: History) -> Row | None:
        rows = self.series(history).rows
        return history.row(rows[-1]) if rows else None
