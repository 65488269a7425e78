"""Charts in braille cells. Describe one with a `spec.ChartSpec`, then pass it to `drawing.draw`."""

from rltui.views.chart.drawing import draw
from rltui.views.chart.spec import Chart, ChartSpec, Curve

__all__ = ["Chart", "ChartSpec", "Curve", "draw"]
