"""The description of a chart to draw, and the drawn chart."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from rich.segment import Segment, SegmentLines

from rltui.analysis.ranking.metric import Metric
from rltui.model import Floats, History, Mode, Trial
from rltui.model.metrics import Axis
from rltui.views.chart.scale import Scale

Numbers: TypeAlias = "Sequence[float] | Floats"


class Mark(Enum):
    """An event along a curve. If two share a cell, the one listed later is drawn."""

    CHECKPOINT = "◆"
    RESTART = "↺"
    CONTINUED = "↳"
    EXPLOIT = "⇄"
    BEST = "★"


class Marker(NamedTuple):
    x: float
    mark: Mark


@dataclass(frozen=True, eq=False)
class Curve:
    """Points joined in the order given. A value that is not finite leaves a gap."""

    label: str
    x: Numbers
    y: Numbers
    colour: int | str = 0
    """An index into the palette's curve colours, or a Rich colour."""
    band: tuple[Numbers, Numbers] | None = None
    """A low and a high value for each x."""
    markers: tuple[Marker, ...] = ()
    scatter: bool = False
    """Draw the points alone, unjoined and unsmoothed."""
    x_label: str = ""
    """The unit of x. The legend shows it if it differs from the chart's."""
    joined: bool = False
    """Join a scatter's points with a faint line. It then has one value for each x, as a line does."""
    symbol: str = ""
    """A scatter's symbol. By default each scatter of a chart takes another."""
    own_axis: bool = False
    """Whether its values are in other units, and are read from an axis on the right."""

    @property
    def is_cloud(self) -> bool:
        return self.scatter and not self.joined


class BackdropRecipe(NamedTuple):
    metric: Metric
    axis: Axis
    smoothing: float
    mode: Mode | None
    """Which way is better. A trial is never left off the scale for being too good."""


class SampledCurve(NamedTuple):
    points: "Floats"
    """A row of x and a row of y. The last column is NaN, which keeps joined curves apart."""
    y_range: tuple[float, float]
    x_label: str


class Layer(NamedTuple):
    label: str
    colour: int | None
    """An index into the palette's curve colours, or None for grey."""
    points: "Floats"


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Every trial's curve, to draw faintly behind the curves that the legend names."""

    trials: Sequence[Trial]
    curves: Mapping[History, SampledCurve | None]
    layers: Sequence[Layer]
    extent: tuple[float, float] | None
    y_range: tuple[float, float] | None
    off_scale: int
    """How many trials leave `y_range`, because they would flatten all the others."""
    x_label: str
    drawings: dict[object, Any] = field(default_factory=dict)
    """A cache of its dots by the chart's size and scales, which stay the same while the cursor moves."""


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
    backdrop: Backdrop | None = None
    rungs: tuple[float, ...] = ()
    """The x values at which a scheduler may stop trials."""
    brief: bool = False
    """Whether the legend only tells several curves apart, in one line, until the cursor reads values."""


@dataclass(frozen=True, eq=False)
class Chart:
    """A Rich renderable that also maps the mouse and keys to x."""

    lines: list[list[Segment]]
    scale: Scale | None = None
    left: int = 0
    columns: int = 0
    extent: tuple[float, float] = (0.0, 0.0)
    """The x range of all the data, including what is out of view."""
    stops: Sequence[float] = ()
    """The x values that the cursor can stop at, one for each column that has a point."""

    def __rich__(self) -> SegmentLines:
        return SegmentLines(self.lines, new_lines=True)

    def x_at(self, column: int) -> float | None:
        """Return the x at a screen column, or None outside the plot."""
        if self.scale is None or not 0 <= column - self.left < self.columns:
            return None
        return self.scale.value_at((column - self.left) / max(self.columns - 1, 1))

    def moved(self, cursor: float | None, steps: int) -> float | None:
        """Return the cursor moved right by this many points. A new cursor starts at the last point."""
        if cursor is None or not self.stops:
            return self.stops[-1] if self.stops else None
        start = bisect_right(self.stops, cursor) - 1 if steps > 0 else bisect_left(self.stops, cursor)
        return self.stops[min(max(start + steps, 0), len(self.stops) - 1)]

    def zoomed(self, factor: float, around: float | None = None) -> tuple[float, float] | None:
        """Return the `x_range` zoomed in around an x or the right edge, or None if it covers all data."""
        if self.scale is None:
            return None
        fixed = 1.0 if around is None else min(max(self.scale.share(around), 0.0), 1.0)
        return self._window(fixed - fixed / factor, 1 / factor)

    def panned(self, share: float) -> tuple[float, float] | None:
        """Return the `x_range` moved right by this fraction of its width."""
        return self._window(share, 1.0)

    def _window(self, start: float, width: float) -> tuple[float, float] | None:
        if self.scale is None:
            return None
        first, last = map(self.scale.share, self.extent)
        if width >= (last - first) * (1 - 1e-9):
            return None
        start = min(max(start, first), last - width)
        return self.scale.value_at(start), self.scale.value_at(start + width)
