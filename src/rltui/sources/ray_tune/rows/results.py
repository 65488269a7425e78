"""Read `result.json`, which has one JSON object on each line."""

from contextlib import suppress
from itertools import groupby

from rltui.formats.flatten import Flattener
from rltui.formats.growing import last_lines
from rltui.formats.json_text import RepeatedField, parse_object
from rltui.model import history_of
from rltui.sources.base import Progress, no_progress
from rltui.sources.ray_tune.rows.base import LineFeed, hide_stale_evaluation
from rltui.storage import Stat, Storage

_SHORTEST_STRETCH = 4


class ResultFeed(LineFeed):
    def __init__(self, storage: Storage, path: str, flattener: Flattener, *, follow: bool) -> None:
        super().__init__(storage, path, follow=follow)
        self._flattener = flattener
        self._last_row_stat: Stat | None = None
        self._reads_all_rows = False

    def switch_to(self, storage: Storage, path: str) -> None:
        """Continue in another copy of the file."""
        self.storage, self.path, self._last_row_stat = storage, path, None
        self._lines.switch_to(storage, path)

    def update(self, *, whole: bool, progress: Progress = no_progress) -> None:
        if whole or self._reads_all_rows or not self._read_last_row():
            self._reads_all_rows = True
            super().update(whole=True, progress=progress)

    def _start_over(self) -> None:
        super()._start_over()
        self._parser = RepeatedField("config")

    def _take(self, line: bytes) -> None:
        self._append(self._flattener.flatten(self._parser.parse_without(line)), self._parser.value)

    def _take_batch(self, lines: list[bytes]) -> None:
        """Take each stretch of like rows in one step. For short rows that is several times as quick."""
        results = self._parser.parse_all_without(lines)
        if results is None:
            super()._take_batch(lines)
            return
        first = self._line_number
        for _, group in groupby(results, len):
            stretch = list(group)
            end = self._line_number + len(stretch)
            try:
                if len(stretch) >= _SHORTEST_STRETCH and (rows := self._flattener.flatten_alike(stretch)):
                    self._extend(rows, len(stretch), self._parser.value)
                    self._line_number = end
                    continue
                for result in stretch:
                    self._append(self._flattener.flatten(result), self._parser.value)
                    self._line_number += 1
            except ValueError:
                super()._take_batch(lines[self._line_number - first : end - first])

    def _is_whole(self, last_line: bytes) -> bool:
        with suppress(ValueError):
            return last_line.rstrip().endswith(b"}") and parse_object(last_line) is not None
        return False

    def _read_last_row(self) -> bool:
        """Read only the last row. Return False if anything is unusual, so that all rows must be read."""
        stat, seen = self.storage.stat(self.path), self._last_row_stat
        if stat is None or (seen is not None and stat.version == seen.version):
            return True
        if seen is not None and stat.size < seen.size:
            return False
        self._last_row_stat, self.modified, self.size = stat, stat.modified, stat.size
        self.torn = not stat.size
        line = next(last_lines(self.storage, self.path, stat.size), None)
        if line is None or b"\0" in line or b"\r" in line:  # a zero byte means UTF-16 or UTF-32
            return not stat.size
        try:
            result = parse_object(line)
            config = result.pop("config", None)
            row = self._flattener.flatten(result)
        except ValueError:
            return False
        if isinstance(config, dict) and config != self.config:
            self.config = config
        self.history = history_of([hide_stale_evaluation(row, self.config)], complete=False)
        return True
