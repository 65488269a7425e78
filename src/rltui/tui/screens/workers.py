"""The main screen's background work. It computes in threads, and puts the results into the session."""

import asyncio
import importlib
import time
from collections.abc import Mapping
from typing import Any

from textual.app import App
from textual.widget import Widget

from rltui.live.follower import Follower, Update
from rltui.model import Error, Snapshot
from rltui.query.best import stored_results_of
from rltui.query.drivers import remember_drivers
from rltui.sources.source_set import SourceSet
from rltui.tui.flows.past_results import reread_past_results
from rltui.tui.flows.picking import reread_results
from rltui.tui.state.session import Session
from rltui.tui.widgets.errors import as_error, show_error, showing_errors
from rltui.userdata.played import StoredResults

_PAUSE_FACTOR = 100
"""An examination is followed by a pause of this many times its CPU time, but of 2 to 30 seconds."""
_HEAD_START, _LONGEST_HEAD_START = 0.002, 5.0
"""The charts get these seconds for each trial before the doctor starts. Both at once would delay keys."""
_LIVE_REPEAT = 15.0
"""A live run is examined this often even if nothing changes, since that is how a stall shows."""


class LiveUpdates:
    """A newer update replaces one that is still waiting, so a slow terminal builds no backlog."""

    def __init__(self, owner: Widget, session: Session, sources: SourceSet) -> None:
        self.follower = Follower(sources, self._publish)
        self._owner = owner
        self._session = session
        self._newest = session.update, session.view.table
        self._stored: StoredResults = {}

    def _publish(self, update: Update) -> None:
        """Do the slow part of taking an update, in the follower's thread, and schedule the rest."""
        last, table = self._newest[0], self._session.table_for(update)
        if table == self._newest[1]:
            table = self._newest[1]
        with showing_errors(self._owner.app, "preparing the table"):
            _ = table.rows, table.columns
            remember_drivers(update.snapshot)
            if update.loading is None and last.loading is not None:  # the load includes the evaluations
                self._stored = stored_results_of(update.snapshot.trials)
        self._newest = update, table
        self._owner.call_later(self._apply)

    def _apply(self) -> None:
        (update, table), before = self._newest, self._session.update
        if update is before:
            return
        if update.loading is None and before.loading is not None:
            self._session.stored = self._stored
        self._session.apply(update, table)
        if before.snapshot.live and update.snapshot is not before.snapshot:
            self._ring_alarms(before.snapshot, update.snapshot)
        if update.error is not None:
            show_error(self._owner.app, update.error)

    def _ring_alarms(self, before: Snapshot, after: Snapshot) -> None:
        from rltui.analysis.activity.events import alarms

        for event in alarms(before, after):
            self._owner.app.bell()
            if event.trial:
                self._owner.notify(f"Trial {event.trial.id} failed.", severity="warning")
            else:
                self._owner.notify("The experiment has ended.")


async def import_charts(session: Session) -> None:
    charts = (f"rltui.views.chart.{name}" for name in ("layout", "played", "sweep", "trials"))
    await _import(*charts, "rltui.views.panels.group_labels", "numpy.ma")
    session.charts_ready = True
    session.changed()


async def keep_examining(app: App[Any], session: Session, cluster: Mapping[str, float]) -> None:
    """Run the doctor and the memory planner after the load, and again whenever their results are old."""
    try:
        await session.wait_for_load()
    except Error as error:  # half-read trials could look healthy
        session.doctor_error = error
        session.changed()
        return
    await asyncio.sleep(min(len(session.snapshot.trials) * _HEAD_START, _LONGEST_HEAD_START))
    await _import("rltui.query.diagnosis", "rltui.views.panels.findings")
    from rltui.query import diagnosis, memory
    from rltui.query.cluster import clusters_of
    from rltui.views.panels.findings import BADGES, badges

    while True:
        snapshot, started, repeat_at = session.snapshot, time.process_time(), time.monotonic() + _LIVE_REPEAT
        criterion = session.rule.trials
        try:
            session.findings = await asyncio.to_thread(
                diagnosis.findings_for, snapshot, cluster, None, criterion
            )
            severities = badges(session.findings)
            session.badges = {key: BADGES[kind] for key, kind in severities.items() if kind != "info"}
            session.memory = await asyncio.to_thread(memory.plan_memory, snapshot, cluster)
            if snapshot.live:
                session.clusters = await asyncio.to_thread(clusters_of, snapshot, cluster)
            await reread_results(session)
            await reread_past_results(session)
            session.doctor_error = None
        except Exception as error:
            if session.doctor_error is None:  # after that it stays listed in the Doctor tab
                session.doctor_error = as_error(error, "examining the trials")
                show_error(app, session.doctor_error)
        session.changed()
        await asyncio.sleep(min(max((time.process_time() - started) * _PAUSE_FACTOR, 2), 30))
        while session.snapshot is snapshot and not (snapshot.live and time.monotonic() > repeat_at):
            if session.rule.trials != criterion:
                break
            await asyncio.sleep(1)


async def _import(*modules: str) -> None:
    """Import in a thread, because numpy and the doctor's rules would delay a frame or a key."""
    for module in modules:
        await asyncio.to_thread(importlib.import_module, module)
