"""Groups the trials that differ only in seed, and ranks the groups at a common budget."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from rltui.analysis.compare import seed_statistics as statistics
from rltui.analysis.compare.budget import (
    SLACK,
    Budget,
    began_after,
    common_budget,
    end_of,
    positions,
    rungs_of,
    value_at,
)
from rltui.analysis.compare.continued import continued_from_their_ends, share_a_start, whole_run
from rltui.analysis.ranking.environments import environment_names
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.parameters import identity, settings_of
from rltui.analysis.ranking.rank import Ranking, value_of
from rltui.analysis.ranking.selection import Fields
from rltui.model import Floats, Snapshot, Status, Trial, mean
from rltui.model.metrics import Axis

SeedOutcome = Literal["counted", "stopped", "failed", "diverged", "short", "continued", "no value"]
"""Whether a seed has a value at the budget, or why not.

`stopped` means that a scheduler ended it before the budget, and `short` that it has not trained that long.
`continued` means that it began from a checkpoint at or after the budget, so the value there is not its own.
"""

_MAX_BAND_POINTS = 2000


@dataclass(frozen=True)
class Seed:
    trial: Trial
    settings: Mapping[str, Any]
    """The settings that vary between the trials, apart from the seed."""
    value: float | None
    """Finite if the outcome is `counted` or `stopped`, and otherwise None."""
    outcome: SeedOutcome
    interpolated: bool = False
    reached: float = 0.0
    """The rung at which it was stopped, or else the budget."""

    @property
    def failed(self) -> bool:
        """A trial that failed after the budget is both failed and counted."""
        return self.outcome == "diverged" or self.trial.status == Status.ERROR


@dataclass(frozen=True)
class SeedGroup:
    params: Mapping[str, Any]
    seeds: tuple[Seed, ...]
    env: str | None
    """None unless all its seeds ran in the same env."""
    mean: float | None
    iqm: float | None
    interval: tuple[float, float] | None
    """The 95% interval of the interquartile mean."""

    @property
    def values(self) -> list[float]:
        return [seed.value for seed in furthest_of(self.seeds) if seed.value is not None]

    @property
    def reached(self) -> float:
        """How far its seeds with a value got, on average."""
        ends = [seed.reached for seed in self.seeds if seed.value is not None]
        return ends[0] if len(set(ends)) == 1 else mean(ends) if ends else 0.0

    @property
    def stopped(self) -> int:
        return sum(seed.outcome == "stopped" for seed in self.seeds)

    @property
    def failed(self) -> int:
        return sum(seed.failed for seed in self.seeds)


@dataclass(frozen=True)
class Grouping:
    groups: tuple[SeedGroup, ...]
    """Within each environment, those that got furthest first, and of those the best."""
    budget: Budget | None
    chance: float | None
    """The chance that a seed of the first group beats one of the second. It needs two seeds in each."""
    independent: bool
    """False under PBT, whose trials copy each other."""
    mixed_envs: bool


class Band(NamedTuple):
    """A group's interquartile mean along x, with its lowest and highest seed."""

    x: Floats
    middle: Floats
    low: Floats
    high: Floats


