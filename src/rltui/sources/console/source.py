"""Read a job's console log, in one file or with its stderr in a second, and follow it as it grows."""

from collections.abc import Iterable
from dataclasses import replace

from rltui.formats.growing import LINE_LIMIT
from rltui.model import Experiment, Problem, ReadError, Snapshot, Trial
from rltui.model.text import plural, size
from rltui.sources.base import Options, Progress, Source, no_progress, part_of
from rltui.sources.console.log_file import ConsoleFile
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.sweeps import Sweeps, sweep_name
from rltui.sources.console.trials import experiment_in, is_live, trials_in
from rltui.storage import name_of


class ConsoleSource(Source):
    """The trials that can be rebuilt from what Ray printed."""

    def __init__(self, path: str, options: Options, stderr: str | None = None) -> None:
        super().__init__(path, options)
        self._files = [ConsoleFile(one, follow=options.follow) for one in (path, stderr) if one]
        self._unreadable: dict[ConsoleFile, Problem] = {}
        self._shown = Sweeps()
        self._trials: dict[str, dict[str, Trial]] = {}  # By the experiment's path, then by name.

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        was_unreadable, self._unreadable, changed = self._unreadable, {}, False
        for done, file in enumerate(self._files):
            before = file.sweeps
            try:
                changed |= file.read(part_of(progress, done, len(self._files)))
            except ReadError as error:
                changed, self._unreadable[file] = True, Problem(file.path, error.cause, error.advice)
            finally:
                if file.sweeps is not before:  # it was read from the start
                    self._trials = {}
        if any(file.partly_read for file in self._unreadable):
            # Half a log would rank the trials by wherever the read stopped.
            if self._unreadable != was_unreadable:
                self._snapshot = replace(self._snapshot, problems=self._problems())
        elif changed or was_unreadable or self._snapshot.live != self._is_live(self._shown.current):
            self._publish()

    def _is_live(self, state: ConsoleState) -> bool:
        return is_live(state, max(file.modified for file in self._files))

    def _publish(self) -> None:
        more_to_come = self.options.follow and all(self._is_live(file.sweeps.current) for file in self._files)
        logs = [file.with_unfinished_end(more_to_come=more_to_come) for file in self._files]
        # A script may send Ray's tables to either stream.
        sweeps, *others = sorted(logs, key=lambda log: not any(state.shows_progress for state in log.states))
        for other in others:
            for state in other.states:
                sweeps.add_stderr(state)
        self._shown, old, before, self._trials = sweeps, self._snapshot, self._trials, {}
        experiments: list[Experiment] = []
        for state, suffix in zip(sweeps.states, _suffixes(sweeps), strict=True):
            live, path = state is sweeps.current and self._is_live(state), self.path + suffix
            experiment = experiment_in(state, name_of(self.path) + suffix, path, live=live)
            experiment = next((same for same in old.experiments if same == experiment), experiment)
            self._trials[path] = trials_in(state, experiment, before.get(path, {}))
            # An empty log that is being followed is a job that has yet to print.
            if state.has_content or (self.options.follow and live):
                experiments.append(experiment)
        trials = tuple(trial for named in self._trials.values() for trial in named.values())
        parts = (tuple(experiments), trials, self._problems())
        if parts != (old.experiments, old.trials, old.problems):
            self._snapshot = Snapshot(*parts)

    def _problems(self) -> tuple[Problem, ...]:
        problems = []
        for file in self._files:
            if file.skipped_a_line:
                problems.append(Problem(file.path, f"A line longer than {size(LINE_LIMIT)} was skipped."))
            if file in self._unreadable:
                problems.append(self._unreadable[file])
            problems += unread_rows(file.path, sum(state.unread_rows for state in file.sweeps.states))
        problems += shared_names(self.path, self._shown.states)
        problems += _other_train_runs(self.path, self._shown.states)
        if not any(state.has_content for state in self._shown.states) and not problems:
            advice = "Pass the experiment's folder, or a log of Tune's output with verbose=1 or more."
            problems.append(Problem(self.path, "It holds no trials in Ray's console output.", advice))
        return tuple(problems)


def _suffixes(sweeps: Sweeps) -> list[str]:
    """Return what to add to the log's name for each sweep: its name, or its position if names repeat."""
    names = [sweep_name(state) for state in sweeps.states]
    if len(set(names)) < len(names) or "" in names:
        names = [str(number) for number in range(1, len(names) + 1)]
    return [f"#{name}" for name in names] if len(names) > 1 else [""]


def _other_train_runs(path: str, states: Iterable[ConsoleState]) -> list[Problem]:
    """Warn if the log holds more runs of Ray Train V2 than the Tune trials that are shown in their place."""
    in_tune = [state for state in states if state.has_named_trials]
    runs = sum(len(state.reports.trials(None)) for state in in_tune)
    trials = sum(len(state.trials) for state in in_tune)
    cause = f"It holds {runs} runs of Ray Train for {plural(trials, 'Tune trial')}."
    advice = "Only the trials are shown, so for a run outside Tune, open that run's folder."
    return [Problem(path, cause, advice)] if runs > trials else []


def shared_names(path: str, states: Iterable[ConsoleState]) -> list[Problem]:
    """Return the warning about trials that the log does not tell apart, if there are any."""
    names = [name for state in states for name in state.roster.doubtful]
    if not names:
        return []
    cause = (
        f"Several trials are called {names[0]}, and the log does not show whose some results or errors are, "
        "so the ranking may be wrong."
    )
    return [Problem(path, cause, "Open the experiment's folder.")]


def unread_rows(path: str, count: int) -> list[Problem]:
    """Return the warning about damaged rows of status tables, if there are any."""
    cause = f"{plural(count, 'row')} of its status tables could not be read."
    return [Problem(path, cause, "Open the experiment's folder, or the original log.")] if count else []
