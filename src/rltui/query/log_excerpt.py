"""The part of a log that the Logs tab shows: its last lines, or the lines around what was searched for."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rltui.formats.log_lines import LogLines
from rltui.model import ReadError
from rltui.query.logs import LogFile
from rltui.storage import storage_for

GAP = "\n"
"""Stands for lines that are left out between two matches. No real line equals it."""

_LINES_KEPT = 2000
_LINE_CHARACTERS = 2000
_TAIL_BYTES = 1 << 18
_CONTEXT_LINES = 3


class Excerpt(NamedTuple):
    file: LogFile
    size: int = 0
    lines: Sequence[str] = ()
    is_cut: bool = False
    """Whether earlier lines, or earlier matches, are left out."""
    matches: int = 0
    latest: str = ""
    """The last line that has any text, or the last match."""
    unread: int = 0
    """How many bytes a search has yet to read."""


def pattern_of(search: str) -> re.Pattern[str]:
    """Return a pattern for this exact text. It ignores case unless the text has a capital."""
    return re.compile(re.escape(search), re.IGNORECASE if search == search.lower() else 0)


class ExcerptReader:
    """Follows one file. Without a search it reads only the end, and with one, a chunk more at each call."""

    def __init__(self, search: str = "") -> None:
        self._pattern = pattern_of(search) if search else None
        self._reader = LogLines()
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._before: deque[str] = deque(maxlen=_CONTEXT_LINES)
        self._since_match = _CONTEXT_LINES
        self._matches = 0
        self._last_match = ""

    def read(self, file: LogFile) -> Excerpt:
        try:
            return self._search(file, self._pattern) if self._pattern else self._tail(file)
        except ReadError as error:
            return Excerpt(file, lines=[str(error)], latest=str(error))

    def _tail(self, file: LogFile) -> Excerpt:
        stat = storage_for(file.path).stat(file.path)
        if stat and not 0 <= stat.size - self._reader.offset <= _TAIL_BYTES:
            self._reader = LogLines(max(stat.size - _TAIL_BYTES, 0))
            self._lines.clear()
        self._lines.extend(map(_shortened, self._reader.read(file.path)))
        lines = [*self._lines, *map(_shortened, self._reader.unfinished)]
        is_cut = self._reader.start > 0 or len(self._lines) == _LINES_KEPT
        return Excerpt(
            file, self._reader.size, lines, is_cut, latest=next(filter(str.strip, lines[::-1]), "")
        )

    def _search(self, file: LogFile, pattern: re.Pattern[str]) -> Excerpt:
        reader = self._reader
        for line in reader.read(file.path):
            if found := pattern.search(line):
                if self._matches and self._since_match > 2 * _CONTEXT_LINES:
                    self._lines.append(GAP)
                self._last_match = _shortened(line, found.start())
                self._lines.extend([*map(_shortened, self._before), self._last_match])
                self._before.clear()
                self._matches, self._since_match = self._matches + 1, 0
                continue
            self._since_match += 1
            if self._since_match <= _CONTEXT_LINES:
                self._lines.append(_shortened(line))
            else:
                self._before.append(line)
        last = [
            _shortened(line, found.start()) for line in reader.unfinished if (found := pattern.search(line))
        ]
        lines, is_cut = (
            [*self._lines, *(self._before if last else ()), *last],
            len(self._lines) == _LINES_KEPT,
        )
        latest, unread = last[0] if last else self._last_match, max(reader.size - reader.offset, 0)
        return Excerpt(file, reader.size, lines, is_cut, self._matches + len(last), latest, unread)


def _shortened(line: str, around: int = 0) -> str:
    """Cut a line that would fill several screens, and keep the part at this position."""
    if len(line) <= _LINE_CHARACTERS:
        return line
    start = max(around - _LINE_CHARACTERS // 2, 0)
    end = start + _LINE_CHARACTERS
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
