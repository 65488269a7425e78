"""Decide which of the processes in Ray's sessions belong to a trial. Ray's logs do not name the trial.

- A trial's own process is found by the `pid` in its results or in `error.txt`.
- One that has no result yet is found by its working folder, unless `RAY_CHDIR_TO_TRIAL_DIR=0`.
- One that ended with no result is found by when that folder was made, if only one worker started then. This
  needs Ray 2.10.
- Env runners, learners and other actors are found in Ray's log of the process that started them.
- Ray Train without Tune is found by the controller of that name that was up when a checkpoint was saved.

Pids are used again, so one counts only if the node's address agrees, the worker had started, and its session
was up and had staged the trial. Ray 2.9 and older stage elsewhere, so there the host's name must agree
instead. These formats are internal to Ray, and are tested on 2.9, 2.37 and 2.61.
"""

import json
import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from glob import escape, glob
from typing import NamedTuple

from rltui.model import ReadError, Trial
from rltui.sources.ray_tune.session.core_log import CoreLog
from rltui.sources.ray_tune.session.folders import RayProcess, SessionFolder, last_write
from rltui.sources.ray_tune.session.sightings import Sighting, local_date, sightings_of
from rltui.storage import name_of, storage_for

_HEAD_BYTES = 1 << 14
_STATISTICS_SECONDS = 70  # A living process adds statistics to its core log every minute.
_CONSTRUCTOR_SECONDS = 0.1  # It takes a few milliseconds on an idle machine.
_RIVAL_SECONDS = 0.4  # A second actor that became ready this soon may have been the one, if it was delayed.


class Located(NamedTuple):
    session: SessionFolder
    process: RayProcess


class Family(NamedTuple):
    """What was found of one trial."""

    own: list[Located]
    """The processes that ran the trial itself, oldest first."""
    helpers: list[Located]
    """The actors that those started, at any depth: env runners, learners and Ray Train's workers."""
    lost: list[Sighting]
    """The trial's own processes that left no logs on this machine."""
    elsewhere: list[str]
    """The node's address of each helper that ran on another node."""
    by_timing: bool
    """Whether only the time at which its process started ties that to the trial."""


