"""Compares the node's RAM use with the replay buffer's fill, to tell a filling buffer from a leak."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median
from typing import Literal

from rltui.model import Trial, metrics

RAM = "perf/ram_util_percent"  # The whole node's RAM use, in percent. RLlib does not log a trial's own.
MIN_ROWS = 8
MIN_RISE = 3.0  # Percentage points of the node's RAM. A smaller rise could come from other programs.
LARGE_RISE = 10.0

Verdict = Literal["unknown", "level", "filling", "shared", "slowed", "leak"]


@dataclass(frozen=True)
class Trend:
    verdict: Verdict = "unknown"
    """docs/memory.md explains each verdict."""
    first: float | None = None
    last: float | None = None
    """The node's RAM when the buffer became full (or at the start, if it has not), and now."""
    when_full: float | None = None
    """The node's RAM predicted for when the buffer is full."""
    filling: tuple[float, float] | None = None
    full: tuple[float, float] | None = None
    """The spans of time in which the buffer was filling, and was full."""


def stored_steps(trial: Trial, capacity: int) -> int | None:
    steps = trial.latest("replay_buffer/num_env_steps_added_lifetime", *metrics.ENV_STEPS)
    return None if steps is None else int(min(max(steps, 0), capacity))


def trend_of(trial: Trial, capacity: int) -> Trend:
    history = trial.history
    steps_name = next(filter(history.has, metrics.ENV_STEPS), None)
    if steps_name is None or not history.has(RAM):
        return Trend()
    # A restart empties the buffer, but does not reset the step count.
    start = history.restarts[-1] if history.restarts else 0
    columns = (history.column(name)[start:] for name in (steps_name, RAM, metrics.TIMESTAMP))
    rows = [row for row in zip(*columns, strict=True) if math.isfinite(row[0] + row[1])]
    if not rows:
        return Trend()
    steps, ram, times = zip(*rows, strict=True)
    target = capacity + (steps[0] if start else 0)
    full_at = bisect_left(steps, target)
    filling = (times[0], times[min(full_at, len(rows) - 1)])
    if len(rows) - full_at >= MIN_ROWS:
        verdict = _after_full(ram[: full_at + 1], ram[full_at:])
        return Trend(verdict, ram[full_at], ram[-1], None, filling, (times[full_at], times[-1]))
    if len(rows) < MIN_ROWS:
        return Trend("unknown", ram[0], ram[-1], filling=filling)
    if not _rises_steadily(ram):
        return Trend("level", ram[0], ram[-1], filling=filling)
    # The later half leaves out start-up, when every process grows.
    half = len(rows) // 2
    slope = (ram[-1] - ram[half]) / max(steps[-1] - steps[half], 1)
    when_full = ram[-1] + max(slope, 0) * max(target - steps[-1], 0)
    return Trend("filling", ram[0], ram[-1], when_full, filling)


def _after_full(before: Sequence[float], after: Sequence[float]) -> Verdict:
    if not _rises_steadily(after):
        return "level"
    rise = after[-1] - after[0]
    slowed = len(before) >= MIN_ROWS and rise / len(after) < (before[-1] - before[0]) / len(before) / 2
    return "slowed" if slowed and rise < LARGE_RISE else "leak"


def _rises_steadily(values: Sequence[float]) -> bool:
    """Return whether each quarter is clearly above the one before. A single jump is another program."""
    size = len(values)
    quarters = [median(values[size * at // 4 : size * (at + 1) // 4]) for at in range(4)]
    rise = quarters[-1] - quarters[0]
    return rise >= MIN_RISE and all(later - earlier >= rise / 8 for earlier, later in pairwise(quarters))


def filling_spans(trends: Sequence[Trend]) -> list[tuple[float, float]]:
    """Return the time spans in which buffers were filling, the longest first."""
    spans = {trend.filling for trend in trends if trend.filling and math.isfinite(sum(trend.filling))}
    return sorted(spans, key=lambda span: span[0] - span[1])


def is_shared(trend: Trend, spans: Sequence[tuple[float, float]]) -> bool:
    """Return whether one of the `filling_spans` covers over half of the time that this buffer was full."""
    if trend.full is None:
        return False
    start, end = trend.full
    half = (end - start) / 2
    long_enough = takewhile(lambda span: span[1] - span[0] > half, spans)
    return any(min(end, until) - max(start, since) > half for since, until in long_enough)
