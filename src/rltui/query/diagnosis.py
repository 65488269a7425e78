"""The doctor's findings, with what it needs from outside a snapshot."""

import time
from collections.abc import Container, Mapping

from rltui.analysis.doctor import Context, Finding, diagnose
from rltui.model.experiment import Snapshot
from rltui.query.cluster import clusters_of
from rltui.query.memory import observations_of


def context_for(snapshot: Snapshot, stated: Mapping[str, float] | None = None) -> Context:
    """`stated` is the cluster's size by Ray's resource names. This may read a few small files, once."""
    return Context(time.time(), clusters_of(snapshot, stated or {}), observations_of(snapshot.trials))


def findings_for(
    snapshot: Snapshot, stated: Mapping[str, float] | None = None, only: Container[str] | None = None
) -> list[Finding]:
    return diagnose(snapshot, context_for(snapshot, stated), only)
