"""Keeps the session's findings and memory plan up to date, computing them in threads."""

import asyncio
import importlib
import time
from collections.abc import Mapping

from textual.widget import Widget

from rltui.model.experiment import Snapshot
from rltui.tui.flows.picking import reread_results
from rltui.tui.state.session import Session
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.errors import as_error, show_error

_SHORTEST_PAUSE = 2.0
_LONGEST_PAUSE = 30.0
_PAUSE_FACTOR = 40
"""The pause after an examination is this many times its CPU time, which limits its share of a core."""
_LIVE_REPEAT = 15.0
"""A live run is examined this often even if nothing changes, since that is how a stall shows."""


class DoctorWorker:
    def __init__(self, owner: Widget, session: Session, cluster: Mapping[str, float]) -> None:
        self._owner = owner
        self._session = session
        self._cluster = cluster
        self._job = Job(owner, "examining the trials", self._examine)
        self._examined: Snapshot | None = None
        self._repeat_at = 0.0

    def refresh_if_due(self) -> None:
        if self._is_due():
            self._job.request()

    def _is_due(self) -> bool:
        snapshot = self._session.snapshot
        outdated = snapshot is not self._examined or (snapshot.live and time.monotonic() > self._repeat_at)
        return outdated and self._session.loading is None

    async def _examine(self) -> float:
        if not self._is_due():
            return 0
        session, is_first = self._session, self._examined is None
        self._examined, self._repeat_at = session.snapshot, time.monotonic() + _LIVE_REPEAT
        started = time.process_time()
        try:
            await self._update(session, session.snapshot)
            session.doctor_error = None
        except Exception as error:
            if session.doctor_error is None:  # after that it stays listed in the Doctor tab
                session.doctor_error = as_error(error, "examining the trials")
                show_error(self._owner.app, session.doctor_error)
        session.changed()
        if not is_first:
            await reread_results(session)
        return min(max((time.process_time() - started) * _PAUSE_FACTOR, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    async def _update(self, session: Session, snapshot: Snapshot) -> None:
        """Store the findings first, so that they show even if the memory plan fails."""
        await asyncio.to_thread(importlib.import_module, "rltui.query.diagnosis")  # too slow for this thread
        from rltui.query import diagnosis, memory
        from rltui.views.panels.findings import BADGES, badges

        session.findings = await asyncio.to_thread(diagnosis.findings_for, snapshot, self._cluster)
        session.badges = {
            key: BADGES[kind] for key, kind in badges(session.findings).items() if kind != "info"
        }
        session.memory = await asyncio.to_thread(memory.plan_memory, snapshot, self._cluster)
