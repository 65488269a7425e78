"""Delivers keys one at a time, so that keys typed ahead keep their order and their meaning.

Textual alone would turn the burst `/ l r Enter b` into the filter `lrb`, because it routes each key
before the previous one has had its effect.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rltui.tui.actions import ACTION_OF_KEY
from rltui.tui.dialogs.base import Dialog, Typed, key_of

_NEVER_WAIT = ("quit", "help", "theme")
_ASK_FOR_TEXT = (
    "filter",
    "metric",
    "sort",
    "columns",
    "note",
    "save",
    "palette",
    "evaluation_settings",
    "follow",
)


class LongWait(NamedTuple):
    """A flow's wait for something slow, during which keys are set aside."""

    cancel: Callable[[], bool]
    """It returns False if the work has just ended. The key then waits its turn like any other."""
    typing_cancels: bool
    """Whether a key that asks for text cancels the wait. Otherwise it waits too, and so does the text."""
    keys: list[Typed]


class KeyRouter:
    """Keys wait while there is a hold. A flow has one, except while it awaits a dialog or a thread."""

    def __init__(self) -> None:
        self.last_dialog: Dialog | None = None
        self._queue: deque[Typed] = deque()
        self._holds = 0
        self._changed = asyncio.Event()
        self._wait: LongWait | None = None

    @property
    def dialog(self) -> Dialog | None:
        """The open dialog, which gets every key."""
        return self.last_dialog if self.last_dialog is not None and self.last_dialog.is_open else None

    @property
    def is_idle(self) -> bool:
        return not self._queue and not self._holds

    def put(self, event: Typed) -> None:
        self._queue.append(event)
        self._changed.set()

    async def run(self, deliver: Callable[[Typed], Awaitable[None]]) -> None:
        while await self._changed.wait():
            self._changed.clear()
            while self._queue and not self._holds:
                if not self._set_aside(event := self._queue.popleft()):
                    self.hold()
                    await deliver(event)
                    self.release()

    def hold(self) -> None:
        self._holds += 1

    def release(self) -> None:
        self._holds -= 1
        self._changed.set()

    @contextmanager
    def released(self) -> Iterator[None]:
        """Give up the calling flow's hold for the duration of the block."""
        self.release()
        try:
            yield
        finally:
            self.hold()

    @contextmanager
    def setting_aside(self, wait: LongWait) -> Iterator[None]:
        """Let through only keys such as q and Esc. The others are queued again if the block succeeds."""
        self._wait = wait
        try:
            with self.released():
                yield
            self._queue.extendleft(reversed(wait.keys))
        finally:
            if self._wait is wait:
                self._wait = None

    def drop_typed_ahead(self) -> None:
        """Forget the queued keys, except a last one that quits."""
        self._queue = deque(event for event in list(self._queue)[-1:] if _action(event) == "quit")

    def _set_aside(self, event: Typed) -> bool:
        """Return whether a long wait takes this key."""
        wait, action = self._wait, _action(event)
        if wait is None or self.dialog is not None or key_of(event) == "ctrl+c":
            return False
        cancels = action == "back" or (action in _ASK_FOR_TEXT and wait.typing_cancels)
        if cancels and wait.cancel():
            self._wait = None
            return action == "back"
        if action in _NEVER_WAIT and not any(_action(earlier) in _ASK_FOR_TEXT for earlier in wait.keys):
            return False
        wait.keys.append(event)
        return True


def _action(event: Typed) -> str | None:
    return ACTION_OF_KEY.get(key_of(event))
