"""A line of input at the bottom of the screen, with a note under it."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from rltui.model.errors import Error
from rltui.model.text import printable
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import set_titles


class Prompt(ModalScreen[str | None]):
    """`check` gets the text at each change. It may return a note, or raise `Error` to refuse the text."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "dismiss(None)", priority=True)]

    def __init__(
        self, title: str, value: str = "", hint: str = "", check: Callable[[str], str | None] = lambda _: None
    ) -> None:
        super().__init__()
        self._hint = hint
        self._check = check
        self._input = Input(value, select_on_focus=False)
        self._note = Static()
        self._dialog = Widget(self._input, self._note, classes="dialog")
        set_titles(self._dialog, printable(title), "⏎ accept · Ctrl+U clear · Esc cancel")

    def compose(self) -> ComposeResult:
        yield self._dialog

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self._show(self._hint, palette_of(self.app).muted)

    def on_input_changed(self) -> None:
        if self.is_active:
            self._accepts(palette_of(self.app).muted)

    def on_input_submitted(self) -> None:
        if self.is_active and self._accepts(palette_of(self.app).bad):
            self.dismiss(self._input.value.strip())

    def _accepts(self, refusal_style: str) -> bool:
        try:
            note = self._check(self._input.value.strip())
        except Error as error:
            self._show(str(error), refusal_style)
            return False
        self._show(note or self._hint, palette_of(self.app).muted)
        return True

    def _show(self, note: str, style: str) -> None:
        self._note.update(Text(printable(note), style))
