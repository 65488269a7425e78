"""The played curve: a point for each of a trial's checkpoints that rltui has evaluated."""

from collections.abc import Sequence

from rltui.analysis.compare.budget import positions
from rltui.analysis.ranking.metric import Metric
from rltui.model import Trial, metrics
from rltui.model.metrics import Axis
from rltui.storage import name_of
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
    saved = (one for one in trial.checkpoints or () if stored.get(one.path))
    iterations = {one.path: one.iteration for one in saved if one.iteration is not None}
    on_disk = {(name_of(path), iteration) for path, iteration in iterations.items()}
    gone: dict[str, list[StoredResult]] = {}
    for followed, result in past:
        if (followed.name, followed.iteration) not in on_disk:
            iterations[key := f"{followed.name} at {followed.iteration}"] = followed.iteration
            gone.setdefault(key, []).append(result)
    results = played_among({**stored, **gone}, iterations)
    played = {key: one for key, one in results.items() if one.fault is None}
    if not played or not len(trial.history):
        return None
    (x, x_label), row_of = positions(trial, axis), row_finder(trial)
    rows = ((row_of(iterations[key]), one.score) for key, one in played.items())
    points = sorted((float(x[row]), score) for row, score in rows if row >= 0)
    if not points:
        return None
    first = next(iter(played.values()))
    label = "played" if first.score_name == RETURN else f"played {first.score_name.removeprefix(INFO)}"
    across, up = zip(*points, strict=True)
    own_axis = not _compares(first, metric)
    return Curve(label, across, up, colour, scatter=True, x_label=x_label, joined=True, own_axis=own_axis)


def _compares(played: Played, metric: Metric) -> bool:
    """Return whether the played score is in the units of this metric."""
    if metric.expression is not None or played.by_command:
        return False
    name, score = metric.name.removeprefix(metrics.EVALUATION_PREFIX), played.score_name
    if score.startswith(INFO):
        return name.rpartition("/")[2].removesuffix("_mean") == score.removeprefix(INFO)
    is_loss = score == RETURN and played.mode == "min"  # as a command may report
    return name in _SAME_UNITS.get(score, ()) and not is_loss
