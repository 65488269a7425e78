"""Tab 6: what one trial and its workers wrote to stdout and stderr."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate

from rich.cells import chop_cells
from rich.text import Text
from textual.app import ComposeResult

from rltui.analysis.activity.tracebacks import exception_in
from rltui.analysis.ranking.key_metrics import user_metrics
from rltui.model import Snapshot, Status, Trial, text
from rltui.query.log_excerpt import GAP, Excerpt, ExcerptReader, pattern_of
from rltui.query.logs import LogFile, LogFinder, TrialLogs
from rltui.tui.actions import footer, key_for
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows import tables
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import Tab
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.lines import Lines, set_titles, wrap
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.layout import ESSENTIAL, Column
from rltui.views.tables.results import result_lines

_POLL_SECONDS = 1
_SLICE_SECONDS = 0.15  # A search of large files shows what it has found this often.
_ERROR_CHARACTERS = 100_000
_FIND_PAUSE_FACTOR = 20
"""After looking for a trial's files, the next look waits this many times as long as that took."""


class _Reading:
    """Reads one trial's logs for one search. Only one thread uses it at a time."""

    def __init__(self, finder: LogFinder, trial_key: str, search: str) -> None:
        self.subject = trial_key, search
        self._finder = finder
        self._logs = TrialLogs([], [])
        self._next_find = 0.0
        self._readers: dict[str, ExcerptReader] = {}

    def read(self, trial: Trial, snapshot: Snapshot) -> tuple[list[Excerpt], list[str]]:
        if (started := time.monotonic()) >= self._next_find:
            cost = time.thread_time()
            [self._logs] = self._finder.find([trial], snapshot)
            self._next_find = started + (time.thread_time() - cost) * _FIND_PAUSE_FACTOR
        files = self._logs.files
        readers = [self._readers.setdefault(file.key, ExcerptReader(self.subject[1])) for file in files]
        while True:
            excerpts = [reader.read(file) for reader, file in zip(readers, files, strict=True)]
            if not any(one.unread for one in excerpts) or time.monotonic() > started + _SLICE_SECONDS:
                return [*_error_excerpt(trial, self.subject[1]), *excerpts], self._logs.notes


