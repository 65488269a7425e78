"""What every kind of storage offers. Reading raises `ReadError` only."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

DEPTH_LIMIT = 32
"""How many folders deep any walk goes."""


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

    @abstractmethod
    def stat(self, path: str) -> Stat | None:
        """None if nothing is there."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """In order of name; empty if the folder is gone."""

    @abstractmethod
    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        """Fewer bytes than asked for if the file ends first, and none if it is gone."""

    def identity(self, folder: str) -> str:
        """The same for every path that leads to this folder."""
        return folder

    def forget(self) -> None:  # noqa: B027
        """Drop remembered listings, so that the next look is current."""

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        """Map in order, side by side where requests are slow."""
        return map(work, items)

    def files_under(self, folder: str) -> Iterator[tuple[str, Stat]]:
        """Every file at any depth, by its slash-joined name within the folder."""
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

    def total_size(self, path: str) -> int | None:
        stat = self.stat(path)
        if stat is None:
            return None
        return sum(found.size for _, found in self.files_under(path)) if stat.is_folder else stat.size
