"""`rltui demo`: a bundled run, its live replay, and the sweep that produced it."""