class LogsTab(Tab):
    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[Excerpt] = RowTable(lambda one: one.file.key, id="files", auto_height=True)
        self.table.on_move = self._moved
        self._missing = Lines(id="missing", classes="pane", auto_height=True)
        self._text = Lines(classes="pane")
        self._finder = LogFinder(session.question.staging)
        self._search = ""
        self._reading = _Reading(self._finder, "", "")
        self._found: tuple[list[Excerpt], list[str]] | None = None
        self._shown: object = None
        self._reader = Job(self, "reading the logs", self._read)

    def compose(self) -> ComposeResult:
        yield from (self.table, self._text, self._missing)

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)

    @property
    def footer(self) -> Mapping[str, str]:
        labels = {"filter": "search", "choose": "other trial", "next_pane": "scroll the text"}
        return footer("filter next_pane choose enlarge back", **labels)

    def before_showing(self) -> None:
        self._reader.request()

    def update(self) -> None:
        trial = self.session.trial
        subject = (trial.key if trial else "", self._search)
        if subject != self._reading.subject:
            self._reading, self._found = _Reading(self._finder, *subject), None
            self.table.follow(None)
            self._reader.request()
        excerpts, notes = self._found or ([], [])
        rows = [one for one in excerpts if (one.matches if self._search else one.lines)]
        # A file that gets its first line must not take the cursor. The error's own row already shows its
        # exception, so the cursor starts on the output if there is any.
        if rows and not self.table.follows_an_item:
            self.table.follow(next((one for one in rows if one.file.path), rows[0]).file.key)
        self.table.empty = self._why_empty(trial, excerpts)
        self.table.min_rows = int(bool(rows))
        self.table.show(_columns(searching=bool(self._search)), rows)
        set_titles(self.table, self._title(trial, excerpts))
        set_titles(self._missing, "About its output")
        self._missing.display = bool(notes)
        self._missing.show(
            lambda width, _: [one for n in notes for one in wrap(self, text.printable(n), width)]
        )
        self._moved()

    async def action_filter(self) -> None:
        await self.run_flow(self._ask_for_search)

    async def action_choose(self) -> None:
        await self.run_flow(tables.choose_trial, self.session)

    def back(self) -> bool:
        searched = bool(self._search)
        self._find("")
        return searched

    async def _ask_for_search(self, screen: BaseScreen) -> None:
        before, hint = self._search, "Exact text, anywhere in the files. Case counts if you type a capital."
        if await screen.ask(Prompt("Search the logs", before, hint, self._find)) is None:
            self._find(before)

    def _find(self, search: str) -> None:
        self._search = search
        self.update()

    def _poll(self) -> None:
        if self.display:
            self._reader.request()

    async def _read(self) -> None:
        trial, reading = self.session.trial, self._reading
        if trial is None or trial.key != reading.subject[0]:
            return
        found = await asyncio.to_thread(reading.read, trial, self.session.snapshot)
        if reading is self._reading:  # the trial or the search may have changed meanwhile
            self._found = found
            self.update()
            if self.display and any(one.unread for one in found[0]):
                self._reader.request()

    def _title(self, trial: Trial | None, excerpts: Sequence[Excerpt]) -> str:
        title = f"Trial {self.session.view.table.name(trial)}" if trial else ""
        if trial is not None and len(self.session.snapshot.experiments) > 1:
            title += f" of {text.printable(trial.experiment.name)}"
        if self._search and self._found:
            title += f" · {text.plural(sum(one.matches for one in excerpts), 'line')} with "
            title += text.printable(self._search)
        if self._search and (unread := sum(one.unread for one in excerpts)):
            title += f" · {text.size(unread)} left to search"
        return title

    def _why_empty(self, trial: Trial | None, excerpts: Sequence[Excerpt]) -> str:
        if trial is None:
            return "There is no trial yet."
        if self._found is None or any(one.unread for one in excerpts):
            return "Reading…"
        if not excerpts:
            return "There are no logs to show."
        if self._search:
            return f"Nothing matches. Press {key_for('filter')} to search again."
        return "It has printed nothing."

    def _moved(self) -> None:
        pane, excerpt = self._text, self.table.item
        shown = excerpt and excerpt.file.key, self._search
        pane.display = excerpt is not None
        if excerpt is None:
            self._show_results()
            return
        if shown != self._shown or pane.scroll_offset.y >= pane.max_scroll_y:
            self._shown, pane.follows_end = shown, True
        # The text holds still while the user reads further up, although old lines are dropped as it grows.
        if pane.follows_end:
            pane.show(lambda width, _: self._lay_out(excerpt, width))
        state = "following" if pane.follows_end else f"paused · {key_for('last')} follows"
        set_titles(pane, excerpt.file.name, state if self.session.snapshot.live else "")

    def _show_results(self) -> None:
        """Show the trial's last results in place of output that it does not have."""
        session, trial, self._shown = self.session, self.session.trial, None
        if trial is not None and len(trial.history) and self._found and not self._search:
            metric, own = session.view.table.ranking.metric, user_metrics(session.snapshot)
            self._text.display = True
            self._text.show(partial(result_lines, trial, metric, own, self.palette))
            set_titles(self._text, "The last results that it reported")

    def _lay_out(self, excerpt: Excerpt, width: int) -> list[Text]:
        muted, marked = self.palette.muted, f"bold reverse {self.palette.warning}"
        note = text.printable(f"The start is left out. `rltui logs` prints all of {excerpt.file.path}")
        lines = (
            [Text.assemble((row.plain, muted)) for row in wrap(self, note, width)] if excerpt.is_cut else []
        )
        return lines + [
            row for one in excerpt.lines for row in _rows(one, width, self._search, marked, muted)
        ]


def _error_excerpt(trial: Trial, search: str) -> list[Excerpt]:
    """Return the trial's error text as one more log, since Ray keeps it even where the output is gone."""
    if not trial.error:
        return []
    lines = text.printable_lines(text.without_escapes(trial.error[-_ERROR_CHARACTERS:]).strip()).split("\n")
    matches = list(filter(pattern_of(search).search, lines)) if search else []
    name = "error" if trial.status in (Status.ERROR, Status.UNKNOWN) else "earlier error"
    latest = matches[-1] if matches else text.printable(exception_in(trial.error))
    return [
        Excerpt(
            LogFile(f"{trial.key}::error", name, ""), len(trial.error), lines, False, len(matches), latest
        )
    ]


def _columns(*, searching: bool) -> list[Column[Excerpt]]:
    count: Column[Excerpt] = (
        Column("count", "matches", lambda one: one.matches, numeric=True)
        if searching
        else Column("count", "size", lambda one: one.size, numeric=True, shown=text.size)
    )
    last = "last match" if searching else "last line"
    return [
        Column("file", "output", lambda one: one.file.name, priority=ESSENTIAL, widest=42),
        count,
        Column(
            "last", last, lambda one: one.latest, priority=ESSENTIAL, widest=400, fills=True, tone="muted"
        ),
    ]


@lru_cache(maxsize=8192)
def _rows(line: str, width: int, search: str, marked: str, muted: str) -> Sequence[Text]:
    """Break a line into rows of the screen. In a search, its matches are marked, or it is muted."""
    if line == GAP:
        return [Text.assemble(("…", muted))]
    parts = chop_cells(line, width) or [""]
    if not search:
        return list(map(Text, parts))
    whole = Text(line)
    if not whole.highlight_regex(pattern_of(search), marked):
        whole.stylize(muted)
    return list(whole.divide(accumulate(map(len, parts[:-1]))))
