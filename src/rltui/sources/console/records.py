"""Apply the records of a console log to the state of its sweep: tables, dumps and lines."""

from __future__ import annotations

from typing import Any

from rltui.model import Status
from rltui.model.experiment import is_population_based
from rltui.model.metrics import ITERATION, TIMESTAMP
from rltui.sources.console import tables
from rltui.sources.console.lines import add_line
from rltui.sources.console.namesakes import same_values
from rltui.sources.console.scanner import TRAINING, Dump, Record, Table
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trial_log import TrialLog, full_name
from rltui.sources.console.unwrap import Line
from rltui.sources.console.values import Rounded, assignments, literal, scalar

_STATUSES = {status.value: status for status in Status}


def add_record(state: ConsoleState, record: Record) -> list[TrialLog]:
    """Apply a record, and return the trials that gained a row."""
    state.roster.configs_change = is_population_based(state.facts.scheduler)
    if isinstance(record, Line):
        add_line(state, record)
        return []
    state.failing = None
    state.ending.close()
    if isinstance(record, Dump):
        return _add_dump(state, record)
    if record.lists_trials:
        return _add_trial_table(state, record)
    if record.header[-1:] == ["error file"]:
        for row in record.rows:
            if len(called := state.roster.called(row[0])) == 1:
                called[0].error_file = row[-1]
    elif record.header[:1] == ["Configuration for experiment"]:
        settings = {row[0]: row[-1] for row in record.rows}
        planned = scalar(settings.get("Number of trials", ""))
        state.facts.scheduler = settings.get("Scheduler")
        state.facts.planned_trials = planned if isinstance(planned, int) else None
    return []


def _find_trial(state: ConsoleState, dump: Dump, config: dict[str, Any]) -> TrialLog:
    if dump.trial == TRAINING:
        return state.trial_at_work(TRAINING)
    if dump.result is None:
        return state.roster.starting(dump.trial, config)
    if dump.boxed and (announced := state.subject_called(dump.trial)):
        return announced
    if dump.repeats:
        same = [one for one in state.roster.called(dump.trial) if same_values(dump.result, one.last)]
        if len(same) == 1:
            return same[0]
    return state.trial_at_work(dump.trial, config)


def _add_dump(state: ConsoleState, dump: Dump) -> list[TrialLog]:
    tagged = {}
    if isinstance(tag := (dump.result or {}).get("experiment_tag"), str):
        tagged = {k: Rounded.of(v, decimals=4) for k, v in assignments(tag.partition("_")[2]).items()}
    # A tag spells text its own way, so only its numbers identify a trial.
    numbers = {name: value for name, value in tagged.items() if isinstance(value, (int, float))}
    trial = state.subject = _find_trial(state, dump, dump.config or numbers)
    trial.add_config(dump.config)
    if dump.result is None:
        state.set_status(trial, Status.RUNNING)  # Ray prints the box of a config when the trial starts
        return []
    result, trial.seen_at = dump.result, state.status_tables
    state.facts.read_result(result)
    if dump.boxed and trial.announced is not None:
        result = {ITERATION: trial.announced, **result}
    state.roster.hold(trial, result)
    if tagged and not trial.config:
        trial.add_config(tagged)
        state.tagged.update(dict.fromkeys(tagged))
    # A box at a trial's end is all that the default verbosity prints, so it is not counted.
    # Nor is one of Ray Train's, which is the only output that it has.
    if not dump.repeats and dump.trial != TRAINING and (not dump.boxed or trial.status is Status.RUNNING):
        state.dumps += 1
    if dump.boxed:  # the line above it has set the status
        state.set_status(trial, trial.status)
    else:
        state.set_status(trial, Status.TERMINATED if dump.final else Status.RUNNING)
    return _add_result(state, trial, result, dumped=True, may_repeat=dump.final)


def _add_result(
    state: ConsoleState, trial: TrialLog, result: dict[str, Any], *, dumped: bool, may_repeat: bool
) -> list[TrialLog]:
    if not trial.add_result(result, dumped=dumped, may_repeat=may_repeat):
        return []
    trial.updated = trial.rows[-1].finite(TIMESTAMP) or state.facts.now
    return [trial]


def _add_trial_table(state: ConsoleState, table: Table) -> list[TrialLog]:
    rows = [row for row in table.rows if row[1] in _STATUSES]
    known = [state.trials[row[0]] for row in rows if row[0] in state.trials]

    def is_reported(column: str) -> bool:
        if any(column in trial.config for trial in known):
            return False
        # Ray adds a metric's column with the first result, and has a parameter's from the start.
        if any(trial.listed for trial in known):
            return True
        names = {state.facts.metric or "", *(name for trial in known for name in trial.dumped_names)}
        return full_name(column, names) in names

    params, metrics = tables.column_names(table.header, rows, state.swept, is_reported)
    state.training = None
    state.status_tables += 1
    state.swept.update(dict.fromkeys(params.values()))
    gained: list[TrialLog] = []
    shown = [
        (
            row[0],
            {name: Rounded.of(literal(row[at])) for at, name in params.items() if row[at]},
            {name: Rounded.of(scalar(row[at])) for at, name in metrics.items() if row[at]},
        )
        for row in rows
    ]
    listed = state.roster.in_table(shown)
    for row, trial, (_, config, result) in zip(rows, listed, shown, strict=True):
        trial.listed, trial.seen_at = True, state.status_tables
        state.set_status(trial, _STATUSES[row[1]])
        trial.add_config(config)
        if held := state.roster.claim(row[0], result):
            _add_result(state, trial, dict(held), dumped=True, may_repeat=True)
        gained += _add_result(state, trial, result, dumped=False, may_repeat=True)
    state.roster.forget_superseded()
    if state.best_line:
        state.facts.mode = state.best_line.apply(listed, state.trials.values()) or state.facts.mode
    state.best_line = None
    return gained
