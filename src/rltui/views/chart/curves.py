"""Turns a trial's metric into a curve, with its checkpoints, restarts and PBT exploits marked."""

from collections.abc import Iterator

import numpy as np

from rltui.analysis.compare.budget import positions
from rltui.analysis.ranking.metric import Metric
from rltui.model.experiment import Trial
from rltui.model.metrics import Axis
from rltui.model.numbers import Floats
from rltui.views.chart.spec import Curve, Mark, Marker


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
    series, (x, x_label) = metric.series(trial.history), positions(trial, axis)
    at, y = np.array(series.rows, dtype=np.intp), np.array(series.values, dtype=np.float64)
    known = ~np.isnan(y)
    # If most values are isolated, as with occasional evaluations, NaN means "not measured": join them up.
    if 2 * np.count_nonzero(known[1:] & known[:-1]) < np.count_nonzero(known) - 1:
        at, y = at[known], y[known]
    markers = tuple(_markers(trial, x, best, checkpoints))
    return Curve(trial.id if label is None else label, x[at], y, colour, markers=markers, x_label=x_label)


def _markers(trial: Trial, x: Floats, best: str | None, checkpoints: bool) -> Iterator[Marker]:
    saved = {c.path: c.iteration for c in trial.checkpoints or () if checkpoints or c.path == best}
    exploits = [exploit.iteration for exploit in trial.exploits if exploit.iteration is not None]
    history = trial.history
    if not len(x) or not (saved or exploits or history.restarts):
        return
    on_curve = np.array(history.curve, dtype=np.intp) if history.restarts else np.arange(len(x))
    iterations = positions(trial, "iteration")[0][on_curve]

    def row_of(iteration: int) -> int:
        """Return the curve's first row at or after this iteration, or -1 if the curve ends before it."""
        at = int(np.searchsorted(iterations, iteration))
        return int(on_curve[at]) if at < len(on_curve) else -1

    for path, iteration in saved.items():
        if iteration is not None and (row := row_of(iteration)) >= 0:
            yield Marker(float(x[row]), Mark.BEST if path == best else Mark.CHECKPOINT)
    # The rows' own configs say exactly where an exploit took effect; PBT's log is the fallback.
    is_pbt = trial.exploits or trial.experiment.population_based
    changes = [at for at, _ in trial.configs[1:]] if is_pbt else []
    exploited = {row for row in changes or map(row_of, exploits) if 0 <= row < len(x)}
    for row in sorted(exploited.union(history.restarts).intersection(on_curve.tolist())):
        yield Marker(float(x[row]), Mark.EXPLOIT if row in exploited else Mark.RESTART)
