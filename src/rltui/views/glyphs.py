"""Status symbols, sparklines and meters. Each status has a symbol, so it can be read without colour."""

import math
from collections.abc import Sequence

from rltui.model import Status, Trial
from rltui.views.tables.layout import Cell

# The full block is left out, so that the drawings of neighbouring rows do not touch.
_BARS = "▁▂▃▄▅▆▇"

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
REPLACED = Cell("↺ replaced", "muted")


def status_kind(trial: Trial) -> Cell:
    return REPLACED if trial.replaced_by else STOPPED if trial.stopped_early else STATUS_CELLS[trial.status]


def status_cell(trial: Trial) -> Cell:
    """Return the trial's status, and for a trial that was stopped early, how far it got."""
    kind = status_kind(trial)
    return Cell(f"{kind.text} {trial.stop_text}", kind.tone) if kind is STOPPED else kind


def sparkline(values: Sequence[float], width: int) -> str:
    """Draw values as bars. Each bar is the mean of a run of values, scaled from the lowest to the highest."""
    bars = min(width, len(values))
    stretches = [values[at * len(values) // bars : (at + 1) * len(values) // bars] for at in range(bars)]
    means = [sum(stretch) / len(stretch) for stretch in stretches]
    finite = [mean / 2 for mean in means if math.isfinite(mean)]  # halved, so that the span cannot overflow
    low, span = min(finite, default=0), max(finite, default=0) - min(finite, default=0)
    return "".join(
        "·" if not math.isfinite(mean) else level((mean / 2 - low) / span if span else 0.4) for mean in means
    )


def level(share: float) -> str:
    return _BARS[round(min(max(share, 0), 1) * (len(_BARS) - 1))]


def meter(share: float, width: int) -> str:
    filled = round(min(max(share, 0), 1) * width)
    return "━" * filled + "┄" * (width - filled)
