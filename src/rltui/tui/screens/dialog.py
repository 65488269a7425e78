"""Dialogs that show text and take single keys: the help, the export menu, an evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from rltui.tui.actions import ACTIONS, SECTIONS
from rltui.tui.screens.asking import CANCEL, ENTER, Asking
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import Layout, Lines, set_titles
from rltui.views.palette import Palette

_SCROLLING = {
    key: name
    for name in ("up", "down", "page_up", "page_down", "first", "last")
    for key in ACTIONS[name].keys.split(",")
}


class Dialog(Asking, ModalScreen[None]):
    """Ends with the name of one of `keys`, each of which has a label, or with None."""

    def __init__(
        self, title: str, layout: Layout, keys: Mapping[str, str] | None = None, classes: str = ""
    ) -> None:
        super().__init__()
        self.keys = keys or {}
        self.body = Lines(snug="tall" not in classes)
        self.box = Widget(self.body, classes=f"dialog {classes}")
        self._title = title
        self._layout_text = layout

    def compose(self) -> ComposeResult:
        yield self.box

    async def show_over(self, screen: Screen[None]) -> None:
        await screen.app.push_screen(self)

    async def close(self) -> bool:
        if was_open := self.is_active:
            await self.dismiss()
        return was_open

    def on_mount(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.body.styles.max_height = max(int(self.size.height * 0.9) - 2, 1)

    def redraw(self, title: str | None = None, closing: str = "close") -> None:
        self._title = title or self._title
        labels = [f"{'⏎' if key == 'enter' else key} {label}" for key, label in self.keys.items() if label]
        set_titles(self.box, self._title, " · ".join([*labels, f"Esc {closing}"]))
        self.body.show(self._layout_text)

    async def take(self, event: events.Key | events.Paste) -> None:
        key = "" if isinstance(event, events.Paste) else "enter" if event.key in ENTER else event.key
        if key in self.keys:
            await self.pressed(key)
        elif key in (*CANCEL, "q"):
            await self.leave()
        elif key in _SCROLLING:
            getattr(self.body, f"do_{_SCROLLING[key]}")()

    def on_click(self, event: events.Click) -> None:
        """In a menu, whose keys have no labels in the border, each key has its own line at the top."""
        place, menu = (
            event.get_content_offset(self.body),
            [key for key, label in self.keys.items() if not label],
        )
        if place is not None and len(menu) > 1 and (line := place.y + self.body.scroll_offset.y) < len(menu):
            self.app.call_later(self.pressed, menu[line])

    async def pressed(self, key: str) -> None:
        await self.answer(key)

    async def leave(self) -> None:
        await self.answer(None)

    def prose(self, words: str, width: int, style: str = "") -> list[Text]:
        return list(Text(words, style).wrap(self.app.console, width))


def help_dialog() -> Dialog:
    dialog: Dialog = Dialog(
        "Keys", lambda width, _: _help_lines(width, palette_of(dialog.app)), {"question_mark": ""}, "wide"
    )
    return dialog


def _help_lines(width: int, palette: Palette) -> Sequence[Text]:
    lines: list[Text] = []
    for title, actions in SECTIONS.items():
        lines.append(Text(title, "bold"))
        lines += [
            Text.assemble((f"{action.shown:>6}  ", f"bold {palette.accent}"), action.help)
            for action in actions
        ]
        lines.append(Text())
    lines.append(Text("★ best   ● marked   ◆ checkpoint   ↺ restart   ⇄ PBT exploit", palette.muted))
    if width < 140:
        return lines
    half = next(at for at in range(len(lines) // 2 - 4, len(lines)) if not lines[at])
    left, right = lines[:half], lines[half + 1 :]
    for line in left:
        line.truncate(width // 2, overflow="ellipsis", pad=True)
    rows = max(len(left), len(right))
    left, right = left + [Text(" " * (width // 2))] * rows, right + [Text()] * rows
    return [Text.assemble(left[at], " ", right[at]) for at in range(rows)]
