"""The rule that finds the trials and parameter values that are clearly behind on every seed.

A trial's level is its median over the last quarter of its results, and the best config is the one whose seeds
have the best mean level. A config is clearly behind if all of these hold:

- Each of its seeds made under half of the best config's gain, and its last quarter does not overlap that
  config's.
- The gap is more than the curves' noise and 5% of the value.
- If the sweep has seeds, the gap is more than 3 standard errors, or up to 8 with few seeds.

An unfinished trial is judged once it has run half as long as the longest, against the best config at the same
iteration. A parameter value is named if all of its trials are behind, and one of them differs from the best
config in nothing else or chance explains it less than 1% of the time. The rule compares only within one
experiment, and is silent under any scheduler and for trials on different envs.
"""

import math
from collections.abc import Iterator
from operator import ne
from statistics import median
from typing import Any, NamedTuple

from rltui.analysis.activity.progress import progress
from rltui.analysis.doctor.asha import asha_call, saving_for
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.series import goodness_series, noise
from rltui.analysis.doctor.sweep import Sweep, grouped, has_finished, seed_margin
from rltui.analysis.ranking.parameters import short_names
from rltui.model import Trial, mean, metrics, text

MIN_RESULTS = 4
MIN_PROGRESS = 1 / 3
GAIN_MISSED = 0.5
LEAST_GAP = 0.05
_BY_CHANCE = 0.01
_VALUES_NAMED = 4


class _Level(NamedTuple):
    """Where a curve stands over its last quarter. Greater is better."""

    middle: float
    low: float
    high: float
    noise: float


class _HopelessValue(NamedTuple):
    name: str
    value: Any
    trials: list[Trial]


def hopeless(sweep: Sweep, _: Context) -> Symptoms:
    if not sweep.comparable or _has_scheduler(sweep):
        return
    levels = {trial: level for trial in _far_enough(sweep) if (level := _level(sweep, trial))}
    configs = sweep.by_config(list(levels))
    finished = [seeds for seeds in configs if any(map(has_finished, seeds))]
    if len(configs) < 2:
        return
    best = max(finished or configs, key=lambda seeds: mean([levels[trial].middle for trial in seeds]))
    behind = _behind(sweep, levels, configs, best)
    values = list(_hopeless_values(sweep, configs, best, set(behind)))
    if values or len(behind) >= max(2, len(levels) / 4):
        yield _symptom(sweep, levels, best, behind, values), behind


def _has_scheduler(sweep: Sweep) -> bool:
    """Return whether something already stops trials. `tune.run` records no scheduler, but lengths show it."""
    if sweep.experiment.scheduler or sweep.experiment.has_tuner:
        return not (sweep.experiment.scheduler or "FIFO").startswith("FIFO")
    lengths = [trial.env_steps or trial.iteration or 0 for trial in sweep.trials if has_finished(trial)]
    uneven = bool(lengths) and 0 < 2 * min(lengths) <= max(lengths)
    return uneven or any(trial.stopped_early for trial in sweep.trials)


def _far_enough(sweep: Sweep) -> list[Trial]:
    """Return the trials that have run long enough to be judged, since a slow start proves nothing."""
    longest = max(trial.iteration or 0 for trial in sweep.trials)
    whole_is_known = any(map(has_finished, sweep.trials))

    def is_far(trial: Trial) -> bool:
        if (trial.iteration or 0) < longest / 2:
            return False
        share = progress(trial)
        return whole_is_known or (longest >= 20 if share is None else share >= MIN_PROGRESS)

    return [trial for trial in sweep.trials if has_finished(trial) or is_far(trial)]


