"""Finds each experiment's cluster size: from the user, a console log, or this machine for a local run."""

import os
import shutil
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from rltui.analysis.cluster import USABLE_SHARE, Cluster, Origin, Supply
from rltui.model import Experiment, Snapshot
from rltui.storage import is_url


def clusters_of(snapshot: Snapshot, cluster_size: Mapping[str, float]) -> dict[str, Cluster]:
    """Return each experiment's cluster by `Experiment.path`. `cluster_size` is what the user gave."""
    hosts: dict[str, set[str | None]] = {experiment.path: set() for experiment in snapshot.experiments}
    for trial in snapshot.trials:
        if (row := trial.history.last) is not None:
            hosts.setdefault(trial.experiment.path, set()).add(row.text("hostname"))
    logs = _logged_clusters(snapshot)
    clusters: dict[str, Cluster] = {}
    for experiment in snapshot.experiments:
        cluster = {}
        logged = experiment.cluster or logs.get(experiment.path, {})
        if not logged and (origin := _local_origin(experiment, hosts[experiment.path])):
            cluster = {name: Supply(amount, origin) for name, amount in this_machine().items()}
        cluster |= {name: Supply(amount, "console log") for name, amount in logged.items()}
        cluster |= {name: Supply(amount, "flag") for name, amount in cluster_size.items()}
        clusters[experiment.path] = cluster
    return clusters


def _logged_clusters(snapshot: Snapshot) -> dict[str, Mapping[str, float]]:
    """Apply each console log's cluster size to the experiments that have the same trial ids."""
    by_id = {trial.id: trial.experiment.cluster for trial in snapshot.trials if trial.experiment.cluster}
    return {trial.experiment.path: by_id[trial.id] for trial in snapshot.trials if trial.id in by_id}


def _local_origin(experiment: Experiment, hosts: set[str | None]) -> Origin | None:
    if hosts:
        return "this machine" if hosts == {socket.gethostname()} else None
    # Only results name a host, and an experiment whose trials are all waiting has none yet.
    on_this_disk = not is_url(experiment.path) and os.path.isdir(experiment.path)
    return "this machine, if the run is local" if on_this_disk else None


@cache
def this_machine() -> dict[str, float]:
    sizes = {"CPU": _cpus(), "GPU": _gpus(), "memory": _memory()}
    return {name: amount for name, amount in sizes.items() if amount is not None}


def _container_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):  # no container, or "max"
        return []


def _cpus() -> float | None:
    if len(quota := _container_limit("cpu.max")) == 2:
        return max(quota[0] // quota[1], 1)
    return os.cpu_count()


def _gpus() -> float | None:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return len([device for device in visible.split(",") if device not in ("", "-1")])
    with suppress(OSError):
        return len(os.listdir("/proc/driver/nvidia/gpus"))
    uncounted = shutil.which("nvidia-smi") or os.path.exists("/dev/kfd") or sys.platform != "linux"
    return None if uncounted else 0


def _memory() -> float | None:
    try:
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, OSError, ValueError):  # Windows has no sysconf
        return None
    return int(USABLE_SHARE * min([physical, *_container_limit("memory.max")]))
