"""Compares a sweep: one row and one curve for each group of seeds, and the parameters that matter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from rltui.analysis.compare.budget import Budget, positions, shared_axis
from rltui.analysis.compare.conditions import applicable
from rltui.analysis.compare.continued import share_a_start
from rltui.analysis.compare.importance import Importance, importance
from rltui.analysis.compare.seed_statistics import MIN_SEEDS_FOR_INTERVAL
from rltui.analysis.compare.seeds import Grouping, Seed, SeedGroup, band, group_seeds
from rltui.analysis.ranking.key_metrics import is_rl
from rltui.analysis.ranking.parameters import is_seed, short_names
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Snapshot, Trial, text
from rltui.model.metrics import Axis
from rltui.query.answers import ranking_fields
from rltui.views.chart.parameters import Point, parameter_chart
from rltui.views.chart.spec import ChartSpec, Curve, Mark, Marker
from rltui.views.panels.group_labels import group_labels

COLOUR_SLOTS = (0, 1, 2, 3, 6, 7, 4, 5)  # The palette's yellow and second orange come last.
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
    noun: str
    """What one of a group's trials is called."""
    axis: Axis
    """The x axis of the curves."""

    @property
    def groups(self) -> tuple[SeedGroup, ...]:
        return self.grouping.groups

    @property
    def has_repeats(self) -> bool:
        return any(len(group.seeds) > 1 for group in self.groups)

    @property
    def basis(self) -> str:
        """Says what the values are, as in `return ↑ last, at 24.6k env steps`."""
        return basis_of(self.ranking, self.grouping.budget)

    @property
    def verdict(self) -> str:
        """Says how sure the lead is. Empty unless both of the best groups have at least two seeds."""
        if (chance := self.grouping.chance) is None:
            return ""
        return verdict_on(self.groups[:2], self.labels[:2], chance, self.noun)

    @property
    def warnings(self) -> list[str]:
        return [*self.group_warnings(), *self.importance_warnings()]

    @property
    def importance_summary(self) -> str:
        """Says how much the parameters explain, or why that is not known."""
        count, explained = len(self.importance.shares), self.importance.explained
        who = "Together the parameters explain" if count > 1 else "This parameter explains"
        share = [f"{who} {explained:.0%} of the variance in the trials' ranks."] if count else []
        return " ".join([*share, *self.importance_warnings()])

    def group_warnings(self, *, intervals: bool = True) -> Iterator[str]:
        groups, budget, at = self.groups, self.grouping.budget, self.grouping.budget or ""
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
        if budget and (late := sum(seed.outcome == "continued" for seed in seeds)):
            yield (
                f"Left out {text.plural(late, 'continued trial')} that had not begun by {at}. "
                "A larger budget compares those with the trials that trained as long."
            )
        if any(share_a_start([seed.trial for seed in group.seeds]) for group in groups):
            yield "Trials that continue the same trial are not independent, so their group has no interval."
        leaders = groups[0].seeds if groups and groups[0].values else ()
        if lost := sum(seed.failed and seed.value is None for seed in leaders):
            yield (
                f"{lost} of the best group's {len(leaders)} {self.noun}s failed. "
                "Its value uses only the others."
            )
        if not intervals:
            return
        if groups and groups[0].interval and len(groups[0].values) < _FEW_SEEDS:
            yield f"With fewer than {_FEW_SEEDS} {self.noun}s, the 95% intervals are too narrow."
        elif self.grouping.independent and self.has_repeats and not any(g.interval for g in groups):
            yield f"A 95% interval needs at least {MIN_SEEDS_FOR_INTERVAL} {self.noun}s in a group."

    def importance_warnings(self) -> Iterator[str]:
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
    earlier: Comparison | None = None,
) -> Comparison:
    """Compare trials that have whole histories. This does all the slow work, and any thread may call it.

    Groups that were charted in the `earlier` comparison keep their colours.
    """
    grouping = group_seeds(trials, ranking, group_by, budget)
    seeds = [seed for group in grouping.groups for seed in group.seeds]
    # A continued trial has trained with two configs, so it says little about either.
    seeds = [seed for seed in seeds if seed.trial.parent is None] or seeds
    comparable = grouping.independent and not grouping.mixed_envs
    found = importance(seeds, ranking, grouping.budget) if comparable else Importance()
    labels, colours = group_labels(grouping.groups), _colours(grouping.groups, earlier)
    shared = shared_axis(trials, axis)
    charted = zip(grouping.groups, labels, colours, strict=True)
    curves = (group_curve(g, label, slot, ranking, shared) for g, label, slot in charted if slot is not None)
    charts = _parameter_charts(seeds, found, ranking) if comparable and seeds else {}
    spec = ChartSpec(tuple(filter(None, curves)))
    mixed = any(seed.settings != group.seeds[0].settings for group in grouping.groups for seed in group.seeds)
    noun = "trial" if group_by and mixed else noun_for(trials)
    return Comparison(ranking, grouping, found, labels, colours, spec, charts, noun, shared)


