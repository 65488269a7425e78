"""Read a job's console log, in one file or with its stderr in a second, and follow it as it grows."""

from dataclasses import replace

from rltui.formats.growing import LINE_LIMIT
from rltui.model import Problem, ReadError, Snapshot, Trial
from rltui.model.text import plural, size
from rltui.sources.base import Options, Progress, Source, no_progress, part_of
from rltui.sources.console.log_file import ConsoleFile
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trials import experiment_in, is_live, trials_in
from rltui.storage import name_of


class ConsoleSource(Source):
    """The trials that can be rebuilt from what Ray printed."""

    def __init__(self, path: str, options: Options, stderr: str | None = None) -> None:
        super().__init__(path, options)
        self._files = [ConsoleFile(one, follow=options.follow) for one in (path, stderr) if one]
        self._unreadable: dict[ConsoleFile, Problem] = {}
        self._shown = ConsoleState()
        self._trials: dict[str, Trial] = {}

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        was_unreadable, self._unreadable, changed = self._unreadable, {}, False
        for done, file in enumerate(self._files):
            before = file.state
            try:
                changed |= file.read(part_of(progress, done, len(self._files)))
            except ReadError as error:
                changed, self._unreadable[file] = True, Problem(file.path, error.cause, error.advice)
            finally:
                if file.state is not before:  # it was read from the start
                    self._trials = {}
        if any(file.partly_read for file in self._unreadable):
            # Half a log would rank the trials by wherever the read stopped.
            if self._unreadable != was_unreadable:
                self._snapshot = replace(self._snapshot, problems=self._problems())
        elif changed or was_unreadable or self._snapshot.live != self._is_live(self._shown):
            self._publish()

    def _is_live(self, state: ConsoleState) -> bool:
        return is_live(state, max(file.modified for file in self._files))

    def _publish(self) -> None:
        more_to_come = self.options.follow and all(self._is_live(file.state) for file in self._files)
        states = [file.with_unfinished_end(more_to_come=more_to_come) for file in self._files]
        # A script may send Ray's tables to either stream.
        state, *others = sorted(states, key=lambda state: not state.shows_progress)
        for other in others:
            state.add_stderr(other)
        self._shown, old = state, self._snapshot
        experiment = experiment_in(state, name_of(self.path), self.path, live=self._is_live(state))
        if experiment in old.experiments:
            experiment = old.experiments[0]
        self._trials = trials_in(state, experiment, self._trials)
        # An empty log that is being followed is a job that has yet to print.
        awaited = self.options.follow and experiment.live
        experiments = (experiment,) if state.has_content or awaited else ()
        parts = (experiments, tuple(self._trials.values()), self._problems())
        if parts != (old.experiments, old.trials, old.problems):
            self._snapshot = Snapshot(*parts)

    def _problems(self) -> tuple[Problem, ...]:
        problems = []
        for file in self._files:
            if file.skipped_a_line:
                problems.append(Problem(file.path, f"A line longer than {size(LINE_LIMIT)} was skipped."))
            if file in self._unreadable:
                problems.append(self._unreadable[file])
            problems += unread_rows(file.path, file.state.unread_rows)
        if not self._shown.has_content and not problems:
            advice = "Pass the experiment's folder, or a log of Tune's output with verbose=1 or more."
            problems.append(Problem(self.path, "It holds no trials in Ray's console output.", advice))
        return tuple(problems)


def unread_rows(path: str, count: int) -> list[Problem]:
    """Return the warning about damaged rows of status tables, if there are any."""
    cause = f"{plural(count, 'row')} of its status tables could not be read."
    return [Problem(path, cause, "Open the experiment's folder, or the original log.")] if count else []
