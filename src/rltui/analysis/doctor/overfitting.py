"""The rule that finds a model that gets worse on held-out data while it goes on training."""

import re
from bisect import bisect_left
from itertools import pairwise
from statistics import median

from rltui.analysis.doctor.finding import Symptom
from rltui.analysis.doctor.series import (
    finite_series,
    goodness_series,
    iteration_at,
    matching_metrics,
    noise,
    rolling_medians,
)
from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Trial, metrics, text

MIN_RESULTS = 8
LOSS_RISE = 0.1
SCORE_FALL = 0.03
GAIN_LOST = 0.05

_HELD_OUT = r"(?:.*[\W_])?(?:val|valid|validation|eval|test|dev)(?:[\W_]|$)"
_LOSS = r"(?=.*(?:loss|error|mse|mae|nll)(?:[\W_]|$))"
_HELD_OUT_METRIC = re.compile(_HELD_OUT, re.I)
_HELD_OUT_LOSS = re.compile(f"^{_LOSS}{_HELD_OUT}", re.I)
_TRAINING_LOSS = re.compile(f"^{_LOSS}(?!{_HELD_OUT})", re.I)


def overfitting(trial: Trial, ranking: Ranking) -> Symptom | None:
    if trial.stopped_early or any(map(trial.history.has, metrics.RETURN)):
        return None
    losses = [Ranking(named(n), "min") for n in matching_metrics(trial.history.shapes, _HELD_OUT_LOSS)]
    ranked = [ranking] if ranking.metric and ranking.mode and _is_held_out(trial, ranking.metric.name) else []
    for watched in dict.fromkeys([*ranked, *losses]):
        turn = _turning_point(trial, watched)
        # A classifier's loss often rises while its accuracy still improves, and the ranking is what counts.
        if turn is None or (ranked and _improves_after(trial, ranking, turn)):
            continue
        if symptom := _symptom(trial, watched, turn):
            return symptom
    return None


def _is_held_out(trial: Trial, name: str) -> bool:
    """A plain `loss` or `accuracy` beside a `train_` twin is measured on held-out data too."""
    return _HELD_OUT_METRIC.match(name) is not None or trial.history.has(f"train_{name}")


def _turning_point(trial: Trial, ranking: Ranking) -> int | None:
    """Return the row of the best value, if the metric has clearly been worse since."""
    curve = goodness_series(trial, ranking)
    if len(curve.values) < MIN_RESULTS:
        return None
    rows, levels = rolling_medians(curve)
    peak = max(levels)
    at = levels.index(peak)
    since = curve.values[bisect_left(curve.rows, rows[at]) :]
    if len(since) < max(len(curve.values) // 5, 4):
        return None
    fall = peak - max(levels[-1], median(since[len(since) // 2 :]))
    share = LOSS_RISE if ranking.mode == "min" else SCORE_FALL
    # A steady climb is no noise, so the noise is that of the steps.
    jitter = noise([after - before for before, after in pairwise(since)])
    if fall <= max(share * abs(peak), GAIN_LOST * (peak - curve.values[0]), 1.5 * jitter):
        return None
    best = curve.rows[curve.values.index(max(curve.values))]
    return best if best <= rows[at] or best < curve.rows[-len(since) // 2] else rows[at]


def _improves_after(trial: Trial, ranking: Ranking, turn: int) -> bool:
    rows, values = goodness_series(trial, ranking)
    before = values[: bisect_left(rows, turn) + 1]
    return len(values) > 2 and median(values[-3:]) > max(before) + noise(values)


def _symptom(trial: Trial, ranking: Ranking, turn: int) -> Symptom | None:
    """Return None if the training loss got worse too, because that is instability."""
    metric = ranking.metric
    assert metric is not None
    rows, values = goodness_series(trial, ranking)
    sign = 1 if ranking.mode == "max" else -1
    best, now, iteration = (
        sign * values[bisect_left(rows, turn)],
        sign * values[-1],
        iteration_at(trial, turn),
    )
    message = (
        f"{metric.name} {'fell' if sign > 0 else 'rose'} from {text.number(best)} at iteration {iteration} "
        f"to {text.number(now)}"
    )
    names = [name for name in matching_metrics(trial.history.shapes, _TRAINING_LOSS) if name != metric.name]
    if training := min(names, key=lambda name: "train" not in name.lower(), default=None):
        rows, losses = finite_series(trial, training)
        if len(since := losses[bisect_left(rows, turn) :]) < 2 or median(since[-3:]) >= median(since[:3]):
            return None
        message += f", while {training} fell from {text.number(since[0])} to {text.number(since[-1])}"
    advice = (
        "Consider stopping sooner, more regularisation or more data. Take the best checkpoint and not the "
        "last; `--scope all` ranks trials by their best value."
    )
    evidence = {"metric": metric.name, "best": best, "best_iteration": iteration, "now": now}
    return Symptom("overfitting", f"{message}.", advice, evidence, metric.name, abs(now - best))
