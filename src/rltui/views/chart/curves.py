"""A trial's metric as a curve, with its checkpoints, restarts and exploits marked."""

from __future__ import annotations

from collections.abc import Iterator

from rltui.analysis.compare.budget import Axis, positions
from rltui.model.experiment import Trial
from rltui.model.history import Series
from rltui.views.chart.spec import Curve, Floats, Mark, Marker


def trial_curve(
    trial: Trial,
    series: Series,
    axis: Axis = "env steps",
    colour: int | str = 0,
    *,
    label: str | None = None,
    best: str | None = None,
    checkpoints: bool = True,
) -> Curve:
    """`best` is the path of the checkpoint to star. The curve's `x_label` names the axis that it got."""
    import numpy as np

    x, x_label = positions(trial, axis)
    at, y = np.array(series.rows, dtype=np.intp), np.array(series.values, dtype=np.float64)
    known = ~np.isnan(y)
    # Where most values stand alone, NaN only means that nothing was measured, as between two evaluations.
    if 2 * np.count_nonzero(known[1:] & known[:-1]) < np.count_nonzero(known) - 1:
        at, y = at[known], y[known]
    markers = tuple(_markers(trial, x, best, checkpoints))
    return Curve(trial.id if label is None else label, x[at], y, colour, markers=markers, x_label=x_label)


def _markers(trial: Trial, x: Floats, best: str | None, checkpoints: bool) -> Iterator[Marker]:
    import numpy as np

    saved = [
        c for c in trial.checkpoints or () if c.iteration is not None and (checkpoints or c.path == best)
    ]
    exploits = [exploit.iteration for exploit in trial.exploits if exploit.iteration is not None]
    history = trial.history
    if not len(x) or not (saved or exploits or history.restarts):
        return
    standing = np.array(history.curve, dtype=np.intp) if history.restarts else np.arange(len(x))
    iterations = positions(trial, "iteration")[0][standing]

    def row_of(iteration: int) -> int:
        """The first row of the curve from that iteration on; -1 if the curve ends before it."""
        at = int(np.searchsorted(iterations, iteration))
        return int(standing[at]) if at < len(standing) else -1

    for checkpoint in saved:
        if checkpoint.iteration is not None and (row := row_of(checkpoint.iteration)) >= 0:
            yield Marker(float(x[row]), Mark.BEST if checkpoint.path == best else Mark.CHECKPOINT)
    # The rows' own configs say exactly where an exploit took effect; PBT's log is the fallback.
    changes = (
        [at for at, _ in trial.configs[1:]] if trial.exploits or trial.experiment.population_based else []
    )
    exploited = {row for row in changes or map(row_of, exploits) if 0 <= row < len(x)}
    for row in sorted(exploited.union(history.restarts).intersection(standing.tolist())):
        yield Marker(float(x[row]), Mark.EXPLOIT if row in exploited else Mark.RESTART)
