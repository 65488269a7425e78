"""The local disk, and whatever is mounted on it."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from stat import S_ISDIR, S_ISREG

from rltui.model import ReadError
from rltui.storage.base import Entry, Stat, Storage

_GONE = (FileNotFoundError, NotADirectoryError)
# Opening a named pipe would otherwise wait for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class LocalStorage(Storage):
    def stat(self, path: str) -> Stat | None:
        try:
            found = os.stat(path)
        except _GONE:
            return None
        except (OSError, ValueError) as error:
            raise _unreadable(path, error) from None
        version = (found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)
        return Stat(found.st_size, found.st_mtime, version, S_ISDIR(found.st_mode))

    def entries(self, folder: str) -> list[Entry]:
        try:
            with os.scandir(folder) as found:
                return sorted([Entry(entry.name, _is_folder(entry)) for entry in found])
        except _GONE:
            return []
        except (OSError, ValueError) as error:
            raise _unreadable(folder, error) from None

    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        # Never mmap: Ray truncates files in place, and touching a lost page kills the process.
        try:
            descriptor = os.open(path, _READ_FLAGS)
            try:
                if not S_ISREG((found := os.fstat(descriptor)).st_mode):
                    raise ReadError(f"{path} is not a regular file.", "Check what is at that path.")
                data, available = b"", found.st_size - start
                if start:
                    os.lseek(descriptor, start, os.SEEK_SET)
                wanted = available if length is None else min(length, available)
                while len(data) < wanted and (more := os.read(descriptor, wanted - len(data))):
                    data += more
                return data
            finally:
                os.close(descriptor)
        except _GONE:
            return b""
        except (OSError, ValueError) as error:
            raise _unreadable(path, error) from None

    @contextmanager
    def opened(self, path: str) -> Iterator[Callable[[int, int], bytes]]:
        try:
            with io.FileIO(path) as file:
                yield lambda start, length: file.read(length) if file.seek(start) == start else b""
        except OSError as error:
            raise _unreadable(path, error) from None

    def identity(self, folder: str) -> str:
        return os.path.realpath(folder)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that loops
        return False


def _unreadable(path: str, error: Exception) -> ReadError:
    advice = f"Check {'its permissions' if isinstance(error, PermissionError) else 'the path and the disk'}."
    return ReadError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.", advice)
