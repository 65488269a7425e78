"""The rule that finds a parameter whose best value may lie outside the values that were searched.

In a sampled search, the best of at least 8 trials must lie in the outer 15% of the range. The rank
correlation of value and result must be 2 standard errors, and 1.25 among the trials near that end. Under a
scheduler, results are taken where the first trial stopped.

In a finished grid, the last 3 values must improve in order (4 for RL with one seed), with the other settings
as in the best config. The last step must be above the noise and a tenth of the whole gain.

An end that cannot move is left alone: zero, a count of one, a fraction of one, or the length of training.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import StatisticsError, correlation, median
from typing import NamedTuple

from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.series import goodness_series, noise
from rltui.analysis.doctor.sweep import Sweep, grouped, has_finished, seed_margin
from rltui.analysis.ranking.parameters import identity, is_number, short_names
from rltui.model import Range, Trial, mean, metrics, text

EDGE = 0.15
MIN_TRIALS = 8
TREND = 2.0
"""How many standard errors of rank correlation make a trend."""
NEAR_TREND = 1.25
LAST_STEP = 0.1
"""The share of a grid's whole gain that its last step must bring."""

_LENGTH = re.compile(r"(?:^|[/_])(?:(?:num|n|max|total)_(?:boost_)?(?:iter\w*|steps|rounds?)|epochs)$")


class _Edge(NamedTuple):
    best: float
    upper: bool
    trials: Sequence[Trial]


def range_edge(sweep: Sweep, _: Context) -> Symptoms:
    # With a clock of its own, the scheduler stops trials at iterations that do not compare.
    if not sweep.comparable or sweep.experiment.clock not in (metrics.ITERATION, *metrics.ENV_STEPS):
        return
    configs = sweep.by_config([trial for trial in sweep.trials if has_finished(trial)])
    configs.sort(key=lambda seeds: -mean([sweep.goodness[trial] for trial in seeds]))
    for name, label in short_names(list(sweep.settings[sweep.trials[0]])).items():
        values = {t: value for t in sweep.trials if is_number(value := sweep.settings[t][name])}
        bounds = sweep.experiment.ranges.get(name)
        # A running sweep may not have reached the end of its grid, and longer training is usually better.
        if len(set(values.values())) < 3 or (sweep.experiment.live and not bounds) or _LENGTH.search(name):
            continue
        span = bounds or Range(min(values.values()), max(values.values()))
        line = [] if bounds else _line_through_best(sweep, configs, name, values)
        edge = _end_of_grid(sweep, values, line) if len(line) >= 3 else _end_of_samples(sweep, values, bounds)
        if edge and _can_widen(span, upper=edge.upper):
            yield _symptom(sweep, name, label, span, edge), edge.trials


def _can_widen(span: Range, *, upper: bool) -> bool:
    """Return False at zero, for a count at one, and for a fraction at one."""
    if upper:
        return span.high != 0 and not (span.high == 1 and span.low >= 0.1)
    return span.low != 0 and not (span.low == 1 and isinstance(span.low, int))


def _line_through_best(
    sweep: Sweep, configs: list[list[Trial]], name: str, values: dict[Trial, float]
) -> list[list[Trial]]:
    """Return the first config and those that differ from it only in this parameter, in order of value."""
    if not configs or configs[0][0] not in values:
        return []
    best = sweep.settings[configs[0][0]]

    def is_on_line(trial: Trial) -> bool:
        others = (item for item in sweep.settings[trial].items() if item[0] != name)
        return trial in values and all(identity(value) == identity(best[other]) for other, value in others)

    return sorted((seeds for seeds in configs if is_on_line(seeds[0])), key=lambda seeds: values[seeds[0]])


