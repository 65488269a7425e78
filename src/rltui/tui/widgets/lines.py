"""Text that is laid out for the room it has, and scrolls if it needs more."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from rltui.tui.widgets.errors import Guarded

Layout = Callable[[int, int], Sequence[Text]]  # Returns the lines for a width and a height.


def wrap(widget: Widget, words: str, width: int, style: str = "") -> list[Text]:
    return list(Text.assemble((words, style)).wrap(widget.app.console, width))


def strip_of(line: Text, widget: Widget, width: int) -> Strip:
    segments = line.render(widget.app.console)
    return Strip(segments).adjust_cell_length(width).apply_style(widget.rich_style)


def set_titles(widget: Widget, title: str, subtitle: str = "") -> None:
    """Set a border's titles as plain text, and only if they changed, since that redraws the widget."""
    if widget.__dict__.get("_titles") != (title, subtitle):
        widget.__dict__["_titles"] = title, subtitle
        widget.border_title, widget.border_subtitle = Text(title), Text(subtitle)


class Lines(ScrollView, Guarded, can_focus=True, inherit_bindings=False):
    """A pane of text. With `auto_height`, it is as high as its text."""

    def __init__(self, *, id: str | None = None, classes: str = "", auto_height: bool = False) -> None:
        super().__init__(id=id, classes=classes)
        self.lines: Sequence[Text] = ()
        self.follows_end = False
        """Whether it stays at its last line as the text grows, until the user scrolls up."""
        self._auto_height = auto_height
        if auto_height:
            self.styles.height = 1
        self._layout_text: Layout = lambda _width, _height: ()

    def show(self, layout: Layout) -> None:
        self._layout_text = layout
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        width, height = self.size
        if not width and self._auto_height and self.outer_size.width:  # its border has left it no room
            width = self.outer_size.width - self.styles.gutter.width
        if not width:
            return
        lines = self._layout_text(width, height)
        if len(lines) > height:
            lines = self._layout_text(width - 1, height)  # the scrollbar takes a column
        if self._auto_height:
            self.styles.height = max(len(lines), 1) + self.styles.gutter.height
        if lines != self.lines:
            self.lines = lines
            self.virtual_size = Size(1, len(lines))
            self.refresh()
        if self.follows_end:
            self.call_after_refresh(self.move, len(lines))

    def render_line(self, y: int) -> Strip:
        at = y + self.scroll_offset.y
        return strip_of(self.lines[at] if at < len(self.lines) else Text(), self, self.size.width)

    def on_mouse_scroll_up(self) -> None:
        self.follows_end = False

    def move(self, rows: int) -> None:
        self.follows_end &= rows >= 0
        self.scroll_to(y=self.scroll_offset.y + rows, animate=False, immediate=True)

    @property
    def page(self) -> int:
        return self.size.height
