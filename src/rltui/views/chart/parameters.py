"""Charts the trials' values against one of their parameters."""

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from rltui.analysis.compare.importance import has_log_axis, in_axis_order
from rltui.analysis.compare.seed_statistics import interquartile_mean
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.parameters import identity, is_number
from rltui.model import Range, text
from rltui.views.chart.search import GREY, selected_point
from rltui.views.chart.spec import ChartSpec, Curve

_MAX_TICKS = 8


class Point(NamedTuple):
    setting: Any
    value: float
    stopped_early: bool = False
    selected: bool = False


def parameter_chart(
    label: str, points: list[Point], metric: Metric | None, sampled: Range | None = None
) -> ChartSpec | None:
    """Chart one point for each trial. Return None if the setting does not vary."""
    choices = {identity(point.setting): point.setting for point in points}
    if len(choices) < 2 or metric is None:
        return None

    order = in_axis_order(choices)
    numeric = all(map(is_number, choices.values()))
    places = {key: float(choices[key] if numeric else at) for at, key in enumerate(order)}
    x, y = [places[identity(point.setting)] for point in points], [point.value for point in points]
    ticks = tuple(places.values()) if numeric and len(choices) <= _MAX_TICKS else ()
    curves = [Curve("trial", x, y, scatter=True)]
    if any(stopped := [point.stopped_early for point in points]):
        # Their values come from less training, so they get a colour of their own, and no mean.
        kinds = (("finished", [not one for one in stopped], 0, ""), ("stopped", stopped, 1, "×"))
        curves = [
            Curve(name, list(compress(x, own)), list(compress(y, own)), colour, scatter=True, symbol=symbol)
            for name, own, colour, symbol in kinds
            if any(own)
        ]
    elif ticks and len(points) >= 2 * len(ticks):
        at_ticks = [[value for at, value in zip(x, y, strict=True) if at == tick] for tick in ticks]
        curves.append(Curve("IQM", ticks, list(map(interquartile_mean, at_ticks)), colour=1))
    if chosen := [at for at, point in enumerate(points) if point.selected]:
        # The others recede, as they do in a chart of curves.
        curves = [replace(c, colour=GREY, symbol=c.symbol or "○") if c.scatter else c for c in curves]
        curves.insert(0, selected_point(x[chosen[0]], y[chosen[0]]))
    return ChartSpec(
        tuple(curves),
        x_label=label,
        log_x=numeric and has_log_axis(x, sampled),
        categories=() if numeric else tuple(text.setting(choices[key]) for key in order),
        x_ticks=ticks,
    )