def _end_of_grid(sweep: Sweep, values: dict[Trial, float], line: list[list[Trial]]) -> _Edge | None:
    """Return the end at which the results are best and still improve by more than their noise."""
    assert sweep.ranking.metric is not None
    line = [seeds for seeds in line if all(math.isfinite(sweep.goodness[trial]) for trial in seeds)]
    scores = [[sweep.goodness[trial] for trial in seeds] for seeds in line]
    luck, means = seed_margin(scores), list(map(mean, scores))
    # One seed of RL says little, so without seeds more values must lie in order.
    needed = 4 if not luck and metrics.is_episode_statistic(sweep.ranking.metric.name) else 3
    if len(line) < needed:
        return None
    if not (upper := means[-1] > means[0]):
        line, means = line[::-1], means[::-1]
    best, step, gain = values[line[-1][0]], means[-1] - means[-2], means[-1] - min(means)
    if best != (max if upper else min)(values.values()) or means[-1] < max(means):
        return None
    curves = [goodness_series(trial, sweep.ranking).values for seeds in line[-2:] for trial in seeds]
    jitter = median(noise(curve[len(curve) // 2 :]) if len(curve) >= 6 else 0 for curve in curves)
    error = max(luck / 3, jitter) * math.sqrt(1 / len(line[-1]) + 1 / len(line[-2]))
    in_order = all(low < high for low, high in pairwise(means[-needed:]))
    is_clear = gain > max(3 * error, 0.02 * abs(means[-1])) and step > max(1.5 * error, LAST_STEP * gain)
    return _Edge(best, upper, line[-1]) if in_order and is_clear else None


def _end_of_samples(sweep: Sweep, values: dict[Trial, float], bounds: Range | None) -> _Edge | None:
    """Return the end near which the best trial lies, if the others improve towards it too."""
    trials = [trial for trial in values if has_finished(trial) or trial.stopped_early]
    if len(trials) < MIN_TRIALS:
        return None

    # Values from different iterations do not compare, so the trend is taken where the first trial stopped.
    until = min((trial.iteration or 0 for trial in trials if trial.stopped_early), default=None)
    merits = {trial: sweep.goodness[trial] for trial in trials}
    best = max(trials, key=lambda trial: (has_finished(trial), merits[trial]))
    if until is not None:
        merits = {t: (goodness_series(t, sweep.ranking, until).values or [-math.inf])[-1] for t in trials}
    merit, tried = merits.__getitem__, sorted(set(values.values()))
    place = _place(values[best], bounds) if bounds else tried.index(values[best]) / (len(tried) - 1)
    upper = place > 0.5
    if min(place, 1 - place) > EDGE:
        return None
    trials.sort(key=lambda trial: values[trial], reverse=not upper)

    def trend(among: list[Trial]) -> float:
        by_value = _ranks(grouped(among, [values[trial] for trial in among]))
        ordered = sorted(among, key=merit)
        by_merit = _ranks(grouped(ordered, map(merit, ordered)))
        try:
            found = correlation([by_value[t] for t in among], [by_merit[t] for t in among])
        except StatisticsError:  # one of the two is constant
            return 0.0
        return found * math.sqrt(len(among) - 1)

    # A trend over the whole range may come from its far end alone, so the near part must show it too.
    near = trials[-max(len(trials) // 3, min(len(trials) // 2, 10)) :]
    if len(tried) <= 6:
        near = [trial for trial in trials if values[trial] in (tried[-2:] if upper else tried[:2])]
    is_clear = trend(trials) >= TREND and trend(near) >= NEAR_TREND
    return _Edge(values[best], upper, [best]) if is_clear else None


def _place(value: float, bounds: Range) -> float:
    """Return where the value lies in the range, from 0 to 1."""
    scale = math.log if bounds.log and value > 0 else float
    return (scale(value) - scale(bounds.low)) / (scale(bounds.high) - scale(bounds.low))


def _ranks(ties: list[list[Trial]]) -> dict[Trial, float]:
    """Return each trial's rank, given groups of equal ones in order."""
    ranks: dict[Trial, float] = {}
    for equal in ties:
        ranks |= dict.fromkeys(equal, len(ranks) + len(equal) / 2)
    return ranks


def _symptom(sweep: Sweep, name: str, label: str, span: Range, edge: _Edge) -> Symptom:
    assert sweep.ranking.metric is not None
    end, beyond, limit = ("upper", "above", span.high) if edge.upper else ("lower", "below", span.low)
    searched = "its range" if name in sweep.experiment.ranges else "the values tried"
    message = (
        f"The best {label} is {text.number(edge.best)}, at the {end} end of {searched} "
        f"({text.number(span.low)} to {text.number(span.high)}), and {sweep.ranking.metric.label} "
        "improves towards that end."
    )
    advice = f"Consider values of {label} {beyond} {text.number(limit)}, because the best may lie there."
    evidence = {"parameter": name, "best": edge.best, "low": span.low, "high": span.high}
    return Symptom("range-edge", message, advice, evidence, f"{sweep.experiment.path} {name}")
