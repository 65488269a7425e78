"""Read the scalars of a TensorBoard event file that grows, or is truncated and rewritten, while we read it.

A record is a length, its checksum, an `Event` protocol buffer and its checksum.
"""

import re
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator

from google_crc32c import value as crc32c

from rltui.formats.growing import GrowingFile
from rltui.formats.tfevents_messages import EventDecoder, Scalar
from rltui.model import Problem, text

RECORD_LIMIT = 64 << 20
_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
# Any real length has one to four low bytes, and then zeros.
_LENGTH_ENDING = re.compile(rb"[^\0]\0\0\0\0")


def is_event_file(name: str) -> bool:
    return ".tfevents." in name and not name.startswith(".") and not name.endswith(".profile-empty")


class GrowingEvents(GrowingFile):
    """Skips damaged records and lists them in `problems`. Only the storage raises errors."""

    def _start_over(self) -> None:
        super()._start_over()
        self._endings = array("I")
        """The four bytes before each of `_ends`: a record's checksum, unless it is damaged."""
        self._decoder = EventDecoder()
        self._waiting: list[Scalar] = []  # Decoded but not yet yielded, in reverse order.
        self._replaced = False  # Whether the file was replaced between a poll and the read after it.
        self._searching = False  # Whether the start of the next record is unknown, after damage.
        self._valid_records = 0
        self._damaged: list[int] = []
        self._oversized: set[int] = set()
        self._latest_damage: tuple[int, int, int] | None = None
        """Its offset, length and checksum, to check it again: on NFS, zeros may later turn into data."""

    @property
    def problems(self) -> list[Problem]:
        found = []
        if self._damaged and not self._valid_records:
            cause = "It holds no TensorBoard records."
            found.append(Problem(self.path, cause, "Copy it again, as a binary file."))
        elif self._damaged:
            places = text.plural(len(self._damaged), "place")
            cause = f"It is damaged in {places}, first at byte {self._damaged[0]}; the rest was read."
            found.append(Problem(self.path, cause, "Copy it again if the original is intact."))
        if self._oversized:
            records, first = text.plural(len(self._oversized), "record"), min(self._oversized)
            cause = f"Skipped {records} larger than {text.size(RECORD_LIMIT)}, first at byte {first}."
            found.append(Problem(self.path, cause, "Log videos and graphs to a file of their own."))
        return found

    def scalars(self) -> Iterator[Scalar]:
        """Yield each new scalar in the order written. It is safe to stop early and call again."""
        more = True
        while True:
            while self._waiting:
                yield self._waiting.pop()
            if not more:
                break
            more = self._read_more()
        self._behind = False

    def _read_more(self) -> bool:
        """Decode the next chunk of records into `_waiting`. Return False at the end of the file."""
        length = self.storage.chunk_bytes
        while self._offset + _HEADER.size <= self.size:
            start = self._offset
            if (data := self._read_next(length)) is None:
                self._replaced, self.stat = True, None  # the next poll restarts
                return False
            needed = self._decode(data)
            at_end = len(data) < length or start + len(data) >= self.size
            if self._offset > start:
                return not at_end or needed > RECORD_LIMIT
            if needed > RECORD_LIMIT:
                return self._skip(needed)
            if at_end or start + needed > self.size:
                break
            length = needed
        return False

    def _read_next(self, length: int) -> bytes | None:
        """Return the bytes after the records read, or None if the last of those has changed."""
        if not self._offset:
            return self.storage.read(self.path, 0, length)
        data = self.storage.read(self.path, self._offset - 4, length + 4)
        return data[4:] if _CHECKSUM.pack(self._endings[-1]).startswith(data[:4]) else None

    def _decode(self, data: bytes) -> int:
        """Decode the complete records in `data`, and return the size of the next one."""
        start, at, needed = self._offset, 0, _HEADER.size
        found: list[Scalar] = []
        while at + _HEADER.size <= len(data):
            if self._searching:
                at, self._searching = _next_header(data, at)
                if self._searching:
                    break
            length, length_sum = _HEADER.unpack_from(data, at)
            end = at + _HEADER.size + length + 4
            if masked_checksum(data[at : at + 8]) != length_sum:
                self._note_damage(start + at, data[at : at + _HEADER.size])
                at, self._searching = at + 4, True
                continue
            if end > len(data):
                needed = end - at
                break
            event, (event_sum,) = data[at + _HEADER.size : end - 4], _CHECKSUM.unpack_from(data, end - 4)
            if masked_checksum(event) != event_sum:
                # The record may have been cut short, so the next one may start inside it.
                self._note_damage(start + at, data[at:end])
                at, self._searching = at + _HEADER.size, True
                continue
            try:
                found += self._decoder.scalars(event)
                self._valid_records += 1
            except ValueError:
                self._note_damage(start + at, data[at:end])
            at = end
            self._ends.append(start + end)
            self._endings.append(event_sum)
        if start + at > (self._ends[-1] if self._ends else 0):  # it stopped after damage
            ending = data[at - 4 : at] if at >= 4 else _CHECKSUM.pack(self._endings[-1])[at:] + data[:at]
            self._ends.append(start + at)
            self._endings.append(_CHECKSUM.unpack(ending)[0])
        self._offset = self._ends[-1] if self._ends else 0
        self._waiting = found[::-1]
        return needed

    def _note_damage(self, offset: int, content: bytes) -> None:
        self._damaged.append(offset)
        self._latest_damage = (offset, len(content), crc32c(content))

    def _skip(self, length: int) -> bool:
        self._oversized.add(self._offset)
        end = self._offset + length
        if end > self.size or len(ending := self.storage.read(self.path, end - 4, 4)) < 4:
            return False
        self._offset = end
        self._ends.append(end)
        self._endings.append(_CHECKSUM.unpack(ending)[0])
        return True

    def _records_unchanged(self) -> bool:
        if self._replaced:
            return False
        shared = bisect_right(self._ends, self.size)
        if not shared:
            return True
        if self._latest_damage is not None:
            offset, length, checksum = self._latest_damage
            content = self.storage.read(self.path, offset, length)
            if len(content) == length and crc32c(content) != checksum:
                return False
        first = self._first_to_recheck()
        start = self._ends[first] - 4
        data = self.storage.read(self.path, start, self._ends[shared - 1] - start)
        return all(
            _CHECKSUM.pack(ending).startswith(data[end - start - 4 : end - start])
            for end, ending in zip(self._ends[first:shared], self._endings[first:shared], strict=True)
        )


def masked_checksum(content: bytes) -> int:
    checksum: int = crc32c(content)
    return (((checksum >> 15) | (checksum << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _next_header(data: bytes, start: int) -> tuple[int, bool]:
    """Return the offset of the next record and False, or the offset to continue searching from and True."""
    last = len(data) - _HEADER.size
    for ending in _LENGTH_ENDING.finditer(data, start):
        for at in range(max(ending.start() - 3, start), min(ending.start(), last) + 1):
            if masked_checksum(data[at : at + 8]) == _HEADER.unpack_from(data, at)[1]:
                return at, False
    return max(last + 1, start), True
