"""List, stat and read byte ranges, on the local disk or at a URL. A path is a plain string."""

import os
import re
from contextlib import suppress

from rltui.model import ReadError
from rltui.storage.base import Entry, Stat, Storage
from rltui.storage.local import LocalStorage

__all__ = ["Entry", "Stat", "Storage"]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_LOCAL = LocalStorage()


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def storage_for(path: str) -> Storage:
    if not is_url(path):
        return _LOCAL
    from rltui.storage.remote import remote_storage

    return remote_storage(path)


def size_on_disk(path: str) -> int | None:
    """Return the size of a file or of all files in a folder, or None if it cannot be read."""
    with suppress(ReadError):
        if stat := (storage := storage_for(path)).stat(path):
            return sum(file.size for _, file in storage.files_under(path)) if stat.is_folder else stat.size
    return None


def absolute(path: str | os.PathLike[str]) -> str:
    path = os.fspath(path).removeprefix("file://")
    return path.rstrip("/") if is_url(path) else os.path.abspath(os.path.expanduser(path))


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if os.sep == "/" or is_url(folder) else os.path.join(folder, name)


def parent_of(path: str) -> str:
    """Return the parent folder. A root is its own parent."""
    if not is_url(path):
        return os.path.dirname(path)
    above = path.rpartition("/")[0]
    return path if above.endswith(":/") else above


def name_of(path: str) -> str:
    """Return the last part of a path, with either kind of slash."""
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]
