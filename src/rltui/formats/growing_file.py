"""The read position in a file that grows, or is truncated and rewritten, while we read it."""

from array import array
from bisect import bisect_right

from rltui.storage import Stat, Storage

LOCAL_CHUNK = 1 << 18


class GrowingFile:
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
        self._offset = 0
        self._ends = array("Q")
        """The end offset of each record read."""
        self._behind = False
        """Whether a poll found data that is still unread."""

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
