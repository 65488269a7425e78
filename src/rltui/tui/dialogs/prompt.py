"""A line of input at the bottom of the screen, with a note under it."""

import os
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from rltui.model import Error, UsageError
from rltui.model.text import printable, printable_lines
from rltui.tui.dialogs.base import CANCEL, InputDialog, Typed, key_of
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import set_titles

_KEYS = "⏎ accept · Ctrl+U clear · Esc cancel"
_MARGIN = 8  # The columns that the border, the padding and the cursor take from the line.


class Prompt(InputDialog):
    """Asks for a line of text. `check` is called with it at each change.

    It may return a note, or raise `Error` to refuse the text.
    Typing appends to `value`, or replaces it if it is a `suggestion`.
    With `show_whole`, text that is too long for the line is also shown wrapped under it.
    """

    def __init__(
        self,
        title: str,
        value: str = "",
        hint: str = "",
        check: Callable[[str], str | None] = lambda _: None,
        *,
        suggestion: bool = False,
        show_whole: bool = False,
    ) -> None:
        super().__init__(Input(value, select_on_focus=False))
        self._suggestion = suggestion
        self._hint = hint
        self._check = check
        self._note = Static()  # It wraps during layout, so the first frame shows it whole.
        self._title, self._show_whole = printable(title), show_whole
        self._whole = Static()
        self._pane = VerticalScroll(self._whole, can_focus=False)
        self._pane.display = False
        set_titles(self, self._title, _KEYS)

    def compose(self) -> ComposeResult:
        yield from (self.line, self._pane, self._note)

    def on_mount(self) -> None:
        if self._suggestion:
            self.line.select_all()
        else:
            self.line.action_end()
        # The cursor was placed before the line had a width, so the line has not scrolled to it.
        self.call_after_refresh(self.line.mutate_reactive, Input.selection)
        self._show(self._hint, palette_of(self.app).muted)

    async def handle(self, event: Typed) -> None:
        key = key_of(event)
        if key in CANCEL:
            await self.close()
        elif key == "pagedown":
            self._pane.scroll_page_down(animate=False)
        elif key == "pageup":
            self._pane.scroll_page_up(animate=False)
        elif key != "enter":
            await self.edit(event)
            self._accepts(palette_of(self.app).muted)
        elif self._accepts(palette_of(self.app).bad):
            await self.close(self.line.value.strip())

    def _accepts(self, refusal_style: str) -> bool:
        try:
            note = self._check(self.line.value.strip())
        except Error as error:
            self._show(str(error), refusal_style)
            return False
        self._show(note or self._hint, palette_of(self.app).muted)
        return True

    def _show(self, note: str, style: str) -> None:
        self._note.update(Text(printable_lines(note), style))
        self._wrap_value()

    def on_resize(self) -> None:
        self._wrap_value()

    def _wrap_value(self) -> None:
        if not self._show_whole:
            return
        value = printable(self.line.value)
        self._pane.display = cell_len(value) > self.app.size.width - _MARGIN
        self._whole.update(Text(value))
        self.call_after_refresh(self._update_key_hints)

    def _update_key_hints(self) -> None:
        scrolls = self._pane.display and self._pane.max_scroll_y > 0
        set_titles(self, self._title, f"PgUp PgDn scroll · {_KEYS}" if scrolls else _KEYS)


def name_prompt(title: str, suggested: str, *, must_be_new: bool = True) -> Prompt:
    """Return a prompt that asks where to write something."""

    def check(name: str) -> None:
        if not name:
            raise UsageError("Give it a name.")
        if must_be_new and os.path.lexists(os.path.expanduser(name)):
            raise UsageError(f"{name} exists already.")

    return Prompt(title, suggested, "A relative name starts in the current folder.", check, suggestion=True)
