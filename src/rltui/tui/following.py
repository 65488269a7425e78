"""Brings the follower's updates to the main screen, and holds back what must wait for the first load."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from rltui.live.follower import Follower, Update
from rltui.model import gc_tuning
from rltui.model.experiment import Snapshot
from rltui.sources.source_set import SourceSet
from rltui.tui.state.view import Memo

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen


class Following:
    def __init__(self, main: MainScreen, sources: SourceSet) -> None:
        self.held_back: list[Callable[[], object]] = []
        """Done in order once everything is read."""
        self._main = main
        self._session = main.session
        self.follower = Follower(sources, self._published)
        self._newest: tuple[Update, Memo | None] = Update(main.session.snapshot, 0.0), None

    async def when_loaded(self, work: Callable[[], object]) -> None:
        """No checkpoint is picked while a better one may be unread."""
        if self._session.loading is None:
            await self._main.attempt(work)
        elif (error := self._newest[0].error) is not None:
            raise error
        else:
            self.held_back.append(work)
            self._main.say("That waits until every checkpoint is read. Esc cancels.")

    def _published(self, update: Update) -> None:
        """In the follower's thread. A newer update replaces one that is still waiting."""
        last, prepared = self._newest
        if last.loading is None or update.error is not None:
            prepared = None  # after the load few trials change at a time, and the session knows the others
        elif update.snapshot is not last.snapshot or update.loading is None:
            prepared = self._session.prepare(update)
        self._newest = update, prepared
        self._main.call_later(self._take)

    def _take(self) -> None:
        main, session = self._main, self._session
        (update, prepared), before = self._newest, session.snapshot
        if update.snapshot is before and update.error is None:
            if update.loading == session.loading:
                return
            if update.loading is not None:
                session.progressed(update)
                main.redraw_title()
                return
        if update.loading is None and session.loading is not None:
            gc_tuning.settle()
        session.take(update, prepared)
        self._ring(before, update.snapshot)
        main.call_after_refresh(main.examiner.poke)
        if update.error is not None:
            self.held_back.clear()
            main.complain(update.error)
        elif update.loading is None and self.held_back:
            main.examiner.read_played(partial(main.app.call_later, self._catch_up))

    async def _catch_up(self) -> None:
        self._main.app.clear_notifications()
        while self.held_back:
            await self._main.attempt(self.held_back.pop(0))

    def _ring(self, before: Snapshot, after: Snapshot) -> None:
        if before.live:
            from rltui.analysis.activity.events import alarms

            for event in alarms(before, after):
                self._main.app.bell()
                self._main.say(
                    f"Trial {event.trial.id} failed." if event.trial else "The experiment has ended.",
                    severity="warning" if event.trial else "information",
                )
