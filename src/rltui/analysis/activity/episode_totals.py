"""Sums a trial's episodes, steps, time and returns over several iterations."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rltui.model import Row, metrics

_Number = float | None

COLLECTED_RETURN = "collector/reward_mean"
STEPS_PER_SECOND = "collector/avg_envstep_per_sec"
# DI-engine writes these in separate rows.
_NOT_COLLECTED = ("evaluator/", "learner/", "buffer/")
_EPISODES = ("env_runners/num_episodes", "episodes_this_iter", "collector/episode_count")
_TOTAL_EPISODES = ("env_runners/num_episodes_lifetime", "episodes_total", "collector/total_episode_count")
_TOTAL_STEPS = ("collector/total_envstep_count", *metrics.ENV_STEPS)


def _training_names(names: tuple[str, ...], statistic: str) -> tuple[str, ...]:
    return (*(name for name in names if not name.startswith(_NOT_COLLECTED)), f"collector/reward_{statistic}")


_MEAN = _training_names(metrics.RETURN, "mean")
_MIN = _training_names(metrics.RETURN_MIN, "min")
_MAX = _training_names(metrics.RETURN_MAX, "max")


@dataclass(frozen=True)
class Summary:
    """The totals of iterations `first` to `last`. A field is None if the rows do not report it."""

    first: int | None
    last: int | None
    episodes: float | None
    steps: float | None
    seconds: float | None
    metric: str | None
    mean: float | None
    spread: float | None
    """The standard deviation of the episodes if the rows report it, or else of the iterations' means."""
    low: float | None
    high: float | None
    total_episodes: float | None
    total_steps: float | None

    @property
    def spread_is_of_means(self) -> bool:
        return self.metric in _MEAN and self.metric != COLLECTED_RETURN


class _Totals(NamedTuple):
    iteration: int = 0
    episodes: float | None = 0
    steps: float | None = 0
    seconds: float | None = 0


class Tally:
    """Collects one trial's rows, and returns a summary after every `every` iterations."""

    def __init__(self, every: int) -> None:
        self._every = every
        self._metric: str | None = None
        self._rows: list[Row] = []
        self._before = _Totals()

    def add(self, row: Row, metric: str | None = None) -> list[Summary]:
        """Add a row, and return any summaries that are due. `metric` is used if there is no return."""
        if COLLECTED_RETURN not in row and any(name.startswith(_NOT_COLLECTED) for name in row):
            return []
        self._metric = metric or self._metric
        summaries, iteration = [], row.iteration
        reached = (self._rows[-1].iteration if self._rows else None) or self._before.iteration
        if iteration is not None and iteration < reached:
            # After a restart the totals no longer continue the earlier ones.
            summaries = self.finish()
            self._before = _Totals(iteration - 1, None, None, None)
        self._rows.append(row)
        done = len(self._rows) if iteration is None else iteration - self._before.iteration
        return summaries + self.finish() if done >= self._every else summaries

    def finish(self) -> list[Summary]:
        """Summarise the rows added since the last summary."""
        rows, self._rows = self._rows, []
        if not rows:
            return []
        last, before = rows[-1], self._before
        totals = last.finite(*_TOTAL_EPISODES), last.finite(*_TOTAL_STEPS)
        now = self._before = _Totals(last.iteration or 0, *totals, last.finite(metrics.TIME_TOTAL))
        steps, seconds = _increase(before.steps, now.steps), _increase(before.seconds, now.seconds)
        if seconds is None and steps is not None and (rate := last.finite(STEPS_PER_SECOND)):
            seconds = steps / rate
        episodes = _increase(before.episodes, now.episodes)
        if episodes is None and any(row.finite(*_EPISODES) is not None for row in rows):
            episodes = sum(row.finite(*_EPISODES) or 0 for row in rows)
        names = (*_MEAN, self._metric) if self._metric else _MEAN
        metric = next((name for name in names if any(name in row for row in rows)), None)
        first, scores = rows[0].iteration, _scores(rows, metric)
        return [Summary(first, last.iteration, episodes, steps, seconds, metric, *scores, *totals)]


def _increase(before: _Number, now: _Number) -> _Number:
    return None if before is None or now is None or now < before else now - before


def _scores(rows: list[Row], metric: str | None) -> tuple[_Number, _Number, _Number, _Number]:
    """Return the mean, spread, lowest and highest value of the metric."""
    scored = [(row, value) for row in rows if metric and (value := row.finite(metric)) is not None]
    if not scored:
        return None, None, None, None
    episodic = metric in _MEAN
    weights = [max(row.finite(*_EPISODES) or 0, 0) if episodic else 1 for row, _ in scored]
    weights = weights if any(weights) else [1] * len(scored)
    mean = sum(weight * value for weight, (_, value) in zip(weights, scored, strict=True)) / sum(weights)
    deviations = [row.finite("collector/reward_std") for row, _ in scored]
    distances = [math.hypot(value - mean, sd or 0) for (_, value), sd in zip(scored, deviations, strict=True)]
    variance = sum(w * d * d for w, d in zip(weights, distances, strict=True)) / sum(weights)
    spread = math.sqrt(variance) if len(scored) > 1 or deviations[0] is not None else None
    lows = [row.finite(*_MIN) if episodic else value for row, value in scored]
    highs = [row.finite(*_MAX) if episodic else value for row, value in scored]
    low = min((value for value in lows if value is not None), default=None)
    high = max((value for value in highs if value is not None), default=None)
    return mean, spread, low, high
