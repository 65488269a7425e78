"""The one-line bars: the title, the tabs and the keys."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.strip import Strip

from rltui.tui.actions import key_for, keys_of, trigger_of
from rltui.tui.themes import palette_of
from rltui.tui.widgets.errors import Guarded
from rltui.tui.widgets.lines import strip_of


class Piece(NamedTuple):
    text: Text
    priority: int = 0
    right: bool = False
    action: str = ""
    """The id of the action that a click runs."""


class Bar(Guarded):
    """A line of pieces. If they do not all fit, those with the lowest priority are left out."""

    def __init__(self, id: str | None = None, gap: int = 2) -> None:
        super().__init__(id=id)
        self._gap = gap
        self._pieces: Sequence[Piece] = ()
        self._edges: list[tuple[int, int, str]] = []

    def show(self, pieces: Sequence[Piece]) -> None:
        # Rich's `==` ignores a text's own style.
        if [(p, p.text.style) for p in pieces] != [(p, p.text.style) for p in self._pieces]:
            self._pieces = pieces
            self.refresh()

    def render_line(self, y: int) -> Strip:
        room = self.size.width - 2 + self._gap
        kept: set[int] = set()
        for at in sorted(range(len(self._pieces)), key=lambda at: -self._pieces[at].priority):
            if (need := self._pieces[at].text.cell_len + self._gap) <= room or not kept:
                kept.add(at)
                room -= need
        line, self._edges = Text(" "), []
        for at in sorted(kept, key=lambda at: (self._pieces[at].right, at)):
            piece = self._pieces[at]
            if piece.right and room > 0:
                line.append(" " * room)
                room = 0
            self._edges.append((line.cell_len, line.cell_len + piece.text.cell_len, piece.action))
            line.append_text(piece.text).append(" " * self._gap)
        return strip_of(line, self, self.size.width)

    def on_click(self, event: events.Click) -> None:
        for start, end, action in self._edges:
            if action and start <= event.x < end:
                self.app.simulate_key(trigger_of(action))


class KeyBar(Bar):
    def show_keys(self, labels: Mapping[str, str]) -> None:
        """Show the keys of these action ids with their labels. The most important come first."""
        accent = f"bold {palette_of(self.app).accent}"
        pieces = []
        for rank, (name, label) in enumerate({**labels, "help": "help", "quit": "quit"}.items()):
            if keys_of(name):
                priority = {"help": 1, "quit": -9}.get(name, -rank)
                text = Text.assemble((key_for(name), accent), " ", label)
                pieces.append(Piece(text, priority, name in ("help", "quit"), name))
        self.show(pieces)
