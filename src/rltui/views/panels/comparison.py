"""The comparison of a sweep: seeds as one row and one curve, and the parameters that matter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rltui.analysis.compare.budget import Axis, positions, shared_axis
from rltui.analysis.compare.importance import Importance, importance
from rltui.analysis.compare.seed_statistics import LEAST_FOR_INTERVAL
from rltui.analysis.compare.seeds import Group, Grouping, Seed, band, group_seeds
from rltui.analysis.ranking.parameters import short_names
from rltui.analysis.ranking.rank import Ranking
from rltui.model import text
from rltui.model.experiment import Trial
from rltui.views.chart import ChartSpec, Curve
from rltui.views.chart.parameter import parameter_chart

_MOST_CURVES = 8
_MOST_NAMED = 2
_LITTLE_EXPLAINED = 0.3
_FEW_SEEDS = 5


@dataclass(frozen=True, eq=False)
class Comparison:
    ranking: Ranking
    grouping: Grouping
    importance: Importance
    labels: tuple[str, ...]
    """A short name for each group."""
    colours: tuple[int | None, ...]
    """Each group's slot in the palette; None for those beyond the charted ones."""
    curves: ChartSpec
    parameter_charts: Mapping[str, ChartSpec]
    """The metric against each parameter, the most important first."""

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.grouping.groups

    @property
    def has_repeats(self) -> bool:
        return any(len(group.seeds) > 1 for group in self.groups)

    @property
    def basis(self) -> str:
        """What the values are: `return ↑ last, at 24.6k env steps`."""
        metric, budget = self.ranking.metric, self.grouping.budget
        arrow = {"max": " ↑", "min": " ↓", None: ""}[self.ranking.mode]
        what = f"{text.printable(metric.label)}{arrow} {self.ranking.scope}" if metric else "no metric"
        return f"{what}, at {self._budget}" if budget else what

    @property
    def verdict(self) -> str:
        """How sure the lead is; empty where seeds cannot say."""
        if (chance := self.grouping.chance) is None:
            return ""
        first, second = self.groups[:2]
        pairs = len(first.values) * len(second.values)
        said = f"A seed of {self.labels[0]} beats one of {self.labels[1]} in {chance:.0%} of {pairs} pairs"
        if first.interval and second.interval:
            overlap = first.interval[0] <= second.interval[1] and second.interval[0] <= first.interval[1]
            said += "; their intervals overlap" if overlap else ""
        return said + "."

    @property
    def warnings(self) -> list[str]:
        return [*self._about_groups(), *self._about_importance()]

    @property
    def _budget(self) -> str:
        budget = self.grouping.budget
        if budget is None:
            return ""
        if budget.axis == "env steps":
            return f"{text.count(budget.amount)} env steps"
        return f"iteration {budget.amount:.0f}"

    def _about_groups(self) -> Iterator[str]:
        groups, budget = self.groups, self.grouping.budget
        seeds = [seed for group in groups for seed in group.seeds]
        if not self.grouping.independent:
            yield "PBT trials copy each other, so they get no automatic groups, intervals or importance."
        if self.grouping.mixed_envs:
            yield "These trials ran in different environments, whose values do not compare."
        if budget and budget.cuts:
            yield f"Some trials went further, but all are compared at {self._budget}."
        if between := sum(seed.interpolated for seed in seeds):
            yield f"Interpolated: {text.plural(between, 'trial')} with no result at {self._budget}."
        if budget and (short := sum(seed.outcome == "short" for seed in seeds)):
            yield f"Left out: {text.plural(short, 'trial')} short of {self._budget}."
        if budget and (empty := sum(seed.outcome == "no value" for seed in seeds)):
            yield f"Left out: {text.plural(empty, 'trial')} with no value by {self._budget}."
        leaders = groups[0].seeds if groups and groups[0].values else ()
        if lost := sum(seed.failed and seed.value is None for seed in leaders):
            yield f"{lost} of the leader's {len(leaders)} seeds failed, and its value omits them."
        if groups and groups[0].interval and len(groups[0].values) < _FEW_SEEDS:
            yield f"With fewer than {_FEW_SEEDS} seeds, an interval is well short of its nominal 95%."
        elif self.grouping.independent and self.has_repeats and not any(g.interval for g in groups):
            yield f"An interval takes {LEAST_FOR_INTERVAL} seeds."

    def _about_importance(self) -> Iterator[str]:
        found = self.importance
        if found.trials < found.trials_needed:
            needed = f"{found.trials}, of about {found.trials_needed} needed"
            yield f"Too few trials to say which parameters matter: {needed}."
        elif found.shares and found.explained < _LITTLE_EXPLAINED:
            yield "The parameters predict little one by one; chance or their interplay decides more."


