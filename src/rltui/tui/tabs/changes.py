"""A few lines on what changed between the two latest of the open experiments, and whether it helped."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from rich.text import Text

from rltui.tui.actions import key_for
from rltui.tui.state.session import Session
from rltui.tui.themes import palette_of
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.lines import Lines, set_titles

if TYPE_CHECKING:
    from rltui.views.panels.changes import Revision

_LIVE_PAUSE = 3.0  # Seconds between two comparisons of a live experiment.


class ChangesPane(Lines, can_focus=False):
    """It is hidden while only one experiment is open. Call `update` whenever the session has changed."""

    def __init__(self, session: Session) -> None:
        super().__init__(id="changes", classes="pane", auto_height=True)
        self.display = False
        self._session = session
        self._revisions: list[Revision] = []
        self._asked: object = None
        self._comparer = Job(self, "comparing the experiments", self._compare)

    def update(self) -> None:
        if self._is_due:
            self._comparer.request()
        self.display = bool(self._revisions)
        if self._revisions:
            count = len(self._revisions) + 1
            more = f"all {count} experiments" if count > 2 else "details"
            set_titles(
                self, f"What changed: {self._revisions[-1].title}", f"press {key_for('compare')} for {more}"
            )
            self.show(lambda width, _: self._lines(width))

    @property
    def _is_due(self) -> bool:
        session = self._session
        ready = len(session.snapshot.experiments) > 1 and session.loading is None and session.charts_ready
        return ready and self._asked != (session.view, session.budget)

    async def _compare(self) -> float:
        if not self._is_due:
            return 0
        from rltui.views.panels.changes import revisions  # it needs numpy, which would delay the first table

        self._asked = view, budget = self._session.view, self._session.budget
        self._revisions = await asyncio.to_thread(
            revisions, view.trials, view.table.ranking, budget, view.table.snapshot.trials
        )
        self.update()
        return _LIVE_PAUSE if self._session.snapshot.live else 0

    def _lines(self, width: int) -> list[Text]:
        if not self._revisions:
            return []
        latest, palette = self._revisions[-1], palette_of(self.app)
        outcome = Text(latest.outcome, "bold")
        doubt = Text(latest.caveat, palette.warning) if latest.caveat else Text(latest.verdict, palette.muted)
        together = Text(" ").join([outcome, doubt])
        lines = [
            Text(latest.config_line(width)),
            *([together] if together.cell_len <= width else [outcome, doubt]),
        ]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return [line for line in lines if line.plain.strip()]
