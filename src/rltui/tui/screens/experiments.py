"""The overview of a folder of several experiments. Their names show at once, and threads fill in the rest."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from rltui.model import text
from rltui.query.overview.listing import Listed, experiments_under
from rltui.query.overview.survey import Abandoned, OverviewRow, Survey
from rltui.storage import is_url, storage_for
from rltui.tui.actions import bindings, footer, key_for
from rltui.tui.dialogs.chooser import matching
from rltui.tui.flows import tables
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.key_router import KeyRouter
from rltui.tui.state.saved_ranking import SavedRanking
from rltui.tui.state.session import Request
from rltui.tui.themes import palette_of
from rltui.tui.widgets.background import Job, Writes
from rltui.tui.widgets.bars import Bar, KeyBar, Piece
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.preview import ExperimentPreview
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.experiments import experiment_columns, totals
from rltui.views.tables.layout import Cell, style_of

_RELIST_SECONDS = 10.0
_REMOTE_RELIST_SECONDS = 60.0
_FIRST_PAINT = 0.03  # Reading starts this long after the names are drawn.
_REDRAW_SECONDS = 0.15  # While experiments are read, the screen is drawn at most this often.
_KEY_SECONDS = 0.05  # Reading rests this long after a key, to leave the interpreter to its repaint.
_PREVIEW_DELAY = 0.02  # The cursor is painted before the preview that follows it.
_TALL = 30  # From this height on, the list leaves room for the preview however long it is.
_LEAST_PREVIEW = 8
_Opener = Callable[[Sequence[Listed]], Callable[[KeyRouter, Writes], BaseScreen]]


class ExperimentsScreen(BaseScreen):
    """`open_chosen` reads the chosen experiments, in a thread, and returns a factory for their screen.

    `request` gives the ranking, if it is not each experiment's own.
    """

    BINDINGS = bindings("choose mark unmark filter sort reverse back reload")

    def __init__(
        self,
        router: KeyRouter,
        writes: Writes,
        root: str,
        listed: Sequence[Listed],
        open_chosen: _Opener,
        request: Request,
    ) -> None:
        super().__init__(router, writes)
        self._root = root
        self._listed = listed
        self._open_chosen = open_chosen
        self._search = ""
        self._marked: set[str] = set()
        self._opened: BaseScreen | None = None
        saved = SavedRanking(directions=() if request.picking else request.config.directions)
        self._survey = Survey(request.question, self._make_way, with_news=True, directed=saved.directed)
        self._relist_due = self._reread_all = self._opening = False
        self._rest_until = 0.0
        self._reader = Job(self, "reading the experiments", self._read)
        self._measurer = Job(self, "measuring the experiments", self._measure)
        self._painter = Job(self, "drawing the experiments", self._paint)
        self._previewer = Job(self, "drawing the preview", self._follow_cursor)
        self._title, self._keys, self._preview = Bar(), KeyBar(), ExperimentPreview()
        self.table: RowTable[OverviewRow] = RowTable(lambda row: row.listed.name)
        self.table.given_order = ("age", False)
        self.table.signs = lambda row: [Cell("●" if row.listed.name in self._marked else " ", "accent")]
        self.table.on_move = self._on_move
        self.table.on_sort = self._on_move

    def compose(self) -> ComposeResult:
        yield from (self._title, self.table, self._preview, self._keys)

    def on_mount(self) -> None:
        self.set_focus(self.table)
        self.redraw()
        self.call_after_refresh(self.set_timer, _FIRST_PAINT, self._reader.request)
        self.set_interval(_REMOTE_RELIST_SECONDS if is_url(self._root) else _RELIST_SECONDS, self._relist)
        if is_url(self._root):
            self.watch(self.table, "scroll_y", self._reader.request, init=False)

    def on_resize(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()
        if self._opened is not None:
            self._relist()

    def before_key(self) -> None:
        self._rest_until = time.monotonic() + _KEY_SECONDS

    def redraw(self) -> None:
        rows = list(map(self._survey.row, self._listed))
        found = matching(rows, self._search, lambda row: row.listed.name)
        self.table.empty = f"No experiment matches. Press {key_for('back')} to see them all."
        self.table.show(experiment_columns(rows, self.app.size.width, news=True), found)
        like = f" like {text.printable(self._search)}" if self._search else ""
        set_titles(self.table, text.plural(len(found), "experiment") + like)
        self._share_height(len(found))
        self._preview.show(self.table.item)
        self._title.show(self._title_pieces(rows))
        self._show_keys()

    def _share_height(self, rows: int) -> None:
        """Make the list as high as its rows, and give the preview the rest if that is enough for it."""
        height = self.app.size.height
        room, needed = height - 2, rows + 3  # the two bars; the border and the header
        left = room - (min(needed, room * 3 // 5) if height >= _TALL else needed)
        self._preview.set_height(left if rows and left >= _LEAST_PREVIEW else 0)

    def _title_pieces(self, rows: Sequence[OverviewRow]) -> list[Piece]:
        palette = palette_of(self.app)
        read = [row.summary for row in rows if row.summary]
        root, room = text.printable(self._root), max(self.app.size.width // 3, 12)
        pieces = [Piece(Text(root if len(root) <= room else f"…{root[1 - room :]}", "bold"), 2)]
        pieces += [Piece(Text(cell.text, style_of(cell.tone, palette))) for cell in totals(read)]
        if len(read) < len(rows):
            state = "read" if is_url(self._root) else "loading"
            pieces.append(Piece(Text(f"{state} {len(read)} of {len(rows)}", palette.muted), 1, right=True))
        elif None not in (sizes := [row.size for row in rows]):
            pieces.append(Piece(Text(text.size(sum(filter(None, sizes))), palette.muted), -1, right=True))
        return pieces

    def _show_keys(self) -> None:
        marked = sum(entry.name in self._marked for entry in self._listed)
        choose, mark = {
            0: ("open", f"mark two, then {key_for('choose')} compares"),
            1: ("open the marked", "mark another to compare"),
        }.get(marked, (f"compare the {marked} marked", "mark"))
        ids = "choose mark unmark filter sort" if marked else "choose mark filter sort"
        self._keys.show_keys(footer(ids, choose=choose, mark=mark, unmark="unmark", filter="search"))

    def _on_move(self) -> None:
        self._previewer.request()
        if is_url(self._root):
            self._reader.request()

    def action_choose(self) -> None:
        if self.table.item is not None:
            marked = [entry for entry in self._listed if entry.name in self._marked]
            self.start_flow(ExperimentsScreen._open, marked or [self.table.item.listed])

    async def _open(self, chosen: Sequence[Listed]) -> None:
        """Open the experiments. Keys typed meanwhile wait, and go to their screen."""
        self._opening = True
        try:
            reading = asyncio.to_thread(self._open_chosen, chosen)
            make_screen = await self.before_next_key(reading, "Opening…", typing_cancels=False)
            self._opened = make_screen(self.router, self.writes)
            await self.app.push_screen(self._opened)
        finally:
            self._opening = False
            self._reader.request()  # it goes on if nothing was opened

    def action_mark(self) -> None:
        if (row := self.table.item) is not None:
            self._marked ^= {row.listed.name}
            self.table.move(1)
            self._show_keys()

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
        self._reread_all = True
        self._relist()

    def _find(self, search: str) -> None:
        if search != self._search:
            self._search = search
            self.table.follow(None)
            self.redraw()
            self._reader.request()

    def _relist(self) -> None:
        self._relist_due = True
        self._reader.request()

    @property
    def _in_use(self) -> bool:
        """Whether the user is here. An experiment that is open gets the machine to itself."""
        return not self._opening and (self._opened is None or self._opened not in self.app.screen_stack)

    async def _read(self) -> None:
        """Summarise each experiment that is due, and then have the sizes measured."""
        while self._in_use:
            if self._opened is not None:
                if self._opened.is_attached:  # it records the visit as it closes
                    await asyncio.sleep(0.01)
                    continue
                self._opened = None
            if entry := self._next(self._survey.needs_summary):
                await asyncio.to_thread(self._gently, partial(self._survey.summarise, entry))
            else:
                self._measurer.request()
                if not self._relist_due:
                    return
                everything, self._relist_due, self._reread_all = self._reread_all, False, False
                self._listed = await asyncio.to_thread(self._listed_again, everything)
            self._painter.request()

    async def _measure(self) -> None:
        while self._in_use and (entry := self._next(self._survey.needs_size)):
            await asyncio.to_thread(self._gently, partial(self._survey.measure, entry))
            self._painter.request()

    async def _follow_cursor(self) -> None:
        await asyncio.sleep(_PREVIEW_DELAY)
        self._preview.show(self.table.item)

    async def _paint(self) -> float:
        if self.is_active:
            self.redraw()
        return _REDRAW_SECONDS

    def _next(self, is_due: Callable[[Listed], bool]) -> Listed | None:
        """Return the most visible experiment that is due. At a URL, only those on screen are read."""
        near = [row.listed for row in (self.table.item, *self.table.visible_items) if row is not None]
        now = {entry.name: entry for entry in self._listed}  # the table may still show an older listing
        shown = [now[entry.name] for entry in near if entry.name in now]
        return next(filter(is_due, shown if is_url(self._root) else (*shown, *self._listed)), None)

    def _listed_again(self, everything: bool) -> list[Listed]:
        storage_for(self._root).forget()
        listed = experiments_under(self._root)
        self._survey.outdate(listed, everything=everything)
        return listed

    def _gently(self, work: Callable[[], None]) -> None:
        time.sleep(max(self._rest_until - time.monotonic(), 0))
        work()

    def _make_way(self, _share: float | None) -> None:
        """Pause the reading thread after a key, and stop it when an experiment is opened."""
        if self._opening or self._opened is not None:
            raise Abandoned
        if (rest := self._rest_until - time.monotonic()) > 0:
            time.sleep(rest)
