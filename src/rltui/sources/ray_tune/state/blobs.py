"""Read the pickles that Ray embeds in its JSON as hex."""

import binascii
from typing import Any

from rltui.formats.pickles import load_inert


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
