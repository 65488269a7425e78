"""Opens the right screen for a question. Everything else is the screens' business."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType
from textual.widget import Widget

from rltui.analysis.ranking.rank import choose_ranking
from rltui.analysis.ranking.selection import Fields, find_trial
from rltui.model.errors import Error, UsageError
from rltui.model.gc_tuning import collector_paused
from rltui.query.overview import Listed, experiments_under
from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import Detail
from rltui.sources.discovery import Target
from rltui.sources.source_set import SourceSet
from rltui.storage import absolute
from rltui.tui.screens.base import ActingScreen
from rltui.tui.screens.main import MainScreen
from rltui.tui.state.request import Answer, Request
from rltui.tui.themes import THEMES, terminal_theme
from rltui.userdata.settings import SettingsFile

if TYPE_CHECKING:
    from rltui.tui.screens.asking import Asking

# By default a thread that parses keeps the interpreter for 5 ms at each turn, and one key takes many turns.
_SWITCH_INTERVAL = 0.0005


ScreenMaker = Callable[[], ActingScreen]


class RltuiApp(App[Answer | None], inherit_bindings=False):
    """Raises `Error` before anything is drawn if the question cannot be opened."""

    TITLE = "rltui"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, request: Request) -> None:
        self._first_screen = _first_screen(request)
        super().__init__()
        for theme in THEMES.values():
            self.register_theme(theme)
        self._everywhere = SettingsFile([])
        chosen = self._everywhere.load().theme
        self.theme = chosen if chosen in THEMES else terminal_theme()

    async def on_event(self, event: events.Event) -> None:
        is_input = isinstance(event, (events.InputEvent, events.Paste)) and not event.is_forwarded
        dialog = self._open_dialog() if is_input else None
        if dialog is not None and isinstance(event, (events.Key, events.Paste)):
            await dialog.take(event)
        elif not (isinstance(event, events.MouseEvent) and _is_outside(event, dialog)):
            await super().on_event(event)

    def _open_dialog(self) -> Asking | None:
        screens = (screen for screen in reversed(self.screen_stack) if isinstance(screen, ActingScreen))
        return next((screen.asking for screen in screens), None)

    async def on_mount(self) -> None:
        await self.push_screen(self._first_screen())
        if self._everywhere.message:
            self.notify(self._everywhere.message, severity="warning", markup=False)


def _is_outside(event: events.MouseEvent, dialog: Asking | None) -> bool:
    return isinstance(dialog, Widget) and event.screen_offset not in dialog.region


def run(request: Request) -> Answer | None:
    with collector_paused():
        app = RltuiApp(request)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    with _stdout_set_aside():
        answer = app.run()
    if app.return_code:
        raise Error("The interface stopped on a fault of its own.", "Please report the text above.")
    return answer


def _first_screen(request: Request) -> ScreenMaker:
    question = request.question
    root = absolute(question.paths[0])
    listed = experiments_under(root, at_least=2) if len(question.paths) == 1 else []
    if not listed:
        return _experiment_screen(request)
    from rltui.tui.screens.experiments import ExperimentsScreen

    def opener(chosen: Sequence[Listed]) -> ScreenMaker:
        narrowed = dataclasses.replace(question, paths=tuple(entry.target.path for entry in chosen))
        return _experiment_screen(request._replace(question=narrowed), [entry.target for entry in chosen])

    return partial(ExperimentsScreen, root, listed, opener)


def _experiment_screen(request: Request, targets: Sequence[Target] | None = None) -> ScreenMaker:
    question = request.question
    sources = open_sources(question, follow=True, targets=targets)
    sources.refresh()
    try:
        _check(question, sources)
    except Error:
        # The last rows may not know every name.
        sources.load(Detail.STATE | Detail.HISTORY)
        _check(question, sources)
    return partial(MainScreen, request, sources)


def _check(question: Question, sources: SourceSet) -> None:
    """A misspelt option should stop rltui, unless the run is live and the name may yet come."""
    snapshot = sources.snapshot()
    if snapshot.problems and not snapshot.trials and not snapshot.live:
        raise UsageError(str(snapshot.problems[0]))
    if not snapshot.trials or snapshot.live:
        return
    ranking = choose_ranking(snapshot, question.metric, question.mode)
    if question.trial_metric is not None:
        choose_ranking(snapshot, question.trial_metric, question.trial_mode)
    if question.where is not None:
        Fields(snapshot, ranking).condition(question.where)
    if question.trial is not None:
        find_trial(snapshot.trials, question.trial)


@contextmanager
def _stdout_set_aside() -> Iterator[None]:
    """Textual draws on stderr but asks stdout for the terminal's size, and nothing else may reach stdout."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
