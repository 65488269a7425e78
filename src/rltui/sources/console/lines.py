"""Apply what a single line of a console log says to the state of its sweep."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from rltui.model import Status, flattened
from rltui.sources.console.facts import says_blocked
from rltui.sources.console.leader import BEST_CONFIG, BestLine, apply_best_config
from rltui.sources.console.namesakes import has_id, id_in
from rltui.sources.console.scanner import TRAINING
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trial_log import TrialLog
from rltui.sources.console.unwrap import STAMP, Line, opens_record
from rltui.sources.console.values import literal, scalar

_ERROR_LIMIT = 100_000

_PROGRESS = re.compile(
    r"(?:Trial (.{1,300}?)|Training) (?:(finished iteration|completed after|errored after) (\d{1,15})|"
    r"(started with(?:out)?)|completed\.$)"
)
_FAILURE = re.compile(
    r" -- (?:Trial task failed for trial (.+)|"
    r"Trial (.+?): (?:Error (?:processing|starting|stopping)|Unexpected error).*|"
    r"Could not re-use actor for trial (.+?): .*)"
)
_ERRORED = re.compile(r"The trial (.{1,300}?) ?errored ?with ?parameters=(\{.*\})\.")
_BEST = re.compile(r"Current best trial: (\S+) with (.{1,300}?)=(\S+) and param(?:eter)?s=(.*)")
_SAVED = re.compile(
    r"(?:Trial (.{1,300}?)|Training) saved a checkpoint for iteration \d+ at: (?:\(\w+\))?(.+)"
)
_ERROR_FILE = re.compile(r"(?:^|\}\. ?)Error file: ?(.+error\.txt)$")
_INCOMPLETE = re.compile(r"Trials did not complete\W+?\[(.+)\]")
_STRAY_ROW = re.compile(r"[|│] \S+ [ |]+(?:PENDING|RUNNING|PAUSED|TERMINATED|ERROR) ")


@lru_cache(maxsize=16)  # Ray repeats the best trial's config with every table
def _flat_config(text: str) -> dict[str, Any]:
    return dict(flattened(config)) if isinstance(config := literal(text), dict) else {}


def add_line(state: ConsoleState, line: Line) -> None:
    text = line.text
    if not line.speaker:
        _read_ending(state, text)
    state.facts.read(text)
    state.reports.read(line)
    if "Trials did not complete" in text and (incomplete := _INCOMPLETE.search(text)):
        _add_incomplete(state, incomplete[1].split(", "))
    state.unread_rows += _STRAY_ROW.match(text) is not None
    if state.failing is not None and line.speaker == state.failing[1]:
        if not (STAMP.match(text) or opens_record(text) or (says_blocked(text) and "TuneError" in text)):
            trial = state.failing[0]
            if len(trial.error or "") < _ERROR_LIMIT:
                trial.error = f"{trial.error}\n{text}"
            return
        state.failing = None
    if progress := _PROGRESS.match(text):
        _add_progress(state, progress[1] or TRAINING, progress[2] or progress[4], progress[3])
    elif STAMP.match(text) and (failure := _FAILURE.search(text)):
        trial = _fail(state, state.trial_at_work(state.own_name(failure[failure.lastindex or 0])))
        text = text.partition(" -- ")[2] if failure[3] else text  # no traceback follows that one
        trial.error = f"{trial.error}\n\n{text}" if trial.error else text
        state.failing = (trial, line.speaker)
    elif text.startswith("View detailed results here"):
        state.training = None
    elif errored := _ERRORED.match(text):
        config = _flat_config(errored[2])
        _fail(state, state.trial_at_work(errored[1], config)).add_config(config)
    elif best := _BEST.match(text):
        _add_best(state, *best.groups())
    elif best := BEST_CONFIG.match(text):
        apply_best_config(best, state.trials.values())
    elif saved := _SAVED.match(text):
        name = saved[1] or TRAINING
        (state.subject_called(name) or state.trial_at_work(name)).checkpoint = saved[2]
    elif says_blocked(text):
        message = text.partition(" -- ")[2] if STAMP.match(text) else ""
        state.add_blockage(message or text)
    if state.subject and text.endswith("error.txt") and (file := _ERROR_FILE.search(text)):
        state.subject.error_file = file[1]


def _read_ending(state: ConsoleState, text: str) -> None:
    ending = state.ending
    job_lines = ending.job_lines
    ending.read(text, finished=state.facts.ended)
    if state.failing is None or state.failing[1]:
        return
    if ending.in_driver_error and ending.driver_error:
        # Its first lines looked like more of the trial's error.
        trial, start = state.failing[0], ending.driver_error.rpartition("\n")[0]
        trial.error = (trial.error or "").removesuffix(start)
    if ending.in_driver_error or ending.job_lines != job_lines:
        state.failing = None


def _add_progress(state: ConsoleState, name: str, verb: str | None, iteration: str | None) -> None:
    if verb == "started with" and name != TRAINING and not has_id(name):
        return  # only the box below shows which trial of this name it is
    if verb is None and len(state.roster.called(name)) > 1:
        return  # it may follow the last result of any of them
    starts = verb is not None and verb.startswith("started")
    if starts and name != TRAINING:
        trial = state.roster.starting(name, {})
    elif verb == "errored after" and (last := state.subject_called(name)) and last.status is Status.ERROR:
        trial = last
    else:
        trial = state.trial_at_work(name)
    if name == TRAINING:
        if starts and trial.status is Status.TERMINATED:
            state.training = None
            trial = state.trial_at_work(name)
        # Ray Train prints no tables, but always says how its run ends.
        trial.listed, state.facts.ended = True, verb in ("completed after", "errored after")
    trial.announced, state.subject = int(iteration) if iteration else None, trial
    if verb == "errored after":
        trial.status = Status.ERROR if name == TRAINING else _fail(state, trial).status
    else:
        running = starts or verb == "finished iteration"
        state.set_status(trial, Status.RUNNING if running else Status.TERMINATED)


def _fail(state: ConsoleState, trial: TrialLog) -> TrialLog:
    state.subject = trial
    state.set_status(trial, Status.RUNNING if trial.name in state.blocked else trial.status)
    trial.status, trial.failed_at = Status.ERROR, state.facts.now
    return trial


def _add_best(state: ConsoleState, trial_id: str, metric: str, value: str, config: str) -> None:
    number = scalar(value)
    state.facts.metric = metric
    is_number = isinstance(number, (int, float))
    state.best_line = BestLine(trial_id, metric, number, _flat_config(config)) if is_number else None
    trial = next((trial for name, trial in state.trials.items() if id_in(name) == trial_id), None)
    if trial is not None:
        trial.full_config = _flat_config(config) or trial.full_config


def _add_incomplete(state: ConsoleState, names: list[str]) -> None:
    """Add the trials that only Tune's closing line names. Without a signal, they have failed."""
    for name in filter(has_id, names):
        if state.own_name(name) not in state.trials:
            state.trial_at_work(name).status = Status.INTERRUPTED if state.facts.signalled else Status.ERROR
