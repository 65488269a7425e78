"""The one thread that owns the data. Everyone else sees only its immutable snapshots."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from rltui.live.watcher import Watcher
from rltui.model.errors import Error, ReadError
from rltui.model.experiment import Snapshot, Trial
from rltui.sources.base import Detail
from rltui.sources.source_set import SourceSet

_LIVE_POLL = 0.25
_IDLE_POLL = 1.0
_REMOTE_POLL = 5.0
_THOROUGH_POLL = 2.0
# A look at the disk is followed by a pause this many times as long, which bounds the share of a core.
_LIVE_REST = 36
_IDLE_REST = 400
_SHORTEST_PAUSE = 0.03
_LONGEST_LIVE_PAUSE = 2.0
_LOADING_REST = 8
_PROGRESS_EVERY = 0.2
_KEY_TIME = 0.03
_ROWS_SHARE = 0.9
"""Of a load; the state has the rest."""


class _Interrupted(Exception):
    """Raised by a progress callback to stop a load."""


@dataclass(frozen=True)
class Update:
    snapshot: Snapshot
    loading: float | None = None
    """The share of the first load that is done; None once everything is read."""
    error: Error | None = None
    """Why following has stopped."""


class Follower:
    """Loads all of every trial, those on screen first, and then keeps it current.

    The sources must have had their first refresh. `publish` is called in the follower's thread, with each
    update that differs from the last.
    """

    def __init__(self, sources: SourceSet, publish: Callable[[Update], None]) -> None:
        self._sources = sources
        self._publish = publish
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._watcher = Watcher(self._woken.set)
        self._focus: Sequence[Trial] = ()
        self._focused: set[str] = set()
        self._last = Update(sources.snapshot(), 0.0)
        self._next_thorough = 0.0
        self._busy_until = 0.0
        self._thread = threading.Thread(target=self._run, name="rltui-follower", daemon=True)

    def start(self) -> None:
        """The sources are this thread's from now on."""
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def focus(self, trials: Sequence[Trial]) -> None:
        """Load these next."""
        self._focus = trials

    def make_way(self) -> None:
        """Hold the first load for a moment, so that a key's repaint has the interpreter to itself."""
        self._busy_until = time.monotonic() + _KEY_TIME

    def reload(self) -> None:
        """Look at every file now."""
        self._next_thorough = 0.0
        self._woken.set()

    def _run(self) -> None:
        try:
            self._load()
            self._stopped.wait(_PROGRESS_EVERY)  # the interface has every trial to take in
            while not self._stopped.is_set():
                self._poll()
        except Error as error:
            self._give_up(error)
        except Exception as error:  # a fault of ours must not leave a frozen screen that looks current
            self._give_up(ReadError(f"Following stopped: {error!r}.", "Please report this."))
        finally:
            self._watcher.stop()

    def _load(self) -> None:
        self._next_thorough = time.monotonic() + _THOROUGH_POLL
        self._load_focus()
        self._send(0.0)
        self._load_stage(Detail.STATE, 0.0, 1 - _ROWS_SHARE)
        self._send(1 - _ROWS_SHARE)
        self._load_stage(Detail.ALL & ~Detail.STATE, 1 - _ROWS_SHARE, _ROWS_SHARE)
        self._send()

    def _load_stage(self, detail: Detail, start: float, weight: float) -> None:
        """A new snapshot costs a pass over every trial, so in between only the progress is sent."""
        next_progress = next_snapshot = time.monotonic() + _PROGRESS_EVERY
        reached = start

        def report(share: float) -> None:
            nonlocal next_progress, reached
            reached = start + weight * share
            if (pause := self._busy_until - time.monotonic()) > 0:
                time.sleep(pause)
            if self._stopped.is_set():
                raise _Interrupted
            if (now := time.monotonic()) < next_progress:
                return
            if now > next_snapshot and (self._last.snapshot.live or self._wants_focus()):
                raise _Interrupted
            self._send(reached, snapshot=self._last.snapshot)
            next_progress = time.monotonic() + _PROGRESS_EVERY

        while not self._stopped.is_set():
            with suppress(_Interrupted):
                self._sources.load(detail, progress=report)
                return
            worked = time.thread_time()
            self._load_focus()
            if self._last.snapshot.live and not self._sources.remote:
                self._sources.refresh(thorough=False)
            self._send(reached)
            next_snapshot = time.monotonic() + (time.thread_time() - worked) * _LOADING_REST
            next_progress = time.monotonic() + _PROGRESS_EVERY

    def _wants_focus(self) -> bool:
        return any(trial.key not in self._focused for trial in self._focus)

    def _load_focus(self) -> None:
        wanted = [trial for trial in self._focus if trial.key not in self._focused]
        start, next_progress = self._last.loading or 0.0, time.monotonic() + _PROGRESS_EVERY
        weight = (1 - start) * _ROWS_SHARE * len(wanted) / max(len(self._last.snapshot.trials), 1)

        def report(share: float) -> None:
            nonlocal next_progress
            time.sleep(0)
            if time.monotonic() > next_progress:
                self._send(start + weight * share, snapshot=self._last.snapshot)
                next_progress = time.monotonic() + _PROGRESS_EVERY

        self._sources.load(Detail.HISTORY, wanted, report)
        self._focused.update(trial.key for trial in wanted)

    def _poll(self) -> None:
        self._woken.clear()
        started, worked = time.monotonic(), time.thread_time()
        thorough = started >= self._next_thorough
        self._sources.refresh(thorough=thorough)
        changed = self._send()
        if changed or thorough:
            self._watcher.watch(self._sources.watched_folders())
        cost = time.thread_time() - worked
        live = self._sources.snapshot().live
        if thorough:
            self._next_thorough = time.monotonic() + max(_THOROUGH_POLL, cost * _IDLE_REST)
        pause = min(max(cost * _LIVE_REST, _SHORTEST_PAUSE), _LONGEST_LIVE_PAUSE)
        if thorough and live:
            pause = min(pause, _LIVE_POLL)
        poll = _LIVE_POLL if live else max(_IDLE_POLL, 0 if thorough else cost * _IDLE_REST)
        self._stopped.wait(pause)
        self._woken.wait(max((_REMOTE_POLL if self._sources.remote else poll) - pause, 0))

    def _give_up(self, error: Error) -> None:
        """A load that broke off stays unfinished, so that no pick comes from half the checkpoints."""
        if not self._stopped.is_set():
            self._publish(replace(self._last, error=error))

    def _send(self, loading: float | None = None, snapshot: Snapshot | None = None) -> bool:
        if loading is not None:
            loading = max(loading, self._last.loading or 0.0)
        update = Update(snapshot or self._sources.snapshot(), loading)
        if update == self._last or self._stopped.is_set():
            return False
        self._last = update
        self._publish(update)
        return True
