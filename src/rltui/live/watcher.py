"""Wakes the poll when a file changes. The poll is the truth, so a failure here only slows updates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from rltui.storage import is_url

if TYPE_CHECKING:
    from watchdog.observers.api import BaseObserver, ObservedWatch

# Each watch takes two threads and one of the user's 128 inotify instances. With more trials than this
# reporting, the poll is woken all the time anyway.
WATCH_LIMIT = 8
# No watch is left, or no thread, as in a container with a limit on processes.
_NO_RESOURCES = (OSError, RuntimeError)


class Watcher:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._observer: BaseObserver | None = None
        self._watches: dict[str, ObservedWatch | None] = {}

    def watch(self, folders: Sequence[str]) -> None:
        """Watch the first of these folders, flatly, and no others."""
        wanted = [folder for folder in folders if not is_url(folder)][:WATCH_LIMIT]
        if self._watches.keys() == set(wanted):
            return
        from watchdog import events
        from watchdog.observers import Observer

        if self._observer is None:
            observer = Observer()
            try:
                observer.start()
            except _NO_RESOURCES:
                return
            self._observer = observer
        for folder in self._watches.keys() - set(wanted):
            if (watch := self._watches.pop(folder)) is not None:
                with suppress(KeyError, OSError):
                    self._observer.unschedule(watch)
        wake = self._wake

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: events.FileSystemEvent) -> None:
                wake()

        # Without a filter, our own reads would wake us without end.
        changes: list[type[events.FileSystemEvent]] = [
            *(events.FileModifiedEvent, events.FileCreatedEvent, events.FileMovedEvent),
            *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
        ]
        for folder in wanted:
            if folder not in self._watches:
                try:
                    self._watches[folder] = self._observer.schedule(Handler(), folder, event_filter=changes)
                except _NO_RESOURCES:
                    self._watches[folder] = None

    def stop(self) -> None:
        if self._observer is not None:
            self._observer.stop()
