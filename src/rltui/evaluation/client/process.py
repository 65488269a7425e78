"""Starts worker processes, sends them requests, and keeps them running, because importing Ray is slow."""

import itertools
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rltui.evaluation.failure import Cancelled, PlayFailure
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup
from rltui.evaluation.worker.failure import PYTHON_ADVICE
from rltui.evaluation.worker.tail import OutputTail, how_it_ended
from rltui.userdata.debug_log import report_fault

Event = dict[str, Any]

_log = logging.getLogger(__name__)
_MAIN = Path(__file__).parents[1] / "worker" / "__main__.py"
_START_SECONDS = 300.0
"""Long enough to import Ray from a slow network disk, or for a cluster to find a free CPU."""
_RESTORE_SECONDS = 15.0
"""Added to the timeout while restoring, because the timeout may be sized for short episodes."""
_POLL_SECONDS = 0.05
_QUOTED_LENGTH = 200
_STALLED_AFTER = {
    "asked": "The worker did not start",
    "script": "The script neither registered the env nor began to train",
    "started": "Restoring did not end",
    "exporting": "Exporting did not end",
}
_PASSING_EVENTS = ("batch", "progress")
"""These do not restart the timeout, which waits for an episode to end."""
_TIMEOUT_ADVICE = "Allow more time (`rltui eval --timeout`), or cut episodes (`rltui eval --max-steps`)."
_MOST_LOCAL_WORKERS = 4
_CLUSTER_TASKS = 16
_LOWEST_PRIORITY = 19


class Worker:
    def __init__(self, setup: WorkerSetup) -> None:
        self.setup = setup
        self._numbers = itertools.count()
        self._inboxes: dict[int, queue.SimpleQueue[Event]] = {}
        self._lock = threading.Lock()
        self._answered = self._killed = False
        try:
            self._process = subprocess.Popen(
                [setup.python, str(_MAIN), *([setup.address] if setup.address else [])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=setup.folder,
                env=None if setup.for_command else _quiet_environment(),
                start_new_session=True,  # its whole group can be killed, and Ctrl-C reaches only us
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise PlayFailure("python", f"Cannot run {setup.python}: {reason}.", PYTHON_ADVICE) from None
        if setup.low_priority and hasattr(os, "setpriority"):
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PGRP, self._process.pid, _LOWEST_PRIORITY)
        _log.debug("Started worker %d with %s in %s", self._process.pid, setup.python, setup.folder)
        self._output = OutputTail(self._process.stderr)
        self._reader = threading.Thread(target=self._route_events, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self, request: Mapping[str, Any], timeout: float, cancelled: Callable[[], bool]
    ) -> Iterator[Event]:
        """Yield a request's events. Raise `PlayFailure` or `Cancelled`, and then stop its work."""
        number = next(self._numbers)
        inbox = self._inboxes[number] = queue.SimpleQueue()
        event: Event = {"event": "asked"}
        after, since = "asked", time.monotonic()
        try:
            self._send({**request, "id": number})
            while True:
                event = self._next_event(inbox, after, since, timeout, cancelled)
                if event["event"] == "done":
                    return
                if event["event"] == "failed":
                    _log.debug("%s: %s\n%s", request["path"], event["cause"], event.get("traceback", ""))
                    raise PlayFailure(event["kind"], event["cause"], event["advice"])
                yield event
                if event["event"] not in _PASSING_EVENTS:
                    after, since = event["event"], time.monotonic()
        finally:
            del self._inboxes[number]
            if event["event"] not in ("done", "failed"):
                self._abandon(number)

    def kill(self) -> None:
        with self._lock:
            if self._killed:
                return
            self._killed = True
        kill_group(self._process)
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()

    def _abandon(self, number: int) -> None:
        if self.setup.address and self.alive:
            self._send({"id": number, "cancel": True})
        else:
            self.kill()

    def _send(self, message: Mapping[str, Any]) -> None:
        assert self._process.stdin is not None
        with self._lock, suppress(OSError, ValueError):  # `_next_event` reports a dead worker
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _next_event(
        self,
        inbox: queue.SimpleQueue[Event],
        after: str,
        since: float,
        timeout: float,
        cancelled: Callable[[], bool],
    ) -> Event:
        longer = {
            "asked": max(_START_SECONDS, timeout),
            **dict.fromkeys(("started", "script"), timeout + _RESTORE_SECONDS),
        }
        allowed = longer.get(after, timeout)
        while not cancelled():
            if inbox.empty() and time.monotonic() > since + allowed:
                raise self._timeout_failure(after, allowed)
            with suppress(queue.Empty):
                return inbox.get(timeout=_POLL_SECONDS)
            if not self.alive and not cancelled():  # closing the pool kills it too
                self.kill()  # kills its children, which may hold the pipes open
                self._reader.join(1)
                if inbox.empty():
                    raise self._exit_failure()
        raise Cancelled

    def _timeout_failure(self, after: str, seconds: float) -> PlayFailure:
        if after == "asked" and self.setup.address:
            advice = "Free one, or leave out --address."
            return PlayFailure("cluster", f"The cluster gave no CPU in {seconds:g} s.", advice)
        what = _STALLED_AFTER.get(after, "No episode ended")
        return PlayFailure("timeout", f"{what} in {seconds:g} s.", _TIMEOUT_ADVICE)

    def _exit_failure(self) -> PlayFailure:
        ending = how_it_ended(self._process.returncode)
        _log.debug("Worker %d %s. Its last output:\n%s", self._process.pid, ending, self._output.text())
        if said := self._output.last_line()[:_QUOTED_LENGTH]:
            ending += f"; its last output was {said!r}"
        if not self._answered and self._process.returncode >= 0:
            cause = f"{self.setup.python} did not run the worker (it needs Python 3.7+): it {ending}."
            return PlayFailure("python", cause, PYTHON_ADVICE)
        advice = "Check the environment's code and the free memory."
        return PlayFailure("crash", f"The worker {ending}.", advice)

    def _route_events(self) -> None:
        assert self._process.stdout is not None
        try:
            with self._process.stdout as lines:
                for line in lines:
                    # A wrapper script may print before the worker starts, and a request may be abandoned.
                    with suppress(LookupError, TypeError, ValueError):
                        event = json.loads(line)
                        self._inboxes[event["id"]].put(event)
                        self._answered = True
        except Exception as error:
            fault = report_fault(error, "reading a worker's events")
            for inbox in list(self._inboxes.values()):
                inbox.put({"event": "failed", "kind": "crash", "cause": fault.cause, "advice": fault.advice})
            self.kill()


def _quiet_environment() -> dict[str, str]:
    """Default to one thread, no GPU and no window, because training may be running on this machine."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    headless = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "MPLBACKEND": "Agg"}
    defaults = {**threads, **headless, "CUDA_VISIBLE_DEVICES": "", "RAY_USAGE_STATS_ENABLED": "0"}
    # Self-play assigns seats by the hash of an episode's id.
    return {**defaults, **os.environ, "PYTHONHASHSEED": "0"}


def kill_group(process: subprocess.Popen[bytes]) -> None:
    """Kill a process that leads its own session, with its children, and wait for it."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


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
