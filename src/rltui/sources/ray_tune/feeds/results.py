"""`result.json`: one JSON object on each line."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from rltui.formats.encoding import wide_encoding
from rltui.formats.flatten import Flattener
from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines, last_lines
from rltui.formats.json_text import RepeatedField, parse_object
from rltui.model.history import history_of
from rltui.sources.ray_tune.feeds.base import Feed, hiding_stale_evaluation
from rltui.sources.ray_tune.feeds.seeking import RowSeeker
from rltui.storage import Stat, Storage

_BYTES_PER_STEP = 1 << 20


class ResultFeed(Feed):
    def __init__(self, storage: Storage, path: str, flattener: Flattener, *, follow: bool) -> None:
        super().__init__(storage, path)
        self._flattener = flattener
        self._lines = GrowingLines(storage, path, follow=follow)
        self._peeked: Stat | None = None
        self._whole = False
        self._unpublished = False

    def switch_to(self, storage: Storage, path: str) -> None:
        self.storage, self.path, self._peeked = storage, path, None
        self._lines.switch_to(storage, path)

    def update(self, *, whole: bool) -> Iterator[None]:
        if not (whole or self._whole) and self._peek():
            return
        self._whole = True
        if not self._lines.poll():
            return
        assert self._lines.stat is not None
        self.modified = self._lines.stat.modified
        if self._lines.restarted:
            self._start_over()
            self._unpublished = True
        budget = _BYTES_PER_STEP
        for line in self._lines.lines():
            self._take(line)
            budget -= len(line) + 2000
            if budget < 0:
                budget = _BYTES_PER_STEP
                yield
        self._take_unfinished(self._lines.unfinished)
        if self._unpublished or len(self._builder) != len(self.history) or not self.history.complete:
            self._publish()
            self._unpublished = False

    def seeker(self) -> RowSeeker | None:
        """For as long as only the last row has been read."""
        last = self.history.last
        return None if last is None else RowSeeker(self.storage, self.path, self.size, last, self._flattener)

    def _start_over(self) -> None:
        super()._start_over()
        self._parser = RepeatedField("config")
        self._line_number = 0

    def _take(self, line: bytes) -> None:
        self._line_number += 1
        try:
            if line is TOO_LONG:
                raise ValueError(f"it is longer than {LINE_LIMIT >> 20} MiB")
            row = self._flattener.flatten(self._parser.parse_without(line))
        except ValueError as error:
            if line.strip():
                self._damaged.append((f"Line {self._line_number}", str(error)))
        else:
            self._append(row, self._parser.value)

    def _take_unfinished(self, text: bytes) -> None:
        """A last line needs no line break to count, since no part of a JSON object is valid alone."""
        text = text.strip()
        self.torn = not self._lines.progress[1] or bool(text)
        self._cut_short = bool(text)
        if text.endswith(b"}"):
            try:
                row = self._flattener.flatten(self._parser.parse_without(text))
            except ValueError:
                return
            self._append(row, self._parser.value)
            self._line_number += 1
            self._lines.keep_unfinished()
            self.torn = self._cut_short = False

    def _peek(self) -> bool:
        """Read the last row alone. False if only a whole read can tell."""
        stat = self.storage.stat(self.path)
        seen = self._peeked
        if stat is None or (seen is not None and stat.version == seen.version):
            return True
        if seen is not None and stat.size < seen.size:
            return False
        self._peeked, self.modified, self.size, self.torn = stat, stat.modified, stat.size, not stat.size
        self._cut_short = False
        for at, line in enumerate(islice(last_lines(self.storage, self.path, stat.size), 2)):
            try:
                if wide_encoding(line[:4]):
                    return False
                result = parse_object(line)
                config = result.pop("config", None)
                row = self._flattener.flatten(result)
            except ValueError:
                self.torn = self._cut_short = True
                if at or line.endswith(b"}"):
                    return False
                continue
            if isinstance(config, dict) and config != self.config:
                self.config = config
            self.history = history_of([hiding_stale_evaluation(row, self.config)], complete=False)
            return True
        return not stat.size
