"""Read one console log, and follow it as it grows."""

import copy
import time
from dataclasses import replace

from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines
from rltui.model import Experiment, Problem, ReadError, Snapshot, Trial
from rltui.model.text import plural, size
from rltui.sources.base import Options, Progress, Source, no_progress
from rltui.sources.console.scanner import Dump, Record, Scanner
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trials import trials_in
from rltui.storage import name_of, storage_for

# Ray prints every 30 s, but Python buffers a redirected stdout, which can hold back minutes of that.
_SILENCE_SECONDS = 600
_HEAD_BYTES = 4096
_DROPS_RESULTS = "A console log drops results, rounds numbers and holds no checkpoints."


class ConsoleSource(Source):
    """The trials that can be rebuilt from what Ray printed."""

    def __init__(self, path: str, options: Options) -> None:
        super().__init__(path, options)
        self._file = GrowingLines(storage_for(path), path, follow=options.follow)
        self._unreadable: Problem | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._scanner, self._state = Scanner(), ConsoleState()
        self._shown = self._state  # A copy of the state that includes the unfinished end of the log.
        self._trials: dict[str, Trial] = {}
        self._skipped_a_line = False
        self._head: bytes | None = None  # The start of the log, kept until a read from the start has ended.

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        was_unreadable, self._unreadable = self._unreadable, None
        try:
            changed = self._read(progress)
        except ReadError as error:
            changed, self._unreadable = True, Problem(self.path, error.cause, error.advice)
        if self._unreadable and self._file.partly_read:
            # Half a log would rank the trials by wherever the read stopped.
            if self._unreadable != was_unreadable:
                self._snapshot = replace(self._snapshot, problems=self._problems())
        elif changed or was_unreadable or self._snapshot.live != self._is_live(self._shown):
            self._publish()

    def _read(self, progress: Progress) -> bool:
        """Read the new lines, and return whether the file changed."""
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
                self._skipped_a_line = True
                continue
            for record in _records(self._scanner, line):
                self._state.add(record)
        # A read from the start can take long enough for a new job to overwrite the log.
        if self._head is not None and self._was_overwritten(self._head):
            self._file = GrowingLines(file.storage, self.path, follow=self.options.follow)
            self._start_over()
            return self._read(progress)
        self._head = None
        return True

    def _was_overwritten(self, head: bytes) -> bool:
        storage = self._file.storage
        before, now = self._file.stat, storage.stat(self.path)
        shrank = before is not None and now is not None and now.size < before.size
        return shrank or storage.read(self.path, 0, len(head)) != head

    def _is_live(self, state: ConsoleState) -> bool:
        stat = self._file.stat
        ended = state.facts.ended or state.ending.driver_error or state.ending.job_ending
        return stat is not None and not ended and time.time() - stat.modified < _SILENCE_SECONDS

    def _with_unfinished_end(self) -> ConsoleState:
        scanner, state = copy.deepcopy(self._scanner), self._state.fork()
        unfinished = self._file.unfinished
        more_to_come = self.options.follow and self._is_live(self._state)
        for record in (_records(scanner, unfinished) if unfinished else []) + scanner.flush():
            # Half a result would look complete. Only a dump with parameters has a recognisable end.
            if not (more_to_come and isinstance(record, Dump) and not record.config):
                state.add(record)
        return state

    def _publish(self) -> None:
        self._shown = self._with_unfinished_end()
        old, experiment = self._snapshot, self._experiment(self._shown)
        if experiment in old.experiments:
            experiment = old.experiments[0]
        self._trials = trials_in(self._shown, experiment, self._trials)
        # An empty log that is being followed is a job that has yet to print.
        awaited = self.options.follow and experiment.live
        experiments = (experiment,) if self._has_content() or awaited else ()
        parts = (experiments, tuple(self._trials.values()), self._problems())
        if parts != (old.experiments, old.trials, old.problems):
            self._snapshot = Snapshot(*parts)

    def _has_content(self) -> bool:
        return bool(self._trials or self._shown.ending.driver_error or self._shown.ending.job_ending)

    def _problems(self) -> tuple[Problem, ...]:
        problems = []
        if self._skipped_a_line:
            problems.append(Problem(self.path, f"A line longer than {size(LINE_LIMIT)} was skipped."))
        if self._unreadable:
            problems.append(self._unreadable)
        if unread := self._state.unread_rows:
            cause = f"{plural(unread, 'row')} of its status tables could not be read."
            problems.append(Problem(self.path, cause, "Open the experiment's folder, or the original log."))
        if not self._has_content() and not problems:
            advice = "Pass the experiment's folder, or a log of Tune's output with verbose=1 or more."
            problems.append(Problem(self.path, "It holds no trials in Ray's console output.", advice))
        return tuple(problems)

    def _experiment(self, state: ConsoleState) -> Experiment:
        facts = state.facts
        # Ray 2.10 and later name their temporary staging folder in the legacy output.
        lasting = facts.folder and not facts.folder.endswith("driver_artifacts")
        where = facts.folder if lasting else "the experiment's folder"
        known = {name: value for name, value in vars(facts).items() if name in Experiment.__annotations__}
        note, live = f"{_DROPS_RESULTS} Open {where} for all of them.", self._is_live(state)
        experiment = Experiment(name_of(self.path), self.path, "console", live, **known)
        return replace(
            experiment,
            driver_error=state.ending.driver_error,
            job_ending=state.ending.job_ending,
            log_time=facts.now,
            verbose_dumps=state.dumps,
            notes=(note,),
        )


def _records(scanner: Scanner, line: bytes) -> list[Record]:
    """Scan one line. A bare carriage return also ends a line, in progress bars and in some saved logs."""
    return [record for part in line.decode(errors="replace").split("\r") for record in scanner.feed(part)]
