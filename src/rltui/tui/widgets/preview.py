"""The panes under a list of experiments, which show the one under the cursor."""

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.model import text
from rltui.query.overview.summary import ExperimentSummary
from rltui.query.overview.survey import OverviewRow
from rltui.tui.themes import palette_of
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.views.panels.experiment import preview_lines, table_width, trend_chart

_LEAST_CHART_HEIGHT = 8
_LEAST_TEXT_WIDTH = 48
_SIDES, _ENDS = 4, 2  # The columns and the lines that a pane's border and padding take.


class ExperimentPreview(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._text, self._chart = Lines(classes="pane"), ChartPane()
        self._text.can_focus = self._chart.can_focus = False
        self._height = 0
        self.display = False

    def compose(self) -> ComposeResult:
        yield from (self._text, self._chart)

    def set_height(self, height: int) -> None:
        """Take this many lines. With none, it is hidden."""
        if height != self._height:
            self._height = self.styles.height = height
            self.display = height > 0

    def show(self, row: OverviewRow | None) -> None:
        if row is None or not self._height:
            return
        summary, width, height = row.summary, self.app.size.width, self._height
        set_titles(self._text, text.printable(row.listed.name))
        chart = trend_chart(summary) if summary else None
        self._chart.display = chart is not None
        if summary and chart:
            set_titles(self._chart, chart[0])
            self._chart.show(lambda: chart[1], summary, row.listed.name)
            width, height = self._text_size(summary, width, height)
        self.styles.layout = "vertical" if height < self._height else "horizontal"
        self._text.styles.width, self._text.styles.height = width, height
        lines = self._lines(summary, width, self._height)
        self._text.show(lambda _width, _height: lines)

    def _text_size(self, summary: ExperimentSummary, width: int, height: int) -> tuple[int, int]:
        """Return the text's size beside the chart or above it, whichever leaves less of it blank."""
        wide = min(max(table_width(summary) + _SIDES, _LEAST_TEXT_WIDTH), width * 3 // 5)
        high = len(self._lines(summary, width, height)) + _ENDS
        above = height - high >= _LEAST_CHART_HEIGHT and (2 * high <= height or width * high <= wide * height)
        return (width, high) if above else (wide, height)

    def _lines(self, summary: ExperimentSummary | None, width: int, height: int) -> list[Text]:
        """Return the text for a pane of this outer size."""
        palette, room = palette_of(self.app), max(width - _SIDES, 1)
        if summary is None:
            return [Text.assemble(("Reading…", palette.muted))]
        return preview_lines(
            summary, palette, room, height - _ENDS, lambda line: list(line.wrap(self.app.console, room))
        )
