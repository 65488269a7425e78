"""Charts of a whole search: the best value so far against time, and one metric against another."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rltui.analysis.ranking.key_metrics import metric_labels
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.objectives import front_of
from rltui.analysis.ranking.rank import RankedTrial, Ranking, value_of
from rltui.model import Floats, Mode, Row, Trial, metrics, text
from rltui.views.chart.spec import ChartSpec, Curve
from rltui.views.panels.group_labels import experiment_names

SELECTED = "selected"
_CURSOR, _LEADING, _OFF_SCALE = 0, 2, 3  # Slots in the palette.
GREY = "#808080"  # This grey recedes on a dark and on a light background.
_TIME_UNITS = ((3 * 86_400, 86_400, "days"), (3 * 3600, 3600, "hours"), (180, 60, "minutes"))
_CLOUD_SYMBOLS = "○△□+"
_FAR = 4
"""A value is off the scale if it is worse than three quarters of the trials by this many times their span."""
_WIDE_RATIO = 15  # Positive values that differ by more than this factor get a log axis.


class Finish(NamedTuple):
    entry: RankedTrial
    seconds: float | None
    """How long after its experiment's start the trial reached its value, if its rows say."""
    is_record: bool
    """Whether it beat every trial before it."""


class Plotted(NamedTuple):
    trial: Trial
    x: float
    y: float
    on_front: bool


class _Drawing(NamedTuple):
    spec: ChartSpec
    places: Mapping[str, tuple[float, float]]
    """Each trial's point, by its key."""


def best_so_far(ranked: Sequence[RankedTrial], ranking: Ranking, selected: Trial | None = None) -> ChartSpec:
    """Chart each trial's value at the time it was reached, and the best so far as a step line."""
    return _with_selected(_progress(tuple(ranked), ranking), selected)


def tradeoff(
    trials: Sequence[Trial],
    x: Metric,
    y: Metric,
    modes: tuple[Mode | None, Mode | None],
    selected: Trial | None = None,
) -> ChartSpec:
    """Chart the trials' last values of two metrics. With both modes, the Pareto front is drawn too."""
    return _with_selected(_scatter(tuple(trials), x, y, modes), selected)


@lru_cache(maxsize=8)
def finishes(ranked: tuple[RankedTrial, ...], ranking: Ranking) -> list[Finish]:
    """Return the trials that have a finite value, in the order in which they reached it."""
    scored = [entry for entry in ranked if entry.value is not None and math.isfinite(entry.value)]
    timed = list(zip(_seconds(scored), scored, strict=True))
    timed.sort(key=lambda pair: _arrival(pair[0], pair[1], ranking))
    found, best = [], -math.inf
    for seconds, entry in timed:
        goodness = ranking.goodness(entry.value) if entry.trial.replaced_by is None else -math.inf
        found.append(Finish(entry, seconds, goodness > best))
        best = max(best, goodness)
    return found


@lru_cache(maxsize=8)
def plotted(
    trials: tuple[Trial, ...], x: Metric, y: Metric, modes: tuple[Mode | None, Mode | None]
) -> list[Plotted]:
    """Return the trials that have both metrics: those on the front first, and the best by y first."""
    across, up = Ranking(x, modes[0]), Ranking(y, modes[1])
    front = front_of(trials, (across, up)) if all(modes) else {}
    values = ((trial, value_of(trial, across).value, value_of(trial, up).value) for trial in trials)
    points = [
        Plotted(trial, one, other, front.get(trial.key, False))
        for trial, one, other in values
        if one is not None and other is not None and math.isfinite(one) and math.isfinite(other)
    ]
    return sorted(points, key=lambda point: (not point.on_front, -up.goodness(point.y)))


def axis_labels(x: Metric, y: Metric) -> tuple[str, str]:
    """Return short names for two metrics that differ."""
    labels = metric_labels([x.name, y.name]) | {metrics.TIME_TOTAL: "seconds", metrics.ITERATION: "iteration"}
    first, second = (text.printable(one.label) if one.expression else labels[one.name] for one in (x, y))
    return first, second


def selected_point(x: float, y: float) -> Curve:
    return Curve(SELECTED, [x], [y], _CURSOR, scatter=True)


def _with_selected(drawing: _Drawing, selected: Trial | None) -> ChartSpec:
    if selected is None or (place := drawing.places.get(selected.key)) is None:
        return drawing.spec
    own = selected_point(*place)
    return replace(drawing.spec, curves=(own, *drawing.spec.curves))


