"""The interface that every source offers to the commands and to the follower thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from enum import Flag, auto
from typing import NamedTuple

from rltui.model import Snapshot
from rltui.storage import parent_of

Progress = Callable[[float], object]
"""Called often during a load with the share done. It may raise to stop the load; the next load resumes it."""


def no_progress(share: float | None) -> None:
    """Ignore the progress of a load."""


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """Return the callback for one of `count` equal parts of a load."""
    return lambda share: progress((index + share) / count)


class Detail(Flag):
    """What can be loaded beyond each trial's last row."""

    NONE = 0
    STATE = auto()
    """Statuses, swept names, resources and the trials that have no folder."""
    HISTORY = auto()
    CHECKPOINTS = auto()
    ALL = STATE | HISTORY | CHECKPOINTS


class Limits(NamedTuple):
    """The sizes and waits that decide when something is read. No size changes an answer."""

    rows_bytes: float = 16 << 20
    """A command reads this much of rows whatever its question, and so finds any damaged line in them."""
    state_bytes: float = 8 << 20
    """A larger state is read in parts. A follower reads it after the last rows, and then less often."""
    state_seconds: float = 5.0
    """How long a follower may wait before it reads a large state again."""
    settle_seconds: float = 1.0
    """How long a checkpoint must stay unchanged to count as written, since Ray leaves no end marker."""

    def for_remote(self) -> "Limits":
        """Return the limits for remote storage, where reads cost more and uploads are slower."""
        return Limits(self.rows_bytes, self.state_bytes / 32, self.state_seconds * 6, self.settle_seconds * 5)


DEFAULT_LIMITS = Limits()


class Options(NamedTuple):
    follow: bool = False
    """Whether the source will be refreshed repeatedly."""
    staging: str | None = None
    """Ray's temporary folder, if it is not the default."""
    limits: Limits = DEFAULT_LIMITS
    detail: Detail = Detail.NONE
    """What to load of every trial as soon as it is opened. That is quicker than asking for it later."""


class Source(ABC):
    """One experiment on disk. One thread uses it at a time.

    It raises no error for a damaged or unreadable file: that becomes a `Problem` in its snapshot.
    """

    def __init__(self, path: str, options: Options) -> None:
        self.path = path
        self.options = options
        self._snapshot = Snapshot()

    @abstractmethod
    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        """Read what has changed. The first call reads at least each trial's last row.

        Without `thorough` it may skip what is unlikely to have changed, such as finished trials.
        A log has no last rows to start with, so it is read whole, and reports its `progress`.
        """

    def load(  # noqa: B027 (a source that reads everything in `refresh` has nothing to do here)
        self, detail: Detail, trial_ids: Collection[str] | None = None, progress: Progress = no_progress
    ) -> None:
        """Read more of these trials, or of all, and keep it current in later refreshes."""

    def snapshot(self) -> Snapshot:
        """Return what has been read. It is the same object until something changes."""
        return self._snapshot

    def watched_folders(self) -> list[str]:
        """Return the few folders in which a change is likely, most useful first. The default suits a file."""
        return [parent_of(self.path)]

    def unread_bytes(self) -> int:
        """Return how much `Detail.HISTORY` would still have to read."""
        return 0

    def other_folders(self) -> list[str]:
        """Return the subfolders that are not part of this experiment, and may hold other experiments."""
        return []
