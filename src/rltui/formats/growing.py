"""Read what is new in a file that grows, or is truncated and rewritten, while we read it."""

import logging
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate, islice, pairwise, repeat
from zlib import crc32

from rltui.formats.text import HEAD_BYTES, decode, is_plain_utf8
from rltui.storage import Stat, Storage

_RECHECKED_BYTES = 1 << 15
LINE_LIMIT = 64 << 20
TOO_LONG = b"\0too long"  # Yielded in place of a line longer than `LINE_LIMIT`.


class GrowingFile(ABC):
    """Base of the line and event readers. Call `poll`; if it returns true, check `restarted`, then read.

    A file that only got shorter is being rewritten with the same content, so its records stay valid.
    """

    def __init__(self, storage: Storage, path: str) -> None:
        self.storage = storage
        self.path = path
        self.stat: Stat | None = None
        self.restarted = False
        """Whether the last poll found other content, so that the caller must discard what it has read."""
        self.size = 0
        self._behind = False  # Whether a poll found data that is still unread.
        self._start_over()

    def _start_over(self) -> None:
        self._offset = 0
        self._ends = array("Q")  # The end offset of each record read.

    @abstractmethod
    def _records_unchanged(self) -> bool:
        """Return whether the file still starts with the records read, as far as it reaches."""

    def poll(self) -> bool:
        """Return whether there may be new records."""
        self.restarted = False
        stat = self.storage.stat(self.path)
        if stat is None or (self.stat is not None and stat.version == self.stat.version):
            return stat is not None and self._behind
        self.size = stat.size
        if stat.size and not self._records_unchanged():
            logging.getLogger(__name__).debug("%s has other content, and is read again", self.path)
            self.restarted, self.size = True, stat.size
            self._start_over()
        self.stat, self._behind = stat, True
        return True

    @property
    def share_read(self) -> float:
        return min(self._offset / self.size, 1.0) if self.size else 1.0

    @property
    def partly_read(self) -> bool:
        return self._behind and self._offset > 0

    def _first_to_recheck(self) -> int:
        """Return the index of the first record to compare with the file after a change.

        Comparing all of them would read the whole file at each poll, so only its end is compared,
        or the last record where bytes cost a download.
        """
        last = max(bisect_right(self._ends, self.size) - 1, 0)
        start = self._ends[last] - (0 if self.storage.remote else _RECHECKED_BYTES)
        return min(bisect_right(self._ends, start) + 1, last) if start > 0 else 0


