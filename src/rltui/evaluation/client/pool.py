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
        self._lock = threading.Lock()
        self._kinds: dict[Worker, tuple[WorkerSetup, bool]] = {}
        self._leases: dict[Worker, int] = {}
        self.closed = False

    @contextmanager
    def lease(self, setup: WorkerSetup, *, for_command: bool) -> Iterator[Worker]:
        """Lend a worker, starting one if needed. Only a cluster's gateway takes several requests at once."""
        with self._lock:
            if self.closed:
                raise Cancelled
            self._retire(keep=(setup, for_command))
            free = (one for one, kind in self._kinds.items() if kind == (setup, for_command) and one.alive)
            worker = next((one for one in free if setup.address or not self._leases[one]), None)
            worker = worker or Worker(setup, for_command=for_command)
            self._kinds[worker] = setup, for_command
            self._leases[worker] = self._leases.get(worker, 0) + 1
        try:
            yield worker
        finally:
            with self._lock:
                self._leases[worker] -= 1

    def retire_idle(self) -> None:
        with self._lock:
            self._retire(keep=None)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for worker in self._kinds:
                worker.kill()

    def _retire(self, keep: tuple[WorkerSetup, bool] | None) -> None:
        for worker, kind in list(self._kinds.items()):
            if not self._leases[worker] and (kind != keep or not worker.alive):
                worker.kill()
                del self._kinds[worker], self._leases[worker]
