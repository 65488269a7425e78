"""The new lines of a file that grows, or is truncated and rewritten, while we read it."""

from __future__ import annotations

import codecs
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from zlib import crc32

from rltui.formats.encoding import as_utf8, wide_encoding
from rltui.storage import Stat, Storage

LINE_LIMIT = 64 << 20
_CHUNK = 1 << 18
_REMOTE_CHUNK = 8 << 20
# A local file this small is compared whole at each change; a larger one by its last line read.
_COMPARE_WHOLE = 1 << 18
TOO_LONG = b"\0too long"
"""Stands for a line beyond `LINE_LIMIT`."""


class GrowingLines:
    """Call `poll`, and if it is true, start over if `restarted` is, then take `lines`.

    A file that is shorter than before but otherwise the same is being rewritten, so its lines stand.
    With `follow` off no checksums are kept, and any change starts over.
    """

    def __init__(self, storage: Storage, path: str, *, follow: bool = True) -> None:
        self.storage = storage
        self.path = path
        self.stat: Stat | None = None
        self.restarted = False
        """Whether the last poll found that lines already given no longer hold."""
        self.unfinished = b""
        """What follows the last line break, once `lines` is exhausted."""
        self._follow = follow
        self._offset = 0
        self._ends = array("Q")
        self._sums = array("I")
        self._size = 0
        self._behind = False
        self._kept = b""
        self._wide = False
        self._transcoded: bytes | None = None

    def poll(self) -> bool:
        """Whether there may be something new."""
        self.restarted = False
        stat = self.storage.stat(self.path)
        if stat is None or (self.stat is not None and stat.version == self.stat.version):
            return stat is not None and self._behind
        self._size, self._transcoded = stat.size, None
        if stat.size and not (self._still_holds() and self._kept_line_holds()):
            self.restarted, self._offset, self._kept = True, 0, b""
            self._size, self._transcoded, self._wide = stat.size, None, False
            del self._ends[:], self._sums[:]
        self.stat, self._behind = stat, True
        return True

    def switch_to(self, storage: Storage, path: str) -> None:
        """Go on in another copy of the file, keeping the lines that it shares with this one."""
        self.storage, self.path, self.stat = storage, path, None

    @property
    def progress(self) -> tuple[int, int]:
        """Bytes read, and bytes in all."""
        return min(self._offset, self._size), self._size

    def lines(self) -> Iterator[bytes]:
        """Each new complete line, without its line break. It is safe to stop early and call again."""
        self.unfinished = b""
        length = chunk = _REMOTE_CHUNK if self.storage.remote else _CHUNK
        while self._offset < self._size:
            start = self._offset
            data = self._read(start, length)
            at, end = 0, data.find(b"\n")
            if end < 0 and len(data) == length:
                if length < LINE_LIMIT:
                    length *= 4
                    continue
                if not self._skip_line(start + length):
                    break
                yield TOO_LONG
                continue
            while end >= 0:
                line = data[at:end]
                self._offset = start + end + 1
                if self._follow:
                    self._ends.append(self._offset)
                    self._sums.append(crc32(line))
                if self._kept:
                    self._kept = b""
                else:
                    yield _trimmed(line, start + at)
                    if self._offset != start + end + 1:  # another call has read on meanwhile
                        return
                at, end = end + 1, data.find(b"\n", end + 1)
            if len(data) < length or start + length >= self._size:
                self.unfinished = b"" if self._kept else _trimmed(data[at:], start + at)
                break
            length = max(chunk, length // 2)
        self._behind = False

    def keep_unfinished(self) -> None:
        """Count what follows the last line break as a line already given, unless more text joins it."""
        self._kept = self.unfinished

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
        self._size, self._wide = len(self._transcoded), True

    def _skip_line(self, start: int) -> bool:
        while data := self._read(start, _REMOTE_CHUNK):
            if (end := data.find(b"\n")) >= 0:
                self._offset = start + end + 1
                self._ends.append(self._offset)
                self._sums.append(0)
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
        shared = bisect_right(self._ends, self._size)
        whole = self._size <= _COMPARE_WHOLE and not self.storage.remote
        first = 0 if whole else max(shared - 1, 0)
        start = self._ends[first - 1] if first else 0
        if self._ends[max(shared - 1, 0)] - start > LINE_LIMIT:
            return True
        data = self._read(start, min(self._offset, self._size) - start)
        # Whatever is cut off the end is part of a line, and proves nothing.
        *complete, _ = data.split(b"\n")
        return list(map(crc32, complete)) == self._sums[first : first + len(complete)].tolist() and (
            len(complete) >= bisect_right(self._ends, start + len(data)) - first
        )

    def _kept_line_holds(self) -> bool:
        if not self._kept:
            return True
        line, ended, _ = self._read(self._offset, len(self._kept) + 8).partition(b"\n")
        line = _trimmed(line, self._offset)
        return (
            line == self._kept if ended else self._kept.startswith(line) or codecs.BOM_UTF8.startswith(line)
        )


def _trimmed(line: bytes, offset: int) -> bytes:
    if not offset:
        line = line.removeprefix(codecs.BOM_UTF8)
    return line.rstrip(b"\r") if line.endswith(b"\r") else line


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
