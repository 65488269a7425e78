"""The main screen's background work. It computes in threads, and puts the results into the session."""

import asyncio
import importlib
import time
from collections.abc import Mapping
from typing import Any

from textual.app import App

from rltui.model.errors import Error
from rltui.tui.flows.picking import reread_results
from rltui.tui.state.session import Session
from rltui.tui.widgets.errors import as_error, show_error

_PAUSE_FACTOR = 40
"""An examination is followed by a pause of this many times its CPU time, but of 2 to 30 seconds."""
_LIVE_REPEAT = 15.0
"""A live run is examined this often even if nothing changes, since that is how a stall shows."""


async def import_charts(session: Session) -> None:
    await _import("rltui.views.chart.layout", "rltui.views.chart.curves", "numpy.ma")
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
    await _import("rltui.query.diagnosis", "rltui.views.panels.findings")
    from rltui.query import diagnosis, memory
    from rltui.views.panels.findings import BADGES, badges

    while True:
        snapshot, started, repeat_at = session.snapshot, time.process_time(), time.monotonic() + _LIVE_REPEAT
        try:
            session.findings = await asyncio.to_thread(diagnosis.findings_for, snapshot, cluster)
            severities = badges(session.findings)
            session.badges = {key: BADGES[kind] for key, kind in severities.items() if kind != "info"}
            session.memory = await asyncio.to_thread(memory.plan_memory, snapshot, cluster)
            await reread_results(session)
            session.doctor_error = None
        except Exception as error:
            if session.doctor_error is None:  # after that it stays listed in the Doctor tab
                session.doctor_error = as_error(error, "examining the trials")
                show_error(app, session.doctor_error)
        session.changed()
        await asyncio.sleep(min(max((time.process_time() - started) * _PAUSE_FACTOR, 2), 30))
        while session.snapshot is snapshot and not (snapshot.live and time.monotonic() > repeat_at):
            await asyncio.sleep(1)


async def _import(*modules: str) -> None:
    """Import in a thread, because numpy and the doctor's rules would delay a frame or a key."""
    for module in modules:
        await asyncio.to_thread(importlib.import_module, module)
