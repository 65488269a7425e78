"""Charts in braille cells. Describe one with a `ChartSpec`, then `draw` it; numpy loads only then."""

from rltui.views.chart.spec import Chart, ChartSpec, Curve, Mark, Marker
from rltui.views.palette import Palette

__all__ = ["Chart", "ChartSpec", "Curve", "Mark", "Marker", "draw"]


def draw(spec: ChartSpec, width: int, height: int, palette: Palette) -> Chart:
    """Fill exactly this many cells. The legend, then the axes, give way when there are too few."""
    from rltui.views.chart.layout import lay_out

    return lay_out(spec, max(width, 0), max(height, 0), palette)
