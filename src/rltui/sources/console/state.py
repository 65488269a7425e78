"""Hold what a console log has said so far about one sweep and its trials."""

from __future__ import annotations

import copy
import math
from typing import Any

from rltui.model import Status, differing
from rltui.sources.console.ending import RunEnding
from rltui.sources.console.facts import Facts, requested_bundles
from rltui.sources.console.leader import BestLine
from rltui.sources.console.roster import Roster
from rltui.sources.console.scanner import TRAINING, Dump
from rltui.sources.console.train_reports import TrainReports, training_name
from rltui.sources.console.trial_log import TrialLog, full_name

UNNAMED = "unnamed"  # The name of the placeholder trial for an error that names no trial.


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
        self.failing: tuple[TrialLog, str] | None = None
        """The trial whose traceback is being printed, and who prints it."""
        self.best_line: BestLine | None = None  # It is kept until the table below it.
        self.subject: TrialLog | None = None  # The trial of the last dump, or of the line above a box.
        self.blocked: set[str] = set()  # The trials whose error only says that they lack resources.
        self.training: str | None = None  # The trial that stands for the current run of Ray Train.

    @property
    def trials(self) -> dict[str, TrialLog]:
        return self.roster.trials

    @property
    def has_named_trials(self) -> bool:
        return any(name != UNNAMED for name in self.trials)

    @property
    def shown_trials(self) -> dict[str, TrialLog]:
        """Tune's trials, or else the runs of Ray Train V2, which inside Tune would repeat the trials."""
        if self.has_named_trials:
            return self.trials
        if self.best_line:
            return {self.best_line.id: self.best_line.as_trial()}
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

        other.subject = self.subject and copied(self.subject)
        other.failing = self.failing and (copied(self.failing[0]), self.failing[1])
        other.swept, other.tagged = dict(self.swept), dict(self.tagged)
        other.facts, other.blocked = copy.copy(self.facts), set(self.blocked)
        other.ending, other.reports = copy.copy(self.ending), self.reports.copy()
        return other

    def add_stderr(self, other: ConsoleState) -> None:
        """Take what the same job wrote to stderr. Only their dates tell how the two streams interleave."""
        now = self.facts.now
        for name, theirs in other.trials.items():
            if name == UNNAMED:
                self.add_blockage(theirs.error or "")
            elif (name := self.own_name(name)) not in self.trials:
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

    def own_name(self, name: str) -> str:
        """Return the name under which a failed trial is kept. Ray Train names its trial only then."""
        if not self.training or name in self.trials:
            return name
        unexplained = (
            run.name for run in self.trials.values() if run.status is Status.ERROR and not run.error
        )
        return next(unexplained, self.training)

    def trial_at_work(self, name: str, config: dict[str, Any] | None = None) -> TrialLog:
        if name != TRAINING:
            return self.roster.at_work(name, config or {})
        self.training = self.training or training_name(
            sum(earlier.partition("-")[0] == TRAINING for earlier in self.trials)
        )
        trial = self.roster.at_work(self.training, {})
        trial.train_version = 1
        return trial

    def trial_of(self, dump: Dump) -> TrialLog:
        """Return the trial of the dump that was added last."""
        return self.subject or self.trial_at_work(dump.trial)

    def subject_called(self, name: str) -> TrialLog | None:
        return self.subject if self.subject and self.subject.printed_name == name else None

    def set_status(self, trial: TrialLog, status: Status) -> None:
        if trial.status is Status.TERMINATED and status is Status.RUNNING:
            return  # a table lists a completed trial as running while it saves
        trial.status = status
        if trial.name in self.blocked and status not in (Status.PENDING, Status.ERROR):
            # It only had to wait.
            self.blocked.remove(trial.name)
            trial.error, trial.resources = None, ()
        if status is Status.RUNNING:
            self.facts.ended = False
            self.ending.went_on(self.facts.now)

    def add_blockage(self, text: str) -> None:
        fatal = "TuneError" in text or "automatically set" in text or "Insufficient cluster" in text
        if not fatal and any(trial.status is Status.RUNNING for trial in self.trials.values()):
            return  # waiting behind running trials is normal
        waiting = [name for name, trial in self.trials.items() if trial.status is Status.PENDING]
        if not waiting and not fatal and self.has_named_trials:
            return
        bundles = requested_bundles(text)
        for name in waiting or [UNNAMED]:
            trial = self.trials.get(name) or self.trial_at_work(name)
            if trial.error is None or name in self.blocked:
                self.blocked.add(name)
                # The autoscaler's message says less than Tune's, and may name one bundle of several.
                if fatal or trial.error is None or "has not started" in text or "No trial is running" in text:
                    trial.error, trial.resources = text, bundles or trial.resources
            trial.status = Status.ERROR if fatal else Status.PENDING
