"""The x axis of a trial's rows, and its value at a training budget that all the trials reached."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import Ranking, value_of
from rltui.model import Floats, History, Row, Series, Status, Trial, UsageError, metrics, text
from rltui.model.metrics import Axis

_AXIS_METRICS = {
    "env steps": metrics.ENV_STEPS,
    "iteration": (metrics.ITERATION,),
    "time": (metrics.TIME_TOTAL,),
}
_LABELS = {"time": "seconds"}
_UNITS = {"k": 1e3, "m": 1e6, "g": 1e9}
_OVERSHOOT = 1.3
SLACK = 0.02  # RLlib overshoots each batch a little, so equal runs end at slightly different env steps.


@dataclass(frozen=True)
class Budget:
    axis: str
    """An `Axis`, or the metric that an early-stopping scheduler counted time by."""
    amount: float
    exceeded: bool
    """Whether any trial trained for longer."""
    by_rungs: bool = False
    """Whether a scheduler chose the lengths. A finished trial then counts with its last value."""

    def __str__(self) -> str:
        if self.axis == "env steps":
            return f"{text.count(self.amount)} env steps"
        return f"{text.printable(self.axis)} {self.amount:.0f}"


def parse_budget(typed: str) -> float:
    """Return the amount that a text such as `200k` stands for, or raise `UsageError`."""
    unit = _UNITS.get(typed[-1:].lower())
    try:
        amount = float(typed[:-1]) * unit if unit else float(typed)
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise UsageError(f"`{typed}` is not a valid budget.", "Give a number such as 50, 200k or 1.5M.")
    return amount


def shared_axis(trials: Sequence[Trial], axis: Axis) -> Axis:
    """Return this axis if every trial with results has it, and otherwise the iteration."""
    histories = [trial.history for trial in trials if len(trial.history)]
    if not all(any(map(history.has, _AXIS_METRICS[axis])) for history in histories):
        return "iteration"
    # Ray 2.2 reports 0 env steps for a restored function that counts none.
    is_counted = not histories or any(trial.latest(*_AXIS_METRICS[axis]) for trial in trials)
    return axis if is_counted else "iteration"


def positions(trial: Trial, axis: str) -> tuple[Floats, str]:
    """Return the x of every row, and its label. Falls back on the iteration, and then on the row number."""
    history = trial.history
    for choice in (axis, "iteration"):
        for name in filter(history.has, _AXIS_METRICS.get(choice, (choice,))):
            x = np.array(history.column(name), dtype=np.float64)
            if len(known := np.flatnonzero(np.isfinite(x))):
                x = x if len(known) == len(x) else np.interp(np.arange(len(x)), known, x[known])
                return x, _LABELS.get(choice, choice)
    return np.arange(1.0, len(history) + 1), "result"


def end_of(trial: Trial, axis: str) -> float:
    return float(positions(trial, axis)[0][-1])


def common_budget(trials: Sequence[Trial], amount: float | None = None) -> Budget | None:
    """Return the budget `amount`, or by default the length of the shortest finished trial.

    Failed and unfinished trials count only if none has finished, so that one early crash or one trial
    that has just started does not cut all the others short. Under early stopping it is the longest trial's.
    """
    trials = [trial for trial in trials if len(trial.history)]
    if not trials:
        return None
    axis: str = shared_axis(trials, "env steps")
    clocks = {trial.experiment.clock for trial in trials if trial.stopped_early}
    if axis == "iteration" and len(clocks) == 1 and metrics.ITERATION not in clocks:
        axis = next(iter(clocks))
    ends = [(trial.status, end_of(trial, axis)) for trial in trials]
    finished = [end for status, end in ends if status in (Status.TERMINATED, Status.UNKNOWN)]
    unfailed = [end for status, end in ends if status != Status.ERROR]
    furthest = max(end for _, end in ends)
    if amount is None and clocks and len({trial.experiment.max_t for trial in trials}) > 1:
        amount = _shortest_sweep(trials, axis)
    if amount is None and clocks:
        return Budget(axis, max(unfailed), exceeded=False, by_rungs=True)
    if amount is None:
        amount = min(finished or unfailed or [end for _, end in ends])
    return Budget(axis, amount, furthest > amount + _slack(axis, amount))


def _shortest_sweep(trials: Sequence[Trial], axis: str) -> float | None:
    """Return the length of a whole trial in the experiment where that is least, if two have one."""
    lengths: dict[str, float] = {}
    for trial in trials:
        if trial.status is Status.TERMINATED and not trial.stopped_early:
            lengths[trial.experiment.path] = max(lengths.get(trial.experiment.path, 0), end_of(trial, axis))
    return min(lengths.values()) if len(set(lengths.values())) > 1 else None


def rungs_of(ends: Iterable[float], axis: str) -> dict[float, float]:
    """Map the end of each stopped trial to its rung. Trials overshoot one, except by the iteration."""
    rungs: dict[float, float] = {}
    rung = -math.inf
    for end in sorted(ends):
        rungs[end] = rung = rung if axis != "iteration" and end <= _OVERSHOOT * rung else end
    return rungs


def value_at(trial: Trial, ranking: Ranking, budget: Budget) -> tuple[float | None, bool]:
    """Return the trial's value at the budget (None if it stopped earlier), and whether it is interpolated."""
    history = trial.history
    if ranking.metric is None or not len(history):
        return None, False
    x, slack = positions(trial, budget.axis)[0], _slack(budget.axis, budget.amount)
    x = x[np.array(history.curve, dtype=np.intp)] if history.restarts else x
    within = np.flatnonzero(x <= budget.amount + slack)
    if x[-1] < budget.amount - slack or not len(within):
        return None, False
    distances = np.abs(x[within] - budget.amount)
    last = int(within[distances == distances.min()][-1])
    metric, curve = ranking.metric, history.curve
    between = None
    if distances.min() > slack:
        # Interpolate, since using the last result before the budget would penalise large batches.
        beyond = int(within[-1]) + 1
        before, after = (metric.of(history.row(curve[at])) for at in (last, beyond))
        if before is not None and after is not None and math.isfinite(after - before):
            between = before + (after - before) * float((budget.amount - x[last]) / (x[beyond] - x[last]))
    if between is not None and ranking.scope == "last":
        return between, True
    if last < len(curve) - 1:
        ranking = replace(ranking, metric=_TruncatedMetric(**vars(metric), last=curve[last], extra=between))
    return value_of(trial, ranking).value, between is not None


def began_after(trial: Trial, budget: Budget) -> bool:
    """Return whether all of a continued trial's training up to the budget was its ancestors'."""
    if not trial.inherited_rows:
        return False
    start = positions(trial, budget.axis)[0][trial.inherited_rows - 1]
    return bool(start >= budget.amount - _slack(budget.axis, budget.amount))


def _slack(axis: str, amount: float) -> float:
    return abs(amount) * SLACK if axis == "env steps" else 0.0


@dataclass(frozen=True)
class _TruncatedMetric(Metric):
    """A metric that ignores the rows after position `last`, so that the usual ranking code can be reused."""

    last: int = 0
    extra: float | None = None  # One more value, interpolated between that row and the next.

    def series(self, history: History) -> Series:
        rows, values = super().series(history)
        kept = bisect_right(rows, self.last)
        if self.extra is None:
            return Series(rows[:kept], values[:kept])
        return Series([*rows[:kept], self.last], [*values[:kept], self.extra])

    def newest(self, history: History) -> Row | None:
        rows = self.series(history).rows
        return history.row(rows[-1]) if rows else None
