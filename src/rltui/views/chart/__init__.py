"""Charts in braille cells. Describe one with a `spec.ChartSpec`, then pass it to `drawing.draw`."""
