"""Wake the follower when a file changes. It also polls on a timer, so a failure here only slows updates."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rltui.storage import is_url

if TYPE_CHECKING:
    from watchdog.observers.api import BaseObserver, ObservedWatch

# Each watch takes a thread, and in older watchdogs a second one and one of the user's 128 inotify
# instances. With more trials than this reporting, the poll is woken all the time anyway.
WATCH_LIMIT = 8
# Raised when no watch or no thread is left, as in a container with a limit on processes.
_NO_RESOURCES = (OSError, RuntimeError)


class Watcher:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._observer: BaseObserver | None = None
        self._watches: dict[str, ObservedWatch | None] = {}
        """None for a watch that failed. It is not retried, since watchdog 4 leaks an instance each time."""

    def watch(self, folders: Sequence[str]) -> None:
        """Watch only the first few of these folders, without their subfolders. Missing ones are skipped."""
        wanted = [folder for folder in folders if not is_url(folder)][:WATCH_LIMIT]
        self._release_all_but(wanted)
        for folder in wanted:
            if folder not in self._watches and os.path.exists(folder):
                try:
                    self._watches[folder] = self._schedule(folder)
                except _NO_RESOURCES as error:
                    logging.getLogger(__name__).debug("Cannot watch %s: %s", folder, error)
                    self._watches[folder] = None

    def stop(self) -> None:
        if self._observer is not None:
            self._observer.stop()

    def _release_all_but(self, wanted: Sequence[str]) -> None:
        """Also drop the watch of a deleted folder, which would miss events if the folder came back."""
        if self._observer is None:
            return
        listening = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for folder, watch in list(self._watches.items()):
            if folder not in wanted or (watch is not None and watch not in listening):
                del self._watches[folder]
                if watch is not None:
                    with suppress(KeyError, OSError):  # two names for one folder share a watch
                        self._observer.unschedule(watch)

    def _schedule(self, folder: str) -> ObservedWatch:
        from watchdog import events
        from watchdog.observers import Observer

        if self._observer is None:
            observer = Observer()
            observer.start()
            self._observer = observer
        wake = self._wake

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: events.FileSystemEvent) -> None:
                wake()

        # Without a filter, our own reads would keep waking us.
        changes: list[Any] = [events.FileModifiedEvent, events.FileCreatedEvent, events.FileMovedEvent]
        changes += [events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent]
        # Given a symlink, newer watchdogs watch the link and not the folder.
        return self._observer.schedule(Handler(), os.path.realpath(folder), event_filter=changes)
