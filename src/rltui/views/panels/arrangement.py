"""Divides the dashboard's room between the panel and the charts, so that more room gives more charts."""

from typing import NamedTuple

_MAIN_WIDTH, _SMALL_WIDTH, _TIGHT_WIDTH = 42, 36, 24
"""The fewest columns for the main chart, for another one, and for any chart when one is pinned."""
_SMALL_HEIGHT, _TIGHT_HEIGHT = 9, 7
"""The lines that a small chart usually has, and the fewest with which it still has axes."""
_MOST_COLUMNS = 3


class Arrangement(NamedTuple):
    """The panel is at the left, and the main chart beside it. Any columns of small charts follow."""

    panel_width: int
    under_panel: int = 0
    under_main: int = 0
    columns: tuple[int, ...] = ()
    """The number of charts in each further column."""
    column_width: int = 0


def panel_width(width: int, pinned: int) -> int:
    if pinned and width < 2 * _SMALL_WIDTH + _MAIN_WIDTH:
        return max(width * 3 // 8, min(width // 2, 30))
    return min(max(width // 4 + 4, min(width * 9 // 20, 41)), 56)


def arrange(width: int, height: int, panel_height: int, charts: int, pinned: int) -> Arrangement:
    """Place as many of the small `charts` as fit. The `pinned` ones come first, and need less room."""
    left = panel_width(width, pinned)
    under_panel = min(_stacked(height - panel_height), charts)
    room, rows = width - left, _stacked(height)
    across = min(max(room - max(_MAIN_WIDTH, width // 3), 0) // _SMALL_WIDTH, _MOST_COLUMNS)
    if pinned > under_panel + across * rows:
        rows = height // _TIGHT_HEIGHT
        needed = -(-(pinned - under_panel) // max(rows, 1))
        across = max(across, min(needed, room // _TIGHT_WIDTH - 1))
    beside = min(charts - under_panel, across * rows)
    across = -(-beside // rows) if beside else 0
    columns = tuple((beside + at) // across for at in range(across))
    # The main chart keeps at least twice the height of those under it.
    under_main = min(charts - under_panel - beside, height >= 3 * _SMALL_HEIGHT)
    # Beyond their usual widths, the main chart grows three times as fast as a column does.
    spare = room - _MAIN_WIDTH - across * _SMALL_WIDTH
    column_width = _SMALL_WIDTH + spare // (across + 3) if spare >= 0 else room // (across + 1)
    return Arrangement(left, under_panel, under_main, columns, column_width)


def _stacked(height: int) -> int:
    return max(height // _SMALL_HEIGHT, height >= _TIGHT_HEIGHT)