class ProcessFinder:
    """One look at the sessions. `core_logs` is a cache that the caller may keep for the next look."""

    def __init__(self, sessions: Sequence[SessionFolder], core_logs: dict[str, CoreLog]) -> None:
        self._sessions = sessions
        self._core_logs = core_logs
        self._ready: dict[SessionFolder, list[tuple[float, RayProcess]]] = {}

    def family(self, trial: Trial) -> Family:
        found = {seen: self.locate(trial, seen) for seen in sightings_of(trial)}
        roots = [*filter(None, found.values()), *self._working_in(trial)]
        if not found and trial.experiment.producer == "ray-train":
            roots += self._train_controllers(trial)
        timed = [] if found or roots or trial.status.unfinished else self._started_with(trial)
        roots += timed
        unique = {one.process.id: one for one in roots}
        helpers: dict[str, Located] = {}
        elsewhere: dict[str, str] = {}
        waiting = list(unique.values())
        for session, parent in waiting:
            log = self._log_of(parent)
            for id, ip in log.actors.items():
                if (child := session.processes.get(id)) is None:
                    elsewhere |= {id: ip} if ip not in ("", log.ip) else {}
                elif id not in helpers and self._serves(child, parent, trial):
                    helpers[id] = Located(session, child)
                    waiting.append(helpers[id])
        # Some helpers work in the trial's folder too.
        own = [one for id, one in unique.items() if id not in helpers]
        lost = [seen for seen, one in found.items() if one is None]
        return Family(own, list(helpers.values()), lost, list(elsewhere.values()), bool(timed))

    def locate(self, trial: Trial, seen: Sighting) -> Located | None:
        """Return the process that had this pid on this node at this time, in a session that ran the trial."""
        found = [
            (started, Located(session, process))
            for session in self._sessions
            if _was_up(session, seen)
            for process in session.by_pid.get(seen.pid, ())
            if _may_have_run(session, process, trial, seen)
            and (log := self._log_of(process)).ip in ("", seen.ip or log.ip)
            and (started := log.started or session.started) <= seen.date
        ]
        return max(found, key=lambda pair: pair[0])[1] if found else None

    def address_of(self, path: str | None) -> str:
        """Return the address of the node whose session is at this path, or nothing if it is unknown."""
        own = (session for session in self._sessions if path and session.path == os.path.realpath(path))
        addresses = (self._log_of(one).ip for session in own for one in session.processes.values())
        return next(filter(None, addresses), "")

    def _log_of(self, process: RayProcess) -> CoreLog:
        if (path := process.core_log) is None:
            return CoreLog()
        log = self._core_logs.setdefault(path, CoreLog())
        log.update(path)
        return log

    def _serves(self, child: RayProcess, parent: RayProcess, trial: Trial) -> bool:
        """Return False for an actor that the parent has used, but that is not this trial's."""
        born = self._log_of(child).became_actor
        if "driver" not in parent.files:
            return not born or born >= self._log_of(parent).became_actor
        # A script without Tune may train several algorithms, one after the other.
        first, last = sightings_of(trial)[0].time or 0, trial.history.last
        ended_before = last_write(child.files.values()) + _STATISTICS_SECONDS < first
        return not ended_before and born <= ((last.text("date") if last else None) or born)

    def _working_in(self, trial: Trial) -> list[Located]:
        """Return the live workers in the trial's working folder. Before a result, nothing else names them."""
        if not trial.experiment.live:
            return []
        folders = map(os.path.realpath, trial.log_folders)
        return [one for folder in folders for one in self._by_working_folder.get(folder, ())]

    @cached_property
    def _by_working_folder(self) -> dict[str, list[Located]]:
        import psutil

        found: dict[str, list[Located]] = {}
        alive = set(psutil.pids())
        for session in (session for session in self._sessions if session.up_until >= time.time() - 60):
            for pid in sorted(alive & session.by_pid.keys()):
                newest = max(session.by_pid[pid], key=lambda one: self._log_of(one).started)
                with suppress(psutil.Error, OSError):
                    live = psutil.Process(pid)
                    # A later process with the same pid began after the last write to these files.
                    if "out" in newest.files and live.create_time() <= last_write(newest.files.values()) + 1:
                        found.setdefault(live.cwd(), []).append(Located(session, newest))
        return found

    def _started_with(self, trial: Trial) -> list[Located]:
        """Return the worker of a function that ended with no result or failure, if only one can be it.

        Making the trial's working folder is the last thing that the actor's constructor does.
        """
        for folder in map(os.path.realpath, trial.log_folders):
            if made := last_write([folder]):
                for session in (one for one in self._sessions if folder.startswith(one.path + os.sep)):
                    near = [
                        (at, one)
                        for at, one in self._ready_in(session)
                        if -0.01 <= at - made <= _RIVAL_SECONDS
                    ]
                    if len(near) == 1 and near[0][0] - made <= _CONSTRUCTOR_SECONDS:
                        return [Located(session, near[0][1])]
        return []

    def _ready_in(self, session: SessionFolder) -> list[tuple[float, RayProcess]]:
        if session not in self._ready:
            times = ((self._log_of(one).ready, one) for one in session.processes.values())
            self._ready[session] = [(at, one) for at, one in times if at is not None]
        return self._ready[session]

    def _train_controllers(self, trial: Trial) -> Iterator[Located]:
        """Yield the controllers of this run's name that were up when it saved. Ray Train records no pid."""
        saves = [checkpoint.saved for checkpoint in trial.checkpoints or ()] + [trial.updated or 0]
        for session in self._sessions:
            for path in glob(os.path.join(escape(session.logs), "train", "ray-train-sys-controller-*.log")):
                with suppress(ReadError, ValueError, LookupError, TypeError):
                    first = json.loads(storage_for(path).read(path, 0, _HEAD_BYTES).partition(b"\n")[0])
                    if first["run_name"] == name_of(trial.path or ""):
                        process = session.processes[first["worker_id"]]
                        end = min(last_write(process.files.values()) + _STATISTICS_SECONDS, session.up_until)
                        if any(first["timestamp_ns"] / 1e9 <= saved <= end for saved in saves):
                            yield Located(session, process)


def _was_up(session: SessionFolder, seen: Sighting) -> bool:
    if seen.time is not None or session.up_until == float("inf"):
        return (seen.time or 0) <= session.up_until
    return session.staged_trials is not None or seen.date <= local_date(session.up_until)


def _may_have_run(session: SessionFolder, process: RayProcess, trial: Trial, seen: Sighting) -> bool:
    """Judge by the trials that the session has staged. Where it stages none, the host's name must do."""
    if "driver" in process.files or session.staged_trials is None:
        return seen.host in (None, socket.gethostname())
    own = trial.experiment.session is not None and os.path.realpath(trial.experiment.session) == session.path
    return own or name_of(trial.path or "") in session.staged_trials
