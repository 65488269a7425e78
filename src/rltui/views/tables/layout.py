"""Fits a table's columns to a width. Nothing wraps: the columns of lowest priority are dropped."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from rltui.model import text
from rltui.views.palette import Palette

Item = TypeVar("Item")
Tone = Literal["", "muted", "good", "warning", "bad", "accent", "bold"]

GAP = 2
ESSENTIAL = 100  # A column of this priority may shrink, but is never dropped.


class Cell(NamedTuple):
    text: str
    tone: str | int = ""
    """A `Tone`, a Rich style, or an index into the palette's curve colours."""


@dataclass(frozen=True)
class Column(Generic[Item]):
    key: str
    title: str
    value: Callable[[Item], Any]
    """Returns the raw value, for sorting and export."""
    cell: Callable[[Item], Cell] | None = None
    numeric: bool = False
    priority: int = 50
    widest: int = 28
    keeps_end: bool = False
    """Whether a long cell is cut at its start, which suits a path."""
    fills: bool = False
    """Whether the column takes the remaining width."""

    shown: Callable[[Any], str] = text.setting
    tone: Tone = ""
    """Without `cell`, a value that is not None appears as `shown` formats it, in this tone."""

    def cell_of(self, item: Item) -> Cell:
        if self.cell:
            return self.cell(item)
        return plain_cell(None) if (value := self.value(item)) is None else Cell(self.shown(value), self.tone)


def plain_cell(value: Any) -> Cell:
    return Cell(text.MISSING, "muted") if value is None else Cell(text.setting(value))


def style_of(tone: str | int, palette: Palette) -> str:
    if isinstance(tone, int):
        return palette.curve(tone)
    return str(getattr(palette, tone, tone))


def natural_widths(columns: Sequence[Column[Item]], items: Iterable[Item]) -> list[int]:
    rows = list(items)
    texts = ([column.title, *(column.cell_of(item).text for item in rows)] for column in columns)
    return [min(max(map(cell_len, own)), column.widest) for column, own in zip(columns, texts, strict=True)]


def fit(columns: Sequence[Column[Item]], widths: Sequence[int], room: int) -> list[tuple[Column[Item], int]]:
    """Return the columns that fit, with their widths."""
    given: dict[int, int] = {}
    left = room + GAP
    for at in sorted(range(len(columns)), key=lambda at: -columns[at].priority):
        width = min(widths[at], 12) if columns[at].fills else widths[at]
        if width and (width + GAP <= left or columns[at].priority >= ESSENTIAL):
            given[at] = width
            left -= width + GAP
    while left < 0 and given and max(given.values()) > 4:
        given[max(given, key=given.__getitem__)] -= 1
        left += 1
    for at in given:
        if columns[at].fills and left > 0:
            extra = min(widths[at] - given[at], left)
            given[at], left = given[at] + extra, left - extra
    return [(columns[at], given[at]) for at in sorted(given)]


def aligned(content: str, width: int, column: Column[Any]) -> str:
    length = cell_len(content)
    if length <= width:
        return " " * (width - length) + content if column.numeric else content + " " * (width - length)
    if column.keeps_end:
        return "…" + set_cell_size(content[::-1], width - 1)[::-1]
    return set_cell_size(content, width - 1) + "…"


def sorted_by(items: Iterable[Item], column: Column[Item], *, descending: bool) -> list[Item]:
    """Sort by a column. Missing and non-finite values go last in both directions, and ties keep order."""
    numbers, words, missing = [], [], []
    for item in items:
        value = column.value(item)
        if isinstance(value, (int, float)) and -math.inf < value < math.inf:
            numbers.append((value, item))
        elif value is None or isinstance(value, float):
            missing.append(item)
        else:
            words.append((str(value), item))
    by_value = partial(sorted, key=itemgetter(0), reverse=descending)
    return [item for _, item in (*by_value(numbers), *by_value(words))] + missing


def table_lines(
    columns: Sequence[Column[Item]], items: Sequence[Item], room: int, palette: Palette
) -> list[Text]:
    fitted = fit(columns, natural_widths(columns, items), room)
    gap = Text(" " * GAP)
    lines = [gap.join(Text(aligned(c.title, width, c), "bold") for c, width in fitted)]
    for item in items:
        cells = ((*column.cell_of(item), column, width) for column, width in fitted)
        lines.append(gap.join(Text(aligned(s, w, c), style_of(tone, palette)) for s, tone, c, w in cells))
    for line in lines:
        line.rstrip()
    return lines


def exported(columns: Sequence[Column[Item]], items: Iterable[Item]) -> tuple[list[str], list[list[Any]]]:
    """Return a header and rows of raw values, without the columns that are only drawings."""
    kept = [column for column in columns if column.title and column.key != "trend"]
    return [column.title for column in kept], [[column.value(item) for column in kept] for item in items]
