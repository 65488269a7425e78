"""Find the files that hold what a trial and its workers printed, and say why any are missing."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from rltui.formats.text import decode
from rltui.model import ReadError, Snapshot, Status, Trial, text
from rltui.sources.ray_tune.session.core_log import CoreLog
from rltui.sources.ray_tune.session.folders import RayProcess, session_folders
from rltui.sources.ray_tune.session.processes import Family, Located, ProcessFinder
from rltui.sources.ray_tune.session.sightings import Sighting, sightings_of
from rltui.sources.ray_tune.session.staging import default_root
from rltui.storage import absolute, join, name_of, storage_for

LOG_ENDINGS = ("stdout", "stderr", ".log", ".out", ".err", "_logger.txt")

_STREAMS = {"out": "stdout", "err": "stderr"}
_ACTOR_NAME = ":actor_name:"
_HOUSEKEEPING = ("_", "PlacementGroupCleaner")  # These begin the names of actors that run only Ray's code.
_NAMES_LISTED = 3


class LogFile(NamedTuple):
    key: str
    """It stays the same when Ray moves the file."""
    name: str
    path: str


class TrialLogs(NamedTuple):
    files: list[LogFile]
    notes: list[str]
    """What is missing and why, and what else the files hold."""


class LogFinder:
    """Keep one while following, since it remembers how far it has read Ray's own logs."""

    def __init__(self, staging: str | None = None) -> None:
        self._staging = absolute(staging) if staging else None
        self._core_logs: dict[str, CoreLog] = {}

    def find(self, trials: Sequence[Trial], snapshot: Snapshot) -> list[TrialLogs]:
        """Return the logs of each trial. The trials' histories should be loaded, since rows name the pids."""
        sessions = session_folders(self._staging, [one.session for one in snapshot.experiments])
        search = _LogSearch(ProcessFinder(sessions, self._core_logs), snapshot, self._staging)
        return [search.logs_of(trial) for trial in trials]


class _LogSearch:
    def __init__(self, finder: ProcessFinder, snapshot: Snapshot, staging: str | None) -> None:
        self._finder = finder
        self._snapshot = snapshot
        self._root = staging or default_root()
        self._users: dict[str, list[Trial]] = {}  # The trials that each process ran, by its id.

    def logs_of(self, trial: Trial) -> TrialLogs:
        saved = _saved_files(trial)
        if trial.experiment.producer == "console":
            note = f"A console log does not keep each trial's output apart. Read {trial.experiment.path}."
            return TrialLogs(saved, [note])
        if trial.experiment.producer == "di-engine":
            return TrialLogs(saved, [] if saved else ["Its folder has no log files."])
        family = self._finder.family(trial)
        files = [file for one in family.own for file in _output_files(one.process, "trial")]
        for _, process in family.helpers:
            if not (name := _actor_name(process)).startswith(_HOUSEKEEPING):
                files += _output_files(process, name)
        notes = [*self._sharing(trial, family.own), *self._missing(trial, family)]
        return TrialLogs(files + saved, list(dict.fromkeys(notes)))

    @cached_property
    def _by_pid(self) -> dict[int, list[tuple[Trial, Sighting]]]:
        found: dict[int, list[tuple[Trial, Sighting]]] = {}
        for trial in self._snapshot.trials:
            for seen in sightings_of(trial):
                found.setdefault(seen.pid, []).append((trial, seen))
        return found

    def _sharing(self, trial: Trial, own: Sequence[Located]) -> Iterator[str]:
        for one in (one for one in own if "driver" not in one.process.files):
            pid, id = one.process.pid, one.process.id
            if id not in self._users:
                self._users[id] = [
                    t for t, s in self._by_pid.get(pid, ()) if self._finder.locate(t, s) == one
                ]
            if any(other.key != trial.key for other in self._users[id]):
                ids = list(dict.fromkeys(user.id for user in [*self._users[id], trial]))
                yield (
                    f"The files of pid {pid} are shared by the trials {text.listing(ids, _NAMES_LISTED)} "
                    "(reuse_actors). Ray does not mark where each one's output begins."
                )

    def _missing(self, trial: Trial, family: Family) -> Iterator[str]:
        for _, process in family.own:
            if "driver" in process.files:
                yield "It ran without Tune, so its own output went to the script's terminal."
            elif not _STREAMS.keys() & process.files.keys():
                yield f"The output of pid {process.pid} is gone from Ray's session folder."
        nodes: dict[str, list[str]] = {}
        for seen in family.lost:
            nodes.setdefault(self._other_node(trial, seen), []).append(str(seen.pid))
        for node, pids in nodes.items():
            which = f"pid {text.listing(list(dict.fromkeys(pids)), _NAMES_LISTED)}"
            # Without the pids, many trials share one note.
            subject = f"The output of {which}" if family.own or len(nodes) > 1 else "Its output"
            if node:
                yield (
                    f"{subject} is on another node, {node}. Run rltui there, or use `ray logs` while the "
                    "cluster is up."
                )
            else:
                yield self._gone(subject)
        if family.by_timing:
            yield "No result or failure names its process, so that was identified by the time it started."
        if family.elsewhere:
            where = text.listing(list(dict.fromkeys(family.elsewhere)), _NAMES_LISTED)
            yield f"The output of {len(family.elsewhere)} of its workers is on another node: {where}."
        if not (family.own or family.helpers or family.lost):
            yield self._why_unknown(trial)

    def _other_node(self, trial: Trial, seen: Sighting) -> str:
        """Return the name of the node that the process ran on, or nothing if that may be this one."""
        if seen.host not in (None, socket.gethostname()):
            return f"{seen.host} ({seen.ip})" if seen.ip else str(seen.host)
        here = self._finder.address_of(trial.experiment.session)
        return seen.ip if seen.ip and here not in ("", seen.ip) else ""

    def _why_unknown(self, trial: Trial) -> str:
        if trial.status is Status.PENDING:
            return "It has not started yet, or is starting on another node."
        if trial.status.unfinished:
            return "No process on this machine runs it. Its first result will say which node does."
        if session := trial.experiment.session:
            logs = os.path.join(session, "logs")
            return f"No result or failure names its process. Look among the worker-* files in {logs}."
        return self._gone("Its output")

    def _gone(self, subject: str) -> str:
        return (
            f"{subject} is gone, or on another machine: no Ray session in {self._root} holds it. "
            "If Ray's temporary folder is elsewhere, pass it as --staging."
        )


def _output_files(process: RayProcess, owner: str) -> list[LogFile]:
    paths = ((stream, process.files[kind]) for kind, stream in _STREAMS.items() if kind in process.files)
    return [LogFile(name_of(path), f"{owner} {stream}, pid {process.pid}", path) for stream, path in paths]


def _actor_name(process: RayProcess) -> str:
    """Return the actor's class, which Ray writes at the top of its output."""
    with suppress(ReadError):
        path = process.files.get("out") or process.files.get("err") or ""
        for line in decode(storage_for(path).read(path, 0, 4096)).splitlines():
            if line.startswith(_ACTOR_NAME):
                return text.printable(line.removeprefix(_ACTOR_NAME))
    return "worker"


def _saved_files(trial: Trial) -> list[LogFile]:
    """Return the logs in the trial's folder. `log_to_file` allows any name, so their endings decide."""
    found: dict[str, LogFile] = {}
    for folder in trial.log_folders:
        for name, is_folder in storage_for(folder).try_entries(folder):
            if not is_folder and name.endswith(LOG_ENDINGS):
                found[name] = LogFile(
                    f"{trial.key}/{name}", f"file {text.printable(name)}", join(folder, name)
                )
    return list(found.values())
