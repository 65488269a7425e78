"""The experiment picker, for a folder of several experiments. It loads nothing until one is chosen."""

import asyncio
import time
from collections.abc import Callable, Sequence

from rich.text import Text
from textual.app import ComposeResult

from rltui.model import text
from rltui.query.overview import Listed, experiments_under
from rltui.tui.actions import bindings, footer
from rltui.tui.dialogs.chooser import matching
from rltui.tui.flows import tables
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.key_router import KeyRouter
from rltui.tui.widgets.background import Job, Writes
from rltui.tui.widgets.bars import Bar, KeyBar, Piece
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

_RELIST_SECONDS = 10.0
_RECENT_SECONDS = 60
_Opener = Callable[[Sequence[Listed]], Callable[[KeyRouter, Writes], BaseScreen]]
_FOOTER = footer("choose filter mark sort", choose="open", filter="search", mark="mark to open together")


class ExperimentsScreen(BaseScreen):
    """`open_chosen` reads the chosen experiments, in a thread, and returns a factory for their screen."""

    BINDINGS = bindings("choose mark unmark filter sort reverse back reload")

    def __init__(
        self, router: KeyRouter, writes: Writes, root: str, listed: Sequence[Listed], open_chosen: _Opener
    ) -> None:
        super().__init__(router, writes)
        self._root = root
        self._listed = listed
        self._open_chosen = open_chosen
        self._search = ""
        self._marked: set[str] = set()
        self._lister = Job(self, "listing the experiments", self._relist)
        self._title, self._keys = Bar(), KeyBar()
        self.table: RowTable[Listed] = RowTable(lambda entry: entry.name)
        self.table.given_order = ("age", False)
        self.table.empty = "No experiment matches. Press Esc to see them all."
        self.table.signs = lambda entry: [Cell("●" if entry.name in self._marked else " ", "accent")]

    def compose(self) -> ComposeResult:
        yield from (self._title, self.table, self._keys)

    def on_mount(self) -> None:
        self.set_focus(self.table)
        self.redraw()
        self.set_interval(_RELIST_SECONDS, lambda: self.action_reload() if self.is_active else None)

    def on_screen_resume(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        found = matching(self._listed, self._search, lambda entry: entry.name)
        self.table.show(_COLUMNS, found)
        like = f" like {text.printable(self._search)}" if self._search else ""
        set_titles(self.table, text.plural(len(found), "experiment") + like)
        self._title.show([Piece(Text(text.printable(self._root), "bold"))])
        self._keys.show_keys(_FOOTER)

    def action_choose(self) -> None:
        if self.table.item is not None:
            marked = [entry for entry in self._listed if entry.name in self._marked]
            self.start_flow(ExperimentsScreen._open, marked or [self.table.item])

    async def _open(self, chosen: Sequence[Listed]) -> None:
        """Open the experiments. Keys typed meanwhile wait, and go to their screen."""
        reading = asyncio.to_thread(self._open_chosen, chosen)
        make_screen = await self.before_next_key(reading, "Opening…", typing_cancels=False)
        await self.app.push_screen(make_screen(self.router, self.writes))

    def action_mark(self) -> None:
        if (entry := self.table.item) is not None:
            self._marked ^= {entry.name}
            self.table.move(1)

    def action_unmark(self) -> None:
        self._marked.clear()
        self.redraw()

    def action_filter(self) -> None:
        self.start_flow(tables.search, "Search experiments", self._search, self._find)

    def action_sort(self) -> None:
        self.start_flow(tables.sort, self.table)

    def action_reverse(self) -> None:
        self.table.reverse()

    def action_back(self) -> None:
        self._find("")

    def action_reload(self) -> None:
        self._lister.request()

    async def _relist(self) -> None:
        self._listed = await asyncio.to_thread(experiments_under, self._root)
        self.redraw()

    def _find(self, search: str) -> None:
        if search != self._search:
            self._search = search
            self.table.follow(None)
            self.redraw()


def _age(entry: Listed) -> float | None:
    return None if entry.modified is None else time.time() - entry.modified


def _age_cell(entry: Listed) -> Cell:
    if (age := _age(entry)) is not None and age < _RECENT_SECONDS:
        return Cell("● just now", "accent")
    return Cell(text.MISSING if age is None else f"{text.duration(age)} ago", "muted")


_COLUMNS: list[Column[Listed]] = [
    Column("name", "experiment", lambda entry: entry.name, priority=ESSENTIAL, widest=80, fills=True),
    Column("trials", "trials", lambda entry: entry.trials, numeric=True),
    Column("age", "written", _age, _age_cell, priority=90),
    Column("kind", "from", lambda entry: entry.target.kind, tone="muted"),
]