def noun_for(trials: Sequence[Trial]) -> str:
    """Return "seed" for trials that train a policy or have a seed parameter, and otherwise "trial"."""
    snapshot = Snapshot(trials=tuple(trials))
    return "seed" if any(map(is_seed, snapshot.param_names)) or is_rl(snapshot) else "trial"


def basis_of(ranking: Ranking, budget: Budget | None) -> str:
    arrow = {"max": " ↑", "min": " ↓", None: ""}[ranking.mode]
    what = f"{text.printable(ranking.metric.label)}{arrow} {ranking.scope}" if ranking.metric else "no metric"
    return f"{what}, {'by' if budget.by_rungs else 'at'} {budget}" if budget else what


def verdict_on(pair: Sequence[SeedGroup], labels: Sequence[str], chance: float | None, noun: str) -> str:
    """Say how sure it is that the first of two groups with values is better than the second."""
    first, second = pair
    lead = f"{labels[0]} {'ties with' if first.iqm == second.iqm else 'leads'} {labels[1]}"
    if (seeds := min(len(first.values), len(second.values))) < _FEW_SEEDS:
        amount = text.plural(seeds, noun) + (" per config" if noun == "trial" else "")
        return f"{lead}, but {amount} {'is' if seeds == 1 else 'are'} too few to be sure."
    if chance is None:
        return f"{lead}."
    (low, high), (other_low, other_high) = first.interval or (0, 0), second.interval or (0, 0)
    overlap = "overlap" if low <= other_high and other_low <= high else "do not overlap"
    return f"{lead}. It wins {chance:.0%} of {noun}-to-{noun} comparisons, and the 95% intervals {overlap}."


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


def _colours(groups: Sequence[SeedGroup], earlier: Comparison | None) -> tuple[int | None, ...]:
    """Give the best groups the colours that differ most, and let each keep its own when ranks change."""
    keys = [group.seeds[0].trial.key for group in groups[: len(COLOUR_SLOTS)]]
    before = zip(earlier.groups, earlier.colours, strict=True) if earlier else ()
    kept = {key: slot for g, slot in before if slot is not None and (key := g.seeds[0].trial.key) in keys}
    free = (slot for slot in COLOUR_SLOTS if slot not in kept.values())
    return (*(kept[key] if key in kept else next(free) for key in keys), *[None] * (len(groups) - len(keys)))


def group_curve(
    group: SeedGroup, label: str, colour: int | str, ranking: Ranking, axis: Axis
) -> Curve | None:
    """Return the group's interquartile mean, with a band from its lowest to its highest seed."""
    if ranking.metric is None or (found := band(group, ranking.metric, axis)) is None:
        return None
    longest = max((seed.trial for seed in group.seeds), key=lambda trial: len(trial.history))
    spread = (found.low, found.high) if (found.low < found.high).any() else None
    x, x_label = positions(longest, axis)
    marks = (Marker(float(x[longest.inherited_rows - 1]), Mark.CONTINUED),) if longest.inherited_rows else ()
    return Curve(label, found.x, found.middle, colour, spread, marks, x_label=x_label)
