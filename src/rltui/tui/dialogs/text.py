"""Dialogs that show text and take single keys: the export menu, an evaluation and the like."""

from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from rltui.tui.actions import ACTION_OF_KEY, MOVES, distance
from rltui.tui.dialogs.base import CANCEL, Dialog, Typed, key_of
from rltui.tui.widgets.lines import Layout, Lines, set_titles


class TextDialog(ModalScreen[None], Dialog):
    """Its answer is the name of the key that was pressed.

    `menu` lists keys that the first lines of the text describe, one each, so that a click can choose one.
    """

    def __init__(self, title: str, layout: Layout, menu: Sequence[str] = (), classes: str = "") -> None:
        super().__init__()
        self.keys: dict[str, str] = {}  # Further keys that it takes, with their labels for the border.
        self.body = Lines(auto_height="tall" not in classes)
        self._box = Widget(self.body, classes=f"dialog {classes}")
        self._title = title
        self._layout_text = layout
        self._menu = menu

    def compose(self) -> ComposeResult:
        yield self._box

    async def appear(self, screen: Screen[None]) -> None:
        await screen.app.push_screen(self)

    async def disappear(self) -> None:
        await self.dismiss()

    def on_mount(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.body.styles.max_height = self.max_lines

    @property
    def max_lines(self) -> int:
        """How many lines fit without scrolling."""
        return max(int(self.app.size.height * 0.9) - 2, 1)

    def redraw(self, title: str | None = None, escape: str = "close") -> None:
        self._title = title or self._title
        labels = [f"{'⏎' if key == 'enter' else key} {label}" for key, label in self.keys.items()]
        set_titles(self._box, self._title, " · ".join([*labels, f"Esc {escape}"]))
        self.body.show(self._layout_text)

    async def handle(self, event: Typed) -> None:
        key = key_of(event)
        if key in self.keys or key in self._menu:
            await self.close(key)
        elif key in (*CANCEL, "q"):
            await self.close()
        elif (action := ACTION_OF_KEY.get(key, "")) in MOVES:
            self.body.move(distance(action, self.body.page))

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self.body)
        if place is not None and (line := place.y + self.body.scroll_offset.y) < len(self._menu):
            self.app.simulate_key(self._menu[line])