@lru_cache(maxsize=8)
def _progress(ranked: tuple[RankedTrial, ...], ranking: Ranking) -> _Drawing:
    if not (found := finishes(ranked, ranking)):
        return _Drawing(ChartSpec(), {})
    x, x_label = _time_axis([finish.seconds for finish in found])
    values = np.array([finish.entry.value for finish in found], dtype=np.float64)
    y = values.copy()
    far = np.zeros(len(y), dtype=bool)
    if ranking.mode is not None:
        sign = 1 if ranking.mode == "max" else -1
        y = sign * np.maximum(sign * values, _floor((sign * values).tolist()))
        far = y != values
    curves = _clouds(
        [(f.entry.trial, at, y) for f, out, at, y in zip(found, far, x, y, strict=True) if not out]
    )
    if records := [at for at, finish in enumerate(found) if finish.is_record]:
        steps = np.repeat(np.append(x[records], x[-1]), 2)[1:-1], np.repeat(y[records], 2)
        curves.append(Curve(f"best {text.number(values[records[-1]])}", *steps, _LEADING))
    if far.any():
        curves.append(Curve("off the scale", x[far], y[far], _OFF_SCALE, scatter=True, symbol="×"))
    places = {f.entry.trial.key: place for f, place in zip(found, zip(x, y, strict=True), strict=True)}
    return _Drawing(ChartSpec(tuple(curves), x_label), places)


def _arrival(seconds: float | None, entry: RankedTrial, ranking: Ranking) -> tuple[float, float, str]:
    """Return a sort key. The best of simultaneous results comes first, and without times the id decides."""
    return seconds or 0, 0 if seconds is None else -ranking.goodness(entry.value), entry.trial.key


def _time_axis(seconds: Sequence[float | None]) -> tuple[Floats, str]:
    if None in seconds:
        return np.arange(1.0, len(seconds) + 1), "trials"
    x = np.array(seconds, dtype=np.float64)
    unit, name = next(((unit, name) for least, unit, name in _TIME_UNITS if x[-1] >= least), (1, "seconds"))
    return x / unit, name


def _floor(goodness: Sequence[float]) -> float:
    """Return the height at which to draw the values that are so bad that they would flatten the others."""
    ordered = sorted(goodness, reverse=True)
    usual = ordered[(len(ordered) - 1) * 3 // 4]
    span = (ordered[0] - usual) or abs(usual) or math.inf
    worst = min(value for value in ordered if value >= usual - _FAR * span)
    return worst if worst == ordered[-1] else worst - ((ordered[0] - worst) or span) / 8


def _seconds(entries: Sequence[RankedTrial]) -> list[float | None]:
    """Return when each value was reached, counted from its own experiment's start."""
    rows = [_row_of(entry) for entry in entries]
    stamps = [row.finite(metrics.TIMESTAMP) if row else None for row in rows]
    starts: dict[str, float] = {}
    for entry, row, stamp in zip(entries, rows, stamps, strict=True):
        if row is not None and stamp is not None:
            # A restored experiment records only its latest start, so a trial's own start may be earlier.
            experiment, began = entry.trial.experiment, stamp - (row.finite(metrics.TIME_TOTAL) or 0)
            starts[experiment.path] = min(starts.get(experiment.path, experiment.started or began), began)
    paths = (entry.trial.experiment.path for entry in entries)
    return [None if at is None else at - starts[path] for at, path in zip(stamps, paths, strict=True)]


def _row_of(entry: RankedTrial) -> Row | None:
    history = entry.trial.history
    if history.last is None or entry.iteration in (None, history.last.iteration):
        return history.last
    rows, iterations = history.series(metrics.ITERATION)
    at = bisect_left(iterations, entry.iteration or 0)
    return history.row(rows[at]) if at < len(rows) else history.last


@lru_cache(maxsize=8)
def _scatter(
    trials: tuple[Trial, ...], x: Metric, y: Metric, modes: tuple[Mode | None, Mode | None]
) -> _Drawing:
    points = plotted(trials, x, y, modes)
    front = sorted((point.x, point.y) for point in points if point.on_front)
    curves = []
    if front:
        across, up = np.array(front).T
        curves.append(Curve("Pareto front", across, up, _LEADING, scatter=True, joined=True, symbol="◆"))
    curves += _clouds([point[:3] for point in points if not point.on_front])
    spec = ChartSpec(
        tuple(curves),
        axis_labels(x, y)[0],
        log_y=_is_wide([point.y for point in points]),
        log_x=_is_wide([point.x for point in points]),
        empty="no trial has both metrics yet",
    )
    return _Drawing(spec, {point.trial.key: (point.x, point.y) for point in points})


def _clouds(points: Sequence[tuple[Trial, float, float]]) -> list[Curve]:
    """Return the points as one grey scatter, or as one for each experiment if there are a few."""
    names = experiment_names(trial for trial, _, _ in points)
    apart = 1 < len(names) <= len(_CLOUD_SYMBOLS)
    clouds: dict[str, list[tuple[float, float]]] = {}
    for trial, x, y in points:
        clouds.setdefault(names[trial.experiment.path] if apart else "trial", []).append((x, y))
    return [
        Curve(name, [x for x, _ in own], [y for _, y in own], GREY, scatter=True, symbol=symbol)
        for (name, own), symbol in zip(sorted(clouds.items()), _CLOUD_SYMBOLS, strict=False)
    ]


def _is_wide(values: Sequence[float]) -> bool:
    return bool(values) and 0 < _WIDE_RATIO * min(values) < max(values)
