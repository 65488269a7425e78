"""The interface of all storages. Their methods raise only `ReadError`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from rltui.model import ReadError

Item = TypeVar("Item")
Result = TypeVar("Result")

DEPTH_LIMIT = 32  # How many folders deep any walk goes.


class Stat(NamedTuple):
    size: int
    modified: float
    version: object
    """Differs whenever the content may have changed."""
    is_folder: bool


class Entry(NamedTuple):
    name: str
    is_folder: bool


class Storage(ABC):
    remote = False
    chunk_bytes = 1 << 18
    """How much of a large file to read at a time."""

    @abstractmethod
    def stat(self, path: str) -> Stat | None:
        """Return None if the path does not exist."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """Return the folder's entries sorted by name, or none if it does not exist."""

    @abstractmethod
    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        """Return a range of bytes, fewer if the file ends first, and none if it does not exist."""

    def opened(self, path: str) -> AbstractContextManager[Callable[[int, int], bytes]]:
        """Return a context with a function like `read` for one file. It speeds up many small reads."""
        return nullcontext(partial(self.read, path))

    def try_stat(self, path: str) -> Stat | None:
        """Like `stat`, but treat an unreadable path as missing."""
        with suppress(ReadError):
            return self.stat(path)
        return None

    def try_entries(self, folder: str) -> list[Entry]:
        """Like `entries`, but treat an unreadable folder as empty."""
        with suppress(ReadError):
            return self.entries(folder)
        return []

    def identity(self, folder: str) -> str:
        """Return a string that is the same for every path to this folder."""
        return folder

    def forget(self) -> None:  # noqa: B027
        """Clear cached listings, so that the next call sees the current files."""

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        """Map `work` over the items in order, using threads where requests are slow."""
        return map(work, items)

    def files_under(self, folder: str) -> Iterator[tuple[str, Stat]]:
        """Yield every file at any depth, with its slash-joined path within the folder."""
        seen = {self.identity(folder)}
        waiting = [""]
        while waiting:
            prefix = waiting.pop()
            for name, is_folder in self.entries(f"{folder}/{prefix}".rstrip("/")):
                path = f"{folder}/{prefix}{name}"
                if not is_folder:
                    if (stat := self.stat(path)) is not None:
                        yield prefix + name, stat
                elif prefix.count("/") < DEPTH_LIMIT and (identity := self.identity(path)) not in seen:
                    seen.add(identity)
                    waiting.append(f"{prefix}{name}/")
