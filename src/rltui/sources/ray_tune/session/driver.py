"""Find the process of an experiment's driver. Ray leaves no lock, pid file or end marker."""

from __future__ import annotations

import os
import re

from rltui.sources.ray_tune.session.staging import Staging

_DRIVER_LOG = re.compile(r"python-core-driver-\w+_(\d+)\.log")


def driver_pids(staging: Staging | None) -> list[int]:
    """Return the drivers that have joined this Ray session, from the names of their logs."""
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


def has_files_open(pid: int, folder: str) -> bool:
    """Return whether the process has a file open in the folder, as a driver does for running trials."""
    try:
        with os.scandir(f"/proc/{pid}/fd") as descriptors:
            return any(os.path.realpath(entry.path).startswith(folder) for entry in descriptors)
    except OSError:
        return False
