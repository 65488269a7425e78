"""Gathers what the doctor needs from outside a snapshot, and runs it."""

import shutil
import socket
import time
import traceback
from collections.abc import Container, Mapping, Sequence
from functools import cache, lru_cache, partial

from rltui.analysis.doctor.finding import Context, Disk, Finding
from rltui.analysis.doctor.rules import diagnose
from rltui.analysis.ranking.rank import Criterion
from rltui.model import Checkpoint, Error, Experiment, Snapshot, Trial
from rltui.model.text import listing
from rltui.query.best import stored_results_of
from rltui.query.cluster import clusters_of, hosts_of
from rltui.query.memory import observations_of
from rltui.storage import is_url, size_on_disk
from rltui.userdata.debug_log import log_path, report_fault

_reported: dict[object, Error] = {}


def findings_for(
    snapshot: Snapshot,
    cluster_size: Mapping[str, float] | None = None,
    only: Container[str] | None = None,
    criterion: Criterion | None = None,
) -> list[Finding]:
    """Return the doctor's findings. This may read a few small checkpoint files, which it caches."""
    clusters = cache(partial(clusters_of, snapshot, cluster_size or {}))
    observations = cache(partial(observations_of, snapshot.trials))
    disk = Disk(_free_bytes, _checkpoint_size, stored_results_of)
    context = Context(time.time(), _report_once, clusters, observations, criterion or Criterion(), disk)
    return diagnose(snapshot, context, only)


def unseen_failures(trials: Sequence[Trial]) -> list[str]:
    """Warn if some of these trials may have failed without a trace in their files."""
    if not (runs := [trial.id for trial in trials if trial.is_train_run]):
        return []
    return [
        f"Ray Train records no status, so a crash of {listing(runs, 4)} would not show here. "
        "`rltui logs` shows the output, with any error."
    ]


def _free_bytes(experiment: Experiment, trials: Sequence[Trial]) -> int | None:
    """Return the free space where a run on this machine is writing. A copy's disk says nothing about it."""
    if not experiment.live or is_url(experiment.path):
        return None
    if experiment.driver is None and socket.gethostname() not in hosts_of(trials):
        return None
    try:
        return shutil.disk_usage(experiment.path).free
    except OSError:  # it was deleted a moment ago
        return None


def _checkpoint_size(checkpoint: Checkpoint) -> int:
    return _size_of(checkpoint.path, checkpoint.saved)


@lru_cache(maxsize=100_000)
def _size_of(path: str, _saved: float) -> int:
    """Return a checkpoint's size. The time it was saved tells the cache when it has been overwritten."""
    return size_on_disk(path) or 0


def _report_once(error: Exception, doing: str) -> Error:
    """Log a fault only the first time, because the TUI runs each rule on every trial every few seconds."""
    lines = tuple(line for _, line in traceback.walk_tb(error.__traceback__))
    if (key := (log_path(), doing, type(error), lines)) not in _reported:
        _reported[key] = report_fault(error, doing)
    return _reported[key]
