"""Brings the follower's updates from its thread to the session."""

from __future__ import annotations

from textual.widget import Widget

from rltui.live.follower import Follower, Update
from rltui.model.experiment import Snapshot
from rltui.query.best import stored_results_of
from rltui.sources.source_set import SourceSet
from rltui.tui.state.session import Session
from rltui.tui.state.view import Cache
from rltui.tui.widgets.errors import show_error, showing_errors
from rltui.userdata.played import StoredResults


class LiveUpdates:
    """A newer update replaces one that is still waiting, so a slow terminal builds no backlog."""

    def __init__(self, owner: Widget, session: Session, sources: SourceSet) -> None:
        self.follower = Follower(sources, self._publish)
        self._owner = owner
        self._session = session
        self._newest: tuple[Update, Cache | None] = session.update, None
        self._stored: StoredResults = {}

    def _publish(self, update: Update) -> None:
        """Do the slow part of taking an update, in the follower's thread, and schedule the rest."""
        last, cache = self._newest
        with showing_errors(self._owner.app, "preparing the table"):
            if last.loading is None:
                cache = None  # after the load few trials change at a time, and the session caches the others
            elif update.loading is None or update.snapshot is not last.snapshot:
                cache = self._session.prepare(update)
                if update.loading is None:  # a finished load includes the evaluation results
                    self._stored = stored_results_of(update.snapshot.trials)
        self._newest = update, cache
        self._owner.call_later(self._apply)

    def _apply(self) -> None:
        (update, cache), before = self._newest, self._session.update
        if update is before:
            return
        if update.loading is None and before.loading is not None:
            self._session.stored = self._stored
        self._session.apply(update, cache)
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
