"""Turns trials' log files into one stream of lines, with a heading wherever the file changes."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from rltui.analysis.activity.tracebacks import last_failure
from rltui.formats.log_lines import LogLines
from rltui.model import ReadError, Snapshot, Trial, text
from rltui.query.logs import LogFile, LogFinder
from rltui.storage import storage_for

_FIRST_WINDOW_BYTES = 1 << 16
_REDRAW_SECONDS = 5.0  # A progress bar that has not ended its line is printed again this often.


class _Followed:
    """How far one file has been printed."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._reader = LogLines()
        self._unfinished: list[str] = []  # The unfinished line as it was last printed.
        self._next_redraw = 0.0

    def last_lines(self, path: str, count: int) -> list[str]:
        """Read from ever further back until there are enough lines, so the file's size does not matter."""
        size, window = stat.size if (stat := storage_for(path).stat(path)) else 0, _FIRST_WINDOW_BYTES
        while True:
            self._reader = reader = LogLines(max(size - window, 0))
            lines = deque(reader.read(path), maxlen=count)
            while reader.offset < min(size, reader.size):
                lines.extend(reader.read(path))
            self._unfinished = reader.unfinished
            lines.extend(self._unfinished)
            if len(lines) == count or not reader.start:
                return list(lines)
            window *= 8

    def new_lines(self, path: str, now: float) -> Iterator[list[str]]:
        """Yield what was written before this call, so that a busy file does not hold up the others."""
        reader, size = self._reader, None
        while size is None or reader.offset < min(size, reader.size):
            if lines := reader.read(path):
                yield lines[1:] if lines[:1] == self._unfinished else lines
                self._unfinished = []
            size = reader.size if size is None else size
        if now >= self._next_redraw and (unfinished := reader.unfinished) not in ([], self._unfinished):
            self._unfinished, self._next_redraw = unfinished, now + _REDRAW_SECONDS
            yield unfinished


class OutputStream:
    """`last` limits the files that exist at the first call to that many lines. `note` gets each note once."""

    def __init__(self, staging: str | None, last: int | None, note: Callable[[str], None]) -> None:
        self._finder = LogFinder(staging)
        self._last = last
        self._note = note
        self._noted: set[str] = set()
        self._files: dict[str, _Followed] = {}
        self._current: _Followed | None = None
        self._have_printed: set[str] = set()  # The trials' names.
        self.unreadable = False

    @property
    def found_files(self) -> bool:
        return bool(self._files)

    @property
    def printed(self) -> bool:
        return self._current is not None

    def batches(self, trials: Sequence[Trial], snapshot: Snapshot, *, final: bool) -> Iterator[list[str]]:
        """Yield the lines that are new since the last call. The `final` call holds none back."""
        now, notes = float("inf") if final else time.monotonic(), dict[str, list[str]]()
        for trial, logs in zip(trials, self._finder.find(trials, snapshot), strict=True):
            several = len(snapshot.experiments) > 1
            name = text.printable(f"{trial.experiment.name}/{trial.id}" if several else trial.id)
            for note in logs.notes:
                notes.setdefault(note, []).append(name)
            for file in logs.files:
                try:
                    yield from self._read(file, name, now)
                except ReadError as error:
                    self.unreadable = True
                    notes.setdefault(str(error), []).append(name)
            if final and trial.error and logs.files and name not in self._have_printed:
                yield from self._error(trial.error, name)
        self._last = None
        for note, names in notes.items():
            if note not in self._noted:
                self._noted.add(note)
                self._note(f"{text.listing(names, 1)}: {note}")

    def _read(self, file: LogFile, trial: str, now: float) -> Iterator[list[str]]:
        is_new = file.key not in self._files
        if is_new:
            self._files[file.key] = _Followed(f"{trial}: {file.name}")
        followed = self._files[file.key]
        if is_new and self._last is not None:
            batches = iter([followed.last_lines(file.path, self._last)])
        else:
            batches = followed.new_lines(file.path, now)
        yield from self._with_heading(followed, trial, batches)

    def _error(self, error: str, trial: str) -> Iterator[list[str]]:
        """Yield the traceback of the trial's last failure, as if it were one more file."""
        lines = deque(text.printable_lines(last_failure(error)).splitlines(), self._last)
        return self._with_heading(_Followed(f"{trial}: its error"), trial, [list(lines)])

    def _with_heading(
        self, followed: _Followed, trial: str, batches: Iterable[list[str]]
    ) -> Iterator[list[str]]:
        for lines in filter(None, batches):
            if followed is not self._current:
                yield [*([""] if self.printed else []), f"==> {followed.title} <=="]
                self._current = followed
                self._have_printed.add(trial)
            yield lines
