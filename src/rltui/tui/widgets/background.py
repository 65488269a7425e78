"""Background work. Quitting waits only for writes, so that none of them is left half done."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from textual.widget import Widget

from rltui.tui.widgets.errors import as_error, showing_errors

Result = TypeVar("Result")

CHART_WORK = threading.Lock()
"""Threads that prepare charts take turns, since each busy one makes keys wait longer for the interpreter."""


class DaemonExecutor(ThreadPoolExecutor):
    """Runs each call in a daemon thread. Python would wait for an ordinary pool's threads before it exits."""

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="rltui-worker", daemon=True).start()
        return future


class Job:
    """Runs an async function in a Textual worker on request, and once more if requested meanwhile.

    Textual's exclusive workers would cancel the earlier run instead, but its thread would keep computing.
    The function may return a number of seconds to pause for before its next run.
    """

    def __init__(
        self, owner: Widget, doing: str, work: Callable[..., Awaitable[float | None]], *args: object
    ) -> None:
        self._owner, self._doing, self._work = owner, doing, partial(work, *args)
        self._requested = self._running = False

    def request(self) -> None:
        self._requested = True
        if not self._running:
            self._running = True
            self._owner.run_worker(self._run(), self._doing)

    async def _run(self) -> None:
        while self._requested:
            self._requested = False
            with showing_errors(self._owner.app, self._doing):
                await asyncio.sleep(await self._work() or 0)
        self._running = False


class Writes:
    """Runs writes in threads, and remembers those whose outcome the user has not seen yet."""

    def __init__(self) -> None:
        self.cancel = threading.Event()  # Set on quitting. A long write should watch it.
        self._unreported: set[Future[str]] = set()

    async def run(self, write: Callable[[], str]) -> str:
        """Call a function that writes something and returns its path."""
        future = DaemonExecutor().submit(write)
        self._unreported.add(future)
        try:
            return await asyncio.wrap_future(future)
        finally:
            if future.done() and not self.cancel.is_set():
                self._unreported.remove(future)

    def finish(self) -> list[str]:
        """Cancel the running writes, wait until they have cleaned up, and return a message for each."""
        self.cancel.set()
        messages = []
        for future in self._unreported:
            try:
                messages.append(f"Wrote {future.result()}.")
            except Exception as error:
                messages.append(str(as_error(error, "writing a file")))
        return messages
