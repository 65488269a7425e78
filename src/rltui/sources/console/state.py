"""Collect what the records of a console log say about each trial."""

from __future__ import annotations

import copy
import math
import re
from functools import lru_cache
from typing import Any

from rltui.model import Status, differing, flattened
from rltui.model.metrics import ITERATION, TIMESTAMP
from rltui.sources.console import tables
from rltui.sources.console.ending import RunEnding
from rltui.sources.console.facts import Facts, requested_bundles, says_blocked
from rltui.sources.console.leader import BEST_CONFIG, BestLine, apply_best_config
from rltui.sources.console.namesakes import has_id, id_in, same_values
from rltui.sources.console.roster import Roster
from rltui.sources.console.scanner import TRAINING, Dump, Record, Table
from rltui.sources.console.train_reports import TrainReports, training_name
from rltui.sources.console.trial_log import TrialLog, full_name
from rltui.sources.console.unwrap import STAMP, Line, opens_record
from rltui.sources.console.values import Rounded, assignments, literal, scalar

UNNAMED = "unnamed"  # The name of the placeholder trial for an error that names no trial.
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
_STATUSES = {status.value: status for status in Status}


@lru_cache(maxsize=16)  # Ray repeats the best trial's config with every table
def _flat_config(text: str) -> dict[str, Any]:
    return dict(flattened(config)) if isinstance(config := literal(text), dict) else {}


