"""Sources that cannot start from each trial's last row, because only all of a log tells what it holds."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from itertools import accumulate, chain

from rltui.model.experiment import Experiment, Producer, Snapshot
from rltui.sources.base import Detail, Options, Progress, Source, no_progress
from rltui.storage import name_of

READ_AT_ONCE = 1 << 20
"""Logs of up to this many bytes are read by the first refresh, in about a fifth of a second."""


class LogSource(Source):
    """Leaves the first read of large logs to `load`. No snapshot comes from a partly read log.

    Until that read ends, a followed source shows no trials, and any other finishes it for its snapshot.
    """

    producer: Producer = "ray"

    def __init__(self, path: str, options: Options) -> None:
        super().__init__(path, options)
        self._refreshed = False
        self._first_read: Iterator[float] | None = None
        self._while_reading = Snapshot((Experiment(name_of(path), path, self.producer),))

    @abstractmethod
    def _log_bytes(self) -> int:
        """About how much the first read will take in."""

    @abstractmethod
    def _catch_up(self, *, thorough: bool) -> Iterator[float]:
        """Read all that is new, in short steps, and yield the share done after each."""

    @abstractmethod
    def _whole_snapshot(self) -> Snapshot:
        """As `snapshot`, once `_catch_up` has ended."""

    def refresh(self, *, thorough: bool = True) -> None:
        if not self._refreshed and self._log_bytes() > READ_AT_ONCE:
            self._first_read = chain(accumulate(self._catch_up(thorough=True), max), [1.0])
        elif self._first_read is None:
            list(self._catch_up(thorough=thorough))
        self._refreshed = True

    def load(
        self, detail: Detail, trial_ids: Collection[str] | None = None, progress: Progress = no_progress
    ) -> None:
        # A follower asks for the state first, and expects that to be a small part of the load.
        if self._first_read is None or (self.options.follow and detail == Detail.STATE):
            return
        for share in self._first_read:
            progress(share)
        self._first_read = None

    def snapshot(self) -> Snapshot:
        if self._first_read is not None and not self.options.follow:
            self.load(Detail.ALL)
        return self._whole_snapshot() if self._first_read is None else self._while_reading
