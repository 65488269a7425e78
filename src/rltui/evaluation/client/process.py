"""One worker process, and the requests under way in it."""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rltui.evaluation.failure import Cancelled, Failure
from rltui.evaluation.settings import Setup
from rltui.evaluation.worker.failure import PYTHON_ADVICE
from rltui.evaluation.worker.tail import Tail, how_it_ended

Event = dict[str, Any]

_MAIN = Path(__file__).parents[1] / "worker" / "__main__.py"
_START_SECONDS = 300.0
"""For importing Ray from a cold network disk, or for a cluster to find a free CPU."""
_RESTORE_SECONDS = 15.0
"""Restoring gets this on top of the timeout, which may be sized for short episodes."""
_POLL_SECONDS = 0.05
_QUOTED_LENGTH = 200
_STALLED_AFTER = {"asked": "The worker did not start", "started": "Restoring did not end"}
_TIMEOUT_ADVICE = "Allow more time (`rltui eval --timeout`), or cut episodes (`rltui eval --max-steps`)."


class Worker:
    def __init__(self, setup: Setup, *, for_command: bool) -> None:
        self._setup = setup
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
                env=None if for_command else _quiet_environment(),
                start_new_session=True,  # its whole group can be killed, and Ctrl-C reaches only us
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise Failure("python", f"Cannot run {setup.python}: {reason}.", PYTHON_ADVICE) from None
        self._output = Tail(self._process.stderr)
        self._reader = threading.Thread(target=self._sort_events, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self, request: Mapping[str, Any], timeout: float, cancelled: Callable[[], bool]
    ) -> Iterator[Event]:
        """The request's events. Raises `Failure` or `Cancelled`, and stops whatever still runs for it."""
        number = next(self._numbers)
        inbox = self._inboxes[number] = queue.SimpleQueue()
        event: Event = {"event": "asked"}
        try:
            self._send({**request, "id": number})
            while True:
                event = self._next_event(inbox, event["event"], timeout, cancelled)
                if event["event"] == "done":
                    return
                if event["event"] == "failed":
                    raise Failure(event["kind"], event["cause"], event["advice"])
                yield event
        finally:
            del self._inboxes[number]
            if event["event"] not in ("done", "failed"):
                self._abandon(number)

    def kill(self) -> None:
        with self._lock:
            if self._killed:
                return
            self._killed = True
        if sys.platform == "win32":
            self._process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()

    def _abandon(self, number: int) -> None:
        if self._setup.address and self.alive:
            self._send({"id": number, "cancel": True})
        else:
            self.kill()

    def _send(self, message: Mapping[str, Any]) -> None:
        assert self._process.stdin is not None
        with self._lock, suppress(OSError, ValueError):  # a dead worker is reported by whoever waits for it
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _next_event(
        self, inbox: queue.SimpleQueue[Event], after: str, timeout: float, cancelled: Callable[[], bool]
    ) -> Event:
        longer = {"asked": max(_START_SECONDS, timeout), "started": timeout + _RESTORE_SECONDS}
        allowed = longer.get(after, timeout)
        deadline = time.monotonic() + allowed
        while not cancelled():
            with suppress(queue.Empty):
                return inbox.get(timeout=_POLL_SECONDS)
            if not self.alive and not cancelled():  # closing the pool kills it too
                self.kill()  # its children, which may hold the pipes open
                self._reader.join(1)
                if inbox.empty():
                    raise self._death()
            elif time.monotonic() > deadline:
                raise self._overdue(after, allowed)
        raise Cancelled

    def _overdue(self, after: str, seconds: float) -> Failure:
        if after == "asked" and self._setup.address:
            return Failure(
                "cluster", f"The cluster gave no CPU in {seconds:g} s.", "Free one, or leave out --address."
            )
        what = _STALLED_AFTER.get(after, "No episode ended")
        return Failure("timeout", f"{what} in {seconds:g} s.", _TIMEOUT_ADVICE)

    def _death(self) -> Failure:
        ending = how_it_ended(self._process.returncode)
        if said := self._output.last_line()[:_QUOTED_LENGTH]:
            ending += f"; its last output was {said!r}"
        if not self._answered and self._process.returncode >= 0:
            cause = f"{self._setup.python} did not run the worker (it needs Python 3.7+): it {ending}."
            return Failure("python", cause, PYTHON_ADVICE)
        advice = "Check the environment's code and the free memory."
        return Failure("crash", f"The worker {ending}.", advice)

    def _sort_events(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                # A wrapper script may print before the worker takes over, and a request may be abandoned.
                with suppress(LookupError, TypeError, ValueError):
                    event = json.loads(line)
                    self._inboxes[event["id"]].put(event)
                    self._answered = True


def _quiet_environment() -> dict[str, str]:
    """One thread, no GPU and no window unless the user says otherwise: training may be running here."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    headless = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "MPLBACKEND": "Agg"}
    return {**threads, **headless, "CUDA_VISIBLE_DEVICES": "", "RAY_USAGE_STATS_ENABLED": "0", **os.environ}
