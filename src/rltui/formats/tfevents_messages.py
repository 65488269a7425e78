"""Decode the scalars in TensorBoard's `Event` protocol buffers.

Generated classes only load in some versions of protobuf, and Ray and TensorFlow pin theirs. So the few
fields that we need are declared at run time, which works in all of them and leaves their registry alone.
"""

import struct
from functools import cache
from typing import Any, NamedTuple

# Each field's number and type. A list marks a repeated field.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Event": {"wall_time": (1, "double"), "step": (2, "int64"), "summary": (5, "Summary")},
    "Summary": {"value": (1, ["Value"])},
    "Value": {"tag": (1, "bytes"), "simple": (2, "float"), "tensor": (8, "Tensor"), "about": (9, "About")},
    "About": {"plugin": (1, "Plugin")},
    "Plugin": {"name": (1, "bytes")},
    "Shape": {"dimensions": (2, ["Dimension"])},
    "Dimension": {"size": (1, "int64")},
    "Tensor": {
        "dtype": (1, "int32"),
        "shape": (2, "Shape"),
        "content": (4, "bytes"),
        "floats": (5, ["float"]),
        "doubles": (6, ["double"]),
        "ints": (7, ["int32"]),
        "longs": (10, ["int64"]),
        "bools": (11, ["bool"]),
        "halves": (13, ["uint32"]),
        "uints": (16, ["uint32"]),
        "ulongs": (17, ["uint64"]),
    },
}
_BFLOAT16 = 14
# The `struct` code of each of TensorFlow's numeric data types.
_STRUCT_CODES = dict(zip((1, 2, 3, 4, 5, 6, 9, 10, _BFLOAT16, 17, 19, 22, 23), "fdiBhbq?fHeIQ", strict=True))


class Scalar(NamedTuple):
    tag: str
    step: int
    wall_time: float
    value: float


class EventDecoder:
    """Decodes the events of one file in order, because only a tag's first value may name its plugin."""

    def __init__(self) -> None:
        self._event_class, self._decode_error = _protobuf_classes()
        self._plugins: dict[bytes, bytes] = {}

    def scalars(self, message: bytes) -> list[Scalar]:
        """Return the scalars in one event. Raise ValueError if the message is damaged."""
        try:
            event = self._event_class.FromString(message)
            return [
                Scalar(value.tag.decode(errors="replace"), event.step, event.wall_time, number)
                for value in event.summary.value
                if value.tag and (number := self._number(value)) is not None
            ]
        except (self._decode_error, struct.error) as error:
            raise ValueError(str(error)) from None

    def _number(self, value: Any) -> float | None:
        if value.HasField("simple"):
            return float(value.simple)
        plugin = self._plugins[value.tag] = value.about.plugin.name or self._plugins.get(value.tag, b"")
        return _only_number(value.tensor) if plugin in (b"", b"scalars") else None


def _only_number(tensor: Any) -> float | None:
    """Return the number in a tensor that holds exactly one."""
    if tensor.dtype not in _STRUCT_CODES or any(dimension.size != 1 for dimension in tensor.shape.dimensions):
        return None
    # `halves` holds the bits of 16-bit floats.
    content = tensor.content or b"".join(struct.pack("<H", bits) for bits in tensor.halves)
    if not content:
        lists = (tensor.floats, tensor.doubles, tensor.ints, tensor.longs, tensor.bools, tensor.uints)
        return next((float(numbers[0]) for numbers in (*lists, tensor.ulongs) if numbers), 0.0)
    if tensor.dtype == _BFLOAT16:  # the upper half of a float32
        content = b"\0\0" + content
    layout = struct.Struct("<" + _STRUCT_CODES[tensor.dtype])
    return float(layout.unpack(content)[0]) if len(content) == layout.size else None


@cache
def _protobuf_classes() -> tuple[Any, type[Exception]]:
    """Return the `Event` class and protobuf's error. Most runs read no event file, so the import is late."""
    from google.protobuf import descriptor_pb2, message, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="rltui.proto", package="rltui")
    for message_name, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label, kind = ("LABEL_REPEATED", kind[0]) if isinstance(kind, list) else ("LABEL_OPTIONAL", kind)
            if kind in _MESSAGES:
                declared.field.add(name=name, number=number, label=label, type="TYPE_MESSAGE", type_name=kind)
            else:
                declared.field.add(name=name, number=number, label=label, type=f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["rltui.Event"], message.DecodeError
