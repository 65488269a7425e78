"""The new lines of a file that grows, or is truncated and rewritten, while we read it."""

from __future__ import annotations

import codecs
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from zlib import crc32

from rltui.formats.encoding import as_utf8, wide_encoding
from rltui.formats.growing_file import REMOTE_CHUNK, GrowingFile
from rltui.storage import Storage

LINE_LIMIT = 64 << 20
TOO_LONG = b"\0too long"
"""Stands for a line beyond `LINE_LIMIT`."""


class GrowingLines(GrowingFile):
    """With `follow` off no checksums are kept, and any change starts over.

    A line may hold bare carriage returns. They end lines here only where a whole chunk has no line feed.
    """

    def __init__(self, storage: Storage, path: str, *, follow: bool = True) -> None:
        super().__init__(storage, path)
        self.unfinished = b""
        """What follows the last line break, once `lines` is exhausted."""
        self._follow = follow
        self._checksums = array("I")
        self._line_break = b"\n"
        """What the last line given ended in."""
        self._kept = b""
        """The unfinished line that counts as given."""
        self._wide = False
        self._transcoded: bytes | None = None
        """All of a UTF-16 or UTF-32 file as UTF-8. Sizes and offsets then refer to this."""

    def poll(self) -> bool:
        """Whether there may be something new."""
        self.restarted = False
        stat = self.storage.stat(self.path)
        if stat is None or (self.stat is not None and stat.version == self.stat.version):
            return stat is not None and self._behind
        self.size, self._transcoded = stat.size, None
        if stat.size and not (self._still_holds() and self._kept_line_holds()):
            self.restarted, self._offset, self._kept = True, 0, b""
            self.size, self._transcoded, self._wide = stat.size, None, False
            del self._ends[:], self._checksums[:]
        self.stat, self._behind = stat, True
        return True

    def switch_to(self, storage: Storage, path: str) -> None:
        """Go on in another copy of the file, keeping the lines that it shares with this one."""
        self.storage, self.path, self.stat = storage, path, None

    def lines(self) -> Iterator[bytes]:
        """Each new complete line, without its line break. It is safe to stop early and call again."""
        self.unfinished = b""
        length = self._chunk
        while self._offset < self.size:
            start = self._offset
            data = self._read(start, length)
            if len(data) == length and start + length > self.size:
                # It has grown past this chunk, whose end would pass for the file's. The next poll goes on.
                data = data[: self.size - start]
            line_break = b"\n"
            if len(data) == length and line_break not in data:
                if b"\r" in data.rstrip(b"\r") and not self._kept:
                    line_break = b"\r"
                elif length < LINE_LIMIT:
                    length *= 4
                    continue
                elif self._skip_line(start + length):
                    yield TOO_LONG
                    continue
                else:
                    break
            # A carriage return at the chunk's end may be half of a CRLF.
            at, stop = 0, len(data) - (line_break == b"\r")
            while (end := data.find(line_break, at, stop)) >= 0:
                line = data[at:end]
                self._offset = offset = start + end + 1
                if self._follow:
                    self._ends.append(offset)
                    self._checksums.append(crc32(line))
                    self._line_break = line_break
                if self._kept:
                    self._kept = b""
                else:
                    yield line.rstrip(b"\r") if start or at else _trimmed(line, 0)
                    if self._offset != offset:  # another call has read on meanwhile
                        return
                at = end + 1
            if len(data) < length or start + length >= self.size:
                self.unfinished = b"" if self._kept else _trimmed(data[at:], start + at)
                break
            length = max(self._chunk, length // 2)
        self._behind = False

    def keep_unfinished(self) -> None:
        """Count what follows the last line break as a line already given, unless more text joins it."""
        self._kept, self.unfinished = self.unfinished, b""

    def _read(self, start: int, length: int) -> bytes:
        if self._transcoded is None:
            data = self.storage.read(self.path, start, length)
            if start or not wide_encoding(data[:4]):
                return data
            self._transcode()
        assert self._transcoded is not None
        return self._transcoded[start : start + length]

    def _transcode(self) -> None:
        self._transcoded = as_utf8(self.storage.read(self.path))
        self.size, self._wide = len(self._transcoded), True

    def _skip_line(self, start: int) -> bool:
        while data := self._read(start, REMOTE_CHUNK):
            if (end := data.find(b"\n")) >= 0:
                self._offset = start + end + 1
                self._ends.append(self._offset)
                self._checksums.append(0)
                return True
            start += len(data)
        return False

    def _still_holds(self) -> bool:
        """Whether the file still starts with the lines given, as far as it reaches."""
        if not self._offset:
            return True
        if not self._follow:
            return False
        if self._wide:
            self._transcode()
        elif self._offset < 4 and wide_encoding(self.storage.read(self.path, 0, 4)):
            return False  # too little was there to tell the encoding
        last = max(bisect_right(self._ends, self.size) - 1, 0)
        first = 0 if self._compared_whole else last
        start = self._ends[first - 1] if first else 0
        if self._ends[last] - start > LINE_LIMIT:
            return True
        data = self._read(start, min(self._offset, self.size) - start)
        # Whatever is cut off the end is part of a line, and proves nothing.
        *complete, _ = data.split(self._line_break)
        if len(complete) < bisect_right(self._ends, start + len(data)) - first:
            return False
        return list(map(crc32, complete)) == self._checksums[first : first + len(complete)].tolist()

    def _kept_line_holds(self) -> bool:
        if not self._kept:
            return True
        line, ended, _ = self._read(self._offset, len(self._kept) + 8).partition(b"\n")
        line = _trimmed(line, self._offset)
        if ended:
            return line == self._kept
        return self._kept.startswith(line) or codecs.BOM_UTF8.startswith(line)


def _trimmed(line: bytes, offset: int) -> bytes:
    return (line if offset else line.removeprefix(codecs.BOM_UTF8)).rstrip(b"\r")


def last_lines(storage: Storage, path: str, size: int) -> Iterator[bytes]:
    """A file's lines from the last to the first, reading little more than is taken."""
    end, length, pending = size, 1 << 15, b""
    while end > 0 and len(pending) < LINE_LIMIT:
        start = max(end - length, 0)
        data = storage.read(path, start, end - start) + pending
        stop = len(data)
        while (at := data.rfind(b"\n", 0, stop)) >= 0:
            if line := data[at + 1 : stop].strip():
                yield line
            stop = at
        end, length, pending = start, length * 4, data[:stop]
    if not end and (line := pending.removeprefix(codecs.BOM_UTF8).strip()):
        yield line
