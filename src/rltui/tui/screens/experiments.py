"""The experiment picker, for a results root. It loads nothing until one is chosen."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from rltui.model import text
from rltui.query.overview import Listed, experiments_under
from rltui.tui.screens.base import ActingScreen
from rltui.tui.screens.chooser import Choice, Chooser, matching
from rltui.tui.screens.prompt import Prompt
from rltui.tui.widgets.bars import KeyBar, Piece, TitleBar
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

_RELIST = 10.0
_RECENT = 60


class ExperimentsScreen(ActingScreen):
    """`opener` reads the chosen experiments, in another thread, and gives the screen for them."""

    def __init__(
        self,
        root: str,
        listed: Sequence[Listed],
        opener: Callable[[Sequence[Listed]], Callable[[], ActingScreen]],
    ) -> None:
        super().__init__()
        self._root = root
        self._listed = listed
        self._opener = opener
        self._search = ""
        self._marked: set[str] = set()
        self._opening = False
        self._title, self._keys = TitleBar(), KeyBar(self.action_do)
        self.table: RowTable[Listed] = RowTable(lambda entry: entry.name)
        self.table.given_order, self.table.empty = (
            ("age", False),
            "No experiment matches. Press Esc to see them all.",
        )
        self.table.signs = lambda entry: [Cell("●" if entry.name in self._marked else " ", "accent")]
        self.table.on_choose = lambda: self.app.call_later(self.action_do, "choose")

    def compose(self) -> ComposeResult:
        yield from (self._title, self.table, self._keys)

    def on_mount(self) -> None:
        self.set_focus(self.table)
        self.set_interval(_RELIST, lambda: self.do_reload() if self.is_active else None)

    def on_screen_resume(self) -> None:
        self.redraw()

    def actors(self) -> Iterator[object]:
        yield from (self, self.table)

    def redraw(self) -> None:
        found = matching(self._listed, self._search, lambda entry: entry.name)
        self.table.show(_COLUMNS, found)
        counted = text.plural(len(found), "experiment") + (
            f" like {text.printable(self._search)}" if self._search else ""
        )
        set_titles(self.table, "Opening…" if self._opening else counted)
        self._title.show([Piece(Text(text.printable(self._root), "bold"))])
        self._keys.show_keys(
            [("choose", "open"), ("filter", "search"), ("mark", "mark to open together"), "sort"]
        )

    async def do_choose(self) -> None:
        chosen = [entry for entry in self._listed if entry.name in self._marked]
        if self.table.item is None:
            return
        self._set_opening(True)
        try:
            # Keys typed meanwhile wait, and go to the experiment.
            make = await asyncio.to_thread(self._opener, chosen or [self.table.item])
        finally:
            self._set_opening(False)
        await self.app.push_screen(make())

    def _set_opening(self, opening: bool) -> None:
        self._opening = opening
        self.redraw()

    def do_mark(self) -> None:
        if (entry := self.table.item) is not None:
            self._marked ^= {entry.name}
            self.table.move(1)

    def do_unmark(self) -> None:
        self._marked.clear()
        self.redraw()

    async def do_filter(self) -> None:
        prompt = Prompt(
            "Search experiments", self._search, "Any parts of the name, in any order.", self._find
        )
        await self.ask(prompt, self._find, partial(self._find, self._search))

    async def do_sort(self) -> None:
        columns = {column.key: column for column in _COLUMNS}
        chooser = Chooser("Sort by", [Choice(key, column.title) for key, column in columns.items()])
        await self.ask(chooser, lambda key: self.table.sort_by(columns[key]))

    def do_reverse(self) -> None:
        self.table.reverse()

    def do_back(self) -> None:
        self._find("")

    def do_reload(self) -> None:
        def take(listed: Sequence[Listed]) -> None:
            self._listed = listed
            self.redraw()

        self.in_background(partial(experiments_under, self._root), take)

    def _find(self, search: str) -> None:
        if search != self._search:
            self._search = search
            self.table.follow(None)
            self.redraw()


def _age(entry: Listed) -> float | None:
    return None if entry.modified is None else time.time() - entry.modified


def _age_cell(entry: Listed) -> Cell:
    age = _age(entry)
    if age is None:
        return Cell(text.MISSING, "muted")
    return Cell("● just now", "accent") if age < _RECENT else Cell(f"{text.duration(age)} ago", "muted")


_COLUMNS: list[Column[Listed]] = [
    Column("name", "experiment", lambda entry: entry.name, priority=ESSENTIAL, widest=80, fills=True),
    Column("trials", "trials", lambda entry: entry.trials, numeric=True),
    Column("age", "written", _age, _age_cell, priority=90),
    Column("kind", "from", lambda entry: entry.target.kind, lambda entry: Cell(entry.target.kind, "muted")),
]
