"""Runs the doctor and the memory planner, and looks up stored evaluations, off the interface's thread."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from rltui.model.experiment import Snapshot
from rltui.query.best import stored_results_of
from rltui.tui.screens.base import ActingScreen
from rltui.tui.state.session import Session

if TYPE_CHECKING:
    from rltui.analysis.doctor.finding import Finding
    from rltui.analysis.memory.plan import Plan
    from rltui.userdata.played import StoredResults

_SHORTEST_REST = 2.0
_REST = 40
"""An examination is followed by a pause this many times as long."""
# A stall shows only as time passes, with no new snapshot.
_LIVE_REPEAT = 15.0


class Examiner:
    def __init__(self, screen: ActingScreen, session: Session, cluster: Mapping[str, float]) -> None:
        self._cluster = cluster
        self._screen = screen
        self._session = session
        self._examined: Snapshot | None = None
        self._due = 0.0
        self._repeat = 0.0
        self._working = False

    def poke(self) -> None:
        """Cheap; call it whenever something may have changed."""
        snapshot, now = self._session.snapshot, time.monotonic()
        outdated = snapshot is not self._examined or (snapshot.live and now > self._repeat)
        if outdated and not self._working and now >= self._due and self._session.loading is None:
            self._working, self._examined = True, snapshot
            self.read_played()
            self._screen.in_background(lambda: self._examine(snapshot), self._take)

    def read_played(self, then: Callable[[], object] = lambda: None) -> None:
        def take(stored: StoredResults) -> object:
            if stored != self._session.stored:
                self._session.stored = stored
                self._session.changed()
            return then()

        snapshot = self._session.snapshot
        self._screen.in_background(lambda: stored_results_of(snapshot.trials), take)

    def _examine(self, snapshot: Snapshot) -> tuple[list[Finding], Plan]:
        from rltui.query.diagnosis import findings_for
        from rltui.query.memory import plan_memory

        started = time.thread_time()
        found = findings_for(snapshot, self._cluster), plan_memory(snapshot, self._cluster)
        self._due = time.monotonic() + max(_SHORTEST_REST, min((time.thread_time() - started) * _REST, 30))
        return found

    def _take(self, found: tuple[list[Finding], Plan]) -> None:
        self._working, self._repeat = False, time.monotonic() + _LIVE_REPEAT
        self._session.findings, self._session.memory = found
        self._session.changed()
