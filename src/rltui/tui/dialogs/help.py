"""The help: every key in use, in sentences if they fit on the screen, and otherwise in a few words."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from rich.text import Text

from rltui.model.text import printable
from rltui.tui.actions import ACTION_OF_KEY, SECTIONS, TABS, key_for, keys_of, shown_keys
from rltui.tui.dialogs.base import Typed, key_of
from rltui.tui.dialogs.text import TextDialog
from rltui.tui.widgets.lines import set_titles, wrap
from rltui.userdata.config import UserConfig
from rltui.userdata.files import config_path
from rltui.views.palette import Palette

BRIEFLY = {
    "choose": "open, or export",
    "best": "best of all trials",
    "leader_best": "best of the leader",
    "all_trials": "all trials, or one",
    "copy": "copy its path",
    "copy_config": "copy the config",
    "evaluate": "evaluate (runs code)",
    "race": "race several",
    "versus": "play one another",
    "follow": "evaluate as it saves",
    "watch": "watch an episode",
    "evaluation_settings": "how to evaluate",
    "metric": "rank by a metric",
    "filter": "filter or search",
    "sort reverse": "sort, reverse",
    "columns": "choose columns",
    "columns_left columns_right": "scroll sideways",
    "mark": "mark or pin",
    "unmark": "clear the marks",
    "note": "write a note",
    "next_failure": "next failure",
    "save": "save to a file",
    "smoother rougher raw": "smoothing",
    "axis": "x axis",
    "log_scale": "log scale",
    "left right": "value cursor",
    "zoom_in zoom_out": "zoom in, out",
    "pan_left pan_right": "pan",
    "view": "view in Compare",
    "budget": "training budget",
    "up down": "up, down",
    "page_up": "a page up",
    "page_down": "a page down",
    "first last": "first, last row",
    "next_pane": "next pane",
    "enlarge": "enlarge the pane",
    " ".join(TABS): "go to a tab",
    "back": "back",
    "reload": "reread the files",
    "theme": "dark or light",
    "palette": "find any action",
    "help quit": "help, quit",
}
"""A few words for each action, or for several that share a line."""
_LEGEND = "★ best  ● marked  ◆ checkpoint  ↺ restart  ↳ continued  ⇄ PBT exploit"
_GAP = 2

_Rows = dict[str, list[tuple[str, str]]]  # Each section's keys with their descriptions.


class HelpDialog(TextDialog):
    """`helps` has a sentence for each action to list."""

    def __init__(self, helps: Mapping[str, str], config: UserConfig, palette: Palette) -> None:
        super().__init__("Keys", lambda width, _: self._lines(width), classes="wide")
        self._box.styles.max_height, self._box.styles.max_width = "100%", 150
        self._helps = helps
        self._config = config
        self._palette = palette

    @property
    def max_lines(self) -> int:
        return max(self.app.size.height - 2, 1)

    async def handle(self, event: Typed) -> None:
        await (self.close() if ACTION_OF_KEY.get(key_of(event)) == "help" else super().handle(event))

    def _lines(self, width: int) -> Sequence[Text]:
        palette = self._palette

        def wrapped(words: str, style: str) -> list[Text]:
            return [Text.assemble((line.plain, style)) for line in wrap(self, words, width)]

        above = [line for message in self._config.messages for line in wrapped(message, palette.warning)]
        above += [Text()] if above else []
        where = f"Keys, theme and defaults: {printable(_short_path(config_path()))}"
        below = [Text(), *wrapped(f"{_LEGEND}\n{where}", palette.muted)]
        room = self.max_lines - len(below)
        sentences, brief = _sentences(self._helps), _brief(self._helps)
        layouts = [(sentences, 1), (sentences, 2), (brief, 3), (brief, 2), (brief, 1)]
        grids = [grid for rows, count in layouts if (grid := _grid(rows, count, width, palette))]
        grid = next((grid for grid in grids if len(grid) <= room), min(grids, key=len))
        lines = [*above, *grid, *below]
        scrolling = f"{key_for('up')}{key_for('down')} scroll · " if len(lines) > self.max_lines else ""
        set_titles(self._box, self._title, f"{scrolling}Esc close")
        return lines


def _sentences(helps: Mapping[str, str]) -> _Rows:
    return {
        title: [(shown_keys(a.id), helps[a.id]) for a in actions if a.id in helps and keys_of(a.id)]
        for title, actions in SECTIONS.items()
    }


def _brief(helps: Mapping[str, str]) -> _Rows:
    def rows(section: Sequence[str]) -> Iterator[tuple[str, str]]:
        for ids, words in BRIEFLY.items():
            if keys := [key_for(id) for id in ids.split() if id in section and id in helps and keys_of(id)]:
                yield " ".join(keys) if len(keys) <= 3 else f"{keys[0]}…{keys[-1]}", words

    return {title: list(rows([action.id for action in actions])) for title, actions in SECTIONS.items()}


def _grid(sections: _Rows, count: int, width: int, palette: Palette) -> list[Text]:
    """Lay the sections out in columns. Return nothing if several columns are too wide."""
    groups: list[_Rows] = [{} for _ in range(count)]
    for title, rows in sections.items():
        min(groups, key=lambda group: sum(len(own) + 2 for own in group.values()))[title] = rows
    columns = [_column(group, palette) for group in groups]
    widths = [max(line.cell_len for line in column) for column in columns]
    if count == 1:
        return columns[0]
    if (gap := min((width - sum(widths)) // (count - 1), 16)) < _GAP:
        return []
    lines = []
    for cells in zip_longest(*columns, fillvalue=Text()):
        padded = (cell + " " * (wide - cell.cell_len) for cell, wide in zip(cells, widths, strict=True))
        lines.append(Text(" " * gap).join(padded))
    return lines


def _column(sections: _Rows, palette: Palette) -> list[Text]:
    wide = max((len(keys) for rows in sections.values() for keys, _ in rows), default=0)
    lines = []
    for title, rows in sections.items():
        lines += [Text(), Text.assemble((title, "bold"))]
        lines += [Text.assemble((f"{keys:>{wide}}", f"bold {palette.accent}"), "  ", to) for keys, to in rows]
    return lines[1:]


def _short_path(path: Path) -> str:
    home = os.path.expanduser("~")
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)
