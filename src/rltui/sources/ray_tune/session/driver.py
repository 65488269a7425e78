"""Whether an experiment's driver is still there. Ray leaves no lock, pid file or end marker."""

from __future__ import annotations

import os
import re
import time

from rltui.sources.ray_tune.session.staging import Staging

# Tune rewrites its state every 10 s, or every 19 times as long as writing it takes.
_PATIENCE = 90.0
_STATE_BYTES_PER_SECOND = 20e6
_REMOTE_LAG = 300.0
_DRIVER_LOG = re.compile(r"python-core-driver-\w+_(\d+)\.log")


def beats(heartbeat: float, *, state_size: int, iteration_time: float, remote: bool) -> bool:
    """Whether the last write is recent enough. Older Rays write nothing until an iteration ends."""
    patience = _PATIENCE + 20 * state_size / _STATE_BYTES_PER_SECOND + 3 * iteration_time
    return time.time() - heartbeat < patience + (_REMOTE_LAG if remote else 0)


def driver_pids(staging: Staging | None) -> list[int]:
    """The drivers that have joined this Ray session, by the names of their logs."""
    if staging is None or staging.session is None or os.name != "posix":
        return []
    try:
        names = os.listdir(os.path.join(staging.session, "logs"))
    except OSError:
        return []
    return [int(found[1]) for name in names if (found := _DRIVER_LOG.fullmatch(name))]


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] != b"Z"
    except ProcessLookupError:
        return False
    except (OSError, OverflowError):  # another user's process, or no /proc
        return True


def writes_under(pid: int, folder: str) -> bool:
    """A driver keeps its running trials' files open, however long it has been quiet."""
    try:
        with os.scandir(f"/proc/{pid}/fd") as descriptors:
            return any(os.path.realpath(entry.path).startswith(folder) for entry in descriptors)
    except OSError:
        return False
