"""What dialogs share. The app hands them each key directly and waits, so typing ahead keeps its order."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from textual import events
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from rltui.tui.actions import ACTIONS

ENTER = ACTIONS["choose"].keys.split(",")
CANCEL = ("escape", "ctrl+c")


class Asking:
    answered: Callable[[str | None], Awaitable[None]] | None = None
    """Set by whoever asks. None stands for a cancellation."""

    async def take(self, event: events.Key | events.Paste) -> None:
        raise NotImplementedError

    async def show_over(self, screen: Screen[None]) -> None:
        raise NotImplementedError

    async def close(self) -> bool:
        """False if it had closed already."""
        raise NotImplementedError

    async def answer(self, value: str | None) -> None:
        """Call this from the app's own queue, since it waits for the dialog to go."""
        if await self.close() and self.answered is not None:
            await self.answered(value)


class Overlay(Asking, Widget):
    """A box on top of the screen. A screen of its own would repaint all that is behind it at each key."""

    _left_focus: Widget | None = None

    async def show_over(self, screen: Screen[None]) -> None:
        self._left_focus = screen.focused
        await screen.mount(self)

    async def answer(self, value: str | None) -> None:
        with self.app.batch_update():  # one frame shows both the box gone and what its answer did
            await super().answer(value)

    async def close(self) -> bool:
        if was_open := self.is_attached:
            self.screen.set_focus(self._left_focus)
            await self.remove()
        return was_open


async def edit(line: Input, event: events.Key | events.Paste) -> None:
    """Do at once what the input would do when the event came up in its queue."""
    if isinstance(event, events.Paste):
        line.replace(" ".join(event.text.splitlines()), *line.selection)
    elif event.is_printable and event.character:
        line.replace(event.character, *line.selection)
    else:
        for binding in Binding.make_bindings(Input.BINDINGS):
            if binding.key == event.key:
                await line.app.run_action(binding.action, line)
