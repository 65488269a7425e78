"""The bundled run, its live replay, and the real sweep that made it."""
