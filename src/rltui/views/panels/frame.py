"""Shows an env's rendered frame: an image as half-blocks with two pixels per cell, or text as it is."""

from itertools import groupby

from rich.color import Color
from rich.style import Style
from rich.text import Text

from rltui.evaluation.client.recording import Frame
from rltui.model.text import number, printable


def frame_lines(frame: Frame, width: int, height: int) -> list[Text]:
    """Return the frame, scaled or cut to fit this size."""
    width, height = max(width, 1), max(height, 1)
    if frame.text is None:
        return _half_blocks(frame, width, height)
    return [_safe(line, width) for line in Text.from_ansi(frame.text.strip("\n")).split()][:height]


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
    spans = [s._replace(style=s.style.update_link(None)) for s in line.spans if isinstance(s.style, Style)]
    plain = "".join(one if printable(one) == one else "?" for one in line.plain)
    safe = Text(plain, spans=spans, no_wrap=True)
    safe.truncate(width)
    return safe
