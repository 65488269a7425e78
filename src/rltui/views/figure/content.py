"""What a figure shows, as plain numbers. This module does not import matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rltui.analysis.compare.seeds import SeedGroup, furthest_of
from rltui.analysis.ranking.metric import Metric
from rltui.model import NothingQualifies, Trial, metrics
from rltui.model.metrics import Axis
from rltui.model.text import plural, printable
from rltui.views.chart.curves import trial_curve
from rltui.views.chart.spec import Curve, Mark
from rltui.views.chart.trace import Trace, trace_of
from rltui.views.panels.comparison import COLOUR_SLOTS, Comparison, group_curve

USUAL_GROUPS = len(COLOUR_SLOTS)
_SHORT = 0.9  # The caption mentions a seed that has less than this share of the longest one's iterations.
_AXIS_LABELS = {"env steps": "Environment steps", "iteration": "Iteration", "seconds": "Training time (s)"}
_METRIC_LABELS = {
    "return": "Episode return",
    "eval_return": "Evaluation return",
    "length": "Episode length",
    "env_steps": "Environment steps",
}


class Panel(NamedTuple):
    metric: Metric
    curves: Sequence[Curve]
    """Each one's `colour` is its place in the legend."""

    @property
    def x_label(self) -> str:
        axis = self.curves[0].x_label
        return _AXIS_LABELS.get(axis, printable(axis).capitalize())


@dataclass(frozen=True)
class Plot:
    panels: Sequence[Panel]
    legend: Sequence[str]
    counts: Sequence[int] = ()
    """Each group's number of seeds, if they differ. The legend then shows them."""
    caption: str = ""
    """Says what the lines and bands are."""
    has_caption: bool = True
    smoothing: float = 0.0
    log_y: bool = False
    warnings: Sequence[str] = ()

    def traces(self, panel: Panel) -> list[Trace]:
        """Return the numbers to draw, smoothed as the terminal's charts are."""
        traces = [trace_of(curve, self.smoothing, log_x=False) for curve in panel.curves]
        return [trace.positive() for trace in traces] if self.log_y else traces

    @property
    def entries(self) -> list[str]:
        """The legend as it is drawn."""
        if not self.counts:
            return list(self.legend)
        return [f"{label} (n={count})" for label, count in zip(self.legend, self.counts, strict=True)]

    def has_values(self, panel: Panel) -> bool:
        return any(trace.y_range for trace in self.traces(panel))

    def y_label(self, panel: Panel) -> str:
        return self._name(panel) + (" (log scale)" if self.log_y else "")

    def _name(self, panel: Panel) -> str:
        """Return the metric's shortest name that tells it from the other panels'."""
        if panel.metric.label in _METRIC_LABELS:
            return _METRIC_LABELS[panel.metric.label]
        shorts = [metrics.short_name(one.metric.name) for one in self.panels]
        own = metrics.short_name(panel.metric.name)
        is_rllibs = panel.metric.name.startswith(("learners/", "info/", "env_runners/"))
        keeps_name = panel.metric.expression is not None or not is_rllibs or shorts.count(own) > 1
        return printable(panel.metric.name if keeps_name else own)


def of_groups(comparison: Comparison, shown: Sequence[Metric], limit: int | None = None) -> Plot:
    """Return a panel for each metric, with the curves of the comparison's best groups."""
    # A run that was continued after the budget ranks last, but the user has opened it to see it.
    chosen = [
        at
        for at, group in enumerate(comparison.groups)
        if at < (limit or USUAL_GROUPS) or (limit is None and group.seeds[0].outcome == "continued")
    ]
    groups, labels = [comparison.groups[at] for at in chosen], [comparison.labels[at] for at in chosen]
    noun = comparison.noun
    panels = []
    for metric in shown:
        ranking = replace(comparison.ranking, metric=metric)
        named = enumerate(zip(groups, labels, strict=True))
        curves = (group_curve(group, label, at, ranking, comparison.axis) for at, (group, label) in named)
        panels.append(Panel(metric, [curve for curve in curves if curve]))
    counts = [len(group.values) or len(group.seeds) for group in groups]
    differ = len(set(counts)) > 1
    amount = f"n {noun}s" if differ else plural(max(counts, default=0), noun)
    caption = f"Interquartile mean of {amount}, with the range from the lowest to the highest."
    if any(map(_has_short_seed, groups)):
        caption += f" A line ends with its shortest {noun}."
    caption = caption if max(counts, default=0) > 1 else ""
    if len(comparison.groups) > len(groups):
        caption += f" Of {len(comparison.groups)}, the best {limit or USUAL_GROUPS} are shown."
    # One curve needs no legend.
    legend = labels if len(comparison.groups) > 1 else [""]
    return replace(_checked(panels, legend, caption), counts=counts if differ else ())


def _has_short_seed(group: SeedGroup) -> bool:
    lengths = [seed.trial.iteration or 0 for seed in furthest_of(group.seeds)]
    return bool(lengths) and min(lengths) < _SHORT * max(lengths)


def of_trials(trials: Sequence[Trial], names: Sequence[str], shown: Sequence[Metric], axis: Axis) -> Plot:
    """Return a panel for each metric, with a curve for each trial."""
    named = list(enumerate(zip(trials, names, strict=True)))
    panels = [
        Panel(metric, [trial_curve(trial, metric, axis, at, label=name) for at, (trial, name) in named])
        for metric in shown
    ]
    return _checked(panels, names, "")


def _checked(panels: Sequence[Panel], legend: Sequence[str], caption: str) -> Plot:
    """Return the figure without what has no values, or raise `NothingQualifies` if that is all of it."""
    panels = [Panel(metric, [c for c in curves if np.isfinite(c.y).any()]) for metric, curves in panels]
    empty = [f"None of these trials has a value of {one.metric.label}." for one in panels if not one.curves]
    if len(empty) == len(panels):
        raise NothingQualifies(next(iter(empty), "There is no metric to draw."), "Choose another metric.")
    if any(fork_of(curve) is not None for panel in panels for curve in panel.curves):
        caption += " Up to its ring, a continued run's line is its parent's."
    caption = caption.strip()
    return Plot([panel for panel in panels if panel.curves], legend, caption=caption, warnings=empty)


def fork_of(curve: Curve) -> float | None:
    """Return the x at which the curve's run was continued from its parent's checkpoint."""
    return next((x for x, mark in curve.markers if mark is Mark.CONTINUED), None)


def figure_fields(figure: Plot) -> list[dict[str, Any]]:
    """Return the numbers that are drawn, for `plot --json`."""

    def fields(trace: Trace) -> dict[str, Any]:
        low, high = trace.band or (None, None)
        return {"label": trace.curve.label, "x": trace.x, "y": trace.y, "low": low, "high": high}

    return [
        {
            "metric": one.metric.name,
            "x": one.curves[0].x_label,
            "curves": list(map(fields, figure.traces(one))),
        }
        for one in figure.panels
    ]
