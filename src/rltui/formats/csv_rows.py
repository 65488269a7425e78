"""Parse CSV line by line, as Ray writes it and as spreadsheets save it."""

import importlib.util
import re
from collections.abc import Collection
from functools import cache
from types import ModuleType
from unicodedata import normalize

from rltui.formats.growing import LINE_LIMIT

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_TEXT_COLUMNS = frozenset({"trial_id", "experiment_tag", "node_ip", "hostname", "checkpoint_dir_name"})
_BOOLEANS = {"true": 1.0, "false": 0.0}
_DECIMAL = re.compile(r"[-+]?\d+([.,])\d+")
# At most two separators, because an IP address has three.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ '.,])\d{3}(?:\1\d{3})?(?:(?!\1)[.,]\d+)?")

Cells = dict[str, float | str]


class CsvRows:
    """The header is the first line that holds one of the expected names; a title may come before it."""

    def __init__(self, expected: Collection[str]) -> None:
        self._expected = expected
        self._header: list[str] = []
        self._width = 0  # The number of columns up to the last one that has a name.
        self._delimiter = ","
        self._open_record: list[str] = []
        self._skipped_lines = 0

    @property
    def lacks_header(self) -> bool:
        return not self._header and self._skipped_lines > 0

    @property
    def inside_quotes(self) -> bool:
        return bool(self._open_record)

    def feed(self, line: str) -> Cells | None:
        """Return the record that this line completes, if any. Raise ValueError if it is damaged."""
        if not self._header:
            if line.strip() and self._skipped_lines <= _TITLE_LINES:
                self._skipped_lines += not any(self._take_header(line, mark, 1) for mark in _DELIMITERS)
            return None
        stays_open = self._leaves_quote_open(line)
        self._open_record.append(line)
        if stays_open:
            return None
        record, self._open_record = "\n".join(self._open_record), []
        # Concatenated files have a header each, and their columns may differ.
        if any(name in record for name in self._expected) and self._take_header(record, self._delimiter, 2):
            return None
        return self._parse(record)

    def would_complete(self, line: str) -> bool:
        """Return whether feeding this line would complete a valid record."""
        if not self._header or self._leaves_quote_open(line):
            return False
        try:
            self._parse("\n".join([*self._open_record, line]))
        except ValueError:
            return False
        return True

    def _leaves_quote_open(self, line: str) -> bool:
        # An odd number of quotes opens or closes a cell that spans lines.
        return (line.count('"') % 2 == 1) != self.inside_quotes

    def _parse(self, record: str) -> Cells | None:
        cells = _split(record, self._delimiter)
        if not any(cells) or cells == self._header:
            return None
        if len(cells) < self._width or any(cells[len(self._header) :]):
            raise ValueError(f"it has {len(cells)} cells under {self._width} column names")
        marks = None if self._delimiter == "," else _decimal_marks(cells)
        return {
            name: cell if name in _TEXT_COLUMNS else _value(cell, marks)
            for name, cell in zip(self._header, cells, strict=False)
            if name and cell
        }

    def _take_header(self, line: str, delimiter: str, minimum_known: int) -> bool:
        """Use the line as the header if it holds enough expected names. Return whether it does."""
        try:
            names = _split(line, delimiter)
        except ValueError:
            return False
        tidied = (name.lower().replace(" ", "_") for name in names)
        names = [
            tidy if tidy in self._expected and tidy not in names else name
            for name, tidy in zip(names, tidied, strict=True)
        ]
        if len(names) < 2 or sum(name in self._expected for name in names) < minimum_known:
            return False
        self._header, self._delimiter = names, delimiter
        self._width = max(at for at, name in enumerate(names, 1) if name)
        return True


def _decimal_marks(cells: list[str]) -> set[str]:
    """Return the marks in those cells that can only be decimals, such as 0,5 but not 4,000."""
    decimals = (_DECIMAL.fullmatch(cell) for cell in cells if not _GROUPED.fullmatch(cell))
    return {found[1] for found in decimals if found}


def _value(cell: str, marks: set[str] | None) -> float | str:
    """Return a cell's number, or its text. `marks` is None in a comma file, whose numbers hold no commas."""
    number = cell if cell.isascii() else normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    if marks is not None:
        # 4.000 is four thousand beside 0,5, and four otherwise.
        grouped = _GROUPED.fullmatch(number)
        if grouped and (marks == {".", ","} - {grouped[1]} or not _DECIMAL.fullmatch(number)):
            number = number.replace(grouped[1], "")
        number = number.replace(",", ".")
    try:
        return cell if "_" in cell else float(number)  # float() accepts 1_000
    except ValueError:
        return _BOOLEANS.get(cell.lower(), cell)


def _split(record: str, delimiter: str) -> list[str]:
    csv = _private_csv()
    try:
        cells = next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [""])
    except csv.Error as error:
        raise ValueError(f"it is not valid CSV ({error})") from None
    return [cell.strip() for cell in cells]


@cache
def _private_csv() -> ModuleType:
    """Return our own instance of Python's CSV parser.

    RLlib's list cells can exceed the default size limit, and `csv.field_size_limit` would change that
    limit for the whole program.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(LINE_LIMIT)
    return module
