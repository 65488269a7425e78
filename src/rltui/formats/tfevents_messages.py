"""The few fields of TensorBoard's `Event` protocol buffer that hold scalars."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

# A field's key is its number times eight, plus its wire type.
_VARINT, _EIGHT_BYTES, _DELIMITED, _FOUR_BYTES = 0, 1, 2, 5
_WALL_TIME, _STEP, _SUMMARY = 1 << 3 | _EIGHT_BYTES, 2 << 3 | _VARINT, 5 << 3 | _DELIMITED
_FIRST, _SECOND = 1 << 3 | _DELIMITED, 2 << 3 | _DELIMITED
_SIMPLE_VALUE, _TENSOR, _METADATA = 2 << 3 | _FOUR_BYTES, 8 << 3 | _DELIMITED, 9 << 3 | _DELIMITED
_DATA_TYPE, _TENSOR_CONTENT, _DIMENSION_SIZE = 1 << 3 | _VARINT, 4 << 3 | _DELIMITED, 1 << 3 | _VARINT
_BFLOAT16 = 14
# By TensorFlow's data type: its layout in `tensor_content`, and the field that holds it otherwise.
_NUMBER_TYPES = {
    1: ("<f", 5),
    2: ("<d", 6),
    3: ("<i", 7),
    4: ("<B", 7),
    5: ("<h", 7),
    6: ("<b", 7),
    9: ("<q", 10),
    10: ("<?", 11),
    _BFLOAT16: ("<H", 13),
    17: ("<H", 7),
    19: ("<e", 13),
    22: ("<I", 16),
    23: ("<Q", 17),
}
_FLOAT = struct.Struct("<f")
_DOUBLE = struct.Struct("<d")
_REMEMBERED_TAGS = 10_000


class Scalar(NamedTuple):
    tag: str
    step: int
    wall_time: float
    value: float


class EventDecoder:
    """Decodes the events of one file, in order."""

    def __init__(self) -> None:
        # Nearly every event is a time, a step, bytes that only depend on the tag, and one float.
        self._tag_by_middle: dict[bytes, str] = {}
        # A tag's plugin may be named with its first value only.
        self._plugins: dict[str, bytes] = {}

    def scalars(self, event: bytes) -> list[Scalar]:
        """Raises `ValueError` if this is no protocol buffer."""
        try:
            if len(event) < 16 or event[0] != _WALL_TIME:
                return self._in_full(event)
            step, at = _varint(event, 10) if event[9] == _STEP else (0, 9)
            middle = event[at:-4]
            if (tag := self._tag_by_middle.get(middle)) is not None:
                (wall_time,), (value,) = _DOUBLE.unpack_from(event, 1), _FLOAT.unpack(event[-4:])
                return [Scalar(tag, _signed(step), wall_time, value)]
            found = self._in_full(event)
            if len(found) == 1 and len(self._tag_by_middle) < _REMEMBERED_TAGS:
                tag = found[0].tag
                value_field = _delimited(_FIRST, tag.encode()) + bytes([_SIMPLE_VALUE]) + event[-4:]
                if event[at:] == _delimited(_SUMMARY, _delimited(_FIRST, value_field)):
                    self._tag_by_middle[middle] = tag
            return found
        except (IndexError, struct.error) as error:
            raise ValueError(str(error)) from None

    def _in_full(self, event: bytes) -> list[Scalar]:
        fields = dict(_fields(event))
        (wall_time,) = _DOUBLE.unpack(fields.get(_WALL_TIME, bytes(8)))
        step = _integer(fields.get(_STEP, b"\0"))
        found = []
        for key, content in _fields(fields.get(_SUMMARY, b"")):
            if key == _FIRST:
                entry = dict(_fields(content))
                tag = entry.get(_FIRST, b"").decode(errors="replace")
                if tag and (value := self._value(tag, entry)) is not None:
                    found.append(Scalar(tag, step, wall_time, value))
        return found

    def _value(self, tag: str, entry: dict[int, bytes]) -> float | None:
        if _SIMPLE_VALUE in entry:
            return float(_FLOAT.unpack(entry[_SIMPLE_VALUE])[0])
        if plugin := _first_of(_first_of(entry.get(_METADATA, b""))):
            self._plugins[tag] = plugin
        if _TENSOR not in entry or self._plugins.get(tag, b"scalars") != b"scalars":
            return None
        return _only_number(dict(_fields(entry[_TENSOR])))


def _only_number(tensor: dict[int, bytes]) -> float | None:
    data_type = _integer(tensor.get(_DATA_TYPE, b"\0"))
    dimensions = [dict(_fields(size)) for key, size in _fields(tensor.get(_SECOND, b"")) if key == _SECOND]
    if data_type not in _NUMBER_TYPES or any(size.get(_DIMENSION_SIZE) != b"\1" for size in dimensions):
        return None
    layout, field = _NUMBER_TYPES[data_type]
    width = struct.calcsize(layout)
    content = tensor.get(_TENSOR_CONTENT)
    if not content:
        # One number reads the same packed or not, and a tensor without any is zero.
        content = next((value for key, value in tensor.items() if key >> 3 == field), b"") or bytes(width)
        if layout not in ("<f", "<d"):
            content = _varint(content, 0)[0].to_bytes(10, "little")[:width]
    if data_type == _BFLOAT16:
        layout, content = "<f", b"\0\0" + content
    return float(struct.unpack(layout, content)[0]) if len(content) == struct.calcsize(layout) else None


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's key and its bytes."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        wire_type = key & 7
        if wire_type == _VARINT:
            end = _varint(message, at)[1]
        elif wire_type == _DELIMITED:
            length, at = _varint(message, at)
            end = at + length
        elif wire_type in (_EIGHT_BYTES, _FOUR_BYTES):
            end = at + (8 if wire_type == _EIGHT_BYTES else 4)
        else:
            raise ValueError("an unknown wire type")
        if end > len(message):
            raise ValueError("a field runs past its message")
        yield key, message[at:end]
        at = end


def _first_of(message: bytes) -> bytes:
    return dict(_fields(message)).get(_FIRST, b"")


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := message[at]) & 0x80:
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if shift > 63:
            raise ValueError("an overlong number")
    return value | byte << shift, at + 1


def _integer(content: bytes) -> int:
    return _signed(_varint(content, 0)[0])


def _signed(value: int) -> int:
    return value if value < 1 << 63 else (value + (1 << 63)) % (1 << 64) - (1 << 63)


def _delimited(key: int, content: bytes) -> bytes:
    head, length = bytearray([key]), len(content)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content
