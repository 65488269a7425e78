"""The command line. Each command has its own module."""

import gc

gc.set_threshold(400_000)  # The imports and most commands finish before the first collection.

INTERRUPTED = 130  # The exit code after Ctrl-C, or when the TUI closes without a pick for a captured stdout.
