"""Finds the row of one iteration in a `result.json` whose iterations only go up, without reading the rest."""

from __future__ import annotations

from rltui.formats.flatten import Flattener
from rltui.formats.json_text import RepeatedField
from rltui.model.row import Row
from rltui.storage import Storage

_TRIES = 24
_SAME_RUN = ("pid", "hostname")


class RowSeeker:
    """Rows are about equally long, so where one lies is guessed from its neighbours. Ask in rising order."""

    def __init__(self, storage: Storage, path: str, size: int, last: Row, flattener: Flattener) -> None:
        self._storage = storage
        self._path = path
        self._last = last
        self._flattener = flattener
        self._parser = RepeatedField("config")
        # Each bound is an iteration and the offset at which its row starts.
        self._passed = (1, 0)
        self._end = ((last.iteration or 0) + 1, size)

    def row_at(self, iteration: int) -> Row | None:
        """None where the file is not as expected; only reading it whole can tell then."""
        if iteration == self._last.iteration:
            return self._last
        low, high = self._passed if self._passed[0] <= iteration else (1, 0), self._end
        overshot = False
        for _ in range(_TRIES):
            if not low[0] <= iteration < high[0] or high[1] <= low[1]:
                return None
            length = (high[1] - low[1]) // (high[0] - low[0])
            aim = low[1] if overshot else max(low[1] + (iteration - low[0]) * length - length // 2, low[1])
            found = self._line_after(aim, length, starts_there=aim == low[1])
            if found is None or (seen := found[2].iteration) is None or not low[0] <= seen <= high[0]:
                return None
            start, end, row = found
            if seen == iteration:
                self._passed = (seen + 1, end)
                return row if self._is_of_last_run(row) else None
            overshot = seen == high[0]
            low, high = ((seen + 1, end), high) if seen < iteration else (low, (seen, start))
        return None

    def _is_of_last_run(self, row: Row) -> bool:
        """A trial that failed before its first checkpoint starts over in the same file."""
        return all((row.get(n), row.text(n)) == (self._last.get(n), self._last.text(n)) for n in _SAME_RUN)

    def _line_after(self, offset: int, length: int, *, starts_there: bool) -> tuple[int, int, Row] | None:
        for window in (length * 7 // 4 + 64, length * 8 + 4096):
            data = self._storage.read(self._path, offset, window)
            start = 0 if starts_there else data.find(b"\n") + 1
            if (start or starts_there) and (end := data.find(b"\n", start)) >= 0:
                try:
                    row = self._flattener.flatten(self._parser.parse_without(data[start:end]))
                except ValueError:
                    return None
                return offset + start, offset + end + 1, row
        return None