class ConsoleState:
    def __init__(self) -> None:
        self.roster = Roster()
        self.facts = Facts()
        self.ending = RunEnding()
        self.reports = TrainReports()
        self.swept: dict[str, None] = {}  # The parameters that a table lists.
        self.tagged: dict[str, None] = {}  # The parameters in a result's `experiment_tag`.
        self.dumps = self.status_tables = 0
        self.unread_rows = 0
        """The number of lines that look like rows of a status table but are outside any table."""
        self._failing: tuple[TrialLog, str] | None = None
        """The trial whose traceback is being printed, and who prints it."""
        self._best: BestLine | None = None  # It is kept until the table below it.
        self._subject: TrialLog | None = None  # The trial of the last dump, or of the line above a box.
        self._blocked: set[str] = set()  # The trials whose error only says that they lack resources.
        self._training: str | None = None  # The trial that stands for the current run of Ray Train.

    @property
    def trials(self) -> dict[str, TrialLog]:
        return self.roster.trials

    @property
    def shown_trials(self) -> dict[str, TrialLog]:
        """Tune's trials, or else the runs of Ray Train V2, which inside Tune would repeat the trials."""
        if self.trials.keys() - {UNNAMED}:
            return self.trials
        if self._best:
            return {self._best.id: self._best.as_trial()}
        return self.reports.trials(self.ending.driver_error) or self.trials

    @property
    def has_content(self) -> bool:
        return bool(self.shown_trials or self.ending.driver_error or self.ending.job_ending)

    @property
    def shows_progress(self) -> bool:
        return any(trial.listed or trial.rows or trial.config for trial in self.trials.values())

    def fork(self) -> ConsoleState:
        """Return a copy that can take more records without changing this state."""
        other = copy.copy(self)
        other.roster = self.roster.copy()

        def copied(trial: TrialLog) -> TrialLog:
            is_stray = self.roster.strays.get(trial.name) is trial
            return other.roster.stray(trial.name) if is_stray else other.trials.get(trial.name, trial.copy())

        other._subject = self._subject and copied(self._subject)
        other._failing = self._failing and (copied(self._failing[0]), self._failing[1])
        other.swept, other.tagged = dict(self.swept), dict(self.tagged)
        other.facts, other._blocked = copy.copy(self.facts), set(self._blocked)
        other.ending, other.reports = copy.copy(self.ending), self.reports.copy()
        return other

    def add(self, record: Record) -> list[TrialLog]:
        """Apply a record, and return the trials that gained a row."""
        self.roster.configs_change = (self.facts.scheduler or "").startswith(("Population", "PB2"))
        if isinstance(record, Line):
            self._add_line(record)
            return []
        self._failing = None
        self.ending.close()
        if isinstance(record, Dump):
            return self._add_dump(record)
        if record.lists_trials:
            return self._add_trial_table(record)
        if record.header[-1:] == ["error file"]:
            for row in record.rows:
                if len(called := self.roster.called(row[0])) == 1:
                    called[0].error_file = row[-1]
        elif record.header[:1] == ["Configuration for experiment"]:
            settings = {row[0]: row[-1] for row in record.rows}
            planned = scalar(settings.get("Number of trials", ""))
            self.facts.scheduler = settings.get("Scheduler")
            self.facts.planned_trials = planned if isinstance(planned, int) else None
        return []

    def add_stderr(self, other: ConsoleState) -> None:
        """Take what the same job wrote to stderr. Only their dates tell how the two streams interleave."""
        now = self.facts.now
        for name, theirs in other.trials.items():
            if name == UNNAMED:
                self._add_blockage(theirs.error or "")
            elif (name := self._own_name(name)) not in self.trials:
                self.trials[name] = theirs.copy()
            elif len(self.roster.called(name)) > 1:
                self.roster.stray(name).error = theirs.error
            elif theirs.error:
                trial = self.trials[name]
                trial.error = theirs.error
                # A failure before the last status on stdout has been retried, or that status shows it.
                if trial.status is not Status.TERMINATED and (theirs.failed_at or math.inf) >= (now or 0):
                    trial.status = Status.ERROR
        if other.reports.trials(None):
            self.reports = other.reports
        facts = self.facts
        at_work = any(trial.status.unfinished for trial in self.trials.values())
        facts.ended |= other.facts.ended and (not at_work or (other.facts.now or 0) >= (now or 0))
        facts.signalled |= other.facts.signalled
        facts.version, facts.cluster = (
            facts.version or other.facts.version,
            facts.cluster or other.facts.cluster,
        )
        self.ending.add_stderr(other.ending, now, finished=facts.ended)

    def swept_names(self) -> list[str]:
        configs = [trial.config for trial in self.trials.values() if trial.config]
        if not (self.swept or self.tagged):
            return differing(configs)
        names = {name for config in configs for name in config}
        return list(dict.fromkeys(full_name(name, names) for name in self.swept or self.tagged))

    def _own_name(self, name: str) -> str:
        """Return the name under which a failed trial is kept. Ray Train names its trial only then."""
        if not self._training or name in self.trials:
            return name
        unexplained = (
            run.name for run in self.trials.values() if run.status is Status.ERROR and not run.error
        )
        return next(unexplained, self._training)

    def _trial(self, name: str, config: dict[str, Any] | None = None) -> TrialLog:
        if name != TRAINING:
            return self.roster.at_work(name, config or {})
        self._training = self._training or training_name(
            sum(earlier.partition("-")[0] == TRAINING for earlier in self.trials)
        )
        trial = self.roster.at_work(self._training, {})
        trial.train_version = 1
        return trial

    def trial_of(self, dump: Dump) -> TrialLog:
        """Return the trial of the dump that was added last."""
        return self._subject or self._trial(dump.trial)

    def _subject_called(self, name: str) -> TrialLog | None:
        return self._subject if self._subject and self._subject.printed_name == name else None

    def _find_trial(self, dump: Dump, config: dict[str, Any]) -> TrialLog:
        if dump.trial == TRAINING:
            return self._trial(TRAINING)
        if dump.result is None:
            return self.roster.starting(dump.trial, config)
        if dump.boxed and (announced := self._subject_called(dump.trial)):
            return announced
        if dump.repeats:
            same = [one for one in self.roster.called(dump.trial) if same_values(dump.result, one.last)]
            if len(same) == 1:
                return same[0]
        return self._trial(dump.trial, config)

    def _add_dump(self, dump: Dump) -> list[TrialLog]:
        tagged = {}
        if isinstance(tag := (dump.result or {}).get("experiment_tag"), str):
            tagged = {k: Rounded.of(v, decimals=4) for k, v in assignments(tag.partition("_")[2]).items()}
        # A tag spells text its own way, so only its numbers identify a trial.
        numbers = {name: value for name, value in tagged.items() if isinstance(value, (int, float))}
        trial = self._subject = self._find_trial(dump, dump.config or numbers)
        trial.add_config(dump.config)
        if dump.result is None:
            self._set_status(trial, Status.RUNNING)  # Ray prints the box of a config when the trial starts
            return []
        result, trial.seen_at = dump.result, self.status_tables
        self.facts.read_result(result)
        if dump.boxed and trial.announced is not None:
            result = {ITERATION: trial.announced, **result}
        self.roster.hold(trial, result)
        if tagged and not trial.config:
            trial.add_config(tagged)
            self.tagged.update(dict.fromkeys(tagged))
        # A box at a trial's end is all that the default verbosity prints, so it is not counted.
        # Nor is one of Ray Train's, which is the only output that it has.
        if not dump.repeats and dump.trial != TRAINING and (not dump.boxed or trial.status is Status.RUNNING):
            self.dumps += 1
        if dump.boxed:  # the line above it has set the status
            self._set_status(trial, trial.status)
        else:
            self._set_status(trial, Status.TERMINATED if dump.final else Status.RUNNING)
        return self._add_result(trial, result, dumped=True, may_repeat=dump.final)

    def _add_result(
        self, trial: TrialLog, result: dict[str, Any], *, dumped: bool, may_repeat: bool
    ) -> list[TrialLog]:
        if not trial.add_result(result, dumped=dumped, may_repeat=may_repeat):
            return []
        trial.updated = trial.rows[-1].finite(TIMESTAMP) or self.facts.now
        return [trial]

    def _set_status(self, trial: TrialLog, status: Status) -> None:
        if trial.status is Status.TERMINATED and status is Status.RUNNING:
            return  # a table lists a completed trial as running while it saves
        trial.status = status
        if trial.name in self._blocked and status not in (Status.PENDING, Status.ERROR):
            # It only had to wait.
            self._blocked.remove(trial.name)
            trial.error, trial.resources = None, ()
        if status is Status.RUNNING:
            self.facts.ended = False
            self.ending.went_on(self.facts.now)

    def _add_trial_table(self, table: Table) -> list[TrialLog]:
        rows = [row for row in table.rows if row[1] in _STATUSES]
        known = [self.trials[row[0]] for row in rows if row[0] in self.trials]

        def is_reported(column: str) -> bool:
            if any(column in trial.config for trial in known):
                return False
            # Ray adds a metric's column with the first result, and has a parameter's from the start.
            if any(trial.listed for trial in known):
                return True
            names = {self.facts.metric or "", *(name for trial in known for name in trial.dumped_names)}
            return full_name(column, names) in names

        params, metrics = tables.column_names(table.header, rows, self.swept, is_reported)
        self._training = None
        self.status_tables += 1
        self.swept.update(dict.fromkeys(params.values()))
        gained: list[TrialLog] = []
        shown = [
            (
                row[0],
                {name: Rounded.of(literal(row[at])) for at, name in params.items() if row[at]},
                {name: Rounded.of(scalar(row[at])) for at, name in metrics.items() if row[at]},
            )
            for row in rows
        ]
        listed = self.roster.in_table(shown)
        for row, trial, (_, config, result) in zip(rows, listed, shown, strict=True):
            trial.listed, trial.seen_at = True, self.status_tables
            self._set_status(trial, _STATUSES[row[1]])
            trial.add_config(config)
            if held := self.roster.claim(row[0], result):
                self._add_result(trial, dict(held), dumped=True, may_repeat=True)
            gained += self._add_result(trial, result, dumped=False, may_repeat=True)
        self.roster.forget_superseded()
        if self._best:
            self.facts.mode = self._best.apply(listed, self.trials.values()) or self.facts.mode
        self._best = None
        return gained

    def _add_line(self, line: Line) -> None:
        text = line.text
        if not line.speaker:
            self._read_ending(text)
        self.facts.read(text)
        self.reports.read(line)
        if "Trials did not complete" in text and (incomplete := _INCOMPLETE.search(text)):
            self._add_incomplete(incomplete[1].split(", "))
        self.unread_rows += _STRAY_ROW.match(text) is not None
        if self._failing is not None and line.speaker == self._failing[1]:
            if not (STAMP.match(text) or opens_record(text) or (says_blocked(text) and "TuneError" in text)):
                trial = self._failing[0]
                if len(trial.error or "") < _ERROR_LIMIT:
                    trial.error = f"{trial.error}\n{text}"
                return
            self._failing = None
        if progress := _PROGRESS.match(text):
            self._add_progress(progress[1] or TRAINING, progress[2] or progress[4], progress[3])
        elif STAMP.match(text) and (failure := _FAILURE.search(text)):
            trial = self._fail(self._trial(self._own_name(failure[failure.lastindex or 0])))
            text = text.partition(" -- ")[2] if failure[3] else text  # no traceback follows that one
            trial.error = f"{trial.error}\n\n{text}" if trial.error else text
            self._failing = (trial, line.speaker)
        elif text.startswith("View detailed results here"):
            self._training = None
        elif errored := _ERRORED.match(text):
            config = _flat_config(errored[2])
            self._fail(self._trial(errored[1], config)).add_config(config)
        elif best := _BEST.match(text):
            self._add_best(*best.groups())
        elif best := BEST_CONFIG.match(text):
            apply_best_config(best, self.trials.values())
        elif saved := _SAVED.match(text):
            name = saved[1] or TRAINING
            (self._subject_called(name) or self._trial(name)).checkpoint = saved[2]
        elif says_blocked(text):
            message = text.partition(" -- ")[2] if STAMP.match(text) else ""
            self._add_blockage(message or text)
        if self._subject and text.endswith("error.txt") and (file := _ERROR_FILE.search(text)):
            self._subject.error_file = file[1]

    def _read_ending(self, text: str) -> None:
        ending = self.ending
        job_lines = ending.job_lines
        ending.read(text, finished=self.facts.ended)
        if self._failing is None or self._failing[1]:
            return
        if ending.in_driver_error and ending.driver_error:
            # Its first lines looked like more of the trial's error.
            trial, start = self._failing[0], ending.driver_error.rpartition("\n")[0]
            trial.error = (trial.error or "").removesuffix(start)
        if ending.in_driver_error or ending.job_lines != job_lines:
            self._failing = None

    def _add_progress(self, name: str, verb: str | None, iteration: str | None) -> None:
        if verb == "started with" and name != TRAINING and not has_id(name):
            return  # only the box below shows which trial of this name it is
        if verb is None and len(self.roster.called(name)) > 1:
            return  # it may follow the last result of any of them
        starts = verb is not None and verb.startswith("started")
        if starts and name != TRAINING:
            trial = self.roster.starting(name, {})
        elif verb == "errored after" and (last := self._subject_called(name)) and last.status is Status.ERROR:
            trial = last
        else:
            trial = self._trial(name)
        if name == TRAINING:
            if starts and trial.status is Status.TERMINATED:
                self._training = None
                trial = self._trial(name)
            # Ray Train prints no tables, but always says how its run ends.
            trial.listed, self.facts.ended = True, verb in ("completed after", "errored after")
        trial.announced, self._subject = int(iteration) if iteration else None, trial
        if verb == "errored after":
            trial.status = Status.ERROR if name == TRAINING else self._fail(trial).status
        else:
            running = starts or verb == "finished iteration"
            self._set_status(trial, Status.RUNNING if running else Status.TERMINATED)

    def _fail(self, trial: TrialLog) -> TrialLog:
        self._subject = trial
        self._set_status(trial, Status.RUNNING if trial.name in self._blocked else trial.status)
        trial.status, trial.failed_at = Status.ERROR, self.facts.now
        return trial

    def _add_best(self, trial_id: str, metric: str, value: str, config: str) -> None:
        number = scalar(value)
        self.facts.metric = metric
        is_number = isinstance(number, (int, float))
        self._best = BestLine(trial_id, metric, number, _flat_config(config)) if is_number else None
        trial = next((trial for name, trial in self.trials.items() if id_in(name) == trial_id), None)
        if trial is not None:
            trial.full_config = _flat_config(config) or trial.full_config

    def _add_incomplete(self, names: list[str]) -> None:
        """Add the trials that only Tune's closing line names. Without a signal, they have failed."""
        for name in filter(has_id, names):
            if self._own_name(name) not in self.trials:
                self._trial(name).status = Status.INTERRUPTED if self.facts.signalled else Status.ERROR

    def _add_blockage(self, text: str) -> None:
        fatal = "TuneError" in text or "automatically set" in text or "Insufficient cluster" in text
        if not fatal and any(trial.status is Status.RUNNING for trial in self.trials.values()):
            return  # waiting behind running trials is normal
        waiting = [name for name, trial in self.trials.items() if trial.status is Status.PENDING]
        if not waiting and not fatal and self.trials.keys() - {UNNAMED}:
            return
        bundles = requested_bundles(text)
        for name in waiting or [UNNAMED]:
            trial = self.trials.get(name) or self._trial(name)
            if trial.error is None or name in self._blocked:
                self._blocked.add(name)
                # The autoscaler's message says less than Tune's, and may name one bundle of several.
                if fatal or trial.error is None or "has not started" in text or "No trial is running" in text:
                    trial.error, trial.resources = text, bundles or trial.resources
            trial.status = Status.ERROR if fatal else Status.PENDING
