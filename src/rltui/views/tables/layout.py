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
REDUNDANT = 19  # A column of this priority or less never takes a gap that a more useful one is too wide for.
_LEAST_FILL = 12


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

    drawn: Callable[[Item, int], Cell] | None = None
    """Draws the cell for a width. Such a column grows from `narrowest` to `widest` if there is room."""
    narrowest: int = 0

    def cell_of(self, item: Item, width: int = 0) -> Cell:
        if self.drawn:
            return self.drawn(item, min(width or self.narrowest, self.widest))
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

    def width(column: Column[Item]) -> int:
        if column.drawn:
            return max(cell_len(column.title), column.narrowest)
        texts = (column.title, *(column.cell_of(item).text for item in rows))
        return min(max(map(cell_len, texts)), column.widest)

    return list(map(width, columns))


def least_width(column: Column[Any], natural: int) -> int:
    """Return the width below which a column is not worth showing."""
    return min(natural, _LEAST_FILL) if column.fills else natural


def fit(columns: Sequence[Column[Item]], widths: Sequence[int], room: int) -> list[tuple[Column[Item], int]]:
    """Return the columns that fit, with their widths."""
    given: dict[int, int] = {}
    left, crowded = room + GAP, False
    for at in sorted(range(len(columns)), key=lambda at: -columns[at].priority):
        width, priority = least_width(columns[at], widths[at]), columns[at].priority
        fits = width + GAP <= left and not (crowded and priority <= REDUNDANT)
        if width and (fits or priority >= ESSENTIAL):
            given[at] = width
            left -= width + GAP
        elif width and priority > REDUNDANT:
            crowded = True
    while left < 0 and given and max(given.values()) > 4:
        given[max(given, key=given.__getitem__)] -= 1
        left += 1
    # Text that is cut gets the spare room before a drawing does.
    wanted = {at: widths[at] for at in given if columns[at].fills}
    wanted |= {at: columns[at].widest for at in given if columns[at].drawn}
    for at, width in wanted.items():
        extra = max(min(width - given[at], left), 0)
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
        cells = ((*column.cell_of(item, width), column, width) for column, width in fitted)
        lines.append(gap.join(Text(aligned(s, w, c), style_of(tone, palette)) for s, tone, c, w in cells))
    for line in lines:
        line.rstrip()
    return lines


def exported(columns: Sequence[Column[Item]], items: Iterable[Item]) -> tuple[list[str], list[list[Any]]]:
    """Return a header and rows of raw values, without the columns that are only drawings."""
    kept = [column for column in columns if column.title and column.key != "trend"]
    return [column.title for column in kept], [[column.value(item) for column in kept] for item in items]
