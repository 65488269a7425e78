"""Brings the follower's updates from its thread to the session."""

from textual.widget import Widget

from rltui.live.follower import Follower, Update
from rltui.model.experiment import Snapshot
from rltui.query.best import stored_results_of
from rltui.sources.source_set import SourceSet
from rltui.tui.state.session import Session
from rltui.tui.widgets.errors import show_error, showing_errors
from rltui.userdata.played import StoredResults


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
