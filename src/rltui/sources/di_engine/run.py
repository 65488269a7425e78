"""Read one run's folder, and keep it current."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rltui.model import NO_ROWS, Checkpoint, Config, Problem, ReadError, Status
from rltui.sources.base import Progress, part_of
from rltui.sources.di_engine import checkpoints, config
from rltui.sources.di_engine.event_log import EventLog
from rltui.sources.di_engine.layout import RunFiles, files_of
from rltui.sources.di_engine.merging import merged
from rltui.sources.di_engine.records import CONVERGED, REACHED_LIMIT
from rltui.sources.di_engine.text_log import TextLog
from rltui.sources.di_engine.timeline import Attempt, attempts_in, history_in
from rltui.storage import Storage

# DI-engine leaves no sign of life but its logs, and flushes event files every two minutes.
_QUIET_SECONDS = 300
# A fresh file whose last record is older than this is a copy.
_COPY_SECONDS = 3600
# Checkpoints are written in place, so a very new one may be incomplete.
_SETTLE_SECONDS = 2
# A file that marks the end, but is older than the logs by this much, is an earlier attempt's.
_ENDING_SECONDS = 60


class Run:
    def __init__(self, storage: Storage, path: str) -> None:
        self._storage = storage
        self.path = path
        self.revision = 0  # Increases whenever one of the public attributes changes.
        self.status = Status.UNKNOWN
        self.history = NO_ROWS
        self.config: Config = {}
        self.checkpoints: tuple[Checkpoint, ...] = ()
        self.problems: tuple[Problem, ...] = ()
        self.updated: float | None = None
        self.attempts: list[Attempt] = []
        self._zone_known = False
        self._texts: dict[str, TextLog] = {}
        self._events: dict[str, EventLog] = {}
        self._config_versions: list[object] = []
        self._config_problems: list[Problem] = []
        self._saved: dict[str, float] = {}
        self._failures: list[Problem] = []

    def catch_up(self, progress: Progress) -> None:
        """Read everything new."""
        before = self._fingerprint
        self._failures, logs_changed = [], False
        with self._recording_errors(self.path):
            files = files_of(self._storage, self.path)
            # Checkpoints first: then the logs are at least as new as any file that they must explain.
            saved = self._times_of([*files.checkpoints, *filter(None, [files.result])])
            logs_changed = self._read_logs(files, progress)
            self._read_config(files.configs)
            self._update_status(saved, files.result)
            settled = {path: moment for path, moment in saved.items() if path != files.result}
            if self.status is Status.RUNNING:
                settled = self._finished_writing(settled)
            if logs_changed or settled != self._saved:
                self._saved = settled
                self.checkpoints = checkpoints.linked(settled, self.attempts, zone_known=self._zone_known)
        found = [problem for log in self._logs for problem in log.problems]
        self.problems = tuple(dict.fromkeys([*self._failures, *found, *self._config_problems]))
        if logs_changed or before != self._fingerprint:
            self.revision += 1

    @property
    def _fingerprint(self) -> object:
        return self.status, self.problems, self._saved, self._config_versions

    @property
    def _logs(self) -> list[EventLog | TextLog]:
        """All logs in reading order: event files first, so that the text is never behind them."""
        return [*self._events.values(), *self._texts.values()]

    @property
    def _written(self) -> float:
        stats = [log.file.stat for log in self._logs if log.records]
        return max((stat.modified for stat in stats if stat), default=0.0)

    @contextmanager
    def _recording_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except ReadError as error:
            self._failures.append(Problem(path, error.cause, error.advice))

    def _times_of(self, paths: list[str]) -> dict[str, float]:
        found = {}
        for path in paths:
            with self._recording_errors(path):
                if (stat := self._storage.stat(path)) is not None and not stat.is_folder:
                    found[path] = stat.modified
        return found

    def _finished_writing(self, saved: dict[str, float]) -> dict[str, float]:
        """Return the checkpoints of a running run that are completely written."""
        finished = {path: at for path, at in saved.items() if abs(time.time() - at) >= _SETTLE_SECONDS}
        # The file server's clock may differ from ours, so also look inside the newest file.
        if newest := max(finished, key=finished.__getitem__, default=None):
            with self._recording_errors(newest):
                if checkpoints.is_cut_short(self._storage, newest):
                    del finished[newest]
        return finished

    def _read_logs(self, files: RunFiles, progress: Progress) -> bool:
        """Read what is new in each log, and return whether any changed."""
        changed = [*files.events, *files.texts] != [*self._events, *self._texts]
        self._events = {p: self._events.get(p) or EventLog(self._storage, p) for p in files.events}
        self._texts = {p: self._texts.get(p) or TextLog(self._storage, p, w) for p, w in files.texts.items()}
        for index, log in enumerate(logs := self._logs):
            with self._recording_errors(log.file.path):
                if log.file.poll():
                    log.read(part_of(progress, index, len(logs)))
                    changed = True
        if changed:
            self._merge_logs()
        return changed

    def _merge_logs(self) -> None:
        texts, events = ([log.records for log in logs.values()] for logs in (self._texts, self._events))
        records, self._zone_known = merged(texts, events)
        # If the file's time matches its last record's, the log is in our own time zone.
        self._zone_known |= bool(records) and abs(self._written - records[-1].time) < _QUIET_SECONDS
        self.attempts = attempts_in(records)
        self.history = history_in(self.attempts)

    def _read_config(self, paths: list[str]) -> None:
        with self._recording_errors(self.path):
            versions: list[object] = [(stat := self._storage.stat(path)) and stat.version for path in paths]
            if versions == self._config_versions:
                return
            found: dict[str, Any] = {}
            problems = []
            for path in paths:
                try:
                    found = config.config_in(self._storage.read(path, 0, config.SIZE_LIMIT + 1))
                    break
                except ValueError as error:
                    cause = f"Its settings cannot be shown: {error}."
                    problems.append(Problem(path, cause, "The results do not depend on it."))
            self.config, self._config_versions = found, versions
            self._config_problems = [] if found else problems

    def _update_status(self, saved: dict[str, float], result: str | None) -> None:
        written = self._written
        last = self.attempts[-1] if self.attempts else None
        self.updated = last.records[-1].time if last else None
        now = time.time()
        copied = self._zone_known and now - (self.updated or 0) > _COPY_SECONDS
        fresh = now - written < _QUIET_SECONDS and not copied
        since = written - _ENDING_SECONDS if fresh or len(self.attempts) > 1 else -math.inf
        endings = [path for path, moment in saved.items() if moment > since]
        names = set(map(checkpoints.short_name, endings))
        if result in endings or checkpoints.FINAL in names or (last and last.marks(CONVERGED, REACHED_LIMIT)):
            self.status = Status.TERMINATED
        elif checkpoints.INTERRUPT in names:
            self.status = Status.INTERRUPTED
        else:
            self.status = Status.RUNNING if fresh else Status.UNKNOWN
        if self.status is Status.RUNNING and not self._zone_known:
            self.updated = written
