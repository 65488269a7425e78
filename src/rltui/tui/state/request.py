"""What the TUI is started with, and what it ends with."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from rltui.query.question import Question
from rltui.query.reader import ProgressDisplay, hide_progress


class Request(NamedTuple):
    question: Question
    picking: bool = False
    """Whether stdout is captured, so that Enter on a checkpoint ends the TUI."""
    cluster: Mapping[str, float] = MappingProxyType({})
    """The cluster's size as the user stated it, by Ray's resource names."""

    progress: ProgressDisplay = hide_progress
    """Shows how far a long log has been read, before the first screen."""


class Answer(NamedTuple):
    path: str
    warnings: tuple[str, ...] = ()
