"""What dialogs share. The app hands them each key directly and waits, so typing ahead keeps its order."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from textual import events
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import Input

from rltui.tui.actions import ACTIONS

ENTER = ACTIONS["choose"].keys.split(",")
CANCEL = ("escape", "ctrl+c")


class Asking(ModalScreen[None]):
    answered: Callable[[str | None], Awaitable[None]] | None = None
    """Set by whoever asks. None stands for a cancellation."""

    async def take(self, event: events.Key | events.Paste) -> None:
        raise NotImplementedError

    async def answer(self, value: str | None) -> None:
        """Call this from the app's own queue, since it waits for the dialog to go."""
        if self.is_active:
            await self.dismiss()
            if self.answered is not None:
                await self.answered(value)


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
