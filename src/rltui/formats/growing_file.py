"""What the readers of lines and of events share: their place in a file that changes while it is read."""

from array import array

from rltui.storage import Stat, Storage

LOCAL_CHUNK = 1 << 18
REMOTE_CHUNK = 8 << 20
_COMPARE_WHOLE = 1 << 18


class GrowingFile:
    """Call a subclass's `poll`, and if it is true, start over if `restarted` is, then take its records.

    A file that is shorter than before but otherwise the same is being rewritten, so its records stand.
    """

    def __init__(self, storage: Storage, path: str) -> None:
        self.storage = storage
        self.path = path
        self.stat: Stat | None = None
        self.restarted = False
        """Whether the last poll found that records already given no longer hold."""
        self.size = 0
        self._offset = 0
        self._ends = array("Q")
        """Where each record that was given ends."""
        self._behind = False
        """Whether a poll found more than has been taken since."""

    @property
    def share_read(self) -> float:
        return min(self._offset / self.size, 1.0) if self.size else 1.0

    @property
    def partly_read(self) -> bool:
        return self._behind and self._offset > 0

    @property
    def _chunk(self) -> int:
        return REMOTE_CHUNK if self.storage.remote else LOCAL_CHUNK

    @property
    def _compared_whole(self) -> bool:
        """Whether every record is compared at each change. Otherwise the last one read stands for all."""
        return self.size <= _COMPARE_WHOLE and not self.storage.remote
