"""The chart of one metric: the chosen trials bright, and all the others faint behind them."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from rltui.analysis.ranking.metric import Metric
from rltui.model import Trial
from rltui.model.metrics import Axis
from rltui.views.chart.board import Twin
from rltui.views.chart.curves import rungs_of, trial_curve
from rltui.views.chart.spec import Backdrop, ChartSpec, Curve


class Charted(NamedTuple):
    trial: Trial
    label: str
    colour: int


def trials_chart(
    metric: Metric,
    axis: Axis,
    first: Charted | None,
    marked: Sequence[Charted],
    backdrop: Backdrop | None,
    twin: Twin | None = None,
    star: str | None = None,
    *,
    checkpoints: bool = True,
) -> ChartSpec:
    """Return the chart. `first` also gets its checkpoints, its rungs and its twin metric's curve."""
    curves = [
        trial_curve(t, metric, axis, colour, label=label, checkpoints=False) for t, label, colour in marked
    ]
    if first is None:
        return ChartSpec(tuple(curves), backdrop=backdrop)
    trial, label, colour = first
    curves.insert(
        0, trial_curve(trial, metric, axis, colour, label=label, best=star, checkpoints=checkpoints)
    )
    if twin is not None:
        other = trial_curve(
            trial, twin.metric, axis, free_colour(curves), label=twin.label, checkpoints=False
        )
        curves[1:1] = [other] if len(other.x) else []
    rungs = rungs_of(trial, backdrop.trials if backdrop else (), axis)
    return ChartSpec(tuple(curves), backdrop=backdrop, rungs=rungs)


def free_colour(curves: Sequence[Curve]) -> int:
    """Return the first colour that none of the curves has. Colour 0 is for the trial under the cursor."""
    return next(colour for colour in count(1) if all(curve.colour != colour for curve in curves))
