"""Gathers what the doctor needs from outside a snapshot, and runs it."""

import time
import traceback
from collections.abc import Container, Mapping
from functools import cache, partial

from rltui.analysis.doctor.finding import Context, Finding
from rltui.analysis.doctor.rules import diagnose
from rltui.model import Error, Snapshot
from rltui.query.cluster import clusters_of
from rltui.query.memory import observations_of
from rltui.userdata.debug_log import log_path, report_fault

_reported: dict[object, Error] = {}


def findings_for(
    snapshot: Snapshot, cluster_size: Mapping[str, float] | None = None, only: Container[str] | None = None
) -> list[Finding]:
    """Return the doctor's findings. This may read a few small checkpoint files, which it caches."""
    clusters = cache(partial(clusters_of, snapshot, cluster_size or {}))
    observations = cache(partial(observations_of, snapshot.trials))
    return diagnose(snapshot, Context(time.time(), _report_once, clusters, observations), only)


def _report_once(error: Exception, doing: str) -> Error:
    """Log a fault only the first time, because the TUI runs each rule on every trial every few seconds."""
    lines = tuple(line for _, line in traceback.walk_tb(error.__traceback__))
    if (key := (log_path(), doing, type(error), lines)) not in _reported:
        _reported[key] = report_fault(error, doing)
    return _reported[key]
