"""The frames of a rendered episode, and saving them as a GIF."""

import base64
import math
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rltui.export.destination import writing
from rltui.model import WriteError
from rltui.model.text import printable_lines
from rltui.storage import absolute

if TYPE_CHECKING:
    from PIL.Image import Image

WATCHED_STEPS = 2000  # Without --max-steps, a watched episode stops here.
_SHORTEST_GIF_FRAME = 0.02  # In seconds. Browsers slow down shorter frames.
_MARGIN = 8


@dataclass(frozen=True)
class Frame:
    step: int
    score: float
    """The return so far."""
    seconds: float
    """How long to show it."""
    text: str | None = None
    """A text rendering, with the environment's colour codes; None for a picture."""
    size: tuple[int, int] = (0, 0)
    packed: bytes = field(default=b"", repr=False)
    """The RGB pixels, compressed because an episode's raw pixels can take gigabytes."""

    @classmethod
    def from_event(cls, event: Mapping[str, Any]) -> "Frame":
        seconds = 1 / event["fps"] if 0 < event["fps"] < math.inf else _SHORTEST_GIF_FRAME
        if "text" in event:
            return cls(event["step"], event["score"], seconds, event["text"])
        size = event["width"], event["height"]
        return cls(event["step"], event["score"], seconds, None, size, base64.b64decode(event["rgb"]))

    def image(self) -> "Image":
        from PIL import Image

        if self.text is not None:
            return _draw_text(self.text)
        return Image.frombytes("RGB", self.size, zlib.decompress(self.packed))


@dataclass(frozen=True)
class EpisodeRecording:
    frames: tuple[Frame, ...] = ()
    complete: bool = False
    """Whether the episode reached its own end."""

    def save_gif(self, path: str | os.PathLike[str]) -> str:
        """Write the frames as a GIF, and return its absolute path."""
        if not self.frames:
            raise WriteError(f"There is no frame to write to {path}.", "Let the episode start first.")
        stride = math.ceil(_SHORTEST_GIF_FRAME / self.frames[0].seconds - 1e-9)
        images = self._images(stride)
        milliseconds = min(round(1000 * stride * self.frames[0].seconds), 60_000)
        with writing(path) as file:
            next(images).save(file, "GIF", save_all=True, append_images=images, duration=milliseconds, loop=0)
        return absolute(path)

    def _images(self, stride: int) -> Iterator["Image"]:
        from PIL import Image

        frames = self.frames[::-stride][::-1]  # always includes the last frame
        sizes = [frame.size if frame.text is None else frame.image().size for frame in frames]
        for frame in frames:
            canvas = Image.new("RGB", (max(size[0] for size in sizes), max(size[1] for size in sizes)))
            canvas.paste(frame.image())
            yield canvas.quantize(method=Image.Quantize.FASTOCTREE)


def _draw_text(text: str) -> "Image":
    """Draw text cell by cell, with its background colours, by which text environments mark the agent."""
    from PIL import Image, ImageDraw, ImageFont
    from rich.console import Console
    from rich.text import Text

    console, font = Console(), ImageFont.load_default(14)
    width, height = 12, 18
    lines = Text.from_ansi(text).split()
    size = width * max(map(len, lines), default=0) + 2 * _MARGIN, height * len(lines) + 2 * _MARGIN
    image = Image.new("RGB", size)
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        for column, character in enumerate(line.plain):
            style = line.get_style_at_offset(console, column)
            left, top = _MARGIN + column * width, _MARGIN + row * height
            if style.bgcolor is not None:
                draw.rectangle((left, top, left + width, top + height), tuple(style.bgcolor.get_truecolor()))
            colour = tuple(style.color.get_truecolor()) if style.color else (230, 230, 230)
            draw.text((left, top), printable_lines(character)[:1], colour, font)
    return image
