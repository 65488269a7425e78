"""What the feeds of `result.json` and `progress.csv` share: a file with a row on each line."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator

from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines
from rltui.model.text import size
from rltui.sources.ray_tune.rows.base import Feed
from rltui.storage import Storage

_BYTES_PER_STEP = 1 << 20
# Any line takes as long to read as this many more bytes would.
_LINE_COST = 2000
_CARRIAGE_RETURN = ord("\r")


class LineFeed(Feed):
    """A bare carriage return ends a line too, as in files saved on old Macs."""

    def __init__(self, storage: Storage, path: str, *, follow: bool) -> None:
        super().__init__(storage, path)
        self._lines = GrowingLines(storage, path, follow=follow)

    @property
    def share_read(self) -> float:
        return self._lines.share_read

    @abstractmethod
    def _take(self, line: bytes) -> None:
        """Append its row, if it has one. Raises ValueError with the cause if it is damaged."""

    @abstractmethod
    def _is_whole(self, last_line: bytes) -> bool:
        """Whether text that has no line break after it counts as a line."""

    def _start_over(self) -> None:
        super()._start_over()
        self._line_number = 0

    def _poll(self) -> bool:
        """Whether there may be something new."""
        if not self._lines.poll():
            return False
        assert self._lines.stat is not None
        self.modified = self._lines.stat.modified
        if self._lines.restarted:
            self._start_over()
        return True

    def _read_lines(self) -> Iterator[None]:
        budget = _BYTES_PER_STEP
        for line in self._lines.lines():
            self._take_lines(line)
            budget -= len(line) + _LINE_COST
            if budget < 0:
                budget = _BYTES_PER_STEP
                yield
        self._take_unfinished()

    def _take_lines(self, text: bytes) -> None:
        for line in text.split(b"\r") if _CARRIAGE_RETURN in text else (text,):
            self._line_number += 1
            try:
                if line is TOO_LONG:
                    raise ValueError(f"it is longer than {size(LINE_LIMIT)}")
                self._take(line)
            except ValueError as error:
                if line.strip():
                    self._damaged.append((f"Line {self._line_number}", str(error)))

    def _take_unfinished(self) -> None:
        text = self._lines.unfinished
        self._cut_short = bool(text.strip())
        if self._cut_short and (_CARRIAGE_RETURN in text or self._is_whole(text)):
            self._take_lines(text)
            self._lines.keep_unfinished()
            self._cut_short = False
