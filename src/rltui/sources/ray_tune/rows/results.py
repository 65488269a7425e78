"""`result.json`: one JSON object on each line."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from rltui.formats.encoding import wide_encoding
from rltui.formats.flatten import Flattener
from rltui.formats.growing import last_lines
from rltui.formats.json_text import RepeatedField, parse_object
from rltui.model.history import history_of
from rltui.sources.ray_tune.rows.base import hiding_stale_evaluation
from rltui.sources.ray_tune.rows.lines import LineFeed
from rltui.sources.ray_tune.rows.seeking import RowSeeker
from rltui.storage import Stat, Storage


class ResultFeed(LineFeed):
    def __init__(self, storage: Storage, path: str, flattener: Flattener, *, follow: bool) -> None:
        super().__init__(storage, path, follow=follow)
        self._flattener = flattener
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
        if not self._poll():
            return
        self._unpublished |= self._lines.restarted
        yield from self._read_lines()
        self.torn = self._cut_short or not self._lines.size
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

    def _take(self, line: bytes) -> None:
        self._append(self._flattener.flatten(self._parser.parse_without(line)), self._parser.value)

    def _is_whole(self, last_line: bytes) -> bool:
        """No part of a JSON object is valid alone."""
        if not last_line.rstrip().endswith(b"}"):
            return False
        try:
            parse_object(last_line)
        except ValueError:
            return False
        return True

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
            if wide_encoding(line[:4]) or b"\r" in line:
                return False
            try:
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
