"""Lists the dashboard's charts: metrics over training, and for a search, a point for each trial."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from rltui.analysis.ranking.key_metrics import user_metrics
from rltui.analysis.ranking.metric import Metric, implied_mode, named
from rltui.analysis.ranking.parameters import by_relevance, has_setting, is_seed, setting_of, short_names
from rltui.analysis.ranking.rank import RankedTrial, Ranking, value_of
from rltui.model import Snapshot, Status, Trial, metrics, text
from rltui.views.chart.board import board_metrics, title_of
from rltui.views.chart.parameters import Point, parameter_chart
from rltui.views.chart.search import SELECTED, best_so_far, tradeoff
from rltui.views.chart.spec import ChartSpec
from rltui.views.chart.trials import Charted
from rltui.views.panels.digest import Directions
from rltui.views.tables.configs import schedule_charts

_FEWEST_IN_A_SEARCH = 5
_SAMPLED_TRIALS = 20
_MARK_SYMBOLS = "abcdefgh"


class SweepChart(NamedTuple):
    """A chart of something other than a metric over training. Most have a point for each trial."""

    title: str
    make: Callable[[Sequence[RankedTrial], Trial | None], ChartSpec | None]
    """Takes the trials to show, and the one under the cursor."""


@lru_cache(maxsize=2)
def dashboard_charts(
    snapshot: Snapshot,
    ranking: Ranking,
    pinned: tuple[str, ...],
    telling: tuple[str, ...] = (),
    direction_of: Directions = implied_mode,
) -> list[Metric | SweepChart]:
    """Return the charts in the order in which they get room. The first is the main one.

    `telling` lists the parameters that matter most.
    """
    listed = board_metrics(snapshot, ranking.metric, pinned)
    chosen = [metric for metric in listed if metric == ranking.metric or metric.name in pinned]
    usual = [metric for metric in listed[len(chosen) :] if _varies(metric, snapshot.trials)]
    timed = [named(name) for name in [metrics.TIME_THIS_ITERATION] if name in snapshot.metric_names]
    if ranking.metric is None or not ranking.decided or len(snapshot.trials) < 2:
        return [*chosen, *usual, *timed]
    title = title_of(ranking.metric, snapshot)
    progress = progress_chart(snapshot, ranking)
    rivals = [named(name) for name, _ in ranking.objectives if name != ranking.metric.name]
    names = short_names([name for name in by_relevance(snapshot.param_names, telling) if not is_seed(name)])
    settings = [
        SweepChart(f"{title} by {short}", partial(setting_chart, n, ranking.metric))
        for n, short in names.items()
    ]
    if any(experiment.population_based for experiment in snapshot.experiments):  # no trial has one setting
        settings = [SweepChart(f"{short} under PBT", partial(_schedule, n)) for n, short in names.items()]
    against = partial(_against, snapshot, ranking, direction_of)
    if reports_once(snapshot):  # a curve would be a single dot
        first = [against(rivals[0])] if rivals and rivals[0] not in chosen else [progress]
        others = [against(metric) for metric in dict.fromkeys([*rivals, *usual]) if metric not in chosen]
        return _each_once([*first, *map(against, chosen[1:]), progress, *others, *settings])
    own = [metric for metric in usual if metric.name in user_metrics(snapshot)]
    search = [*map(against, rivals), *([progress] if _is_search(snapshot) else [])]
    # A measure of the whole trial, such as its model's size, would be a flat line.
    charts = {one: against(one) if _is_flat(one, snapshot.trials) else one for one in usual}
    return _each_once([*chosen, *map(charts.pop, own[:1]), *search, *charts.values(), *settings, *timed])


def _each_once(charts: Sequence[Metric | SweepChart]) -> list[Metric | SweepChart]:
    return list({chart if isinstance(chart, Metric) else chart.title: chart for chart in charts}.values())


def sweep_spec(
    chart: SweepChart, ranked: Sequence[RankedTrial], first: Trial | None, marked: Sequence[Charted]
) -> ChartSpec:
    """Return the chart with `first` selected, and with the marked trials' points under their names."""
    if (spec := chart.make(ranked, first)) is None:
        return ChartSpec(empty="it has only one value so far")
    points = [
        replace(curve, label=label, colour=colour, symbol=symbol)
        for (trial, label, colour), symbol in zip(marked, _MARK_SYMBOLS, strict=False)
        for curve in (chart.make(ranked, trial) or spec).curves
        if curve.label == SELECTED
    ]
    selected = sum(curve.label == SELECTED for curve in spec.curves)
    return replace(spec, curves=(*spec.curves[:selected], *points, *spec.curves[selected:]))


