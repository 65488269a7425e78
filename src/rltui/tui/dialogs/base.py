"""What all dialogs share. The key router hands the open dialog each key, and waits until it is handled."""

import asyncio

from textual import events
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from rltui.tui.actions import ACTIONS
from rltui.tui.widgets.errors import Guarded

Typed = events.Key | events.Paste

ENTER = ACTIONS["choose"].keys.split(",")
CANCEL = ("escape", "ctrl+c")


class Dialog(Guarded):
    """Subclasses say how the dialog appears, takes keys and disappears."""

    is_open = False
    answer: asyncio.Future[str | None]
    """It is None if the dialog is cancelled."""

    async def open_over(self, screen: Screen[None]) -> None:
        await self.appear(screen)
        self.is_open, self.answer = True, asyncio.Future()

    async def close(self, answer: str | None = None) -> None:
        if self.is_open:
            self.is_open = False
            with self.app.batch_update():  # one frame shows both the dialog gone and what its answer did
                await self.disappear()
                self.answer.set_result(answer)
                await asyncio.sleep(0)  # lets the waiting flow resume before the next key is routed

    async def appear(self, screen: Screen[None]) -> None:
        raise NotImplementedError

    async def handle(self, event: Typed) -> None:
        raise NotImplementedError

    async def disappear(self) -> None:
        raise NotImplementedError


class InputDialog(Dialog):
    """A box with a line of input, mounted on the screen.

    It is not a modal screen, because that would repaint everything behind it at each key.
    """

    def __init__(self, line: Input) -> None:
        super().__init__(classes="dialog")
        self.line = line
        self._previous_focus: Widget | None = None

    async def appear(self, screen: Screen[None]) -> None:
        self._previous_focus = screen.focused
        await screen.mount(self)
        screen.set_focus(self.line)

    async def disappear(self) -> None:
        self.screen.set_focus(self._previous_focus)
        await self.remove()

    async def edit(self, event: Typed) -> None:
        """Apply a key to the input at once. Posted to the input, it could be overtaken by a later Enter."""
        if isinstance(event, events.Paste):
            self.line.replace(" ".join(event.text.splitlines()), *self.line.selection)
        elif event.is_printable and event.character:
            self.line.replace(event.character, *self.line.selection)
        else:
            for binding in Binding.make_bindings(Input.BINDINGS):
                if binding.key == event.key:
                    await self.app.run_action(binding.action, self.line)


def key_of(event: Typed) -> str:
    """Return the key's name, which is "enter" for each kind of Enter, and empty for pasted text."""
    return "" if isinstance(event, events.Paste) else "enter" if event.key in ENTER else event.key
