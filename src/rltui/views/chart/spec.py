"""What to draw, and what was drawn."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from rich.console import Console, ConsoleOptions
from rich.segment import Segment

from rltui.views.chart.scale import Scale

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
Numbers: TypeAlias = "Sequence[float] | Floats"


class Mark(Enum):
    """An event along a curve. Where two share a cell, the later one here shows."""

    CHECKPOINT = "◆"
    RESTART = "↺"
    EXPLOIT = "⇄"
    BEST = "★"


class Marker(NamedTuple):
    x: float
    mark: Mark


@dataclass(frozen=True, eq=False)
class Curve:
    """Points joined in the order given. One that is not finite leaves a gap."""

    label: str
    x: Numbers
    y: Numbers
    colour: int | str = 0
    """A slot of the palette, or a Rich colour."""
    band: tuple[Numbers, Numbers] | None = None
    """A low and a high value for each x."""
    markers: tuple[Marker, ...] = ()
    scatter: bool = False
    """Draw the points alone, unjoined and unsmoothed."""
    x_label: str = ""
    """What x counts. The legend says so where that is not the chart's own label."""


@dataclass(frozen=True)
class ChartSpec:
    curves: tuple[Curve, ...] = ()
    """The first is drawn on top."""
    x_label: str = ""
    """By default, the first curve's."""
    log_y: bool = False
    smoothing: float = 0.0
    """As in TensorBoard: the weight of the past in a moving average, from 0 to just under 1."""
    x_range: tuple[float, float] | None = None
    cursor: float | None = None
    log_x: bool = False
    categories: tuple[str, ...] = ()
    """Names for x = 0, 1, 2 and so on."""
    x_ticks: tuple[float, ...] = ()
    """Values to label in place of round ones."""
    empty: str = "no values yet"


@dataclass(frozen=True, eq=False)
class Chart:
    """A Rich renderable that also maps the mouse and keys to x."""

    lines: list[list[Segment]]
    scale: Scale | None = None
    left: int = 0
    columns: int = 0
    extent: tuple[float, float] = (0.0, 0.0)
    """The x of all the data, in view or not."""
    stops: Sequence[float] = ()
    """The x of one point in each column that has any."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for line in self.lines:
            yield from line
            yield Segment.line()

    def x_at(self, column: int) -> float | None:
        """None outside the plot."""
        if self.scale is None or not 0 <= column - self.left < self.columns:
            return None
        return self.scale.value_at((column - self.left) / max(self.columns - 1, 1))

    def moved(self, cursor: float | None, steps: int) -> float | None:
        """The cursor this many points to the right, or to the left if negative. It starts at the last."""
        if cursor is None or not self.stops:
            return self.stops[-1] if self.stops else None
        start = bisect_right(self.stops, cursor) - 1 if steps > 0 else bisect_left(self.stops, cursor)
        return self.stops[min(max(start + steps, 0), len(self.stops) - 1)]

    def zoomed(self, factor: float, around: float | None = None) -> tuple[float, float] | None:
        """The `x_range` that magnifies by this factor, about an x or the right edge; None for everything."""
        if self.scale is None:
            return None
        fixed = 1.0 if around is None else min(max(self.scale.share(around), 0.0), 1.0)
        return self._window(fixed - fixed / factor, 1 / factor)

    def panned(self, share: float) -> tuple[float, float] | None:
        """The `x_range` moved right by this share of its width."""
        return self._window(share, 1.0)

    def _window(self, start: float, width: float) -> tuple[float, float] | None:
        if self.scale is None:
            return None
        first, last = map(self.scale.share, self.extent)
        if width >= (last - first) * (1 - 1e-9):
            return None
        start = min(max(start, first), last - width)
        return self.scale.value_at(start), self.scale.value_at(start + width)
