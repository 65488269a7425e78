"""The entry point for drawing. It imports numpy on first use, which keeps it off the TUI's first screen."""

from rltui.views.chart.spec import Chart, ChartSpec
from rltui.views.palette import Palette


def draw(spec: ChartSpec, width: int, height: int, palette: Palette) -> Chart:
    """Draw a chart of exactly this size. If it is too small, the legend is dropped first, then the axes."""
    from rltui.views.chart.layout import lay_out

    return lay_out(spec, max(width, 0), max(height, 0), palette)
