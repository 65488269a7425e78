"""The read position in a file that grows, or is truncated and rewritten, while we read it."""

import logging
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right

from rltui.storage import Stat, Storage


class GrowingFile(ABC):
    """Base of the line and event readers. Call `poll`; if it returns true, check `restarted`, then read.

    A file that only got shorter is being rewritten with the same content, so its records stay valid.
    """

    def __init__(self, storage: Storage, path: str) -> None:
        self.storage = storage
        self.path = path
        self.stat: Stat | None = None
        self.restarted = False
        """Whether the last poll found other content, so that the caller must discard what it has read."""
        self.size = 0
        self._behind = False
        """Whether a poll found data that is still unread."""
        self._start_over()

    def _start_over(self) -> None:
        self._offset = 0
        self._ends = array("Q")
        """The end offset of each record read."""

    @abstractmethod
    def _records_unchanged(self) -> bool:
        """Return whether the file still starts with the records read, as far as it reaches."""

    def poll(self) -> bool:
        """Return whether there may be new records."""
        self.restarted = False
        stat = self.storage.stat(self.path)
        if stat is None or (self.stat is not None and stat.version == self.stat.version):
            return stat is not None and self._behind
        self.size = stat.size
        if stat.size and not self._records_unchanged():
            logging.getLogger(__name__).debug("%s has other content, and is read again", self.path)
            self.restarted, self.size = True, stat.size
            self._start_over()
        self.stat, self._behind = stat, True
        return True

    @property
    def share_read(self) -> float:
        return min(self._offset / self.size, 1.0) if self.size else 1.0

    @property
    def partly_read(self) -> bool:
        return self._behind and self._offset > 0

    def _first_to_recheck(self) -> int:
        """Return the index of the first record to compare with the file after a change.

        Comparing all of them would read the whole file at each poll, so only the last chunk is compared,
        or the last record where bytes cost a download.
        """
        last = max(bisect_right(self._ends, self.size) - 1, 0)
        start = self._ends[last] - (0 if self.storage.remote else self.storage.chunk_bytes)
        return min(bisect_right(self._ends, start) + 1, last) if start > 0 else 0
