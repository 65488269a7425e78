"""Decide whether an experiment is still running. Ray leaves no lock, pid file or end marker.

A run is live while it has unfinished trials, its driver's process has not gone, and either its state was
written in the last 90 s or the driver holds its files open. `TUNE_GLOBAL_CHECKPOINT_S`, a large state, an
older Ray's slow iterations and remote storage extend that time.
"""

import os
import re
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rltui.model.metrics import TIME_THIS_ITERATION, TIMESTAMP
from rltui.sources.ray_tune.matching import TrialFiles
from rltui.sources.ray_tune.session.staging import Staging
from rltui.sources.ray_tune.state.files import StateFiles
from rltui.sources.ray_tune.trial_folder import TrialFolder

_SILENCE_SECONDS = 90.0
_REMOTE_LAG_SECONDS = 300.0
# Tune waits 19 times as long as writing its state takes, and it writes about 20 MB a second.
_SECONDS_PER_STATE_BYTE = 1e-6
_DRIVER_LOG = re.compile(r"python-core-driver-\w+_(\d+)\.log")


class Liveness(NamedTuple):
    states: StateFiles
    folders: Collection[TrialFolder]
    staging: Staging | None
    tuner_modified: float
    remote: bool

    def is_live(self, trials: Sequence[TrialFiles], planned_trials: int) -> bool:
        pids = _driver_pids(self.staging)
        running = list(filter(_is_running, pids))
        if pids and not running:
            return False
        staged = self.staging.folder if self.staging else ""
        if not self.wrote_recently() and not any(_has_files_open(pid, staged) for pid in running):
            return False
        current = [trial for trial in trials if trial.current]
        return len(current) < planned_trials or any(trial.status(live=True).unfinished for trial in current)

    def driver(self, experiment: str) -> int | None:
        """Return the process on this machine that has the experiment's result files open, if it is known."""
        if self.staging is not None:
            running = list(filter(_is_running, _driver_pids(self.staging)))
            # A session that a script started itself has one driver. A shared cluster's has many.
            if len(running) == 1:
                return running[0]
            return next((pid for pid in running if _has_files_open(pid, self.staging.folder)), None)
        if self.remote or self.states.newest is not None or os.name != "posix":
            return None
        # Without Tune, the process that reports is the script's.
        rows = filter(None, (folder.history.last for folder in self.folders))
        pids = {int(pid) for row in rows if (pid := row.finite("pid"))}
        return next((pid for pid in pids if _has_files_open(pid, os.path.realpath(experiment))), None)

    def wrote_recently(self) -> bool:
        """Return whether the driver's last write is as recent as that of a running driver can be."""
        allowed, state = _SILENCE_SECONDS + (_REMOTE_LAG_SECONDS if self.remote else 0), self.states.newest
        if state is not None:
            allowed += max(state.period, state.stat.size * _SECONDS_PER_STATE_BYTE)
        if state is None or not state.written_on_a_timer:
            # Older Rays write nothing until an iteration ends.
            lasts = filter(None, (folder.history.last for folder in self.folders))
            allowed += 3 * max((row.finite(TIME_THIS_ITERATION) or 0 for row in lasts), default=0)
        return time.time() - self._last_write() < allowed

    def _last_write(self) -> float:
        feeds = [folder.feed for folder in self.folders if folder.feed]
        if self.states.newest is not None:
            return max([self.states.modified, *(feed.modified for feed in feeds if self.staging)])
        # Without a state, only the times in the rows can tell a live run from a fresh copy.
        stamps = [feed.history.last.finite(TIMESTAMP) or 0 for feed in feeds if feed.history.last]
        return min(max(stamps), max(feed.modified for feed in feeds)) if any(stamps) else self.tuner_modified


def _driver_pids(staging: Staging | None) -> list[int]:
    """Return the drivers that have joined this Ray session, from the names of their logs."""
    if staging is None or staging.session is None or os.name != "posix":
        return []
    try:
        names = os.listdir(os.path.join(staging.session, "logs"))
    except OSError:
        return []
    return [int(found[1]) for name in names if (found := _DRIVER_LOG.fullmatch(name))]


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] != b"Z"
    except ProcessLookupError:
        return False
    except (OSError, OverflowError):  # another user's process, or no /proc
        return True


def _has_files_open(pid: int, folder: str) -> bool:
    """Return whether the process has a file open in the folder, as a driver does for running trials."""
    try:
        with os.scandir(f"/proc/{pid}/fd") as descriptors:
            return any(os.path.realpath(entry.path).startswith(folder) for entry in descriptors)
    except OSError:
        return False
