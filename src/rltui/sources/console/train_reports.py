"""Collect the runs of Ray Train V2. It prints no boxes, but its workers log each report."""

from __future__ import annotations

import copy
import re

from rltui.model import Status, flattened
from rltui.model.metrics import ITERATION
from rltui.sources.console.scanner import TRAINING
from rltui.sources.console.trial_log import TrialLog
from rltui.sources.console.unwrap import Line
from rltui.sources.console.values import leading_dict, literal

_START = "Attempting to start training worker group"
_WORKER = re.compile(r"- \(.{0,200}pid=(\d+)\) world_rank=")
_REPORT = re.compile(r"Reporting training result (\d{1,15}): .{0,2000}?\bmetrics=")
_CHECKPOINT = re.compile(r"Checkpoint\(filesystem=\w+, path=(.+?)\), ")
_REQUEST = re.compile(r"resources: \[(\{.*\})\] \* (\d{1,4})$")
_TIMED_OUT = re.compile(r"The worker group startup timed out after [\d.]+ seconds waiting for \d+ workers")
_PID = re.compile(r"pid=(\d+)")
_OTHER_RANK = re.compile(r" from rank [1-9]")
_FAILED = re.compile(r"ray\.train\.[\w.]*(?:WorkerGroup|Controller|TrainingFailed)Error")


def training_name(earlier: int) -> str:
    """Return the name of a run of Ray Train that follows so many others in its log."""
    return f"{TRAINING}-{earlier + 1}" if earlier else TRAINING


class TrainReports:
    def __init__(self) -> None:
        self._runs: dict[str, TrialLog] = {}  # By the prefix of the controller's lines.
        self._controllers: dict[str, str] = {}  # By a worker's process id.
        self._current = ""

    def copy(self) -> TrainReports:
        other = copy.copy(self)
        other._runs = {speaker: run.copy() for speaker, run in self._runs.items()}
        other._controllers = dict(self._controllers)
        return other

    def read(self, line: Line) -> None:
        text = line.text
        if text.startswith(_START):
            self._current = line.speaker
            run, request = self._run(line.speaker), _REQUEST.search(text)
            if request and isinstance(bundle := literal(request[1]), dict):
                amounts = {name: float(n) for name, n in bundle.items() if isinstance(n, (int, float))}
                run.resources = (amounts,) * int(request[2])
        elif line.speaker in self._runs and (timed_out := _TIMED_OUT.search(text)):
            run = self._runs[line.speaker]
            run.status, run.error = Status.PENDING, f"{timed_out[0]}."
        elif text.startswith("Started training worker group"):
            self._started(line.speaker)
        elif worker := _WORKER.match(text):
            self._controllers[worker[1]] = line.speaker
        elif (report := _REPORT.match(text)) and (values := leading_dict(text, report.end())) is not None:
            # Ray holds back lines that repeat, so the last report of a run may come after the next has begun.
            pid = _PID.search(line.speaker)
            run = self._started(self._controllers.get(pid[1] if pid else "", self._current))
            if saved := _CHECKPOINT.search(report[0]):
                run.checkpoint = saved[1]
            # Another rank's report stands in for one of rank 0 that Ray left out.
            number, last = int(report[1]), run.rows[-1].iteration or 0 if run.rows else 0
            if number > last or not _OTHER_RANK.search(text):
                run.add_result({**dict(flattened(values)), ITERATION: number}, dumped=True, may_repeat=True)

    def trials(self, driver_error: str | None) -> dict[str, TrialLog]:
        """Return the runs by name. Only the driver's traceback tells for certain that one has ended."""
        runs = list(self._runs.values())
        if runs and driver_error and _FAILED.search(driver_error):
            runs[-1] = runs[-1].copy()
            runs[-1].status, runs[-1].error = Status.ERROR, driver_error
        return {run.name: run for run in runs}

    def _started(self, controller: str) -> TrialLog:
        run = self._run(controller)
        run.status, run.error = Status.RUNNING, None
        return run

    def _run(self, controller: str) -> TrialLog:
        if controller not in self._runs:
            run = self._runs[controller] = TrialLog(training_name(len(self._runs)))
            run.status, run.train_version = Status.RUNNING, 2
        return self._runs[controller]
