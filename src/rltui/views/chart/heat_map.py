"""Draws the trials' values by two parameters. Each cell has its number, so it reads without colour."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

from rich.cells import cell_len
from rich.text import Text

from rltui.analysis.compare.conditions import applicable
from rltui.analysis.compare.grid import GridCell, ParameterGrid, parameter_grid
from rltui.analysis.compare.seeds import Seed
from rltui.analysis.ranking.parameters import short_names
from rltui.model import text
from rltui.views.chart.legend import shortened
from rltui.views.glyphs import level
from rltui.views.palette import Palette
from rltui.views.panels.comparison import Comparison

Pair = tuple[str, str]  # The parameters across and down.

_MOST_PARAMETERS = 8
_LABEL_WIDTH = 11
_CELL_WIDTHS = (9, 40)
_TALLEST_CELL = 12
_KEY_STEPS = 7
_HEADER_ROWS, _KEY_ROWS = 3, 1


def parameter_pairs(comparison: Comparison) -> list[Pair]:
    """Return the pairs of parameters to map, those of the most important ones first."""
    names = list(comparison.parameter_charts)[:_MOST_PARAMETERS]
    return sorted(combinations(names, 2), key=lambda pair: names.index(pair[1]))


def heat_map(comparison: Comparison, pair: Pair, width: int, height: int, palette: Palette) -> list[Text]:
    """Return the lines of a map that fills this size, with a key under it."""
    grid = _grid(comparison, pair, width, height)
    if not grid.cells:
        return [Text("No trial with a value uses both parameters.", palette.muted)]
    names = short_names(list(comparison.parameter_charts))
    rows, columns = grid.down.labels, grid.across.labels
    longest = max(cell_len(part) for own in rows for part in [*_parts(own), names[pair[1]]])
    left = min(longest, max(width // 4, _LABEL_WIDTH - 1)) + 1
    wide = max(min((width - left) // len(columns), _CELL_WIDTHS[1]), 2)
    headings = [own for own in zip(*([*_parts(label), ""][:2] for label in columns), strict=True) if any(own)]
    tall = max(min((height - 1 - len(headings) - _KEY_ROWS) // len(rows), _TALLEST_CELL), 1)

    def margin(label: str, style: str) -> Text:
        label = shortened(label, left - 1)
        return Text.assemble((f"{' ' * (left - 1 - cell_len(label))}{label} ", style))

    lines = [margin("", "") + Text(_centred(names[pair[0]], wide * len(columns)), "bold")]
    for heading in headings:
        corner = margin(names[pair[1]] if heading is headings[-1] else "", "bold")
        lines.append(corner.append("".join(_centred(part, wide) for part in heading), palette.muted))
    standing = _standings(grid, comparison)
    above = (tall - 1) // 2
    for row in reversed(range(len(rows))):
        for at in range(-above, tall - above):
            line = margin(_part(_parts(rows[row]), at), palette.muted)
            for column in range(len(columns)):
                cell = grid.cells.get((column, row))
                line.append_text(_cell_line(cell, standing.get((column, row)), at, wide, palette))
            lines.append(line)
    return [*lines, _key(grid, width, palette)]


def heat_map_rows(
    comparison: Comparison, pair: Pair, width: int, height: int
) -> tuple[list[str], list[list[object]]]:
    """Return a header, and a row for each cell of the map of this size."""
    across, down, cells = _grid(comparison, pair, width, height)
    rows: list[list[object]] = [
        [
            " to ".join(across.labels[column]),
            " to ".join(down.labels[row]),
            cell.value,
            cell.trials,
            cell.counted,
            cell.reached,
        ]
        for (column, row), cell in sorted(cells.items())
    ]
    return [*pair, "value", "trials", "counted", "reached"], rows


@lru_cache(maxsize=8)
def _grid(comparison: Comparison, pair: Pair, width: int, height: int) -> ParameterGrid:
    most = max((width - _LABEL_WIDTH) // _CELL_WIDTHS[0], 2), max((height - _HEADER_ROWS - _KEY_ROWS) // 2, 2)
    seeds, applies = _scored(comparison)
    own = [seed for seed, *used in zip(seeds, applies[pair[0]], applies[pair[1]], strict=True) if all(used)]
    return parameter_grid(own, pair, most)


@lru_cache(maxsize=1)
def _scored(comparison: Comparison) -> tuple[list[Seed], dict[str, list[bool]]]:
    seeds = [seed for group in comparison.groups for seed in group.seeds if seed.value is not None]
    return seeds, applicable(seeds)


def _standings(grid: ParameterGrid, comparison: Comparison) -> dict[tuple[int, int], float]:
    """Rank the cells that got furthest, from 0 for the worst to 1 for the best. The others trained less."""
    furthest = max(cell.reached for cell in grid.cells.values())
    keys = {at: comparison.ranking.goodness(c.value) for at, c in grid.cells.items() if c.reached == furthest}
    order = sorted(set(keys.values()))
    if len(order) == 1:
        return dict.fromkeys(keys, 1.0 if len(keys) < len(grid.cells) else 0.5)
    return {at: order.index(key) / (len(order) - 1) for at, key in keys.items()}


def _cell_line(cell: GridCell | None, standing: float | None, at: int, width: int, palette: Palette) -> Text:
    if cell is None:
        return Text(_centred("·" if at == 0 else "", width), palette.muted)
    sign = "" if standing is None else "★ " if standing == 1 else f"{level(standing)} "
    value = sign + text.number(cell.value)
    value = value if cell_len(value) < width else f"{sign}{cell.value:.2g}"
    below = f"{cell.trials} stopped" if cell.stopped else text.plural(cell.trials, "trial")
    below = f"{cell.counted} of {cell.trials}" if cell.counted < cell.trials and not cell.stopped else below
    below = below if len(below) < width else "stopped" if cell.stopped else f"n={cell.counted}"
    content = _centred(_part([value, below], at), width)
    if standing is None:
        return Text(content, palette.muted)
    return Text(content, f"{'bold ' if at == 0 else ''}{_shade(standing, palette)}".strip())


def _key(grid: ParameterGrid, width: int, palette: Palette) -> Text:
    key = Text("worse ", palette.muted)
    for share in (at / (_KEY_STEPS - 1) for at in range(_KEY_STEPS)):
        key.append(f"{level(share)} ", _shade(share, palette))
    key.append(" better  ★ best")
    placed = sum(cell.trials for cell in grid.cells.values())
    left_out = len(grid.across.places) - placed
    note = f"  {left_out} do not fit" if left_out else "  · no trial"
    if left_out or len(grid.cells) < len(grid.across.labels) * len(grid.down.labels):
        key.append(note)
    key.align("right", width)
    return key


def _shade(standing: float, palette: Palette) -> str:
    if palette.few_colours or palette.colourless or not palette.shades:  # in grey, worst and best look alike
        return ""
    return f"on {palette.shades[round(standing * (len(palette.shades) - 1))]}"


def _parts(label: Sequence[str]) -> list[str]:
    return [label[0], *(f"to {end}" for end in label[1:])]


def _part(parts: Sequence[str], at: int) -> str:
    return parts[at] if 0 <= at < len(parts) else ""


def _centred(content: str, width: int) -> str:
    content = shortened(content, width)
    spare = width - cell_len(content)
    return " " * (spare // 2) + content + " " * (spare - spare // 2)
