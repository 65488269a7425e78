"""Status symbols, sparklines and meters. Each status has a symbol, so it can be read without colour."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rltui.model import Status, Trial
from rltui.model.experiment import Outcome
from rltui.views.tables.layout import Cell

# The full block is left out, so that the drawings of neighbouring rows do not touch.
_BARS = "▁▂▃▄▅▆▇"
_NOISE = 1e-6  # Values that differ by less than this share are one float32, rounded in different ways.

STATUS_CELLS = {
    Status.RUNNING: Cell("● running", "accent"),
    Status.PENDING: Cell("○ pending", "muted"),
    Status.PAUSED: Cell("‖ paused", "muted"),
    Status.TERMINATED: Cell("✓ done", "good"),
    Status.ERROR: Cell("✗ error", "bad"),
    Status.INTERRUPTED: Cell("■ interrupted", "warning"),
    Status.UNKNOWN: Cell("? unknown", "muted"),
}
STOPPED = Cell("■ stopped", "muted")
OUTCOME_CELLS: dict[Outcome, Cell] = dict(
    [*STATUS_CELLS.items(), ("stopped", STOPPED), ("replaced", Cell("↺ replaced", "muted"))]
)


def outcome_counts(counts: Counter[Outcome]) -> list[Cell]:
    """Return a cell for each outcome that occurs, with its count between its sign and its word."""
    counted = ((cell, counts[outcome]) for outcome, cell in OUTCOME_CELLS.items())
    return [Cell(f"{cell.text[0]} {count}{cell.text[1:]}", cell.tone) for cell, count in counted if count]


def status_kind(trial: Trial) -> Cell:
    return OUTCOME_CELLS[trial.outcome]


def status_cell(trial: Trial) -> Cell:
    """Return the trial's status, and for a trial that was stopped early, how far it got."""
    kind = status_kind(trial)
    return Cell(f"{kind.text} {trial.stop_text}", kind.tone) if kind is STOPPED else kind


def sparkline(values: Sequence[float], width: int) -> str:
    """Draw values as bars. Each bar is the mean of a run of values, scaled from the lowest to the highest."""
    means = stretch_means(values, min(width, len(values)))
    finite = [mean for mean in means if math.isfinite(mean)]
    return bars(means, min(finite, default=0), max(finite, default=0))


def stretch_means(values: Sequence[float], count: int) -> list[float]:
    """Return the means of `count` equal runs of the values. If there are too few values, they repeat."""
    starts = [at * len(values) // count for at in range(count)] if values else []
    stretches = [values[start : max(end, start + 1)] for start, end in pairwise([*starts, len(values)])]
    return [sum(stretch) / len(stretch) for stretch in stretches]


def bars(values: Sequence[float], low: float, high: float, tallest: int = len(_BARS)) -> str:
    """Draw a bar for each value, from one eighth of a line at `low` to `tallest` eighths at `high`."""
    span = high / 2 - low / 2  # halved, so that it cannot overflow
    noise = _NOISE * max(abs(low), abs(high))

    def share(value: float) -> float:
        if span > noise / 2:
            return (value / 2 - low / 2) / span
        return 0 if value < low - noise else 1 if value > high + noise else 0.4

    return "".join(level(share(value), tallest) if math.isfinite(value) else "·" for value in values)


def level(share: float, tallest: int = len(_BARS)) -> str:
    return _BARS[round(min(max(share, 0), 1) * (tallest - 1))]


def meter(share: float, width: int) -> str:
    filled = round(min(max(share, 0), 1) * width)
    return "━" * filled + "┄" * (width - filled)
