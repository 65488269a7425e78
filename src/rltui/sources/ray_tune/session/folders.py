"""List Ray's session folders on this machine, and the processes that left logs in them."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from glob import escape, glob
from typing import NamedTuple

from rltui.sources.ray_tune.session.staging import default_root
from rltui.storage import storage_for

# Ray writes one of these every 5 or 10 seconds for as long as the node is up.
_HEARTBEATS = ("debug_state.txt", "monitor.log", "raylet.out")
_HEARTBEAT_SECONDS = 15
_STARTED = re.compile(r"session_(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d)")
_OUTPUT = re.compile(r"worker-([0-9a-f]+)(?:-[0-9a-f]+)?-(\d+)\.(out|err)")
_CORE_LOG = re.compile(r"python-core-(worker|driver)-([0-9a-f]+)_(\d+)\.log")


class RayProcess(NamedTuple):
    id: str
    """Ray's id for the worker or driver. Unlike a pid, it is never used again."""
    pid: int
    files: dict[str, str]
    """Paths by kind: "out", "err", and Ray's own log of a "worker" or a "driver"."""

    @property
    def core_log(self) -> str | None:
        return self.files.get("worker") or self.files.get("driver")


class SessionFolder:
    """One look at a session. Make a new one to see later files."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.logs = os.path.join(path, "logs")
        found = _STARTED.match(os.path.basename(path))
        self.started = found[1] if found else ""
        """The local time, written like the `date` of a result."""

    @cached_property
    def processes(self) -> dict[str, RayProcess]:
        """Every process by its id. Ray moves the output of dead workers to `old` when there are many."""
        found: dict[str, RayProcess] = {}
        for folder in (self.logs, os.path.join(self.logs, "old")):
            for name, _ in storage_for(folder).try_entries(folder):
                if output := _OUTPUT.fullmatch(name):
                    id, pid, kind = output.groups()
                elif core := _CORE_LOG.fullmatch(name):
                    kind, id, pid = core.groups()
                else:
                    continue
                found.setdefault(id, RayProcess(id, int(pid), {})).files[kind] = os.path.join(folder, name)
        return found

    @cached_property
    def by_pid(self) -> dict[int, list[RayProcess]]:
        found: dict[int, list[RayProcess]] = {}
        for process in self.processes.values():
            found.setdefault(process.pid, []).append(process)
        return found

    @cached_property
    def staged_trials(self) -> set[str] | None:
        """The folder names of the trials that ran here, or None before Ray 2.10, which stages elsewhere."""
        artifacts = os.path.join(self.path, "artifacts")
        if not os.path.isdir(artifacts):
            return None
        return set(map(os.path.basename, glob(os.path.join(escape(artifacts), "*", "*", "*_*", "*"))))

    @cached_property
    def up_until(self) -> float:
        """The latest time at which the node may have been up, or infinity if no file tells."""
        beat = last_write(os.path.join(self.logs, name) for name in _HEARTBEATS)
        return beat + _HEARTBEAT_SECONDS if beat else float("inf")


def last_write(paths: Iterable[str]) -> float:
    """Return the latest modification time of these files, or 0 if there are none."""
    stats = (storage_for(path).try_stat(path) for path in paths)
    return max((stat.modified for stat in stats if stat), default=0)


def session_folders(root: str | None = None, known: Iterable[str | None] = ()) -> list[SessionFolder]:
    """Return the `known` sessions, and those in Ray's temporary folder and at or under `root`."""
    patterns = [os.path.join(escape(default_root()), "session_*")]
    if root:
        patterns += [os.path.join(escape(root), level) for level in ("session_*", "ray/session_*", "")]
    paths = [*filter(None, known), *(path for pattern in patterns for path in glob(pattern))]
    unique = sorted(set(map(os.path.realpath, paths)), key=os.path.basename)  # session_latest is a link
    return [SessionFolder(path) for path in unique if os.path.isdir(os.path.join(path, "logs"))]
