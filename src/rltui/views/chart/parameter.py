"""A scatter chart of the trials' values against one parameter."""

from typing import Any

from rltui.analysis.compare.importance import sampled_on_log_scale
from rltui.analysis.compare.seed_statistics import interquartile_mean
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.parameters import identity, is_number
from rltui.model import text
from rltui.views.chart.spec import ChartSpec, Curve

_MAX_TICKS = 8


def parameter_chart(label: str, points: list[tuple[Any, float]], metric: Metric | None) -> ChartSpec | None:
    """Chart (setting, value) points, one for each trial. Return None if the setting does not vary."""
    choices = {identity(setting): setting for setting, _ in points}
    if len(choices) < 2 or metric is None:
        return None

    # Numbers come first.
    order = sorted(choices, key=lambda k: (0, choices[k], "") if is_number(choices[k]) else (1, 0, str(k)))
    numeric = all(map(is_number, choices.values()))
    places = {key: float(choices[key] if numeric else at) for at, key in enumerate(order)}
    x, y = [places[identity(setting)] for setting, _ in points], [value for _, value in points]
    ticks = tuple(places.values()) if numeric and len(choices) <= _MAX_TICKS else ()
    curves = [Curve(f"a trial's {metric.label}", x, y, scatter=True)]
    if ticks and len(points) >= 2 * len(ticks):
        at_ticks = [[value for at, value in zip(x, y, strict=True) if at == tick] for tick in ticks]
        curves.append(Curve("IQM", ticks, list(map(interquartile_mean, at_ticks)), colour=1))
    return ChartSpec(
        tuple(curves),
        x_label=label,
        log_x=numeric and sampled_on_log_scale(x),
        categories=() if numeric else tuple(text.setting(choices[key]) for key in order),
        x_ticks=ticks,
    )