def compare(
    trials: Sequence[Trial],
    ranking: Ranking,
    *,
    group_by: Sequence[str] = (),
    budget: float | None = None,
    axis: Axis = "env steps",
) -> Comparison:
    """All of the work, for any thread, from trials with whole histories. What is left to draw is quick."""
    grouping = group_seeds(trials, ranking, group_by, budget)
    seeds = [seed for group in grouping.groups for seed in group.seeds]
    comparable = grouping.independent and not grouping.mixed_envs
    found = importance(seeds, ranking) if comparable else Importance()
    labels, colours = _labels(grouping.groups), _colours(grouping.groups)
    curves = _curves(grouping.groups, labels, colours, ranking, shared_axis(trials, axis))
    charts = _parameter_charts(seeds, found, ranking) if comparable and seeds else {}
    return Comparison(ranking, grouping, found, labels, colours, ChartSpec(tuple(curves)), charts)


def comparison_fields(comparison: Comparison, limit: int | None = None) -> dict[str, Any]:
    """What `compare --json` prints."""
    ranking, budget = comparison.ranking, comparison.grouping.budget
    return {
        "metric": ranking.metric.name if ranking.metric else None,
        "mode": ranking.mode,
        "scope": ranking.scope,
        "budget": budget and {"env_steps" if budget.axis == "env steps" else "iteration": budget.amount},
        "groups": [
            {
                "params": dict(group.params),
                "trials": [seed.trial.id for seed in group.seeds],
                "values": [seed.value for seed in group.seeds],
                "n": len(group.values),
                "failed": group.failed,
                "mean": group.mean,
                "iqm": group.iqm,
                "low": group.interval and group.interval[0],
                "high": group.interval and group.interval[1],
            }
            for group in comparison.groups[:limit]
        ],
        "probability": comparison.grouping.chance,
        "importance": dict(comparison.importance.shares),
    }


def _parameter_charts(seeds: Sequence[Seed], found: Importance, ranking: Ranking) -> dict[str, ChartSpec]:
    labels = short_names(list(seeds[0].settings))
    charts = {}
    for name in dict.fromkeys([*found.shares, *labels]):
        points = [(seed.settings[name], seed.value) for seed in seeds if seed.value is not None]
        if chart := parameter_chart(labels[name], points, ranking.metric):
            charts[name] = chart
    return charts


def _labels(groups: Sequence[Group]) -> tuple[str, ...]:
    names = short_names(list(groups[0].params) if groups else [])
    labels = [" ".join(f"{names[k]}={text.setting(v)}" for k, v in group.params.items()) for group in groups]
    ambiguous = len(set(labels)) < len(labels)

    def label_of(group: Group, label: str) -> str:
        first, others = text.printable(group.seeds[0].trial.id), len(group.seeds) - 1
        # An id is shorter than a random search's many parameters.
        if ambiguous or len(names) > (_MOST_NAMED + 1 if others else _MOST_NAMED):
            return f"{first} +{others}" if others else first
        return label or ("all trials" if others else first)

    return tuple(map(label_of, groups, labels))


def _colours(groups: Sequence[Group]) -> tuple[int | None, ...]:
    """Slots follow the order of the trials, not of the ranks, so that overtaking changes no colour."""
    by_age = sorted(range(len(groups)), key=lambda at: groups[at].seeds[0].trial.key)
    free, slots = list(range(_MOST_CURVES)), {}
    for age, at in enumerate(by_age):
        if at < _MOST_CURVES:
            slots[at] = age % _MOST_CURVES if age % _MOST_CURVES in free else free[0]
            free.remove(slots[at])
    return tuple(slots.get(at) for at in range(len(groups)))


def _curves(
    groups: Sequence[Group],
    labels: Sequence[str],
    colours: Sequence[int | None],
    ranking: Ranking,
    axis: Axis,
) -> Iterator[Curve]:
    for group, label, colour in zip(groups, labels, colours, strict=True):
        if colour is None or ranking.metric is None or (found := band(group, ranking.metric, axis)) is None:
            continue
        longest = max((seed.trial for seed in group.seeds), key=lambda trial: len(trial.history))
        spread = (found.low, found.high) if (found.low < found.high).any() else None
        yield Curve(label, found.x, found.middle, colour, spread, x_label=positions(longest, axis)[1])
