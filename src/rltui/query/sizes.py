"""Measures the size of a checkpoint on disk."""

from rltui.model.errors import ReadError
from rltui.storage import storage_for


def size_on_disk(path: str) -> int | None:
    try:
        return storage_for(path).total_size(path)
    except ReadError:
        return None