class GrowingLines(GrowingFile):
    """Yields lines as UTF-8 bytes. Without `follow` no checksums are kept, and any change restarts the read.

    Callers must split lines at bare carriage returns; this class does so only if a chunk has no line feed.
    """

    def __init__(self, storage: Storage, path: str, *, follow: bool = True) -> None:
        super().__init__(storage, path)
        self.unfinished = b""  # What follows the last line break, once `lines` is exhausted.
        self._follow = follow

    def _start_over(self) -> None:
        super()._start_over()
        self._checksums = array("I")
        self._waiting: list[bytes] = []  # What `lines` has read and not yet yielded, last first.
        self._kept = b""  # The unfinished line that the caller has already used.
        self._transcoded: bytes | None = None
        """The whole file as plain UTF-8, if it is stored otherwise. Sizes and offsets then refer to this."""

    def switch_to(self, storage: Storage, path: str) -> None:
        """Continue in another copy of the file, keeping the lines that it shares with this one."""
        self.storage, self.path, self.stat = storage, path, None

    def lines(self) -> Iterator[bytes]:
        """Yield each new complete line without its line break. It is safe to stop early and call again."""
        batches = self.batches()
        while True:
            while self._waiting:
                yield self._waiting.pop()
            if (batch := next(batches, None)) is None:
                return
            self._waiting = batch[::-1]

    def batches(self) -> Iterator[list[bytes]]:
        """Yield the same lines a chunk at a time. A caller uses either this or `lines`."""
        self.unfinished = b""
        length = self.storage.chunk_bytes
        while self._offset < self.size:
            start = self._offset
            data = self._read(start, length)
            if len(data) == length and start + length > self.size:
                # The file grew after the poll. Stop at the polled size, not in the middle of a line.
                data = data[: self.size - start]
            line_break = b"\n"
            if len(data) == length and line_break not in data:
                if b"\r" in data.rstrip(b"\r") and not self._kept:
                    line_break = b"\r"
                elif length < LINE_LIMIT:
                    length *= 4
                    continue
                elif self._skip_line(start + length):
                    yield [TOO_LONG]
                    continue
                else:
                    break
            # A carriage return at the chunk's end may be half of a CRLF.
            lines = BytesIO(data).readlines() if line_break == b"\n" else data[:-1].splitlines(keepends=True)
            at = len(data) - (line_break == b"\r")
            if lines and not lines[-1].endswith(line_break):
                at -= len(lines.pop())
            self._offset = start + at
            if self._follow:
                self._ends.extend(islice(accumulate(map(len, lines), initial=start), 1, None))
                self._checksums.extend(map(crc32, lines))
            if lines and self._kept:
                self._kept, lines = b"", lines[1:]
            if lines:
                yield list(map(bytes.rstrip, lines, repeat(b"\r\n")))
                if self._offset != start + at:  # another call has read further meanwhile
                    return
            if len(data) < length or start + length >= self.size:
                self.unfinished = b"" if self._kept else data[at:].rstrip(b"\r")
                break
            length = max(self.storage.chunk_bytes, length // 2)
        self._behind = False

    def keep_unfinished(self) -> None:
        """Mark `unfinished` as used, so that it is not yielded again. If it grows, the read restarts."""
        self._kept, self.unfinished = self.unfinished, b""

    def _read(self, start: int, length: int) -> bytes:
        if self._transcoded is not None:
            return self._transcoded[start : start + length]
        data = self.storage.read(self.path, start, length)
        if start or len(data) < HEAD_BYTES or is_plain_utf8(data):
            return data
        return self._transcode()[:length]

    def _transcode(self) -> bytes:
        self._transcoded = decode(self.storage.read(self.path)).encode()
        self.size = len(self._transcoded)
        return self._transcoded

    def _skip_line(self, start: int) -> bool:
        while data := self._read(start, self.storage.chunk_bytes):
            if (end := data.find(b"\n")) >= 0:
                self._offset = start + end + 1
                self._ends.append(self._offset)
                self._checksums.append(0)
                return True
            start += len(data)
        return False

    def _records_unchanged(self) -> bool:
        if self._transcoded is not None:
            self._transcode()
        return self._lines_unchanged() and self._kept_line_unchanged()

    def _lines_unchanged(self) -> bool:
        if not self._offset:
            return True
        if not self._follow:
            return False
        if self._offset < HEAD_BYTES and not is_plain_utf8(self.storage.read(self.path, 0, HEAD_BYTES)):
            return False  # the file may have been too short to show its encoding
        first = self._first_to_recheck()
        start = self._ends[first - 1] if first else 0
        if self._ends[first] - start > LINE_LIMIT:
            return True
        data = self._read(start, min(self._offset, self.size) - start)
        ends = self._ends[first : bisect_right(self._ends, start + len(data))]
        edges = [0, *(end - start for end in ends)]
        checksums = array("I", (crc32(data[begin:end]) for begin, end in pairwise(edges)))
        return checksums == self._checksums[first : first + len(ends)] and b"\n" not in data[edges[-1] :]

    def _kept_line_unchanged(self) -> bool:
        if not self._kept:
            return True
        line, ended, _ = self._read(self._offset, len(self._kept) + 8).partition(b"\n")
        line = line.rstrip(b"\r")
        return line == self._kept if ended else self._kept.startswith(line)


def last_lines(storage: Storage, path: str, size: int) -> Iterator[bytes]:
    """Yield a file's non-blank lines undecoded, last first, reading little more than the caller takes."""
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
    if not end and (line := pending.strip()):
        yield line
