"""Finds each experiment's cluster size: from the user, Ray's session, a console log, or this machine.

Each resource comes from the first of these that has it. In the session, `monitor.log` has a history, so a run
that has ended gets the size at its last result. `debug_state.txt` has only the latest, and cuts its list at
20 nodes.
"""

import os
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rltui.analysis.cluster import USABLE_SHARE, Cluster, Origin, Supply
from rltui.model import Experiment, Snapshot, Trial
from rltui.sources.ray_tune.session.cluster import read_cluster, stages_elsewhere
from rltui.sources.ray_tune.session.folders import SessionFolder, session_folders
from rltui.sources.ray_tune.session.processes import ProcessFinder
from rltui.sources.ray_tune.session.sightings import local_date, sightings_of
from rltui.storage import is_url

_UNLISTED = ("node:", "accelerator_type:")  # Ray's status leaves these resources out.
_FIRST_STATUS_SECONDS = 5  # By then Tune has asked for its first trials' resources.


def clusters_of(snapshot: Snapshot, cluster_size: Mapping[str, float]) -> dict[str, Cluster]:
    """Return each experiment's cluster by `Experiment.path`. `cluster_size` is what the user gave."""
    logs = _logged_clusters(snapshot)
    old_sessions = cache(lambda: list(filter(stages_elsewhere, session_folders())))
    clusters: dict[str, Cluster] = {}
    for experiment in snapshot.experiments:
        cluster, trials = {}, snapshot.trials_of(experiment)
        logged = experiment.cluster or logs.get(experiment.path, {})
        origin = _local_origin(experiment, trials)
        if origin and not logged:
            cluster = {name: Supply(amount, origin) for name, amount in this_machine().items()}
        cluster |= {name: Supply(amount, "console log") for name, amount in logged.items()}
        if experiment.session is not None:
            cluster |= _recorded(SessionFolder(experiment.session), experiment, trials)
        elif (
            origin
            and experiment.started
            and (old := _old_session(old_sessions(), experiment.started, trials))
        ):
            cluster |= _recorded(old, experiment, trials)
        cluster |= {name: Supply(amount, "flag") for name, amount in cluster_size.items()}
        clusters[experiment.path] = cluster
    return clusters


def _recorded(session: SessionFolder, experiment: Experiment, trials: Sequence[Trial]) -> Cluster:
    """Return the cluster as it is now, or as it was at the experiment's last result. It may outlive that."""
    times = [(experiment.started or 0) + _FIRST_STATUS_SECONDS, *(trial.updated or 0 for trial in trials)]
    if (record := read_cluster(session, None if experiment.live else max(times))) is None:
        return {}
    asked = {name for trial in trials for bundle in trial.resources for name in bundle}
    # Ray lists no resource of which the cluster has none.
    names = {"CPU", "GPU", *record.total, *(name for name in asked if not name.startswith(_UNLISTED))}
    return {
        name: Supply(
            record.total.get(name, 0),
            record.file,
            None if record.used is None else record.used.get(name, 0),
            None if record.waiting is None else record.waiting.get(name, 0),
            record.autoscales,
        )
        for name in names
    }


def _old_session(
    sessions: Sequence[SessionFolder], started: float, trials: Sequence[Trial]
) -> SessionFolder | None:
    """Return the only session of Ray 2.9 or older that was up at the start, and ran the latest process."""
    found = [one for one in sessions if one.started <= local_date(started) and started <= one.up_until]
    sighted = ((seen, trial) for trial in trials for seen in sightings_of(trial)[-1:]) if found else ()
    if latest := max(sighted, key=lambda pair: pair[0].date, default=None):
        seen, trial = latest
        if seen.date >= local_date(started):  # otherwise it ran before the experiment was restored
            found = [one for one in found if ProcessFinder([one], {}).locate(trial, seen)]
    return found[0] if len(found) == 1 else None


def _logged_clusters(snapshot: Snapshot) -> dict[str, Mapping[str, float]]:
    """Apply each console log's cluster size to the experiments that have the same trial ids."""
    by_id = {trial.id: trial.experiment.cluster for trial in snapshot.trials if trial.experiment.cluster}
    return {trial.experiment.path: by_id[trial.id] for trial in snapshot.trials if trial.id in by_id}


def hosts_of(trials: Sequence[Trial]) -> set[str | None]:
    """Return the host names in the trials' last results."""
    return {row.text("hostname") for trial in trials if (row := trial.history.last) is not None}


def _local_origin(experiment: Experiment, trials: Sequence[Trial]) -> Origin | None:
    if hosts := hosts_of(trials):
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
