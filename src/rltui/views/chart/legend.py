"""The lines under a chart that name its curves and give their values."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from rltui.model.text import printable
from rltui.views.chart.spec import Curve
from rltui.views.palette import Palette

POINT_SYMBOLS = "●○■□▲△"

_GAP = 2
_SHORTEST_LABEL = 10


class LegendEntry(NamedTuple):
    sample: str
    colour: str
    label: str
    value: str


def keys_of(curves: Sequence[Curve]) -> list[str]:
    """Return what identifies each curve without colour: a scatter's symbol, or a letter at a line's end."""
    lines = sum(not curve.scatter for curve in curves)
    letters, symbols = iter(ascii_lowercase if lines > 1 else ""), iter(POINT_SYMBOLS)
    return [c.symbol or next(symbols, POINT_SYMBOLS[0]) if c.scatter else next(letters, "") for c in curves]


def has_room(entries: Sequence[LegendEntry], value_width: int, size: tuple[int, int]) -> bool:
    """Return whether a legend of this size names every curve."""
    return _grid(entries, value_width, *size)[0] * size[1] >= len(entries)


def legend_height(entries: Sequence[LegendEntry], value_width: int, width: int, max_rows: int) -> int:
    """Return the legend's height. It ignores the values, so the plot stays still while the cursor moves."""
    across, _ = _grid(entries, value_width, width, max_rows)
    return min(-(-len(entries) // across), max_rows)


def legend(
    entries: Sequence[LegendEntry],
    value_width: int,
    notes: Sequence[str],
    size: tuple[int, int],
    palette: Palette,
) -> list[Text]:
    """Return the entries in aligned columns, followed by as many notes as fit."""
    width, height = size
    if not height:
        return []
    across, label_width = _grid(entries, value_width, width, height)
    shown = entries[: across * height]
    lines = [Text(no_wrap=True) for _ in range(height)]
    for at, entry in enumerate(shown):
        label = Text(shortened(printable(entry.label), label_width))
        if height > 1:
            label.align("left", label_width)
        value = (f" {entry.value}".ljust(value_width + 1) if value_width else "", "bold")
        lines[at // across] += Text.assemble((entry.sample, entry.colour), " ", label, value, " " * _GAP)
    lines[-1].rstrip()
    if hidden := len(entries) - len(shown):
        notes = [f"+{hidden}", *notes]
    fitting = ""
    for note in notes:
        if lines[-1].cell_len + cell_len(fitting + note) + _GAP <= width:
            fitting += " " * _GAP + note
    lines[-1].append(" " * (width - lines[-1].cell_len - cell_len(fitting)) + fitting, palette.muted)
    return lines


def shortened(label: str, width: int) -> str:
    """Cut a long label in the middle, since names of trials and metrics differ at their ends."""
    if cell_len(label) <= width:
        return label
    head, tail = label[: width // 2], label[len(label) - (width - 1) // 2 :]
    while head and cell_len(f"{head}…{tail}") > width:
        head, tail = head[:-1], tail[1:]
    return f"{head}…{tail}"


def _grid(entries: Sequence[LegendEntry], value_width: int, width: int, height: int) -> tuple[int, int]:
    """Return how many entries go side by side, and the width for each label."""
    longest = max(cell_len(printable(entry.label)) for entry in entries)
    fixed = max(len(entry.sample) for entry in entries) + 1 + (value_width and value_width + 1) + _GAP
    whole, cut = ((width + _GAP) // (fixed + label) for label in (longest, min(longest, _SHORTEST_LABEL)))
    across = max(whole, min(cut, -(-len(entries) // max(height, 1))), 1)
    if across * height < len(entries):  # keep room to count those left out
        width -= len(f"  +{len(entries)}")
        across = max((width + _GAP) // (fixed + min(longest, _SHORTEST_LABEL)), 1)
    return across, max(min(longest, (width + _GAP) // across - fixed), 1)
