"""A chart with a value cursor and zoom, by keyboard and mouse."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip

from rltui.tui.themes import palette_of
from rltui.tui.widgets.background import CHART_WORK, Job
from rltui.tui.widgets.errors import Guarded
from rltui.views.palette import Palette

if TYPE_CHECKING:
    from rltui.views.chart.spec import Chart, ChartSpec

_ZOOM = 1.6
_PAN = 0.25


class _Conditions(NamedTuple):
    size: Size
    palette: Palette
    cursor: float | None
    x_range: tuple[float, float] | None


class ChartPane(Guarded, can_focus=True):
    """The spec is built only when the pane is drawn, so a hidden chart costs nothing.

    With `in_thread`, a new spec is built and drawn in a thread, and the old chart stays until then.
    No key then waits for it, which matters where there are many charts.
    """

    def __init__(self, id: str | None = None, *, in_thread: bool = False) -> None:
        super().__init__(id=id, classes="pane")
        self.cursor: float | None = None
        self.x_range: tuple[float, float] | None = None
        self._make: Callable[[], ChartSpec] | None = None
        self._inputs: object = None
        self._axis: Hashable = None
        self._spec: ChartSpec | None = None
        self._strips: list[Strip] | None = None
        self._chart: tuple[_Conditions, Chart] | None = None
        self._drawer = Job(self, "drawing a chart", self._draw_in_thread) if in_thread else None

    def show(self, make: Callable[[], ChartSpec], inputs: object, axis: Hashable = None) -> None:
        """Show the spec that `make` returns, unless `inputs` are unchanged. A new `axis` resets the zoom."""
        if axis != self._axis:
            self._axis, self.cursor, self.x_range = axis, None, None
        if inputs == self._inputs and self._make is not None:
            return
        self._make, self._inputs = make, inputs
        if self._drawer is not None:
            self._drawer.request()
        else:
            self._spec = self._chart = None
            self.refresh()

    @property
    def chart(self) -> Chart | None:
        if self._spec is None and self._make is not None and self._drawer is None:
            self._spec = self._make()
        if self._spec is None:
            return None
        conditions = self._conditions
        if self._chart is None or self._chart[0] != conditions:
            self._chart = conditions, _drawn(self._spec, conditions)
        return self._chart[1]

    @property
    def _conditions(self) -> _Conditions:
        return _Conditions(self.size, palette_of(self.app), self.cursor, self.x_range)

    async def _draw_in_thread(self) -> None:
        make, conditions = self._make, self._conditions

        def work() -> tuple[ChartSpec, Chart]:
            assert make is not None
            with CHART_WORK:
                return (spec := make()), _drawn(spec, conditions)

        self._spec, chart = await asyncio.to_thread(work)
        self._chart = conditions, chart
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._strips = None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self._strips is None:  # Textual recomputes the size and the style on each access
            chart, (width, height), style = self.chart, self.size, self.rich_style
            lines = chart.lines if chart else [[Segment(" " * width)]] * height
            self._strips = [Strip(Segment.apply_style(line, style), width) for line in lines]
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def step(self, points: int) -> None:
        if chart := self.chart:
            self._set_view(chart.moved(self.cursor, points), self.x_range)

    def zoom(self, direction: int) -> None:
        if chart := self.chart:
            self._set_view(self.cursor, chart.zoomed(_ZOOM**direction, self.cursor))

    def pan(self, direction: int) -> None:
        if chart := self.chart:
            self._set_view(None, chart.panned(_PAN * direction))

    def reset(self) -> bool:
        """Remove the cursor and the zoom, and return whether there was either."""
        was_set = self.cursor is not None or self.x_range is not None
        self._set_view(None, None)
        return was_set

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        place = event.get_content_offset(self)
        if chart := self.chart:
            self._set_view(None if place is None else chart.x_at(place.x), self.x_range)

    on_click = on_mouse_move  # some terminals report only clicks

    def on_leave(self) -> None:
        self._set_view(None, self.x_range)

    def on_mouse_scroll_up(self) -> None:
        self.zoom(1)

    def on_mouse_scroll_down(self) -> None:
        self.zoom(-1)

    def _set_view(self, cursor: float | None, x_range: tuple[float, float] | None) -> None:
        if (cursor, x_range) != (self.cursor, self.x_range):
            self.cursor, self.x_range = cursor, x_range
            self.refresh()


def _drawn(spec: ChartSpec, conditions: _Conditions) -> Chart:
    from rltui.views.chart.layout import draw  # it needs numpy, which would delay the first screen

    size, palette, cursor, x_range = conditions
    return draw(dataclasses.replace(spec, cursor=cursor, x_range=x_range), *size, palette)
