"""Read pickles, also those that Ray embeds in its JSON, without importing or calling anything they name."""

from __future__ import annotations

import binascii
import io
import pickle
import struct
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rltui.formats.pickle_check import is_within_bounds

SIZE_LIMIT = 256 << 20

_NUMPY_TYPES = ("f2", "f4", "f8", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
_STRUCT_CODES = dict(zip(_NUMPY_TYPES, "efd?bhiqBHIQ", strict=True))


class Inert:
    """A placeholder for any pickled object. It keeps the object's arguments and state."""

    name = ""
    """The dotted name of the class or function."""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any, **_: Any) -> Inert:
        made = super().__new__(cls)
        made.args = args
        return made

    def __call__(self, *args: Any, **_: Any) -> Inert:
        return Inert(*args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__dict__.setdefault("items", {})[key] = value

    def append(self, item: Any) -> None:
        self.__dict__.setdefault("elements", []).append(item)

    add = append

    def __repr__(self) -> str:
        return f"<{self.name}>"


def field(owner: Any, *names: str) -> Any:
    """Return a nested attribute or key of placeholders and dicts, or None if one is missing."""
    for name in names:
        if isinstance(owner, Inert):
            state = owner.state
            owner = state[0] if isinstance(state, tuple) and state else state
        owner = owner.get(name) if isinstance(owner, dict) else None
    return owner


def load_inert(data: bytes) -> Any:
    """Return plain values as they are, numpy scalars as numbers, the rest as `Inert`; or raise ValueError."""
    return load_with_parts(data, parts=False)[0]


def load_with_parts(data: bytes, *, parts: bool = True) -> tuple[Any, list[Any]]:
    """Return what `load_inert` does, and every object in it, even those that only a function holds."""
    if len(data) > SIZE_LIMIT:
        raise ValueError(f"the pickle is larger than {SIZE_LIMIT >> 20} MiB")
    if not is_within_bounds(data):
        raise ValueError("the pickle is damaged or cut short")
    try:
        unpickler = _InertUnpickler(io.BytesIO(data), encoding="latin1")
        return unpickler.load(), list(unpickler.memo.copy().values()) if parts else []
    except Exception as error:  # damaged bytes raise almost anything
        raise ValueError(f"the pickle is damaged ({type(error).__name__})") from None


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name == "scalar":
            return _numpy_scalars()
        if "cloudpickle" in module and name in ("_make_skeleton_class", "_make_skeleton_enum"):
            return lambda *args: _placeholder(str(args[1]))
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("collections", "defaultdict"):
            return lambda *_: {}
        return _placeholder(f"{module}.{name}")


class _Sealed(type):
    """Pickles share their placeholder classes, so none may change one."""

    def __setattr__(cls, name: str, value: Any) -> None:
        raise AttributeError(name)


@lru_cache(maxsize=1024)
def _placeholder(name: str) -> type:
    return _Sealed(name.rpartition(".")[2], (Inert,), {"name": name})


def _numpy_scalars() -> Callable[..., Any]:
    """Return a decoder of numpy scalars. Each pickle gets its own, since a pickle can modify a function."""
    unpackers: dict[Any, Callable[[bytes], tuple[Any, ...]]] = {}

    def scalar(dtype: Any, raw: Any = b"") -> Any:
        if dtype not in unpackers:
            code = _STRUCT_CODES.get(dtype.args[0]) if isinstance(dtype, Inert) and dtype.args else None
            if code is None or not isinstance(raw, bytes):
                return Inert(dtype, raw)
            order = ">" if isinstance(dtype.state, tuple) and ">" in dtype.state[1:2] else "<"
            unpackers[dtype] = struct.Struct(order + code).unpack
        return unpackers[dtype](raw)[0]

    return scalar


def is_blob(value: Any) -> bool:
    return isinstance(value, dict) and value.get("_type") == "CLOUDPICKLE_FALLBACK"


def unpickled(blob: Any) -> Any:
    """Return the value in a blob or in bare hex, or None if it cannot be read."""
    digits = blob.get("value") if isinstance(blob, dict) else blob
    if not isinstance(digits, (str, bytes, memoryview)):
        return None
    try:
        return load_inert(binascii.a2b_hex(digits))
    except ValueError:
        return None


def without_blobs(value: Any) -> Any:
    """Replace the pickles in a config, since one can hold a secret such as a filesystem's keys."""
    if is_blob(value):
        inner = unpickled(value)
        return inner if isinstance(inner, (int, float)) else "<pickled object>"
    if isinstance(value, dict):
        return {key: without_blobs(inner) for key, inner in value.items()}
    return list(map(without_blobs, value)) if isinstance(value, list) else value
