"""The command line. Each command has its own module."""

INTERRUPTED = 130
"""The exit code after Ctrl-C, and when the TUI is closed without a pick while stdout is captured."""
