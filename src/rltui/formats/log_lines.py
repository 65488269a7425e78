"""Turn what a process printed into lines that are safe to show, a chunk at a time."""

import codecs
import re

from rltui.formats.text import HEAD_BYTES, decoder_for
from rltui.model.text import printable
from rltui.storage import storage_for

CHUNK_BYTES = 1 << 20

# Colours, and the codes with which progress bars redraw themselves. Other sequences are shown as text.
_DECORATION = re.compile(r"\x1b\[(?:[0-9;:]*m|\d*[ABGK]|\?25[hl])")
# Ray writes these lines for its own log monitor, which also hides them.
_RAY_MARKERS = (
    *(":job_id:", ":actor_name:", ":task_name:", ":task_attempt_start:", ":task_attempt_end:"),
    '{"__magic_token__": "__ray_tqdm_magic_token__"',
)


class LogLines:
    """Reads a growing log from the first line that begins after byte `start`. Raises `ReadError`."""

    def __init__(self, start: int = 0) -> None:
        self.size = 0
        self._begin_at(start - start % HEAD_BYTES)  # a whole number of UTF-16 or UTF-32 units

    def _begin_at(self, start: int) -> None:
        self.start = self.offset = start
        self._decoder: codecs.IncrementalDecoder | None = None
        self._pending = ""
        self._in_cut_line = start > 0

    @property
    def is_behind(self) -> bool:
        return self.offset < self.size

    @property
    def unfinished(self) -> list[str]:
        """The last line as it looks now, if it has no line break yet. A progress bar is one."""
        drawn_whole = not self._in_cut_line or "\r" in self._pending
        return list(filter(None, _shown([self._pending]))) if drawn_whole else []

    def read(self, path: str, limit: int = CHUNK_BYTES) -> list[str]:
        """Return the lines that the next chunk completes. The path may change, since Ray moves old logs."""
        storage = storage_for(path)
        if (stat := storage.stat(path)) is None:
            self.size = self.offset
            return []
        if stat.size < self.offset:  # it was rotated or emptied
            self._begin_at(0)
        self.size = stat.size
        if not self.is_behind:
            return []
        if self._decoder is None:
            head = storage.read(path, 0, HEAD_BYTES)
            self._decoder = decoder_for(head)
            if self.offset:
                self._decoder.decode(head)  # a byte order mark applies to the whole file
        chunk = storage.read(path, self.offset, limit)
        self.offset += len(chunk)
        return self._split(self._decoder.decode(chunk))

    def _split(self, text: str) -> list[str]:
        *lines, pending = (self._pending + text).split("\n")
        if len(pending) > CHUNK_BYTES:
            # Of a bar that never ends its line, the last drawings are enough. Other text is broken up.
            if "\r" in pending[-CHUNK_BYTES // 2 :]:
                pending = pending[-CHUNK_BYTES // 2 :]
            else:
                lines, pending = [*lines, pending], ""
        self._pending = pending
        if lines and self._in_cut_line:
            self._in_cut_line, lines = False, lines if "\r" in lines[0].rstrip("\r") else lines[1:]
        return _shown(lines)


def _shown(lines: list[str]) -> list[str]:
    kept = (line for line in lines if not line.startswith(_RAY_MARKERS))
    return [line if line.isprintable() else _last_drawing(line) for line in kept]


def _last_drawing(line: str) -> str:
    """Return what the line holds after its last carriage return that is followed by any text."""
    drawings = (_DECORATION.sub("", part).strip("\b") for part in reversed(line.split("\r")))
    return printable(next(filter(str.strip, drawings), "").expandtabs(4))
