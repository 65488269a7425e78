"""Find the folder in which a Ray driver on this machine writes results before it copies them to storage."""

import os
import sys
from typing import NamedTuple

from rltui.sources.ray_tune.state.experiment import State
from rltui.storage import name_of, storage_for


class Staging(NamedTuple):
    folder: str
    """It has a subfolder for each trial, like the experiment's own folder."""
    session: str | None


def find_staging(experiment: str, state: State, root: str | None) -> Staging | None:
    """Return the staging folder that holds a copy of this state file, since no field names that folder."""
    from glob import escape, glob

    state_name = escape(name_of(state.path))
    # A folder that the user names may belong to an experiment that was renamed since.
    name = "*" if root else escape(name_of(experiment))
    artifacts = os.path.join("artifacts", "*", name, "driver_artifacts")
    levels = ("session_*", os.path.join("ray", "session_*"), "") if root else ("session_*",)
    patterns = [os.path.join(escape(root or default_root()), level, artifacts) for level in levels]
    # Ray 2.7 to 2.9 stage in the home folder when storage is elsewhere.
    patterns.append(escape(root or os.path.join(os.path.expanduser("~"), "ray_results", name_of(experiment))))
    for pattern in patterns:
        for copy in sorted(glob(os.path.join(pattern, state_name)), reverse=True):
            folder = os.path.dirname(copy)
            if "session_latest" not in copy and _is_same_run(copy, state):
                in_session = os.path.basename(folder) == "driver_artifacts"
                return Staging(folder, os.path.normpath(f"{folder}/../../../..") if in_session else None)
    return None


def _is_same_run(copy: str, state: State) -> bool:
    """Compare the exact start times, since two runs with one name can start in the same second."""
    storage = storage_for(copy)
    stat = storage.try_stat(copy)
    if stat is None or stat.version == state.stat.version:
        return False
    started = State(storage, copy, stat).started
    return started == state.started or None in (started, state.started)


def default_root() -> str:
    """Return the folder in which Ray makes its sessions, unless `ray.init` names another."""
    temporary = os.environ.get("RAY_TMPDIR")
    if temporary is None and sys.platform.startswith(("linux", "win")):
        temporary = os.environ.get("TMPDIR") or (os.environ.get("TEMP") if os.name == "nt" else None)
    return os.path.join(temporary or "/tmp", "ray")
