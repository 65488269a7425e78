"""A small file that is parsed again only when it has changed."""

from collections.abc import Callable
from typing import Generic, TypeVar

from rltui.model import Problem, ReadError
from rltui.storage import storage_for

Value = TypeVar("Value")


class CachedFile(Generic[Value]):
    """`parse` raises ValueError with the cause if the content is damaged.

    Ray rewrites its files in place, so the last good value stays while the file is empty or damaged.
    """

    def __init__(
        self, path: str, parse: Callable[[bytes], Value], advice: str = "Copy it again if you can."
    ) -> None:
        self.path = path
        self.storage = storage_for(path)
        self.modified = 0.0
        self.problem: Problem | None = None
        self._parse = parse
        self._advice = advice
        self._value: Value | None = None
        self._version: object = None

    def read(self) -> Value | None:
        """Return the parsed content, or None if the file is missing or was never readable."""
        try:
            stat = self.storage.stat(self.path)
            if stat is None:
                self._value = self._version = self.problem = None
            elif stat.version != self._version and (stat.size or self._value is None):
                content = self._content(stat.size)
                self._version, self.modified, self.problem = stat.version, stat.modified, None
                self._value = self._parse(content)
        except ReadError as error:
            self._version, self.problem = None, Problem(self.path, error.cause, error.advice)
        except ValueError as error:
            self.problem = Problem(self.path, f"It was not read: {error}.", self._advice)
        return self._value

    def _content(self, size: int) -> bytes:
        return self.storage.read(self.path)
