"""Keeps workers running between requests, because importing Ray takes longer than most evaluations."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rltui.evaluation.client.process import Worker
from rltui.evaluation.failure import Cancelled
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup

_MOST_LOCAL_WORKERS = 4
_CLUSTER_TASKS = 16


def worker_count(settings: EvaluationSettings) -> int:
    if settings.workers is not None:
        return settings.workers
    if settings.address:
        return _CLUSTER_TASKS
    if settings.command is not None:
        return 1  # a script may want a whole GPU, or write to one place
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(_MOST_LOCAL_WORKERS, cores // 2))


class Pool:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._leases: dict[Worker, int] = {}
        self.closed = False

    @contextmanager
    def lease(self, setup: WorkerSetup) -> Iterator[Worker]:
        """Lend a worker, starting one if needed. Only a cluster's gateway takes several requests at once."""
        with self._lock:
            if self.closed:
                raise Cancelled
            self.retire_idle(keep=setup)
            suitable = (one for one in self._leases if one.setup == setup and one.alive)
            worker = next((one for one in suitable if setup.address or not self._leases[one]), None)
            worker = worker or Worker(setup)
            self._leases[worker] = self._leases.get(worker, 0) + 1
        try:
            yield worker
        finally:
            with self._lock:
                self._leases[worker] -= 1

    def retire_idle(self, keep: WorkerSetup | None = None) -> None:
        with self._lock:
            for worker, leases in list(self._leases.items()):
                if not leases and (worker.setup != keep or not worker.alive):
                    worker.kill()
                    del self._leases[worker]

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for worker in self._leases:
                worker.kill()
