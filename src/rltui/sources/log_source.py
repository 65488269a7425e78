"""Base of the sources that must read a whole log before they can show any trial."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from rltui.formats.growing_file import GrowingFile
from rltui.model.experiment import Experiment, Producer, Snapshot
from rltui.sources.base import Detail, Options, Progress, Source, no_progress
from rltui.storage import name_of

_Item = TypeVar("_Item")
_ITEMS_PER_STEP = 200


class LogSource(Source):
    """Leaves the first read of large logs to `load`, which can show progress.

    No snapshot comes from a partly read log. Until that read ends, a followed source shows no trials, and
    any other finishes the read when it is asked for a snapshot.
    """

    producer: Producer

    def __init__(self, path: str, options: Options) -> None:
        super().__init__(path, options)
        self._loaded = False
        self._deferred = False
        """Whether the first read waits for `load`."""
        self._placeholder = Snapshot((Experiment(name_of(path), path, self.producer),))

    @abstractmethod
    def _log_bytes(self) -> int:
        """Return the size of the logs."""

    @abstractmethod
    def _catch_up(self, progress: Progress, *, thorough: bool) -> None:
        """Read everything new. If `progress` raises, the next call continues from there."""

    @abstractmethod
    def _loaded_snapshot(self) -> Snapshot:
        """Return the snapshot of the last complete `_catch_up`."""

    def refresh(self, *, thorough: bool = True) -> None:
        if not (self._loaded or self._deferred):
            self._deferred = self._log_bytes() > self.options.limits.log_bytes
        if not self._deferred:
            self._catch_up(no_progress, thorough=thorough)
            self._loaded = True

    def load(
        self, detail: Detail, trial_ids: Collection[str] | None = None, progress: Progress = no_progress
    ) -> None:
        # A follower asks for the state first, and expects that to be a small part of the load.
        if self._deferred and not (self.options.follow and detail == Detail.STATE):
            self._catch_up(progress, thorough=True)
            self._loaded, self._deferred = True, False

    def snapshot(self) -> Snapshot:
        if not self.options.follow:
            self.load(Detail.ALL)
        return self._placeholder if self._deferred else self._loaded_snapshot()


def with_progress(items: Iterable[_Item], file: GrowingFile, progress: Progress) -> Iterator[_Item]:
    """Yield the lines or scalars of a file, and call `progress` every few milliseconds between two."""
    for count, item in enumerate(items, 1):
        yield item
        if count % _ITEMS_PER_STEP == 0:
            progress(file.share_read)
