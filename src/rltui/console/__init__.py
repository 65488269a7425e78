"""Prints results as short lines, for `tail`, `tidy` and `CompactReporter`."""
