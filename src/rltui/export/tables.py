"""Writes CSV, Markdown and JSON. Users' text is escaped, so it cannot become a formula or markup."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from rltui.model.text import number, printable

_FORMULA_START = ("=", "+", "-", "@")
# Numbers as tables show them: -3, +1.5e-3, -12.3k, -4%.
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?[kMG%]?|inf)", re.ASCII)
# An underscore inside a word does not start emphasis, so names such as `num_epochs` need no escape.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table as CSV. Numbers keep every digit; None and NaN become empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(csv_cell, header))
    writer.writerows(map(csv_cell, row) for row in rows)
    return text.getvalue()


def csv_cell(value: object) -> str:
    """Return a cell's text, with a leading apostrophe if a spreadsheet would run it as a formula."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value))
    text = _text(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_START) and not _NUMBER.fullmatch(text) else text


def markdown_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table that also lines up as plain text. Columns of numbers align right."""
    from rich.cells import cell_len

    table = [[markdown_escaped(cell_text(value)) for value in row] for row in (header, *rows)]
    columns = list(zip(*table, strict=True))
    widths = [max(3, *map(cell_len, column)) for column in columns]
    numeric = [holds_numbers(column[1:]) for column in columns]
    rule = [(":" if right else "-").rjust(width, "-") for width, right in zip(widths, numeric, strict=True)]
    table.insert(1, rule)

    def padded(cell: str, width: int, right: bool) -> str:
        room = " " * (width - cell_len(cell))
        return room + cell if right else cell + room

    return "".join(f"| {' | '.join(map(padded, row, widths, numeric))} |\n" for row in table)


def markdown_escaped(text: str) -> str:
    """Return text that Markdown shows as it is, within a line."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def strict_json(value: object, *, indent: int | None = None) -> str:
    """Return JSON that any parser accepts: NaN and the infinities become null."""
    return json.dumps(_plain(value), allow_nan=False, indent=indent)


def _plain(value: object) -> object:
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(inner) for inner in value]
    if hasattr(value, "tolist"):  # numpy's scalars and arrays, and array.array
        return _plain(value.tolist())
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _text(value: object) -> str:
    if isinstance(value, (dict, list, tuple)):
        return strict_json(value)
    return "" if value is None else printable(str(value.value if isinstance(value, Enum) else value))


def cell_text(value: object) -> str:
    """Return a value as a table for people shows it, with numbers rounded."""
    if isinstance(value, list) and any(isinstance(part, float) for part in value):
        return ", ".join(cell_text(part) or number(None) for part in value)
    return number(value) if isinstance(value, float) else _text(value)


def holds_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell not in ("", "NaN", number(None))]
    return bool(filled) and all(map(_NUMBER.fullmatch, filled))
