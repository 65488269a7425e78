"""What every source offers to the commands and to the live thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Flag, auto

from rltui.model.experiment import Snapshot

Progress = Callable[[float], None]
"""Called often during a load with the share done. It may raise to stop the load; the next load resumes it."""


def no_progress(share: float) -> None:
    """Ignore the progress of a load."""


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """Return the callback for one of `count` equal parts of a load."""
    return lambda share: progress((index + share) / count)


class Detail(Flag):
    """What may be read beyond each trial's last row."""

    NONE = 0
    STATE = auto()
    """Statuses, swept names, resources and the trials that have no folder."""
    HISTORY = auto()
    CHECKPOINTS = auto()
    ALL = STATE | HISTORY | CHECKPOINTS


@dataclass(frozen=True)
class Options:
    follow: bool = False
    """Whether the source will be refreshed again and again."""
    staging: str | None = None
    """Ray's temporary folder, where it is not the default."""


class Source(ABC):
    """One experiment on disk. One thread uses it at a time.

    It raises no error for a damaged or unreadable file: that becomes a `Problem` in its snapshot.
    """

    def __init__(self, path: str, options: Options) -> None:
        self.path = path
        self.options = options

    @abstractmethod
    def refresh(self, *, thorough: bool = True) -> None:
        """Look at the disk again. The first call reads at least each trial's last row.

        Without `thorough` it may pass over what is unlikely to have changed, such as finished trials.
        """

    def load(  # noqa: B027 (a source that reads everything in `refresh` has nothing to do here)
        self, detail: Detail, trial_ids: Collection[str] | None = None, progress: Progress = no_progress
    ) -> None:
        """Read more of these trials, or of all, and keep it current in later refreshes."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The same object for as long as nothing changed."""

    def watched_folders(self) -> list[str]:
        """The few folders in which a change is likely, most useful first."""
        return [self.path]

    def unread_bytes(self) -> int:
        """How much `Detail.HISTORY` would still have to read."""
        return 0

    def other_folders(self) -> list[str]:
        """Subfolders that are no part of this experiment, and may hold others."""
        return []
