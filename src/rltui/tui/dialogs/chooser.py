"""A dialog to choose one of many by typing parts of its name."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.widgets import Input

from rltui.model.text import printable
from rltui.tui.dialogs.base import CANCEL, InputDialog, Typed, key_of
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.layout import ESSENTIAL, Column

Item = TypeVar("Item")

_MOVES = {"up": -1, "down": 1, "ctrl+p": -1, "ctrl+n": 1, "pageup": -10, "pagedown": 10}


class Choice(NamedTuple):
    value: str
    label: str
    note: str = ""
    folded: bool = False
    """Whether it is listed only once the user types, or asks for more."""


def matching(items: Sequence[Item], typed: str, name: Callable[[Item], str]) -> list[Item]:
    """Return the items whose names contain every typed word, or else its letters in the same order."""
    words = typed.lower().split()
    if not words:
        return list(items)
    found = [item for item in items if all(word in name(item).lower() for word in words)]
    if found:
        return sorted(found, key=lambda item: _distance(words, name(item).lower()))

    def in_order(word: str, within: str) -> bool:
        letters = iter(within)
        return all(letter in letters for letter in word)

    return [item for item in items if all(in_order(word, name(item).lower()) for word in words)]


def _distance(words: Sequence[str], name: str) -> tuple[bool, int]:
    """Return a sort key that prefers matches in the last part of a name, after its last slash."""
    ending = name.rpartition("/")[2].lstrip("+− ")
    return ending != "_".join(words), sum(word not in ending for word in words)


class Chooser(InputDialog):
    """With `free_text`, the typed text is offered as a choice too, with that as its note.

    The folded choices stand behind one last entry, which has `more` as its note.
    """

    def __init__(self, title: str, choices: Sequence[Choice], *, free_text: str = "", more: str = "") -> None:
        super().__init__(Input(placeholder="type to search"))
        self._choices = sorted(choices, key=lambda choice: choice.folded)
        self._listed = [choice for choice in choices if not choice.folded]
        self._more = Choice("", f"… {len(choices) - len(self._listed)} more", more)
        if not self._listed or len(choices) - len(self._listed) < 2:
            self._listed = self._choices
        else:
            self._listed.append(self._more)
        self._free_text = free_text
        self._typed: str | None = None
        self._table: RowTable[Choice] = RowTable(lambda choice: choice.value, classes="", header=False)
        self._table.can_focus, self._table.empty = False, "Nothing matches."
        self._table.styles.height = self._height = max(len(self._listed), 2)
        set_titles(self, printable(title), "↑↓ move · ⏎ choose · Esc cancel")

    def compose(self) -> ComposeResult:
        yield from (self.line, self._table)

    def on_mount(self) -> None:
        self._search()

    async def handle(self, event: Typed) -> None:
        key = key_of(event)
        if key == "enter":
            if (choice := self._table.item) is self._more:
                self._listed = self._choices
                self._list(self._choices)
                self._table.follow(next(one.value for one in self._choices if one.folded))
            elif choice is not None:
                await self.close(choice.value)
        elif key in CANCEL:
            await self.close()
        elif key in _MOVES:
            self._table.move(_MOVES[key])
        else:
            await self.edit(event)
            self._search()

    def _search(self) -> None:
        if (typed := self.line.value.strip()) == self._typed:
            return
        self._typed = typed
        found = matching(self._choices if typed else self._listed, typed, lambda choice: choice.label)
        if self._free_text and typed and all(choice.value != typed for choice in found):
            own = [Choice(typed, typed, self._free_text)]
            is_expression = re.search(r"[-+*()<>=`]| / ", typed) is not None
            found = own + found if is_expression else found + own
        self._table.follow(None)
        self._list(found)

    def _list(self, choices: Sequence[Choice]) -> None:
        # The list never shrinks, so that the line of input holds still.
        self._table.styles.height = self._height = max(self._height, min(len(choices), len(self._choices)))
        self._table.show(_COLUMNS, choices)


_COLUMNS: list[Column[Choice]] = [
    Column("label", "", lambda choice: choice.label, priority=ESSENTIAL, widest=200, keeps_end=True),
    Column("note", "", lambda choice: choice.note, priority=ESSENTIAL, widest=200, fills=True, tone="muted"),
]
