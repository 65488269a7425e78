"""Replays Ray's ASHA scheduler on a sweep that ran without one, to find a setting worth advising.

It replays the results in the order that they came, for each grace period and reduction factor. A setting must
keep the winner in that order, and also if the winner reaches each rung last. Of those, it advises the
gentlest that saves nearly the most.
"""

import json
import math
from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.sweep import Sweep, has_finished
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import Trial, metrics

_GRACE_SHARES = (0.5, 0.33, 0.2, 0.1)
_REDUCTION_FACTORS = (2, 3, 4)
_LEAST_SAVING = 0.2
_NEARLY_AS_MUCH = 0.8


class Reports(NamedTuple):
    """A trial's value, with greater as better, and the time of each iteration from the first on."""

    values: Sequence[float]
    times: Sequence[float]


class Asha(NamedTuple):
    max_t: int
    grace_period: int
    reduction_factor: int


class Saving(NamedTuple):
    asha: Asha
    saved: int
    total: int
    """The iterations of all trials."""


def replay(trials: Sequence[Reports], asha: Asha, last: int | None = None) -> list[int]:
    """Return how many iterations each trial runs under ASHA. Trial `last` comes to each rung last."""
    lengths = [min(len(trial.values), asha.max_t) for trial in trials]
    rung, alive = asha.grace_period, list(range(len(trials)))
    while rung < asha.max_t:
        alive = [at for at in alive if lengths[at] >= rung]
        arrivals = sorted((at == last, trials[at].times[rung - 1], trials[at].times[0], at) for at in alive)
        recorded: list[float] = []
        for *_, at in arrivals:
            value = trials[at].values[rung - 1]
            if recorded and value < _cutoff(recorded, asha.reduction_factor):
                lengths[at] = rung
            if not math.isnan(value):
                insort(recorded, value)
        rung *= asha.reduction_factor
    return lengths


def _cutoff(ordered: Sequence[float], reduction_factor: int) -> float:
    """Return Ray's percentile of the values at a rung. Calling NumPy for each trial would be quadratic."""
    position = (len(ordered) - 1) * ((1 - 1 / reduction_factor) * 100 / 100)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    return low + (high - low) * (position % 1)


def best_saving(trials: Sequence[Reports], winner: int) -> Saving | None:
    """Return a setting that saves much and keeps the winner, even if that reaches each rung last."""
    lengths = [len(trial.values) for trial in trials]
    longest, total, savings = max(lengths), sum(lengths), []
    for grace in dict.fromkeys(math.ceil(share * longest) for share in _GRACE_SHARES):
        for asha in (Asha(longest, grace, factor) for factor in _REDUCTION_FACTORS):
            run = replay(trials, asha)
            if run[winner] == lengths[winner] == replay(trials, asha, last=winner)[winner]:
                savings.append(Saving(asha, total - sum(run), total))
    # The harshest setting that happens to keep this winner is the likeliest to lose the next sweep's.
    enough = max(_NEARLY_AS_MUCH * max((s.saved for s in savings), default=0), _LEAST_SAVING * total)
    return next((saving for saving in savings if saving.saved >= enough), None)


def saving_for(sweep: Sweep) -> Saving | None:
    """Return the setting to advise, or None if Tune could not use the ranking or the rows cannot tell."""
    metric, winner, experiment = sweep.ranking.metric, sweep.winner, sweep.experiment
    if metric is None or winner is None or not has_finished(winner):
        return None
    if metric.expression or experiment.objectives or experiment.producer not in TUNE_PRODUCERS:
        return None
    sign, trials = 1 if sweep.ranking.mode == "max" else -1, []
    for trial in sweep.trials:
        rows, values = trial.history.series(metric.name)
        # Tune fails a trial if a result lacks the scheduler's metric, and a console log skips results.
        if not len(rows) == len(trial.history.curve) == trial.iteration:
            return None
        times = trial.history.series(metrics.TIMESTAMP).values
        trials.append(Reports([sign * v for v in values], times if len(times) == len(rows) else rows))
    return best_saving(trials, sweep.trials.index(winner))


def asha_call(trial: Trial, metric: str, mode: str | None, asha: Asha) -> str:
    """Return the code that sets this scheduler, for the API that ran the trial."""
    numbers = ", ".join(f"{name}={value}" for name, value in asha._asdict().items())
    goal = f'metric={json.dumps(metric, ensure_ascii=False)}, mode="{mode}"'
    arguments = f"{goal}, scheduler=tune.schedulers.ASHAScheduler({numbers})"
    if ray_versions.uses_tune_run(trial):
        return f"`tune.run(..., {arguments})`"
    return f"`tune.TuneConfig({arguments})`"
