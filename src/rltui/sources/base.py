"""What every source offers to the commands and to the live thread."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Flag, auto

from rltui.model.experiment import Snapshot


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

    def load(self, detail: Detail, trial_ids: Collection[str] | None = None) -> Iterator[float]:
        """Read more of these trials, or of all, and keep that current from now on.

        Works in short steps and yields the share done after each. It is safe to stop early.
        """
        return iter(())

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
