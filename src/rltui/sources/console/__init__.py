"""Ray's console output as a source.

`unwrap` joins wrapped lines, `scanner` groups them into records, `ledger` keeps what the records say
about each trial, and `source` turns that into snapshots.
"""

from rltui.sources.console.source import ConsoleSource

__all__ = ["ConsoleSource"]
