"""Ray's console output as a source.

`unwrap` joins wrapped lines, `scanner` groups them into records, `ledger` keeps what the records say
about each trial, `trials` turns that into the model's, and `source` drives them all.
"""

from rltui.sources.console.source import ConsoleSource

__all__ = ["ConsoleSource"]