def progress_chart(snapshot: Snapshot, ranking: Ranking) -> SweepChart:
    """Return the chart of each trial's value by the time it was reached, with the best so far."""
    assert ranking.metric is not None
    title = title_of(ranking.metric, snapshot)

    def make(ranked: Sequence[RankedTrial], trial: Trial | None) -> ChartSpec:
        return best_so_far([value_of(entry.trial, ranking) for entry in ranked], ranking, trial)

    return SweepChart(f"best {title} so far" if ranking.mode else f"{title} of each trial", make)


def setting_chart(
    name: str, metric: Metric | None, ranked: Sequence[RankedTrial], selected: Trial | None
) -> ChartSpec | None:
    """Chart each trial's value against one of its settings. Return None if that does not vary."""
    points = [
        Point(setting_of(trial, name), value, trial.stopped_early, trial is selected)
        for trial, value, _ in ranked
        if value is not None and math.isfinite(value) and has_setting(trial, name)
    ]
    sampled = ranked[0].trial.experiment.ranges.get(name) if ranked else None
    return parameter_chart(short_names([name])[name], points, metric, sampled)


def _schedule(name: str, _: Sequence[RankedTrial], trial: Trial | None) -> ChartSpec:
    found = schedule_charts(trial).get(name) if trial else None
    return found or ChartSpec(empty=f"always {text.setting(setting_of(trial, name))}" if trial else "")


def _against(snapshot: Snapshot, ranking: Ranking, direction_of: Directions, other: Metric) -> SweepChart:
    metric = ranking.metric
    assert metric is not None
    modes = dict(ranking.objectives).get(other.name) or direction_of(other.name), ranking.mode

    def make(ranked: Sequence[RankedTrial], trial: Trial | None) -> ChartSpec:
        return tradeoff([entry.trial for entry in ranked], other, metric, modes, trial)

    return SweepChart(f"{title_of(metric, snapshot)} against {title_of(other, snapshot)}", make)


@lru_cache(maxsize=2)
def reports_once(snapshot: Snapshot) -> bool:
    """Return whether the run has several trials that each report a single result."""
    trials = snapshot.trials if len(snapshot.trials) > 1 else ()
    finished = (trial for trial in trials if trial.status is Status.TERMINATED and not trial.stopped_early)
    return all((trial.iteration or len(trial.history)) <= 1 for trial in trials) and any(finished)


def _is_search(snapshot: Snapshot) -> bool:
    """Return whether settings were sampled or trials stopped early, as opposed to a grid run to its end."""
    trials = snapshot.trials
    searches = any(one.ranges or one.rungs for one in snapshot.experiments)
    unlike = len({repr(trial.params) for trial in trials[:_SAMPLED_TRIALS]}) == _SAMPLED_TRIALS
    return len(trials) >= _FEWEST_IN_A_SEARCH and (searches or unlike)


def _varies(metric: Metric, trials: Sequence[Trial]) -> bool:
    """Return False for a metric that the first trials log with one value throughout."""
    sample = trials[:_SAMPLED_TRIALS]
    if not all(trial.history.complete for trial in sample):
        return True
    seen: set[float] = set()
    for trial in sample:
        seen.update(metric.series(trial.history).values[:1000])
        if len(seen) > 1:
            return True
    return sum(len(trial.history) for trial in sample) < 3 or not seen


def _is_flat(metric: Metric, trials: Sequence[Trial]) -> bool:
    """Return whether each of the first trials logs the metric again and again with one value."""
    curves = (metric.series(trial.history).values[:1000] for trial in trials[:_SAMPLED_TRIALS])
    repeated = [values for values in curves if len(values) > 2]
    return len(repeated) > 1 and all(min(values) == max(values) for values in repeated)
