"""What tabs and flows ask of their screen."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from textual.message import Message
from textual.widget import Widget

from rltui.model import Trial


class OrderedMessage(Message):
    """A message that must reach the screen before the next key is routed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.received = asyncio.Event()

    async def send_from(self, widget: Widget) -> None:
        if widget.post_message(self):
            await self.received.wait()


@dataclass
class RunFlow(OrderedMessage):
    flow: Callable[[Any], Awaitable[object]]
    """It is called with the screen."""


@dataclass
class ShowTab(OrderedMessage):
    name: str
    """Naming the current tab resets its focus and its footer, after it has changed its panes."""


@dataclass
class ShowCheckpoints(OrderedMessage):
    trial: Trial | None
    """None lists those of all trials."""
    path: str | None = None
    """The checkpoint for the cursor. None puts it on the first row."""


class ExportRequested(OrderedMessage):
    """Enter was pressed on a checkpoint."""


@dataclass
class TrialsShown(Message):
    trials: Sequence[Trial]
    """Those on screen, which should be loaded first."""
