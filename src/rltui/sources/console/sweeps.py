"""Split a log into its sweeps. People append to a log, and a script may run one sweep after another."""

from __future__ import annotations

import copy
import re

from rltui.model import Status
from rltui.sources.console.facts import FOLDER
from rltui.sources.console.namesakes import has_id
from rltui.sources.console.scanner import Dump, Record, Table
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.unwrap import Line

_HEADING_LIMIT = 60
_ABOUT_A_TRIAL = re.compile(r"Trial (?!status:)(\S+) ")
_STAGING = re.compile(r".*[/\\]([^/\\]+)[/\\]driver_artifacts")


class Sweeps:
    """Gives each record to the state of its sweep, which Ray's folder or a trial's id identifies."""

    def __init__(self) -> None:
        self.states = [ConsoleState()]
        self._at = 0
        self._heading: list[Record] = []  # What stands above a table, held until that shows whose it is.

    @property
    def current(self) -> ConsoleState:
        return self.states[self._at]

    def fork(self) -> Sweeps:
        """Return a copy that can take more records without changing this one."""
        other = copy.copy(self)
        other.states, other._heading = [state.fork() for state in self.states], list(self._heading)
        return other

    def add(self, record: Record) -> None:
        if _opens_sweep(record):
            self.flush()
            self._heading.append(record)
        elif self._heading or (isinstance(record, Line) and not record.speaker and FOLDER.match(record.text)):
            self._heading.append(record)
            if _ends_heading(record) or len(self._heading) > _HEADING_LIMIT:
                self.flush()
        else:
            self._turn_to_owner(record)
            self.current.add(record)

    def flush(self) -> None:
        records, self._heading = self._heading, []
        if records and not self._turn_to_owner(records[-1]):
            lines = (record.text for record in records if isinstance(record, Line))
            if folder := next(filter(None, map(FOLDER.match, lines)), None):
                self._turn_to_folder(folder[1], records)
        for record in records:
            self.current.add(record)

    def add_stderr(self, other: ConsoleState) -> None:
        """Give each sweep the failures of its trials, and the current one all else in the job's stderr."""
        for state in self.states:
            if state is not self.current:
                own = ConsoleState()
                for name in list(other.trials):
                    failed = any(trial.status is Status.ERROR for trial in state.roster.called(name))
                    if failed or (has_id(name) and name in state.trials):
                        own.trials[name] = other.trials.pop(name)
                state.add_stderr(own)
        self.current.add_stderr(other)

    def _turn_to_owner(self, record: Record) -> bool:
        """Turn to the sweep whose tables have listed a trial that the record names, if there is one."""
        if len(self.states) > 1 or isinstance(record, Table):
            for name in filter(has_id, _names_in(record)):
                for at, state in enumerate(self.states):
                    if name in state.trials and state.trials[name].listed:
                        self._at = at
                        return True
        return False

    def _turn_to_folder(self, folder: str, records: list[Record]) -> None:
        old, known = self.current, [_lasting(state.facts.folder) for state in self.states]
        if _lasting(folder) in known:
            self._at = known.index(_lasting(folder))
        # Runs of Ray Train that follow each other stay together, since each is a single trial.
        elif old.facts.folder and old.trials and (old.status_tables or _opens_sweep(records[0])):
            self._at, new = len(self.states), ConsoleState()
            self.states.append(new)
            new.facts.version, new.facts.zone_shift = old.facts.version, old.facts.zone_shift
            for name in filter(has_id, _names_in(records[-1])):
                if name in old.trials:  # it reported before its sweep's first table
                    new.trials[name] = old.trials.pop(name)


def sweep_name(state: ConsoleState) -> str:
    return re.split(r"[/\\]", _lasting(state.facts.folder).rstrip("/\\"))[-1]


def _lasting(folder: str | None) -> str:
    """Return what a resumed run shares with the first. Of a staging folder, that is only the name."""
    return staging[1] if (staging := _STAGING.fullmatch(folder or "")) else folder or ""


def _opens_sweep(record: Record) -> bool:
    if isinstance(record, Table):
        return record.header[:1] == ["Configuration for experiment"]
    return isinstance(record, Line) and record.text == "== Status =="


def _ends_heading(record: Record) -> bool:
    return not isinstance(record, Line) or record.text.startswith(("|", "│")) or bool(_names_in(record))


def _names_in(record: Record) -> list[str]:
    if isinstance(record, Table):
        return [row[0] for row in record.rows] if record.lists_trials else []
    if isinstance(record, Dump):
        return [record.trial]
    return [found[1]] if (found := _ABOUT_A_TRIAL.match(record.text)) else []
