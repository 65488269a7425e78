"""Read the saved outputs of a Jupyter notebook. Each cell that ran Tune or Train is one experiment."""

import json

from rltui.formats.text import decode
from rltui.model import Problem, ReadError, Snapshot, Trial
from rltui.sources.base import Options, Progress, Source, no_progress
from rltui.sources.console.cell import read_cell
from rltui.sources.console.source import shared_names, unread_rows
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trials import experiment_in, is_live, trials_in
from rltui.storage import Stat, name_of, storage_for


class NotebookSource(Source):
    """Jupyter writes the whole file at each save, so it is read again whenever it changes."""

    def __init__(self, path: str, options: Options) -> None:
        super().__init__(path, options)
        self._stat: Stat | None = None  # That of the last save that could be read.
        self._runs: dict[int, ConsoleState] = {}  # By the cell's position, counted from 1.
        self._published: object = None

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        unreadable = None
        try:
            self._read(progress)
        except ReadError as error:
            unreadable = Problem(self.path, error.cause, error.advice)
        modified = self._stat.modified if self._stat else 0.0
        live = [is_live(state, modified) for state in self._runs.values()]
        if (self._stat, live, unreadable) != self._published:
            self._published = (self._stat, live, unreadable)
            self._publish(live, unreadable)

    def _read(self, progress: Progress) -> None:
        storage = storage_for(self.path)
        if (stat := storage.stat(self.path)) is None:
            raise ReadError("There is no such file.", "Check the path.")
        if stat == self._stat:
            return
        try:
            cells = json.loads(decode(storage.read(self.path)))["cells"]
            outputs = [cell.get("outputs") or [] for cell in cells]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = "It is cut short, or is not a notebook of Jupyter's format 4."
            raise ReadError(cause, "Save it again from Jupyter, or pass the experiment's folder.") from error
        runs = {}
        for number, of_cell in enumerate(outputs, 1):
            progress(number / len(outputs))
            if (state := read_cell(of_cell)).has_content or state.unread_rows:
                runs[number] = state
        self._stat, self._runs = stat, runs

    def _publish(self, lives: list[bool], unreadable: Problem | None) -> None:
        experiments = []
        trials: list[Trial] = []
        for (number, state), live in zip(self._runs.items(), lives, strict=True):
            path = f"{self.path}#{number}" if len(self._runs) > 1 else self.path
            experiments.append(experiment_in(state, name_of(path), path, live=live))
            trials += trials_in(state, experiments[-1], {}).values()
        problems = unread_rows(self.path, sum(state.unread_rows for state in self._runs.values()))
        problems += shared_names(self.path, self._runs.values())
        if unreadable:
            problems.append(unreadable)
        elif not experiments:
            advice = "Save it with its outputs after the run, or pass the experiment's folder."
            problems.append(Problem(self.path, "Its saved outputs hold no trials of Ray's.", advice))
        self._snapshot = Snapshot(tuple(experiments), tuple(trials), tuple(problems))
