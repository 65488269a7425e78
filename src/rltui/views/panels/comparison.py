"""Compares a sweep: one row and one curve for each group of seeds, and the parameters that matter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from rltui.analysis.compare.budget import positions, shared_axis
from rltui.analysis.compare.conditions import applicable
from rltui.analysis.compare.importance import Importance, importance
from rltui.analysis.compare.seed_statistics import MIN_SEEDS_FOR_INTERVAL
from rltui.analysis.compare.seeds import Grouping, Seed, SeedGroup, band, group_seeds
from rltui.analysis.ranking.parameters import short_names
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Trial, text
from rltui.model.metrics import Axis
from rltui.query.answers import ranking_fields
from rltui.views.chart.curves import Point, parameter_chart
from rltui.views.chart.spec import ChartSpec, Curve

_MAX_CURVES = 8
_MAX_PARAMS_IN_LABEL = 2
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
    def groups(self) -> tuple[SeedGroup, ...]:
        return self.grouping.groups

    @property
    def has_repeats(self) -> bool:
        return any(len(group.seeds) > 1 for group in self.groups)

    @property
    def basis(self) -> str:
        """Says what the values are, as in `return ↑ last, at 24.6k env steps`."""
        metric, budget = self.ranking.metric, self.grouping.budget
        arrow = {"max": " ↑", "min": " ↓", None: ""}[self.ranking.mode]
        what = f"{text.printable(metric.label)}{arrow} {self.ranking.scope}" if metric else "no metric"
        return f"{what}, {'by' if budget.by_rungs else 'at'} {self._budget}" if budget else what

    @property
    def verdict(self) -> str:
        """Says how sure the lead is. Empty unless both of the best groups have at least two seeds."""
        if (chance := self.grouping.chance) is None:
            return ""
        first, second = self.groups[:2]
        lead = f"{self.labels[0]} {'ties with' if first.iqm == second.iqm else 'leads'} {self.labels[1]}"
        if (seeds := min(len(first.values), len(second.values))) < _FEW_SEEDS:
            return f"{lead}, but {seeds} seeds are too few to be sure."
        (low, high), (other_low, other_high) = first.interval or (0, 0), second.interval or (0, 0)
        overlap = "overlap" if low <= other_high and other_low <= high else "do not overlap"
        return f"{lead}. It wins {chance:.0%} of seed-to-seed comparisons, and the 95% intervals {overlap}."

    @property
    def warnings(self) -> list[str]:
        return [*self._group_warnings(), *self._importance_warnings()]

    @property
    def _budget(self) -> str:
        budget = self.grouping.budget
        if budget is None:
            return ""
        if budget.axis == "env steps":
            return f"{text.count(budget.amount)} env steps"
        return f"{text.printable(budget.axis)} {budget.amount:.0f}"

    def _group_warnings(self) -> Iterator[str]:
        groups, budget, at = self.groups, self.grouping.budget, self._budget
        seeds = [seed for group in groups for seed in group.seeds]
        if not self.grouping.independent:
            yield "PBT trials copy each other, so each is listed alone, without intervals or importance."
        if self.grouping.mixed_envs:
            yield "These trials ran in different environments, so their values are not comparable."
        if budget and budget.exceeded:
            yield f"Some trials trained for longer, but all are compared at {at}."
        if stopped := sum(group.stopped for group in groups):
            yield (
                f"The scheduler stopped {text.plural(stopped, 'trial')} before {at}. "
                "They rank after those that finished, by how far they got and then by their value there."
            )
        if between := sum(seed.interpolated for seed in seeds):
            yield f"Interpolated the value of {text.plural(between, 'trial')} with no result at {at}."
        if budget and (short := sum(seed.outcome == "short" for seed in seeds)):
            yield f"Left out {text.plural(short, 'trial')} that did not reach {at}."
        if budget and (empty := sum(seed.outcome == "no value" for seed in seeds)):
            yield f"Left out {text.plural(empty, 'trial')} that had not reported the metric by {at}."
        leaders = groups[0].seeds if groups and groups[0].values else ()
        if lost := sum(seed.failed and seed.value is None for seed in leaders):
            yield f"{lost} of the best group's {len(leaders)} seeds failed. Its value uses only the others."
        if groups and groups[0].interval and len(groups[0].values) < _FEW_SEEDS:
            yield f"With fewer than {_FEW_SEEDS} seeds, the 95% intervals are too narrow."
        elif self.grouping.independent and self.has_repeats and not any(g.interval for g in groups):
            yield f"A 95% interval needs at least {MIN_SEEDS_FOR_INTERVAL} seeds in a group."

    def _importance_warnings(self) -> Iterator[str]:
        found = self.importance
        if found.trials < found.trials_needed:
            needed = f"{found.trials}, where about {found.trials_needed} are needed"
            yield f"Too few trials to say which parameters matter: {needed}."
        elif found.shares and found.explained < _LITTLE_EXPLAINED:
            yield "No parameter explains much by itself. Noise or combinations of parameters matter more."


def compare(
    trials: Sequence[Trial],
    ranking: Ranking,
    *,
    group_by: Sequence[str] = (),
    budget: float | None = None,
    axis: Axis = "env steps",
) -> Comparison:
    """Compare trials that have whole histories. This does all the slow work, and any thread may call it."""
    grouping = group_seeds(trials, ranking, group_by, budget)
    seeds = [seed for group in grouping.groups for seed in group.seeds]
    comparable = grouping.independent and not grouping.mixed_envs
    found = importance(seeds, ranking, grouping.budget) if comparable else Importance()
    labels, colours = _labels(grouping.groups), _colours(grouping.groups)
    shared = shared_axis(trials, axis)
    curves = (_curve(*each, ranking, shared) for each in zip(grouping.groups, labels, colours, strict=True))
    charts = _parameter_charts(seeds, found, ranking) if comparable and seeds else {}
    spec = ChartSpec(tuple(filter(None, curves)))
    return Comparison(ranking, grouping, found, labels, colours, spec, charts)


def comparison_fields(comparison: Comparison, limit: int | None = None) -> dict[str, Any]:
    """Return the fields that `compare --json` prints."""
    ranking, budget = comparison.ranking, comparison.grouping.budget
    return {
        **ranking_fields(ranking),
        "scope": ranking.scope,
        "budget": budget and {"env_steps" if budget.axis == "env steps" else budget.axis: budget.amount},
        "groups": [
            {
                "params": dict(group.params),
                "trials": [seed.trial.id for seed in group.seeds],
                "values": [seed.value for seed in group.seeds],
                "reached": [None if seed.value is None else seed.reached for seed in group.seeds],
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
    ranges = seeds[0].trial.experiment.ranges
    charts, applies = {}, applicable(seeds)
    for name in dict.fromkeys([*found.shares, *labels]):
        own = compress(seeds, applies[name])
        points = [
            Point(s.settings[name], s.value, s.outcome == "stopped") for s in own if s.value is not None
        ]
        if chart := parameter_chart(labels[name], points, ranking.metric, ranges.get(name)):
            charts[name] = chart
    return charts


def _labels(groups: Sequence[SeedGroup]) -> tuple[str, ...]:
    names = short_names(list(groups[0].params) if groups else [])
    labels = [" ".join(f"{names[k]}={text.setting(v)}" for k, v in group.params.items()) for group in groups]
    ambiguous = len(set(labels)) < len(labels)

    def label_of(group: SeedGroup, label: str) -> str:
        first, others = text.printable(group.seeds[0].trial.id), len(group.seeds) - 1
        # An id is shorter than a random search's many parameters.
        if ambiguous or len(names) > (_MAX_PARAMS_IN_LABEL + 1 if others else _MAX_PARAMS_IN_LABEL):
            return f"{first} +{others}" if others else first
        return label or ("all trials" if others else first)

    return tuple(map(label_of, groups, labels))


def _colours(groups: Sequence[SeedGroup]) -> tuple[int | None, ...]:
    """Assign colours in trial order, not rank order, so that a group keeps its colour when ranks change."""
    by_age = sorted(range(len(groups)), key=lambda at: groups[at].seeds[0].trial.key)
    free, slots = list(range(_MAX_CURVES)), {}
    for age, at in enumerate(by_age):
        if at < _MAX_CURVES:
            slots[at] = age % _MAX_CURVES if age % _MAX_CURVES in free else free[0]
            free.remove(slots[at])
    return tuple(slots.get(at) for at in range(len(groups)))


def _curve(group: SeedGroup, label: str, colour: int | None, ranking: Ranking, axis: Axis) -> Curve | None:
    if colour is None or ranking.metric is None or (found := band(group, ranking.metric, axis)) is None:
        return None
    longest = max((seed.trial for seed in group.seeds), key=lambda trial: len(trial.history))
    spread = (found.low, found.high) if (found.low < found.high).any() else None
    return Curve(label, found.x, found.middle, colour, spread, x_label=positions(longest, axis)[1])
