"""The base of the feeds for `result.json` and `progress.csv`, which have a row on each line."""

from abc import abstractmethod

from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines
from rltui.model.text import size
from rltui.sources.base import Progress, no_progress
from rltui.sources.ray_tune.rows.base import Feed
from rltui.storage import Storage

_BYTES_PER_STEP = 1 << 20
# Each line has a fixed cost, about that of this many bytes.
_LINE_COST = 2000
_CARRIAGE_RETURN = ord("\r")


class LineFeed(Feed):
    """A bare carriage return ends a line too, as in files saved on old Macs."""

    def __init__(self, storage: Storage, path: str, *, follow: bool) -> None:
        super().__init__(storage, path)
        self._lines = GrowingLines(storage, path, follow=follow)
        self._started_over = True

    def update(self, *, whole: bool, progress: Progress = no_progress) -> None:
        if not self._lines.poll():
            return
        assert self._lines.stat is not None
        self.modified = self._lines.stat.modified
        if self._lines.restarted:
            self._start_over()
        budget = _BYTES_PER_STEP
        for line in self._lines.lines():
            self._take_lines(line)
            budget -= len(line) + _LINE_COST
            if budget < 0:
                budget = _BYTES_PER_STEP
                progress(self._lines.share_read)
        self._take_unfinished()
        self.torn = self._cut_short or not self._lines.size
        # Ray rewrites finished trials' files too, and those trials must stay the same objects.
        if self._started_over or len(self._builder) != len(self.history) or not self.history.complete:
            self._publish()
            self._started_over = False

    @abstractmethod
    def _take(self, line: bytes) -> None:
        """Append the line's row, if it has one. Raises ValueError with the cause if it is damaged."""

    @abstractmethod
    def _is_whole(self, last_line: bytes) -> bool:
        """Return whether the text after the last line break is a complete line."""

    def _start_over(self) -> None:
        super()._start_over()
        self._line_number = 0
        self._started_over = True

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
