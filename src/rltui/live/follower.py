"""The thread that owns the sources. Other threads see only the immutable snapshots that it publishes."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from rltui.live.pacing import Pacing
from rltui.live.watcher import Watcher
from rltui.model import Error, Snapshot, Trial
from rltui.sources.base import Detail
from rltui.sources.source_set import SourceSet
from rltui.userdata.debug_log import report_fault

_REPAINT_SECONDS = 0.03
_STATE_SHARE = 0.1  # The state's part of the first load.


class _Interrupted(Exception):
    """Raised by the progress callback to stop a load."""


@dataclass(frozen=True)
class Update:
    snapshot: Snapshot
    loading: float | None = None
    """The share of the first load that is done, or None once everything is read."""
    error: Error | None = None
    """Why following has stopped."""


class Follower:
    """Loads every trial, those on screen first, and then polls for changes.

    The sources must have had their first refresh. `publish` is called in the follower's thread, with each
    update that differs from the previous one.
    """

    def __init__(
        self, sources: SourceSet, publish: Callable[[Update], None], pacing: Pacing | None = None
    ) -> None:
        self._sources = sources
        self._publish = publish
        self._pacing = pacing or Pacing()
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._watcher = Watcher(self._woken.set)
        self._focus: Sequence[Trial] = ()
        self._focus_loaded: set[str] = set()
        self._last = Update(sources.snapshot(), 0.0)
        self._next_thorough = self._next_progress = self._next_snapshot = self._paused_until = 0.0
        self._thread = threading.Thread(target=self._run, name="rltui-follower", daemon=True)

    def start(self) -> None:
        """Start the thread. No other thread may use the sources after this."""
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def focus(self, trials: Sequence[Trial]) -> None:
        """Load the rows of these trials next."""
        self._focus = trials

    def make_way(self) -> None:
        """Pause the first load briefly, so that it does not slow the repaint after a key."""
        self._paused_until = time.monotonic() + _REPAINT_SECONDS

    def reload(self) -> None:
        """Check every file now."""
        self._next_thorough = 0.0
        self._woken.set()

    def _run(self) -> None:
        try:
            self._first_load()
            self._stopped.wait(self._pacing.progress_interval)  # the interface has every trial to redraw
            while not self._stopped.is_set():
                self._poll()
        except Exception as error:
            # `loading` stays as it was, so that nothing is picked from half of the checkpoints.
            shown = error if isinstance(error, Error) else report_fault(error, "following the experiment")
            if not self._stopped.is_set():
                self._publish(replace(self._last, error=shown))
        finally:
            self._watcher.stop()

    def _first_load(self) -> None:
        self._next_thorough = time.monotonic() + self._pacing.thorough_poll
        self._next_progress = time.monotonic() + self._pacing.progress_interval
        self._load_focus()
        self._send(self._sources.snapshot(), 0.0)
        self._load_all(Detail.STATE, 0.0, _STATE_SHARE)
        self._send(self._sources.snapshot(), _STATE_SHARE)
        self._load_all(Detail.ALL, _STATE_SHARE, 1 - _STATE_SHARE)
        self._send(self._sources.snapshot())

    def _load_all(self, detail: Detail, start: float, weight: float) -> None:
        """Load this detail of every trial, pausing to show live rows and trials that came on screen."""

        def progress(share: float) -> None:
            sent = self._report(start + weight * share)
            wanted = sent and (self._last.snapshot.live or self._unloaded_focus())
            if self._stopped.is_set() or (wanted and time.monotonic() > self._next_snapshot):
                raise _Interrupted

        while not self._stopped.is_set():
            with suppress(_Interrupted):
                self._sources.load(detail, progress=progress)
                return
            if self._stopped.is_set():
                return
            started = time.thread_time()
            self._load_focus()
            if self._last.snapshot.live and not self._sources.remote:
                self._sources.refresh(thorough=False)
            self._send(self._sources.snapshot(), start)
            # A snapshot costs a pass over every trial, so most of the time must go to loading.
            cost = time.thread_time() - started
            self._next_snapshot = time.monotonic() + cost * self._pacing.loading_rest

    def _unloaded_focus(self) -> list[Trial]:
        return [trial for trial in self._focus if trial.key not in self._focus_loaded]

    def _load_focus(self) -> None:
        trials, start = self._unloaded_focus(), self._last.loading or 0.0
        weight = (1 - start) * (1 - _STATE_SHARE) * len(trials) / max(len(self._last.snapshot.trials), 1)

        self._sources.load(Detail.HISTORY, trials, lambda share: self._report(start + weight * share))
        self._focus_loaded.update(trial.key for trial in trials)

    def _report(self, loading: float) -> bool:
        """Let other threads run, and publish the progress if that is due. Return whether it was."""
        if (pause := self._paused_until - time.monotonic()) > 0:
            time.sleep(pause)
        if time.monotonic() < self._next_progress:
            return False
        self._send(self._last.snapshot, loading)
        self._next_progress = time.monotonic() + self._pacing.progress_interval
        return True

    def _poll(self) -> None:
        self._woken.clear()
        started, thorough = time.thread_time(), time.monotonic() >= self._next_thorough
        self._sources.refresh(thorough=thorough)
        snapshot = self._sources.snapshot()
        if self._send(snapshot) or thorough:
            self._watcher.watch(self._sources.watched_folders())
        cost, remote = time.thread_time() - started, self._sources.remote
        if thorough:
            self._next_thorough = time.monotonic() + self._pacing.until_next_thorough_poll(cost)
        wait = self._pacing.until_next_poll(cost, thorough=thorough, live=snapshot.live, remote=remote)
        self._stopped.wait(wait.at_least)
        self._woken.wait(wait.at_most - wait.at_least)

    def _send(self, snapshot: Snapshot, loading: float | None = None) -> bool:
        """Publish an update unless it equals the last one, and return whether it was published."""
        update = Update(snapshot, None if loading is None else max(loading, self._last.loading or 0.0))
        if update == self._last or self._stopped.is_set():
            return False
        self._last = update
        self._publish(update)
        return True
