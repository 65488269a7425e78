"""The table widget. It formats only the rows on screen, so drawing is as fast for any number of rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from rltui.tui.actions import bindings, key_for
from rltui.tui.themes import palette_of
from rltui.tui.widgets.errors import Guarded
from rltui.tui.widgets.lines import strip_of, wrap
from rltui.views.palette import Palette
from rltui.views.tables import layout
from rltui.views.tables.layout import GAP, Cell, Column, Item
from rltui.views.tables.sideways import ColumnWindow, out_of_sight

_Filter = Callable[[Any], bool] | None

_CORNERS = 9  # What the corners, and the spaces around two labels, take of a border.


class RowTable(ScrollView, Guarded, Generic[Item], can_focus=True, inherit_bindings=False):
    """Once the user has moved the cursor it follows its item; until then it stays on the first row.

    If some columns do not fit, its border says how many, and it scrolls sideways to them.
    """

    BINDINGS = bindings("columns_left columns_right")
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-table--cursor"}

    def __init__(
        self,
        key: Callable[[Item], Hashable],
        *,
        id: str | None = None,
        classes: str = "pane",
        header: bool = True,
        auto_height: bool = False,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.items: Sequence[Item] = ()
        self.columns: Sequence[Column[Item]] = ()
        self.cursor = 0
        self.order: tuple[str, bool] = ("", False)
        """The key of the column to sort by, and whether descending. An empty key keeps the given order."""
        self.given_order: tuple[str, bool] = ("", False)
        """The column and direction that the given items are sorted by, for the arrow in the header."""
        self.empty = ""  # The text to show when there are no rows.
        self.min_rows = 1  # With `auto_height`, the table keeps room for this many rows.
        self.signs: Callable[[Item], Sequence[Cell]] = lambda _: ()
        """Returns the one-cell symbols in front of a row. Every row must have the same number."""
        self.on_move: Callable[[], None] = lambda: None
        self.on_sort: Callable[[], None] = lambda: None
        self._key = key
        self._header = int(header)
        self._auto_height = auto_height
        self._given: Sequence[Item] = ()
        self._sorted: Sequence[Item] = ()
        self._only: _Filter = None
        self._sorted_as = (self.order, True)
        self._followed: Hashable | None = None
        self._widths: dict[str, int] = {}
        self._fitted: ColumnWindow[Item] | None = None
        self._sideways = 0
        self._base_styles = (Style(), Style())

    @property
    def item(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def visible_items(self) -> Sequence[Item]:
        top = self.scroll_offset.y
        return self.items[top : top + (self.size.height or 30)]

    def show(self, columns: Sequence[Column[Item]], items: Sequence[Item], only: _Filter = None) -> None:
        """Show the items that `only` accepts. It applies after sorting, so a new filter needs no new sort."""
        if [column.title for column in columns] != [column.title for column in self.columns]:
            self._widths.clear()
        self.columns, self._only = columns, only
        self._sort(items)
        self.items = self._sorted if only is None else list(filter(only, self._sorted))
        if self._followed is None:
            self.cursor = 0
        elif self.cursor >= len(self.items) or self._key(self.items[self.cursor]) != self._followed:
            found = self._index_of(self._followed)
            self.cursor = min(self.cursor, max(len(self.items) - 1, 0)) if found is None else found
            self._reveal()
            self.call_after_refresh(self._reveal)  # the scrollable height may only now be changing
        if self._auto_height:
            rows = max(len(self.items), self.min_rows) + self._header
            self.styles.height = rows + self.styles.gutter.height
        self.virtual_size = Size(1, len(self.items) + self._header)
        self.redraw()

    def _sort(self, items: Sequence[Item]) -> None:
        key, descending = self.order
        column = next((column for column in self.columns if column.key == key), None)
        if items is not self._given or (self.order, column is None) != self._sorted_as:
            self._sorted = items if column is None else layout.sorted_by(items, column, descending=descending)
            self._given, self._sorted_as = items, (self.order, column is None)

    def redraw(self) -> None:
        self._fitted = None
        self.refresh()

    @property
    def follows_an_item(self) -> bool:
        return self._followed is not None

    @property
    def lost_its_item(self) -> bool:
        """Whether the item that the user chose has left the table, so that the cursor is on another."""
        return self._followed is not None and (self.item is None or self._key(self.item) != self._followed)

    def follow(self, key: Hashable | None) -> None:
        """Keep the cursor on the item with this key, or on the first row if the key is None."""
        self._followed = key
        self.cursor = (None if key is None else self._index_of(key)) or 0
        self._reveal()
        self.call_after_refresh(self._reveal)
        self.refresh()

    def reset(self, key: Hashable | None = None) -> None:
        """Go back to the given order at the next `show`, with the cursor on this item or the first."""
        self.order = ("", False)
        self.follow(key)

    def sort(self, key: str, descending: bool) -> None:
        self.order = ("", False) if (key, descending) == self.given_order else (key, descending)
        self.show(self.columns, self._given, self._only)
        self.on_sort()

    def sort_by(self, column: Column[Item]) -> None:
        """Sort by a column, numbers largest first. Sorting by the same column again reverses the order."""
        key, descending = self._shown_order
        first = self.given_order[1] if column.key == self.given_order[0] else column.numeric
        self.sort(column.key, not descending if column.key == key else first)

    def reverse(self) -> None:
        key, descending = self._shown_order
        self.sort(key or self.columns[0].key, not descending)

    def move(self, rows: int) -> None:
        if self.items:
            before, self.cursor = self.cursor, min(max(self.cursor + rows, 0), len(self.items) - 1)
            self._followed = self._key(self.items[self.cursor])
            self._reveal()
            for row in (before, self.cursor):
                self.refresh_line(row + self._header)
            self.on_move()

    def in_sight(self, key: str) -> bool:
        """Return whether the column with this key is on screen."""
        return key in self._window.keys

    def action_columns_left(self) -> None:
        self._scroll_sideways(self._window.page(-1))

    def action_columns_right(self) -> None:
        self._scroll_sideways(self._window.page(1))

    def on_mouse_scroll_left(self) -> None:
        self._scroll_sideways(self._window.offset - 1)

    def on_mouse_scroll_right(self) -> None:
        self._scroll_sideways(self._window.offset + 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        if event.shift:  # many terminals have no horizontal wheel
            self.on_mouse_scroll_left()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        if event.shift:
            self.on_mouse_scroll_right()

    def _scroll_sideways(self, offset: int) -> None:
        self._sideways = offset
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()
        self._reveal()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._fitted = None

    async def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is None or not self.items:
            return
        if place.y < self._header:
            edge = self._gutter
            for column, width in self._window.fitted:
                edge += width + GAP
                if place.x < edge:
                    self.sort_by(column)
                    return
        elif (row := place.y - self._header + self.scroll_offset.y) < len(self.items):
            self.move(row - self.cursor)
            if event.chain > 1 or not self.can_focus:
                self.app.simulate_key("enter")

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual recomputes these styles on each access, so get them once for all lines.
        if self.is_attached:  # the backdrop of a dialog may draw a table that has just been removed
            self._base_styles = self.rich_style, self.get_component_rich_style("row-table--cursor")
        lines = super().render_lines(crop)
        if self.items and self.is_attached and self.styles.border_top[0]:
            self._count_in_border(lines, crop)
        return lines

    def _count_in_border(self, lines: list[Strip], crop: Region) -> None:
        """Write how many columns are out of sight into the border, where the titles leave room for it."""
        (width, height), window = self.outer_size, self._window
        if not (window.to_the_left or window.to_the_right) or (crop.y > 0 and crop.bottom < height):
            return
        labels = out_of_sight(window, key_for("columns_left"), key_for("columns_right"))
        titles = {0: self.border_title, height - 1: self.border_subtitle}
        free = {y: width - _CORNERS - Content.from_markup(t or "").cell_length for y, t in titles.items()}
        places = ((y, f" {label} ") for y in free for label in labels if cell_len(label) <= free[y])
        y, label = next(places, (0, f"… {labels[-1]} "))
        if not crop.y <= y < crop.bottom:
            return
        count = Strip([Segment(label, self._base_styles[0] + Style.parse(palette_of(self.app).accent))])
        for line_filter in self.get_line_filters():
            count = count.apply_filter(line_filter, self.background_colors[1])
        x = (2 if y else max(width - 2 - count.cell_length, 0)) - crop.x
        line = lines[y - crop.y]
        parts = line.crop(0, max(x, 0)), count.crop(max(-x, 0)), line.crop(max(x + count.cell_length, 0))
        lines[y - crop.y] = Strip.join(parts).crop(0, crop.width)

    def render_line(self, y: int) -> Strip:
        width, palette = self.size.width, palette_of(self.app)
        if not self.items:
            lines = wrap(self, self.empty, max(width - 2, 1), palette.muted)
            return strip_of(Text(" ") + lines[y] if y < len(lines) else Text(), self, width)
        row = y - self._header + self.scroll_offset.y
        plain, at_cursor = self._base_styles
        if y < self._header:
            return _strip(self._header_cells(), width, plain, palette)
        if row >= len(self.items):
            return Strip.blank(width, plain)
        return _strip(self._row_cells(row), width, at_cursor if row == self.cursor else plain, palette)

    def _row_cells(self, row: int) -> Iterator[Cell]:
        item = self.items[row]
        yield Cell("▌" if row == self.cursor else " ", "accent")
        yield from (*self.signs(item), Cell(" "))
        for column, room in self._window.fitted:
            cell = column.cell_of(item, room)
            tone = "accent" if column.drawn and row == self.cursor else cell.tone
            yield Cell(layout.aligned(cell.text, room, column) + " " * GAP, tone)

    def _header_cells(self) -> Iterator[Cell]:
        key, descending = self._shown_order
        yield Cell(" " * self._gutter)
        for column, room in self._window.fitted:
            title = layout.aligned(column.title, room, column)
            if column.key == key:
                # The arrow stands in the gap, so that sorting moves no column.
                arrow = title.rstrip() + ("▼" if descending else "▲")
                yield Cell(arrow + " " * (room + GAP - cell_len(arrow)), "bold")
            else:
                yield Cell(title + " " * GAP, "muted")

    @property
    def _window(self) -> ColumnWindow[Item]:
        if self._fitted is None:
            # Widths only grow, so that columns hold still while rows change and scroll.
            needed = layout.natural_widths(self.columns, self.visible_items)
            for column, width in zip(self.columns, needed, strict=True):
                self._widths[column.key] = max(self._widths.get(column.key, 0), width)
            widths = [self._widths[column.key] for column in self.columns]
            room = self.scrollable_content_region.width - self._gutter - 1
            self._fitted = ColumnWindow(self.columns, widths, room, self._sideways, self._shown_order[0])
        return self._fitted

    @property
    def _shown_order(self) -> tuple[str, bool]:
        return self.order if self.order[0] else self.given_order

    @property
    def _gutter(self) -> int:
        return 2 + (len(self.signs(self.items[0])) if self.items else 0)

    @property
    def page(self) -> int:
        return max(self.size.height - self._header, 1)

    def _index_of(self, key: Hashable) -> int | None:
        return next((at for at, item in enumerate(self.items) if self._key(item) == key), None)

    def _reveal(self) -> None:
        top = min(max(self.scroll_offset.y, self.cursor - self.page + 1), self.cursor)
        if top != self.scroll_offset.y and self.size.height:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)


def _strip(cells: Iterable[Cell], width: int, base: Style, palette: Palette) -> Strip:
    """Draw a row, merging neighbours of the same style, since Textual's cost grows with the segments."""
    runs: list[Cell] = []
    for cell in cells:
        if runs and (cell.tone == runs[-1].tone or cell.text.isspace()):
            runs[-1] = Cell(runs[-1].text + cell.text, runs[-1].tone)
        else:
            runs.append(cell)
    segments = [Segment(run.text, base + Style.parse(layout.style_of(run.tone, palette))) for run in runs]
    return Strip(segments).adjust_cell_length(width, base)
