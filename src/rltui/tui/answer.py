"""What the TUI ends with."""

from typing import NamedTuple


class Answer(NamedTuple):
    path: str
    warnings: tuple[str, ...] = ()
