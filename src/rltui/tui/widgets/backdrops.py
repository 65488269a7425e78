"""Keeps the faint curves of all trials ready for a tab's charts, without delaying a key."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.widget import Widget

from rltui.tui.state.session import Session
from rltui.tui.widgets.background import CHART_WORK, Job

if TYPE_CHECKING:
    from rltui.tui.state.view import View
    from rltui.views.chart.spec import Backdrop, BackdropRecipe

_AT_ONCE = 64
"""With up to this many trials, a backdrop is made before its chart is drawn, which avoids a flicker."""
_KEPT = 24
_PAUSE_FACTOR, _SHORTEST_PAUSE, _LONGEST_PAUSE = 250, 1.0, 10.0
"""After an update, wait this many times its CPU time, within these seconds, so that charts use little CPU."""


class Backdrops:
    """`on_change` is called when a backdrop has been made in a thread."""

    def __init__(self, owner: Widget, session: Session, on_change: Callable[[], None]) -> None:
        self._session, self._on_change = session, on_change
        self._made: dict[BackdropRecipe, tuple[str, Backdrop]] = {}
        """Each backdrop with the filter that it was made for, the one used last at the end."""
        self.revision = 0  # It grows whenever a thread has made new ones.
        self.pause = _SHORTEST_PAUSE  # The seconds between two updates in a live run.
        self._missing: set[BackdropRecipe] = set()
        self._outdated: set[BackdropRecipe] = set()
        self._maker = Job(owner, "preparing the charts", self._make, self._missing)
        self._updater = Job(owner, "updating the charts", self._make, self._outdated)

    def get(self, recipe: BackdropRecipe) -> Backdrop | None:
        """Return the backdrop, which may lag behind a live run, or None until it is made."""
        view = self._session.view
        if self._session.loading is not None or len(view.trials) < 2:
            return None
        condition, found = self._made.get(recipe, (None, None))
        if found is None or condition != view.filter:
            if len(view.trials) > _AT_ONCE:
                self._missing.add(recipe)
                self._maker.request()
                return None
            found = _backdrop(view, recipe, found)
        elif found.trials is not view.trials and found.trials != view.trials:
            self._outdated.add(recipe)
            self._updater.request()
        self._keep(recipe, view, found)
        return found

    def _keep(self, recipe: BackdropRecipe, view: View, backdrop: Backdrop) -> None:
        self._made.pop(recipe, None)
        self._made[recipe] = view.filter, backdrop
        if len(self._made) > _KEPT:
            del self._made[next(iter(self._made))]

    async def _make(self, wanted: set[BackdropRecipe]) -> float:
        view = self._session.view
        earlier = {recipe: self._made[recipe][1] if recipe in self._made else None for recipe in wanted}
        if not earlier:
            return 0

        def make() -> tuple[list[Backdrop], float]:
            started, made = time.thread_time(), []
            for recipe, before in earlier.items():
                with CHART_WORK:
                    made.append(_backdrop(view, recipe, before))
            return made, time.thread_time() - started

        made, cost = await asyncio.to_thread(make)
        wanted.difference_update(earlier)
        for recipe, backdrop in zip(earlier, made, strict=True):
            self._keep(recipe, view, backdrop)
        self.revision += 1
        self._on_change()
        if wanted is self._missing:
            return 0
        self.pause = min(max(cost * _PAUSE_FACTOR, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return self.pause


def _backdrop(view: View, recipe: BackdropRecipe, earlier: Backdrop | None) -> Backdrop:
    # These need numpy, which would delay the first screen.
    from rltui.views.chart.backdrop import backdrop_of
    from rltui.views.panels.group_labels import experiment_names

    return backdrop_of(view.trials, recipe, experiment_names(view.table.snapshot.trials), earlier)
