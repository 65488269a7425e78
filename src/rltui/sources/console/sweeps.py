"""Split a log into its sweeps. People append to a log, and a script may run one sweep after another."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable

from rltui.model import Status
from rltui.sources.console.facts import FOLDER, SCHEDULER_LINES
from rltui.sources.console.namesakes import has_id, id_in
from rltui.sources.console.records import add_record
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
        elif self._heading or _may_head_a_table(record):
            self._heading.append(record)
            if _ends_heading(record) or len(self._heading) > _HEADING_LIMIT:
                self.flush()
        elif isinstance(record, Table) or (len(self.states) > 1 and _names_in(record)):
            self._give([record])
        else:
            add_record(self.current, record)

    def flush(self) -> None:
        records, self._heading = self._heading, []
        if records:
            self._give(records)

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

    def _give(self, records: list[Record]) -> None:
        """Give the records to their sweep. Only the last may name trials."""
        names = list(filter(has_id, _names_in(records[-1])))
        at = self._lister_of(names)
        self._at = self._sweep_of(records, names) if at is None else at
        for record in records:
            add_record(self.current, record)

    def _lister_of(self, names: list[str]) -> int | None:
        for name in names:
            for at, state in enumerate(self.states):
                if name in state.trials and state.trials[name].listed:
                    return at
        return None

    def _sweep_of(self, records: list[Record], names: list[str]) -> int:
        """Return the position of the sweep of records whose trials are new. It is added if it is new too."""
        old = self.current
        if isinstance(records[-1], Table) and (new := _batches(names)):
            known = _batches(name for name, trial in old.trials.items() if trial.listed)
            if known and known.isdisjoint(new):
                return self._add_sweep(names)
        lines = (record.text for record in records if isinstance(record, Line))
        found = next(filter(None, map(FOLDER.match, lines)), None)
        if found is None or (folder := _lasting(found[1])) == _lasting(old.facts.folder):
            return self._at
        for at, state in enumerate(self.states):
            if folder == _lasting(state.facts.folder):
                return at
        # Runs of Ray Train that follow each other stay together, since each is a single trial.
        is_sweep = old.status_tables or _opens_sweep(records[0])
        return self._add_sweep(names) if old.facts.folder and old.trials and is_sweep else self._at

    def _add_sweep(self, names: list[str]) -> int:
        old, new = self.current, ConsoleState()
        new.facts.version, new.facts.zone_shift = old.facts.version, old.facts.zone_shift
        for name in names:
            if name in old.trials:  # it reported before its sweep's first table
                new.trials[name] = old.trials.pop(name)
        self.states.append(new)
        return len(self.states) - 1


def sweep_name(state: ConsoleState) -> str:
    return re.split(r"[/\\]", _lasting(state.facts.folder).rstrip("/\\"))[-1]


def _lasting(folder: str | None) -> str:
    """Return what a resumed run shares with the first. Of a staging folder, that is only the name."""
    return staging[1] if (staging := _STAGING.fullmatch(folder or "")) else folder or ""


def _opens_sweep(record: Record) -> bool:
    if isinstance(record, Table):
        return record.header[:1] == ["Configuration for experiment"]
    return isinstance(record, Line) and record.text == "== Status =="


def _batches(names: Iterable[str]) -> set[str]:
    """Return the starts of ids such as 386b8_00001, which all trials of a grid or random search share."""
    return {found[:5] for found in map(id_in, filter(has_id, names)) if "_" in found}


def _may_head_a_table(record: Record) -> bool:
    if not isinstance(record, Line) or record.speaker:
        return False
    return record.text.startswith(SCHEDULER_LINES) or FOLDER.match(record.text) is not None


def _ends_heading(record: Record) -> bool:
    return not isinstance(record, Line) or record.text.startswith(("|", "│")) or bool(_names_in(record))


def _names_in(record: Record) -> list[str]:
    if isinstance(record, Table):
        return [row[0] for row in record.rows] if record.lists_trials else []
    if isinstance(record, Dump):
        return [record.trial]
    return [found[1]] if (found := _ABOUT_A_TRIAL.match(record.text)) else []
