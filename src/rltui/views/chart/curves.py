"""Turns a trial's metric into a curve with its events marked."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from rltui.analysis.compare.budget import positions
from rltui.analysis.compare.continued import whole_run
from rltui.analysis.ranking.metric import Metric
from rltui.model import Floats, Trial
from rltui.model.metrics import Axis
from rltui.views.chart.spec import Curve, Mark, Marker


@lru_cache(maxsize=64)  # it takes a pass over the rows, and most redraws change only how a curve is drawn
def trial_curve(
    trial: Trial,
    metric: Metric,
    axis: Axis = "env steps",
    colour: int | str = 0,
    *,
    label: str | None = None,
    best: str | None = None,
    checkpoints: bool = True,
) -> Curve:
    """Return the curve, whose `x_label` names the axis used. `best` is the path of the checkpoint to star."""
    trial = whole_run(trial)
    x, y, x_label = points_of(trial, metric, axis)
    markers = tuple(_markers(trial, positions(trial, axis)[0], best, checkpoints))
    return Curve(trial.id if label is None else label, x, y, colour, markers=markers, x_label=x_label)


def points_of(trial: Trial, metric: Metric, axis: Axis) -> tuple[Floats, Floats, str]:
    """Return the x and y of the trial's curve, and the name of the axis used."""
    series, (x, x_label) = metric.series(trial.history), positions(trial, axis)
    at, y = np.array(series.rows, dtype=np.intp), np.array(series.values, dtype=np.float64)
    known = ~np.isnan(y)
    # If most values are isolated, as with occasional evaluations, NaN means "not measured": join them up.
    if 2 * np.count_nonzero(known[1:] & known[:-1]) < np.count_nonzero(known) - 1:
        at, y = at[known], y[known]
    return x[at], y, x_label


def rungs_of(trial: Trial, others: Sequence[Trial], axis: Axis) -> tuple[float, ...]:
    """Return the x of each rung at which the trial's scheduler may stop trials.

    Rungs are values of the scheduler's clock. The longest trial says where they lie on another axis,
    unless it ran at another pace. Then only the rungs that this trial reached are known.
    """
    experiment = trial.experiment
    if not experiment.rungs or not trial.history.has(experiment.clock):
        return ()

    def clock_and_x(one: Trial) -> tuple[Floats, Floats]:
        on_curve = np.array(one.history.curve, dtype=np.intp)
        return positions(one, experiment.clock)[0][on_curve], positions(one, axis)[0][on_curve]

    siblings = (one for one in (trial, *others) if one.experiment.path == experiment.path)
    own, longest = clock_and_x(trial), clock_and_x(max(siblings, key=lambda one: len(one.history.curve)))
    clock, x = longest if np.isclose(np.interp(own[0][-1], *longest), own[1][-1], rtol=0.02) else own
    rungs = [rung for rung in experiment.rungs if clock[0] <= rung <= clock[-1]]
    # Ray lists the full length as a rung too, although every trial ends there.
    full = experiment.max_t[1] if experiment.max_t else np.inf
    return tuple(np.interp([rung for rung in rungs if rung < full], clock, x).tolist())


def row_finder(trial: Trial) -> Callable[[int], int]:
    """Return a function that gives the curve's first row at or after an iteration, or -1 if there is none."""
    history = trial.history
    on_curve = np.array(history.curve, dtype=np.intp) if history.restarts else np.arange(len(history))
    iterations = positions(trial, "iteration")[0][on_curve]

    def row_of(iteration: int) -> int:
        at = int(np.searchsorted(iterations, iteration))
        return int(on_curve[at]) if at < len(on_curve) else -1

    return row_of


def _markers(trial: Trial, x: Floats, best: str | None, checkpoints: bool) -> Iterator[Marker]:
    saved = {c.path: c.iteration for c in trial.checkpoints or () if checkpoints or c.path == best}
    exploits = [exploit.iteration for exploit in trial.exploits if exploit.iteration is not None]
    history = trial.history
    if not len(x) or not (saved or exploits or history.restarts or trial.inherited_rows):
        return
    if trial.inherited_rows:
        yield Marker(float(x[trial.inherited_rows - 1]), Mark.CONTINUED)
    row_of = row_finder(trial)
    for path, iteration in saved.items():
        if iteration is not None and (row := row_of(iteration)) >= 0:
            yield Marker(float(x[row]), Mark.BEST if path == best else Mark.CHECKPOINT)
    # The rows' own configs say exactly where an exploit took effect; PBT's log is the fallback.
    is_pbt = trial.exploits or trial.experiment.population_based
    changes = [at for at, _ in trial.configs[1:]] if is_pbt else []
    exploited = {row for row in changes or map(row_of, exploits) if 0 <= row < len(x)}
    for row in sorted(exploited.union(history.restarts).intersection(history.curve)):
        yield Marker(float(x[row]), Mark.EXPLOIT if row in exploited else Mark.RESTART)
