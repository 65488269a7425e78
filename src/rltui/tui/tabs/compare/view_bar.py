"""The line of sub-tabs that names Compare's views."""

from collections.abc import Awaitable, Callable, Mapping

from rich.text import Text
from textual import events
from textual.strip import Strip

from rltui.tui.actions import key_for
from rltui.tui.themes import palette_of
from rltui.tui.widgets.errors import Guarded
from rltui.tui.widgets.lines import strip_of


class ViewBar(Guarded):
    DEFAULT_CSS = "ViewBar { height: 1; }"

    def __init__(self, open_view: Callable[[str], Awaitable[None]]) -> None:
        super().__init__()
        self._open_view = open_view
        self._titles: Mapping[str, str] = {}
        self._current = ""

    def show(self, titles: Mapping[str, str], current: str) -> None:
        if (list(titles.items()), current) != (list(self._titles.items()), self._current):
            self._titles, self._current = titles, current
            self.refresh()

    def render_line(self, y: int) -> Strip:
        palette, line = palette_of(self.app), Text(" ")
        for name, title in self._in_sight().items():
            is_current = name == self._current
            label = f"[{title}]" if is_current else f" {title} "  # the brackets show without colour
            line.append(label, f"bold {palette.accent}" if is_current else palette.muted)
        hint = Text.assemble("  ", (key_for("view"), f"bold {palette.accent}"), (" next", palette.muted))
        if line.cell_len + hint.cell_len <= self.size.width:
            line += hint
        return strip_of(line, self, self.size.width)

    async def on_click(self, event: events.Click) -> None:
        edge = 1
        for name, title in self._in_sight().items():
            edge += len(title) + 2
            if event.x < edge:
                await self._open_view(name)
                return

    def _in_sight(self) -> dict[str, str]:
        """Return the titles to draw. A narrow screen drops the first ones to show the current one."""
        names = list(self._titles)
        upto = names[: names.index(self._current) + 1] if self._current in names else []
        while len(upto) > 1 and 1 + sum(len(self._titles[name]) + 2 for name in upto) > self.size.width:
            names, upto = names[1:], upto[1:]
        return {name: self._titles[name] for name in names}
