"""CSV records by column name, from lines that arrive one by one, as spreadsheets save them too."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection
from unicodedata import normalize

from rltui.formats.growing import LINE_LIMIT

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f'](?=\d{3})")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<group>[.,])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))[.,]\d+)?")
_TEXT_COLUMNS = frozenset({"trial_id", "experiment_tag", "node_ip", "hostname", "checkpoint_dir_name"})
_WORDS: dict[str, float] = {"true": 1.0, "false": 0.0}

Cells = dict[str, float | str]


class CsvRows:
    """The header is the first line that holds one of the expected names; a title may stand above it."""

    def __init__(self, expected: Collection[str]) -> None:
        csv.field_size_limit(LINE_LIMIT)
        self.header: list[str] | None = None
        self._expected = expected
        self._width = 0
        self._delimiter = ","
        self._decimal_comma: bool | None = None
        self._open_record: list[str] = []
        self._passed_over = 0

    @property
    def lacks_header(self) -> bool:
        return self.header is None and self._passed_over > 0

    def feed(self, line: str) -> Cells | None:
        """The record that this line completes, if any. Raises ValueError for a damaged one."""
        if self.header is None:
            self._look_for_header(line)
            return None
        stays_open = self._leaves_quote_open(line)
        self._open_record.append(line)
        if stays_open:
            return None
        record, self._open_record = "\n".join(self._open_record), []
        # Files that were joined have a header each, and their columns need not agree.
        if any(name in record for name in self._expected) and self._take_header(record, self._delimiter, 2):
            return None
        return self._parse(record)

    @property
    def inside_quotes(self) -> bool:
        return bool(self._open_record)

    def would_complete(self, line: str) -> bool:
        """Whether feeding this line would end a sound record."""
        if self.header is None or self._leaves_quote_open(line):
            return False
        try:
            self._parse("\n".join([*self._open_record, line]))
        except ValueError:
            return False
        return True

    def _leaves_quote_open(self, line: str) -> bool:
        """An odd number of quotes opens or closes a cell that spans lines."""
        return (line.count('"') % 2 == 1) != self.inside_quotes

    def _parse(self, record: str) -> Cells | None:
        assert self.header is not None
        cells = _split(record, self._delimiter)
        if not any(cells) or cells == self.header:
            return None
        if len(cells) < self._width or any(cells[len(self.header) :]):
            raise ValueError(f"it has {len(cells)} cells under {self._width} column names")
        return {
            name: cell if name in _TEXT_COLUMNS else self._value(cell)
            for name, cell in zip(self.header, cells, strict=False)
            if name and cell
        }

    def _look_for_header(self, line: str) -> None:
        if not line.strip() or self._passed_over > _TITLE_LINES:
            return
        if not any(self._take_header(line, delimiter, 1) for delimiter in _DELIMITERS):
            self._passed_over += 1

    def _take_header(self, line: str, delimiter: str, least_known: int) -> bool:
        try:
            names = _split(line, delimiter)
        except ValueError:
            return False
        tidied = (name.lower().replace(" ", "_") for name in names)
        names = [
            tidy if tidy in self._expected and tidy not in names else name
            for name, tidy in zip(names, tidied, strict=True)
        ]
        if len(names) < 2 or sum(name in self._expected for name in names) < least_known:
            return False
        self.header, self._delimiter = names, delimiter
        self._width = max(at for at, name in enumerate(names, 1) if name)
        return True

    def _value(self, cell: str) -> float | str:
        if cell.lower() in _WORDS:
            return _WORDS[cell.lower()]
        if "_" in cell or cell[0] == "[":  # Python's float() would take 1_000
            return cell
        text = _SPACES.sub("", cell if cell.isascii() else normalize("NFKC", cell)).replace("\u2212", "-")
        if grouped := _GROUPED.fullmatch(text):
            text = self._without_grouping(text, grouped["group"])
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            return cell
        if not grouped and ("," in text or "." in text):
            self._decimal_comma = "," in text
        return value

    def _without_grouping(self, text: str, mark: str) -> str:
        if text.count(mark) > 1 or ("," in text and "." in text):
            return text.replace(mark, "")
        # Ray's own files have commas between cells and points in numbers, whatever a text cell holds.
        if text.lstrip("+-").startswith("0") or (mark, self._delimiter) == (".", ","):
            return text
        # 1,234 or 1.234: the other cells tell which mark is the decimal one.
        decimal_comma = self._decimal_comma
        if decimal_comma is None:
            decimal_comma = mark == "," and self._delimiter == ";"
        return text if decimal_comma == (mark == ",") else text.replace(mark, "")


def _split(record: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(f"it is not valid CSV ({error})") from None
    return [cell.strip() for cell in cells]
