"""Read one file of console output into its `Sweeps`, and follow it as it grows."""

import copy

from rltui.formats.growing import TOO_LONG, GrowingLines
from rltui.model import ReadError
from rltui.sources.base import Progress
from rltui.sources.console.scanner import Dump, Scanner
from rltui.sources.console.sweeps import Sweeps
from rltui.storage import storage_for

_HEAD_BYTES = 4096


class ConsoleFile:
    def __init__(self, path: str, *, follow: bool) -> None:
        self.path, self._follow = path, follow
        self._file = GrowingLines(storage_for(path), path, follow=follow)
        self._start_over()

    def _start_over(self) -> None:
        self._scanner, self.sweeps = Scanner(), Sweeps()
        self.skipped_a_line = False
        self._head: bytes | None = None  # The start of the log, kept until a read from the start has ended.

    @property
    def modified(self) -> float:
        return self._file.stat.modified if self._file.stat else 0.0

    @property
    def partly_read(self) -> bool:
        return self._file.partly_read

    def read(self, progress: Progress) -> bool:
        """Read the new lines, and return whether the file changed. May raise `ReadError`."""
        file = self._file
        if not file.poll():
            if file.stat is None:
                raise ReadError("There is no such file.", "Check the path.")
            return False
        if file.restarted or not file.share_read:
            self._start_over()
            self._head = file.storage.read(self.path, 0, _HEAD_BYTES)
        for line in file.lines():
            progress(file.share_read)
            if line is TOO_LONG:
                self.skipped_a_line = True
                continue
            for record in self._scanner.scan(line.decode(errors="replace")):
                self.sweeps.add(record)
        # A read from the start can take long enough for a new job to overwrite the log.
        if self._head is not None and self._was_overwritten(self._head):
            self._file = GrowingLines(file.storage, self.path, follow=self._follow)
            self._start_over()
            return self.read(progress)
        self._head = None
        return True

    def with_unfinished_end(self, *, more_to_come: bool) -> Sweeps:
        """Return a copy of the sweeps that includes the last lines, which may not be complete."""
        scanner, sweeps = copy.deepcopy(self._scanner), self.sweeps.fork()
        unfinished = self._file.unfinished.decode(errors="replace")
        for record in (scanner.scan(unfinished) if unfinished else []) + scanner.flush():
            # Half a result would look complete. Only a dump with parameters has a recognisable end.
            if not (more_to_come and isinstance(record, Dump) and not record.config):
                sweeps.add(record)
        sweeps.flush()
        return sweeps

    def _was_overwritten(self, head: bytes) -> bool:
        storage = self._file.storage
        before, now = self._file.stat, storage.stat(self.path)
        shrank = before is not None and now is not None and now.size < before.size
        return shrank or storage.read(self.path, 0, len(head)) != head