def _level(sweep: Sweep, trial: Trial, until: int | None = None) -> _Level | None:
    """Return the trial's level, at iteration `until` if that is given. One that diverged has none."""
    values = goodness_series(trial, sweep.ranking, until).values
    if len(values) < MIN_RESULTS or sweep.goodness[trial] == -math.inf:
        return None
    last = values[-max(len(values) // 4, 2) :]
    return _Level(median(last), min(last), max(last), noise(values[len(values) // 2 - 1 :]))


def _behind(
    sweep: Sweep, levels: dict[Trial, _Level], configs: list[list[Trial]], best: list[Trial]
) -> list[Trial]:
    """Return the trials of the configs whose every seed is clearly behind the best config."""
    start = median(goodness_series(trial, sweep.ranking).values[0] for trial in levels)
    references: dict[int | None, _Level | None] = {}

    def is_behind(trial: Trial) -> bool:
        # An unfinished trial is compared with the best config as it stood at the same iteration.
        until = None if has_finished(trial) else trial.iteration
        if until not in references:
            known = [level for seed in best if (level := _level(sweep, seed, until))]
            references[until] = _Level(*map(mean, zip(*known, strict=True))) if known else None
        own, lead = levels[trial], references[until]
        if lead is None or trial is sweep.winner or own.high >= lead.low:
            return False
        size = max(abs(lead.middle), abs(own.middle))
        gain, jitter = lead.middle - start, own.noise + lead.noise
        # If even the best has hardly learned, the curves may only have drifted apart.
        least = max(GAIN_MISSED * gain, jitter if gain > 8 * lead.noise else 4 * jitter, LEAST_GAP * size)
        return lead.middle - own.middle > least

    middles = [[levels[trial].middle for trial in seeds] for seeds in configs]
    top, luck = mean([levels[trial].middle for trial in best]), seed_margin(middles)
    return [
        trial
        for seeds, own in zip(configs, middles, strict=True)
        if top - mean(own) > luck * math.sqrt(1 / len(best) + 1 / len(seeds)) and all(map(is_behind, seeds))
        for trial in seeds
    ]


def _hopeless_values(
    sweep: Sweep, configs: list[list[Trial]], best: list[Trial], behind: set[Trial]
) -> Iterator[_HopelessValue]:
    """Yield each value whose trials are all behind, unless the other settings could explain that."""
    trials, ideal = [trial for seeds in configs for trial in seeds], sweep.identities[best[0]]
    neighbours = {trial for trial in behind if sum(map(ne, sweep.identities[trial], ideal)) == 1}
    for position, name in enumerate(sweep.settings[best[0]]):
        for having in grouped(trials, [sweep.identities[trial][position] for trial in trials]):
            value = sweep.settings[having[0]][name]
            if len(having) < 2 or value is None or not behind.issuperset(having):
                continue
            chance = math.prod((len(behind) - at) / (len(trials) - at) for at in range(len(having)))
            if chance < _BY_CHANCE or not neighbours.isdisjoint(having):
                yield _HopelessValue(name, value, having)


def _symptom(
    sweep: Sweep,
    levels: dict[Trial, _Level],
    best: list[Trial],
    behind: list[Trial],
    values: list[_HopelessValue],
) -> Symptom:
    metric, mode = sweep.ranking.metric, sweep.ranking.mode
    assert metric is not None
    sign, names = 1 if mode == "max" else -1, short_names(list(sweep.settings[best[0]]))
    shown = [trial for found in values for trial in found.trials] or behind
    closest = sign * max(levels[trial].middle for trial in shown)
    top = sign * mean([levels[trial].middle for trial in best])
    count = f"{len(behind)} of {len(sweep.trials)} trials are clearly behind"
    count += "" if all(map(has_finished, behind)) else " so far"
    labels = [f"{names[found.name]}={text.setting(found.value)}" for found in values]
    subject = "them"
    if labels:
        count += f", {'among them' if len(set(shown)) < len(behind) else 'which is'} every trial with "
        count += " or ".join(labels) if len(labels) <= _VALUES_NAMED else text.listing(labels, _VALUES_NAMED)
        subject = "these"
    settings = [f"{names[name]}={text.setting(value)}" for name, value in sweep.settings[best[0]].items()]
    leader = ", ".join(settings) if len(settings) <= 2 else f"the config of {best[0].id}"
    message = (
        f"{count}. The best of {subject} has a recent {metric.label} of {text.number(closest)}, "
        f"against {text.number(top)} for {leader}."
    )
    evidence: dict[str, Any] = {"metric": metric.name}
    for found in values:
        evidence.setdefault("values", {}).setdefault(found.name, []).append(found.value)
    which = "settings like theirs" if not values else "these values" if values[1:] else "this value"
    advice = f"Consider leaving {which} out of the next sweep."
    if len(best) == 1 and metrics.is_episode_statistic(metric.name):
        advice += " With one seed for each config, luck may explain part of the gap."
    if saving := saving_for(sweep):
        advice += (
            f" {asha_call(best[0], metric.name, mode, saving.asha)} would have saved "
            f"{saving.saved / saving.total:.0%} of this sweep ({saving.saved:,} of {saving.total:,} "
            "iterations) and kept its winner."
        )
        advice += " ASHA may also stop a good config's slower seeds." if best[1:] else ""
        evidence |= {"asha": saving.asha._asdict(), "saved_share": round(saving.saved / saving.total, 3)}
    return Symptom("hopeless", message, advice, evidence, sweep.experiment.path)
