"""The command line. Each command has its own module."""

import gc

# The first collection comes after start-up and most commands, but before the TUI's garbage piles up.
gc.set_threshold(150_000)

INTERRUPTED = 130  # The exit code after Ctrl-C, or when the TUI closes without a pick for a captured stdout.