def group_seeds(
    trials: Sequence[Trial],
    ranking: Ranking,
    group_by: Sequence[str] = (),
    budget: float | None = None,
    *,
    keep_parents: bool = False,
) -> Grouping:
    """Group and rank trials that have whole histories. Raise UsageError for an unknown `group_by` name.

    A group that was continued as a whole and unchanged is left out, unless `keep_parents` is set.
    """
    trials = [trial for trial in trials if trial.replaced_by is None] or trials
    trials = sorted(map(whole_run, trials), key=lambda trial: (trial.experiment.path, trial.id))
    fields = Fields(Snapshot(trials=tuple(trials)), ranking)
    getters = {name: fields.expression(name) for name in group_by}
    metric = ranking.metric
    measured = [trial for trial in trials if metric and len(metric.series(trial.history).rows)]
    continued = continued_from_their_ends(measured)
    unended = [trial for trial in measured if trial.key not in continued]
    common = common_budget(unended if all(trial.parent for trial in unended) else measured, budget)
    axis = common.axis if common else ""
    rungs = rungs_of((end_of(trial, axis) for trial in measured if trial.stopped_early), axis)
    settings = dict(zip(trials, settings_of(trials), strict=True))
    params = {t: {name: getter(t) for name, getter in getters.items()} or settings[t] for t in trials}
    alone = {t: _is_pbt(t) and not getters for t in trials}
    keys = {t: t.key if alone[t] else tuple(map(identity, params[t].values())) for t in trials}
    keys_by_id = {trial.key: key for trial, key in keys.items()}
    members: dict[Hashable, list[Seed]] = {}
    for trial in trials:
        # A continued trial shares its start with its ancestors, so it is no further seed of theirs.
        lineage = (keys[trial], *(keys_by_id.get(one.key) for one in trial.ancestors))
        members.setdefault(lineage, []).append(_seed(trial, settings[trial], ranking, common, rungs))

    def goes_on_unchanged(seed: Seed) -> bool:
        child = continued.get(seed.trial.key)
        if child is None or common is None or began_after(child, common):
            return False
        return keys[child] == keys[seed.trial]

    envs = environment_names(trials)
    kept = (seeds for seeds in members.values() if keep_parents or not all(map(goes_on_unchanged, seeds)))
    groups = [_group(params[seeds[0].trial], seeds, envs) for seeds in kept]
    # Returns from different envs are not comparable, so rank within each. Groups with no value go last.
    groups.sort(key=lambda group: _place(group, ranking))
    independent = not any(map(_is_pbt, trials))
    mixed_envs = len(set(envs.values())) > 1
    return Grouping(tuple(groups), common, chance_of_lead(groups, ranking), independent, mixed_envs)


def best_of_each_experiment(grouping: Grouping, ranking: Ranking) -> dict[str, SeedGroup]:
    """Map each experiment's path to its best group, counting only the experiment's own trials."""
    envs = environment_names(seed.trial for group in grouping.groups for seed in group.seeds)
    parts = []
    for group in grouping.groups:
        own: dict[str, list[Seed]] = {}
        for seed in group.seeds:
            own.setdefault(seed.trial.experiment.path, []).append(seed)
        parts += [group] if len(own) == 1 else [_group(group.params, seeds, envs) for seeds in own.values()]
    best: dict[str, SeedGroup] = {}
    for part in sorted(parts, key=lambda part: _place(part, ranking)):
        best.setdefault(part.seeds[0].trial.experiment.path, part)
    return best


def _place(group: SeedGroup, ranking: Ranking) -> tuple[bool, str, float, float]:
    return group.iqm is None, group.env or "", -group.reached, -ranking.goodness(group.iqm)


def furthest_of(seeds: Sequence[Seed]) -> list[Seed]:
    """Return the seeds that give a group its value: of those that have one, the ones that got furthest."""
    furthest = max((seed.reached for seed in seeds if seed.value is not None), default=0)
    return [seed for seed in seeds if seed.value is not None and seed.reached == furthest]


def band(group: SeedGroup, metric: Metric, axis: Axis) -> Band | None:
    """Return the band of the seeds that the table counts, over the range of x that all of them cover."""
    curves = []
    for seed in furthest_of(group.seeds) or group.seeds:
        rows, values = metric.series(seed.trial.history)
        x, y = positions(seed.trial, axis)[0][np.array(rows, dtype=np.intp)], np.array(values, dtype=float)
        if len(kept := np.flatnonzero(np.isfinite(y))):
            kept = kept[np.argsort(x[kept], kind="stable")]
            curves.append((x[kept], y[kept]))
    if len(curves) <= 1:
        return Band(curves[0][0], *[curves[0][1]] * 3) if curves else None
    grid, aligned = _aligned(curves, SLACK if axis == "env steps" else 0.0)
    ordered = np.sort(aligned, axis=0)
    middle = ordered[statistics.middle_half(len(curves))]
    return Band(grid, (middle / len(middle)).sum(axis=0), ordered[0], ordered[-1])


