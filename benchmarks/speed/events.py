"""Event files with the scalar records that Ray's TensorBoard logger writes, made far faster."""

import struct
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import google_crc32c

TAG_PREFIX = "ray/tune/"
_NOT_LOGGED = {"pid", "timestamp", "time_total_s", "training_iteration"}


def write_events(trial: Path, rows: Iterable[dict[str, float]]) -> None:
    with (trial / "events.out.tfevents.1.benchmark").open("wb") as file:
        file.write(_record(b"\x09" + struct.pack("<d", 1) + _field(3, b"brain.Event:2")))
        for row in rows:
            when = b"\x09" + struct.pack("<d", row["timestamp"])
            when += b"\x10" + _varint(int(row["training_iteration"]))
            file.writelines(
                _record(when + _summary_start(name) + struct.pack("<f", value))
                for name, value in row.items()
                if value == value and name not in _NOT_LOGGED
            )


@cache
def _summary_start(name: str) -> bytes:
    """A summary of one scalar, without the four bytes of its value."""
    return _field(5, _field(1, _field(1, (TAG_PREFIX + name).encode()) + b"\x15" + bytes(4)))[:-4]


def _record(event: bytes) -> bytes:
    return _header(len(event)) + event + _checksum(event)


@cache
def _header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksum(length)


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _field(number: int, data: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
