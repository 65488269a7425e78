"""The command line, a module for each command."""

INTERRUPTED = 130
"""The exit code after Ctrl-C, and when the picker is left without a choice."""
