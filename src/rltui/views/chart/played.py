"""The played curve: a point for each of a trial's checkpoints that rltui has evaluated."""

from collections.abc import Sequence

from rltui.analysis.compare.budget import positions
from rltui.analysis.ranking.metric import Metric
from rltui.model import Trial, metrics
from rltui.model.metrics import Axis
from rltui.userdata.followed import Followed
from rltui.userdata.played import Played, StoredResults, played_among
from rltui.userdata.records import INFO, LENGTH, RETURN, StoredResult
from rltui.views.chart.curves import row_finder
from rltui.views.chart.spec import Curve

_SAME_UNITS = {
    RETURN: (*metrics.RETURN, *metrics.RETURN_MIN, *metrics.RETURN_MAX),
    LENGTH: metrics.LENGTH,
}


def played_curve(
    trial: Trial,
    stored: StoredResults,
    past: Sequence[tuple[Followed, StoredResult]],
    metric: Metric,
    axis: Axis,
    colour: int,
) -> Curve | None:
    """Return the curve, or None if nothing was played. In other units than `metric`, it has its own axis.

    `past` gives the results of followed checkpoints, which count where the checkpoint is gone.
    """
    results: dict[str, list[StoredResult]] = {}
    iterations: dict[str, int] = {}
    for followed, result in past:
        key = f"{followed.name} at {followed.iteration}"
        iterations[key] = followed.iteration
        results.setdefault(key, []).append(result)
    for checkpoint in trial.checkpoints or ():
        if checkpoint.iteration is not None and (own := stored.get(checkpoint.path)):
            key = f"{checkpoint.name} at {checkpoint.iteration}"
            iterations[key], results[key] = checkpoint.iteration, list(own)
    played = {key: one for key, one in played_among(results, results).items() if one.fault is None}
    if not played or not len(trial.history):
        return None
    (x, x_label), row_of = positions(trial, axis), row_finder(trial)
    rows = ((row_of(iterations[key]), one.mean) for key, one in played.items())
    points = sorted((float(x[row]), mean) for row, mean in rows if row >= 0)
    if not points:
        return None
    first = next(iter(played.values()))
    label = "played" if first.score_name == RETURN else f"played {first.score_name.removeprefix(INFO)}"
    across, up = zip(*points, strict=True)
    own_axis = not _compares(first, metric)
    return Curve(label, across, up, colour, scatter=True, x_label=x_label, joined=True, own_axis=own_axis)


def _compares(played: Played, metric: Metric) -> bool:
    """Return whether the played score is in the units of this metric."""
    if metric.expression is not None:
        return False
    name, score = metric.name.removeprefix(metrics.EVALUATION_PREFIX), played.score_name
    if score.startswith(INFO):
        return name.rpartition("/")[2].removesuffix("_mean") == score.removeprefix(INFO)
    is_loss = score == RETURN and played.mode == "min"  # as a command may report
    return name in _SAME_UNITS.get(score, ()) and not is_loss
