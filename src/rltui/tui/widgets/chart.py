"""A chart with a value cursor and zoom, by keyboard and mouse."""

import dataclasses
from collections.abc import Callable, Hashable

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip

from rltui.tui.themes import palette_of
from rltui.tui.widgets.errors import Guarded
from rltui.views.chart.spec import Chart, ChartSpec

_ZOOM = 1.6
_PAN = 0.25


class ChartPane(Guarded, can_focus=True):
    """The spec is built only when the pane is drawn, so a hidden chart costs nothing."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, classes="pane")
        self.cursor: float | None = None
        self.x_range: tuple[float, float] | None = None
        self._make: Callable[[], ChartSpec] | None = None
        self._inputs: object = None
        self._axis: Hashable = None
        self._spec: ChartSpec | None = None
        self._strips: list[Strip] | None = None
        self._chart: tuple[object, Chart] | None = None

    def show(self, make: Callable[[], ChartSpec], inputs: object, axis: Hashable = None) -> None:
        """Show the spec that `make` returns, unless `inputs` are unchanged. A new `axis` resets the zoom."""
        if axis != self._axis:
            self._axis, self.cursor, self.x_range = axis, None, None
        if inputs != self._inputs or self._make is None:
            self._make, self._inputs, self._spec, self._chart = make, inputs, None, None
            self.refresh()

    @property
    def chart(self) -> Chart | None:
        if self._make is None:
            return None
        from rltui.views.chart.layout import draw  # it needs numpy, which would delay the first screen

        palette = palette_of(self.app)
        conditions = (self.size, palette, self.cursor, self.x_range)
        if self._chart is None or self._chart[0] != conditions:
            self._spec = self._spec or self._make()
            spec = dataclasses.replace(self._spec, cursor=self.cursor, x_range=self.x_range)
            self._chart = conditions, draw(spec, *self.size, palette)
        return self._chart[1]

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
