"""One console log, followed as it grows."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator
from dataclasses import replace

from rltui.formats.encoding import decoded
from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines
from rltui.model.errors import ReadError
from rltui.model.experiment import Experiment, Problem, Snapshot, Trial
from rltui.model.text import plural, size
from rltui.sources.base import Options
from rltui.sources.console.scanner import Dump, Record, Scanner
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trials import trials_in
from rltui.sources.log_source import LogSource
from rltui.storage import is_url, name_of, parent_of, storage_for

# Ray prints every 30 s, but Python buffers a redirected stdout, which can hold back minutes of that.
_SILENCE_SECONDS = 600
_LINES_PER_STEP = 200
_HEAD_BYTES = 4096
_DROPS_RESULTS = "A console log drops results, rounds numbers and holds no checkpoints."


class ConsoleSource(LogSource):
    """The trials that can be rebuilt from what Ray printed."""

    def __init__(self, path: str, options: Options) -> None:
        super().__init__(path, options)
        self._file = GrowingLines(storage_for(path), path, follow=options.follow)
        self._snapshot = Snapshot()
        self._unreadable: Problem | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._scanner, self._ledger = Scanner(), ConsoleState()
        self._shown = self._ledger
        """The ledger with what the unfinished end of the log adds."""
        self._trials: dict[str, Trial] = {}
        self._skipped_a_line = False

    def watched_folders(self) -> list[str]:
        return [] if is_url(self.path) else [parent_of(self.path)]

    def _log_bytes(self) -> int:
        try:
            stat = self._file.storage.stat(self.path)
        except ReadError:  # the read will report it
            return 0
        return stat.size if stat else 0

    def _whole_snapshot(self) -> Snapshot:
        return self._snapshot

    def _catch_up(self, *, thorough: bool) -> Iterator[float]:
        was_unreadable, self._unreadable = self._unreadable, None
        try:
            if changed := self._file.poll():
                first = self._file.restarted or not self._file.share_read
                yield from self._read_from_start() if first else self._read()
            elif self._file.stat is None:
                raise ReadError("There is no such file.", "Check the path.")
        except ReadError as error:
            changed, self._unreadable = True, Problem(self.path, error.cause, error.advice)
        if self._unreadable and self._file.partly_read:
            # Half a log would rank the trials by where the read broke off.
            if self._unreadable != was_unreadable:
                self._snapshot = replace(self._snapshot, problems=self._problems())
        elif changed or was_unreadable or self._snapshot.live != self._is_live(self._shown):
            self._publish()

    def _read_from_start(self) -> Iterator[float]:
        """That can take long enough for a new job to overwrite the log, and two logs must not mix."""
        storage = self._file.storage
        while True:
            self._start_over()
            head = storage.read(self.path, 0, _HEAD_BYTES)
            yield from self._read()
            before, now = self._file.stat, storage.stat(self.path)
            shrank = before is not None and now is not None and now.size < before.size
            if not shrank and storage.read(self.path, 0, len(head)) == head:
                return
            self._file = GrowingLines(storage, self.path, follow=self.options.follow)
            self._file.poll()

    def _read(self) -> Iterator[float]:
        for count, line in enumerate(self._file.lines(), 1):
            if line is TOO_LONG:
                self._skipped_a_line = True
                continue
            for record in _records(self._scanner, line):
                self._ledger.add(record)
            if count % _LINES_PER_STEP == 0:
                yield self._file.share_read

    def _is_live(self, ledger: ConsoleState) -> bool:
        stat = self._file.stat
        return stat is not None and not ledger.facts.ended and time.time() - stat.modified < _SILENCE_SECONDS

    def _with_unfinished_end(self) -> ConsoleState:
        scanner, ledger = copy.deepcopy(self._scanner), self._ledger.fork()
        unfinished = self._file.unfinished
        more_to_come = self.options.follow and self._is_live(self._ledger)
        for record in (_records(scanner, unfinished) if unfinished else []) + scanner.flush():
            # Half a result would be told as a whole one. Only a dump with parameters shows where it ends.
            if not (more_to_come and isinstance(record, Dump) and not record.config):
                ledger.add(record)
        return ledger

    def _publish(self) -> None:
        touched = self._ledger.touched | self._shown.touched
        self._ledger.touched = set()
        self._shown = self._with_unfinished_end()
        old, experiment = self._snapshot, self._experiment(self._shown)
        if experiment in old.experiments:
            experiment = old.experiments[0]
        self._trials = trials_in(self._shown, experiment, self._trials, touched | self._shown.touched)
        # An empty log that is being followed is a job that has yet to print.
        experiments = (experiment,) if self._trials or (self.options.follow and experiment.live) else ()
        parts = (experiments, tuple(self._trials.values()), self._problems())
        if parts != (old.experiments, old.trials, old.problems):
            self._snapshot = Snapshot(*parts)

    def _problems(self) -> tuple[Problem, ...]:
        problems = []
        if self._skipped_a_line:
            problems.append(Problem(self.path, f"A line longer than {size(LINE_LIMIT)} was skipped."))
        if self._unreadable:
            problems.append(self._unreadable)
        if unread := self._ledger.unread_rows:
            cause = f"{plural(unread, 'row')} of its status tables could not be read."
            problems.append(Problem(self.path, cause, "Open the experiment's folder, or the original log."))
        if not self._trials and not problems:
            advice = "Pass the experiment's folder, or a log of Tune's output with verbose=1 or more."
            problems.append(Problem(self.path, "It holds no trials in Ray's console output.", advice))
        return tuple(problems)

    def _experiment(self, ledger: ConsoleState) -> Experiment:
        facts = ledger.facts
        # Ray 2.10 and later name their staging folder in the legacy output, and that one does not last.
        lasting = facts.folder and not facts.folder.endswith("driver_artifacts")
        where = facts.folder if lasting else "the experiment's folder"
        return Experiment(
            name=name_of(self.path),
            path=self.path,
            live=self._is_live(ledger),
            metric=facts.metric,
            mode=facts.mode,
            scheduler=facts.scheduler,
            planned_trials=facts.planned_trials,
            started=facts.started,
            version=facts.version,
            cluster=facts.cluster,
            verbose_dumps=ledger.dumps,
            notes=(f"{_DROPS_RESULTS} Open {where} for all of them.",),
        )


def _records(scanner: Scanner, line: bytes) -> list[Record]:
    """A lone carriage return ends a line too: a progress bar's, or every line of some saved logs."""
    return [record for part in decoded(line).split("\r") for record in scanner.feed(part)]
