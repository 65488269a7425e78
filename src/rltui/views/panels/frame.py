"""Shows an env's rendered frame: an image as half-blocks with two pixels per cell, or text as it is."""

from dataclasses import dataclass
from itertools import groupby

from rich.color import Color
from rich.console import Console, ConsoleOptions, RenderResult
from rich.style import Style
from rich.text import Text

from rltui.evaluation import Frame
from rltui.model.text import number, printable


@dataclass(frozen=True)
class FrameView:
    """Scales a frame to fit the width and `height`, which defaults to the height available."""

    frame: Frame
    height: int | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from self.lines(options.max_width, self.height or options.height or options.max_height)

    def lines(self, width: int, height: int) -> list[Text]:
        width, height = max(width, 1), max(height, 1)
        if self.frame.text is None:
            return _half_blocks(self.frame, width, height)
        return [_safe(line, width) for line in Text.from_ansi(self.frame.text.strip("\n")).split()][:height]


def caption(frame: Frame) -> str:
    return f"step {frame.step}  return {number(frame.score)}"


def _half_blocks(frame: Frame, width: int, height: int) -> list[Text]:
    from PIL.Image import Resampling

    scale = min(width / frame.size[0], 2 * height / frame.size[1])
    columns, rows = max(int(frame.size[0] * scale), 1), max(int(frame.size[1] * scale / 2), 1)
    # Averaging keeps thin lines when shrinking; a small grid world should stay crisp.
    resampling = Resampling.BOX if scale < 1 else Resampling.NEAREST
    pixels = frame.image().resize((columns, 2 * rows), resampling).tobytes()
    styles: dict[bytes, Style] = {}
    lines = []
    for row in range(rows):
        tops = range(6 * row * columns, (6 * row + 3) * columns, 3)
        cells = (pixels[at : at + 3] + pixels[at + 3 * columns : at + 3 * columns + 3] for at in tops)
        line = Text(no_wrap=True)
        for cell, run in groupby(cells):
            if cell not in styles:
                styles[cell] = Style(color=Color.from_rgb(*cell[:3]), bgcolor=Color.from_rgb(*cell[3:]))
            line.append("▀" * len(list(run)), styles[cell])
        lines.append(line)
    return lines


def _safe(line: Text, width: int) -> Text:
    """Keep a line's colours, and remove its links and other control codes."""
    line.expand_tabs(4)
    spans = [
        span._replace(style=s.update_link(None)) for span in line.spans if isinstance(s := span.style, Style)
    ]
    plain = "".join(one if printable(one) == one else "?" for one in line.plain)
    safe = Text(plain, spans=spans, no_wrap=True)
    safe.truncate(width)
    return safe
