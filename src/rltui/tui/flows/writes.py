"""Writes to places that the user named. Quitting must not leave one of them half done."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

from rltui.tui.widgets.background import DaemonExecutor
from rltui.tui.widgets.errors import as_error


class Writes:
    """Runs writes in threads, and remembers those whose outcome the user has not seen yet."""

    def __init__(self) -> None:
        self.cancel = threading.Event()
        """Set on quitting. A long write should watch it."""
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
