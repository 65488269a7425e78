"""Keeps the comparison that several views share up to date, in a thread."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from rltui.analysis.ranking.rank import Ranking
from rltui.model import Trial, text
from rltui.tui.actions import key_for
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.errors import as_error
from rltui.views.panels import comparison
from rltui.views.panels.changes import Revision, revisions
from rltui.views.panels.comparison import Comparison

OUTDATED = "Out of date: comparing again…"
_LIVE_PAUSE = 1.0  # Seconds between two comparisons of a live experiment.


class _Choices(NamedTuple):
    filter: str
    ranking: Ranking
    group_by: list[str]
    budget: float | None


class Comparer:
    def __init__(self, tab: ChartTab) -> None:
        self.found: Comparison | None = None
        self.revisions: Sequence[Revision] = ()
        self._tab, self._session = tab, tab.session
        self._asked: object = None
        self._compared_for: _Choices | None = None
        self._failure = ""
        self._job = Job(tab, "comparing the trials", self._compare)

    @property
    def outdated(self) -> bool:
        """Whether `found` was made for an earlier filter, ranking, grouping or budget."""
        return self._compared_for != self._choices

    @property
    def why_none(self) -> str:
        """Says why there is no comparison."""
        session = self._session
        if session.loading is not None or session.view.table.ranking.decided:
            return self._failure or "Comparing…"
        if not any(len(trial.history) for trial in session.snapshot.trials):
            return "No trial has reported a result yet."
        return f"Nothing ranks the trials yet. Press {key_for('metric')} to choose a metric and a mode."

    def request(self) -> None:
        """Compare again if anything has changed. The tab is updated when that is done."""
        if not self._session.view.table.ranking.decided:
            self.found, self.revisions, self._asked = None, (), None
        elif self._is_due:
            self._job.request()

    @property
    def _choices(self) -> _Choices:
        session = self._session
        return _Choices(session.filter, session.view.table.ranking, session.group_by, session.budget)

    @property
    def _inputs(self) -> tuple[object, ...]:
        return list(self._session.view.trials), self._tab.axis, self._choices

    @property
    def _is_due(self) -> bool:
        ready = self._session.loading is None and self._session.view.table.ranking.decided
        return ready and self._tab.display and self._asked != self._inputs

    async def _compare(self) -> float:
        if not self._is_due:
            return 0
        self._asked, choices, axis = self._inputs, self._choices, self._tab.axis
        everyone = self._session.snapshot.trials
        earlier = None if self.outdated else self.found

        def work(trials: Sequence[Trial]) -> tuple[Comparison, list[Revision]]:
            _, ranking, group_by, budget = choices
            found = comparison.compare(
                trials, ranking, group_by=group_by, budget=budget, axis=axis, earlier=earlier
            )
            return found, revisions(trials, ranking, budget, everyone)

        try:
            self.found, self.revisions = await asyncio.to_thread(work, self._session.view.trials)
        except Exception as error:
            self.found, self.revisions = None, ()
            self._failure = text.printable(str(as_error(error, "comparing the trials")))
        else:
            self._compared_for, self._failure = choices, ""
        self._tab.update()
        return _LIVE_PAUSE if self._session.snapshot.live else 0
