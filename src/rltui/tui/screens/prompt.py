"""A line of input at the bottom of the screen, with a note under it."""

from __future__ import annotations

import os
from collections.abc import Callable

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.widgets import Input

from rltui.model.errors import Error, UsageError
from rltui.model.text import printable
from rltui.tui.screens.asking import CANCEL, ENTER, Overlay, edit
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import Lines, set_titles


class Prompt(Overlay):
    """`check` gets the text at each change. It may return a note, or raise `Error` to refuse the text.

    Typing goes on from `value`, unless that is only a `suggestion`, which it replaces.
    """

    def __init__(
        self,
        title: str,
        value: str = "",
        hint: str = "",
        check: Callable[[str], str | None] = lambda _: None,
        *,
        suggestion: bool = False,
    ) -> None:
        super().__init__(classes="dialog")
        self._suggestion = suggestion
        self._hint = hint
        self._check = check
        self._input = Input(value, select_on_focus=False)
        self._note = Lines(snug=True)
        set_titles(self, printable(title), "⏎ accept · Ctrl+U clear · Esc cancel")

    def compose(self) -> ComposeResult:
        yield from (self._input, self._note)

    def on_mount(self) -> None:
        self.screen.set_focus(self._input)
        if self._suggestion:
            self._input.select_all()
        else:
            self._input.action_end()
        self._show(self._hint, palette_of(self.app).muted)

    async def take(self, event: events.Key | events.Paste) -> None:
        key = event.key if isinstance(event, events.Key) else ""
        if key in CANCEL:
            await self.answer(None)
        elif key not in ENTER:
            await edit(self._input, event)
            self._accepts(palette_of(self.app).muted)
        elif self._accepts(palette_of(self.app).bad):
            await self.answer(self._input.value.strip())

    def _accepts(self, refusal_style: str) -> bool:
        try:
            note = self._check(self._input.value.strip())
        except Error as error:
            self._show(str(error), refusal_style)
            return False
        self._show(note or self._hint, palette_of(self.app).muted)
        return True

    def _show(self, note: str, style: str) -> None:
        self._note.show(lambda width, _: list(Text(printable(note), style).wrap(self.app.console, width)))


def name_prompt(title: str, suggested: str, *, must_be_new: bool) -> Prompt:
    """Asks where to write something."""

    def check(name: str) -> None:
        if not name:
            raise UsageError("Give it a name.")
        if must_be_new and os.path.lexists(os.path.expanduser(name)):
            raise UsageError(f"{name} exists already.")

    return Prompt(title, suggested, "A relative name starts in the current folder.", check, suggestion=True)
