"""Read `progress.csv`, for a trial that has no `result.json`."""

from rltui.formats.csv_rows import Cells, CsvRows
from rltui.model import Problem, Row, metrics
from rltui.sources.ray_tune.rows.base import LineFeed

_USUAL_COLUMNS = frozenset({*metrics.BOOKKEEPING, *metrics.RETURN, "trial_id"})
_NO_VALUE = frozenset({"None", "null", "{}"})


class ProgressFeed(LineFeed):
    limitation = "progress.csv keeps only the first row's metrics, so those that began later are missing."

    @property
    def problems(self) -> tuple[Problem, ...]:
        if self._records.lacks_header:
            cause = "It has no header with Tune's column names, as after some restarts, so it was not read."
            return (Problem(self.path, cause, "Restore result.json, or add the header line."),)
        if self._records.inside_quotes:
            cause = "A quote is never closed, so the rows after it were not read."
            return (Problem(self.path, cause, "Close or delete that quote."),)
        mixed = next((name for name in self._first_text if self.history.has(name)), None)
        if mixed is None:
            return super().problems
        line, text = self._first_text[mixed]
        cause = f"Line {line} has `{text[:40]}` under {mixed}, which is not a number and was skipped."
        return (*super().problems, Problem(self.path, cause, "Put a plain number there, or nothing."))

    def _start_over(self) -> None:
        super()._start_over()
        self._records = CsvRows(_USUAL_COLUMNS)
        self._first_text: dict[str, tuple[int, str]] = {}
        """By column, the first cell that is not a number, and its line."""

    def _take(self, line: bytes) -> None:
        if cells := self._records.feed(line.decode(errors="replace")):
            self._append(row := _row(cells))
            for name, text in zip(row.shape.text_names, row.texts, strict=True):
                if text and text not in _NO_VALUE:
                    self._first_text.setdefault(name, (self._line_number, text))

    def _is_whole(self, last_line: bytes) -> bool:
        return self._records.would_complete(last_line.decode(errors="replace"))


def _row(cells: Cells) -> Row:
    # A restarted trial appends rows in its own order of columns, with no header.
    iteration = cells.get(metrics.ITERATION, 0.0)
    if isinstance(iteration, str) or not float(iteration).is_integer() or cells.get("done", 0) not in (0, 1):
        raise ValueError("its cells do not fit the column names")
    values: dict[str, float | str] = {}
    for name, cell in cells.items():
        if isinstance(cell, str) and cell[0] == "[" and cell[-1] == "]":
            values[f"{name}/count"] = cell.count(",") + 1 if cell[1:-1].strip() else 0
        elif not name.startswith("config/"):
            values[name] = cell
    return Row.of(values)
