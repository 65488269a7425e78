"""A pane of text with charts, which take whatever room the text leaves."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.widget import Widget

from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines

_LOWEST_CHART = 9
_LOWEST_STACK = 19
_NARROWEST_CHART = 56


class CaptionedCharts(Widget):
    """Puts the text above a row of charts, with just the height that it needs.

    If that leaves too little room, the text stands `beside` one chart, or else alone.
    """

    DEFAULT_CSS = "CaptionedCharts > .row { width: 1fr; }"

    def __init__(self, text: Lines, most_charts: int = 1, *, beside: bool = False) -> None:
        self.text = text
        self._charts = [ChartPane() for _ in range(most_charts)]
        self._row = Widget(*self._charts, classes="row")
        self._box = Widget(text)  # The box is sized and not the text, which can then still be enlarged.
        super().__init__(self._box, self._row, classes="row")
        self._beside = beside
        self._lines: Callable[[int], Sequence[Text]] | None = None
        self._draw: Callable[[Sequence[ChartPane]], None] = lambda _: None
        self._wanted = 0
        self._text_height = 0
        self._arranged: object = None

    def show(
        self,
        lines: Callable[[int], Sequence[Text]] | None,
        draw: Callable[[Sequence[ChartPane]], None],
        charts: int = 1,
    ) -> None:
        """Show the text, if there is any, and call `draw` with as many panes as fit, up to `charts`."""
        self._lines, self._draw, self._wanted = lines, draw, charts
        self.text.show(lambda width, _: lines(width) if lines else ())
        self._arrange()

    def on_resize(self) -> None:
        self.refit()

    def refit(self) -> None:
        """Let the text's pane shrink to its present text."""
        self._text_height = 0
        self._arrange()

    def _arrange(self) -> None:
        (width, height), frame = self.size, self.text.styles.gutter
        if not width:
            return
        needed = len(self._lines(width - frame.width)) + frame.height if self._lines else 0
        stacked = self._wanted > 0 and height - needed >= _LOWEST_CHART
        if self._beside:
            # The panes hold still as the cursor moves: the text only grows, and scrolls if it is very long.
            stacked = not self._lines or height >= _LOWEST_STACK
            needed = self._text_height = min(max(needed, self._text_height), max(height - _LOWEST_CHART, 0))
        count = min(max(width // _NARROWEST_CHART, 1) if stacked else int(self._beside), self._wanted)
        arrangement = stacked, stacked and needed, count, self._lines is not None
        if arrangement != self._arranged:
            self._arranged = arrangement
            self.styles.layout = "vertical" if stacked else "horizontal"
            self._box.display, self._row.display = self._lines is not None, count > 0
            self._box.styles.height = needed if stacked else "1fr"
            self._box.styles.width = "55%" if count and not stacked else "1fr"
            for at, chart in enumerate(self._charts):
                chart.display = at < count
        self._draw(self._charts[:count])