def _aligned(curves: Sequence[tuple[Floats, Floats]], slack: float) -> tuple[Floats, list[Floats]]:
    """Interpolate the curves onto one grid. Results within `slack` of each other count as at the same x."""
    longest = max((x for x, _ in curves), key=len)

    def snapped(x: Floats) -> Floats:
        nearest = longest[np.searchsorted((longest[1:] + longest[:-1]) / 2, x)]
        return np.sort(np.where(np.abs(nearest - x) <= slack * np.abs(x), nearest, x))

    curves = [(snapped(x), y) for x, y in curves]
    start, end = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    densest = max((x[(x > start) & (x < end)] for x, _ in curves), key=len)
    grid = np.unique([start, *densest[:: len(densest) // _MAX_BAND_POINTS + 1], max(start, end)])
    return grid, [np.interp(grid, x, y) for x, y in curves]


def _is_pbt(trial: Trial) -> bool:
    return trial.experiment.population_based or bool(trial.exploits)


def _are_independent(seeds: Sequence[Seed]) -> bool:
    trials = [seed.trial for seed in seeds]
    return not (any(map(_is_pbt, trials)) or share_a_start(trials))


def _seed(
    trial: Trial,
    settings: Mapping[str, Any],
    ranking: Ranking,
    budget: Budget | None,
    rungs: Mapping[float, float],
) -> Seed:
    if budget and began_after(trial, budget):
        return Seed(trial, settings, None, "continued")
    value, interpolated = (None, False) if budget is None else value_at(trial, ranking, budget)
    reached, stopped = budget.amount if budget else 0.0, False
    if (
        budget
        and trial.stopped_early
        and len(trial.history)
        and (end := end_of(trial, budget.axis)) < reached
    ):
        value, reached, stopped = value_of(trial, ranking).value, rungs.get(end, end), True
    elif budget and budget.by_rungs and trial.status is Status.TERMINATED:
        value = value_of(trial, ranking).value
    if value is not None:
        if not math.isfinite(value):
            return Seed(trial, settings, None, "diverged", reached=reached)
        return Seed(trial, settings, value, "stopped" if stopped else "counted", interpolated, reached)
    if trial.status == Status.ERROR:
        return Seed(trial, settings, None, "failed")
    short = not len(trial.history) or (budget and end_of(trial, budget.axis) < budget.amount)
    return Seed(trial, settings, None, "short" if short else "no value")


def _group(params: Mapping[str, Any], seeds: Sequence[Seed], envs: Mapping[str | None, str]) -> SeedGroup:
    own = {envs[seed.trial.env] for seed in seeds if seed.trial.env}
    env = own.pop() if len(own) == 1 else None
    values = [seed.value for seed in furthest_of(seeds) if seed.value is not None]
    if not values:
        return SeedGroup(params, tuple(seeds), env, None, None, None)
    spread = statistics.interval(values) if _are_independent(seeds) else None
    return SeedGroup(params, tuple(seeds), env, mean(values), statistics.interquartile_mean(values), spread)


def chance_of_lead(groups: Sequence[SeedGroup], ranking: Ranking) -> float | None:
    """Return how often a seed of the first group beats one of the second, if each has two to compare."""
    pair = groups[:2]
    if len(pair) < 2 or not ranking.decided or pair[0].env != pair[1].env or any(g.stopped for g in pair):
        return None
    if any(len(g.values) < 2 or not _are_independent(g.seeds) for g in pair):
        return None
    first, second = ([ranking.goodness(value) for value in group.values] for group in pair)
    return statistics.chance_to_beat(first, second)
