"""Starts the TUI on the right screen, routes its keys, and leaves the terminal as it found it."""

import asyncio
import dataclasses
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from textual.app import App
from textual.events import Event, MouseEvent

from rltui.analysis.ranking.rank import choose_ranking
from rltui.analysis.ranking.selection import Fields
from rltui.model import Error
from rltui.model.text import printable_lines
from rltui.query.overview.listing import Listed, experiments_under
from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import Detail, no_progress
from rltui.sources.discovery import MissingPath, Target
from rltui.sources.source_set import SourceSet
from rltui.storage import absolute
from rltui.tui.actions import key_for, use_keys
from rltui.tui.dialogs.base import Typed
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.key_router import KeyRouter
from rltui.tui.keymap import changed_keys
from rltui.tui.screens.main import MainScreen
from rltui.tui.state.session import Answer, Request
from rltui.tui.themes import THEME_NAMES, THEMES, first_theme, theme_pair
from rltui.tui.widgets.background import DaemonExecutor, Writes
from rltui.tui.widgets.errors import showing_errors
from rltui.userdata.config import UserConfig, load_config
from rltui.userdata.settings import SettingsFile

# By default a busy thread keeps the interpreter for 5 ms at each turn, and handling one key takes many turns.
_SWITCH_INTERVAL = 0.0005
# Windows has no SIGHUP.
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_TOASTED_PROBLEMS = 2  # More would cover a small terminal. The help lists them all.

ScreenFactory = Callable[[KeyRouter, Writes], BaseScreen]


class RltuiApp(App[Answer | None], inherit_bindings=False):
    """The constructor raises `Error` if the request cannot be opened, so nothing is drawn in that case."""

    TITLE = "rltui"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, request: Request) -> None:
        config = load_config(THEME_NAMES)
        self._keys, key_problems = changed_keys(config.keys, picking=request.picking)
        self.config = config._replace(problems=(*config.problems, *key_problems))
        self._first_screen = _first_screen(request._replace(config=self.config))
        themes = theme_pair(config.theme)
        super().__init__(ansi_color=themes[0].ansi)
        self.router = KeyRouter()
        self.writes = Writes()
        for theme in themes:
            self.register_theme(theme)
        self._common_settings = SettingsFile([])
        chosen = config.remembered_theme(self._common_settings.load())
        # Assigning the theme parses every style sheet again. Textual starts dark, so that one can skip it.
        self.set_reactive(App.theme, "dark")
        self.stylesheet.set_variables(self.get_css_variables())
        self.theme = chosen if chosen in THEMES else first_theme(config.theme)

    def get_default_screen(self) -> BaseScreen:
        return self._first_screen(self.router, self.writes)

    def on_load(self) -> None:
        asyncio.get_running_loop().set_default_executor(DaemonExecutor())
        self.set_keymap(use_keys(self._keys))

    def on_unmount(self) -> None:
        use_keys({})

    def on_ready(self) -> None:
        self.run_worker(self.router.run(self._deliver), "key router")
        # A dialog would take the keys that were typed ahead, so this is a toast.
        if message := "\n".join(filter(None, [*_summary(self.config), self._common_settings.message])):
            self.notify(message, severity="warning")

    async def on_event(self, event: Event) -> None:
        dialog = self.router.dialog
        if isinstance(event, Typed) and not event.is_forwarded:
            self.router.put(event)
        elif not (dialog and isinstance(event, MouseEvent)) or dialog.region.contains(*event.screen_offset):
            await super().on_event(event)

    async def _deliver(self, event: Typed) -> None:
        with showing_errors(self, "handling a key"):
            if self.router.dialog is not None:
                await self.router.dialog.handle(event)
            elif isinstance(self.screen, BaseScreen):
                self.screen.before_key()
                await super().on_event(event)

    def notify(self, message: str, **options: Any) -> None:
        """Show a toast in place of the previous one. The message is never read as markup."""
        self.clear_notifications()
        options.update(markup=False, timeout=8)
        super().notify(printable_lines(message), **options)


def run(request: Request) -> Answer | None:
    """Run the TUI, and return the checkpoint that the user chose to print."""
    app = RltuiApp(request)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    with _exiting_on_signals(app), _stdout_to_stderr():
        answer = app.run()
        for message in [*app.config.messages, *app.writes.finish()]:
            with suppress(OSError):  # after SIGHUP the terminal may be gone
                print(f"rltui: {printable_lines(message)}", file=sys.stderr)
    if app.return_code:
        raise Error("The interface stopped because of a bug in rltui.", "Please report the text above.")
    return answer


def _summary(config: UserConfig) -> list[str]:
    """Return the first problems of the config file, and where to read the rest."""
    first, rest = config.messages[:_TOASTED_PROBLEMS], config.messages[_TOASTED_PROBLEMS:]
    return [*first, f"Press {key_for('help')} to read {len(rest)} more."] if rest else first


@contextmanager
def _exiting_on_signals(app: RltuiApp) -> Iterator[None]:
    """Close the app on a signal, which restores the terminal. Then pass the signal to its usual handler."""
    received: list[int] = []

    def close(number: int, _frame: object) -> None:
        received.append(number)
        try:
            asyncio.get_running_loop().call_soon_threadsafe(app.exit)
        except RuntimeError:  # the event loop has not started, or has ended
            app.exit()

    handled = [number for number in _ENDING_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    previous = {number: signal.signal(number, close) for number in handled}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _first_screen(request: Request) -> ScreenFactory:
    """Open the experiment picker for a folder of several experiments, and otherwise the main screen."""
    question = request.question
    root = absolute(question.paths[0])
    listed: Sequence[Listed] = []
    with suppress(MissingPath):
        listed = experiments_under(root, at_least=2) if len(question.paths) == 1 else []
    if not listed:
        return _main_screen(request)
    from rltui.tui.screens.experiments import ExperimentsScreen

    def open_chosen(chosen: Sequence[Listed]) -> ScreenFactory:
        narrowed = dataclasses.replace(question, paths=tuple(entry.target.path for entry in chosen))
        targets = [target for entry in chosen for target in entry.own_targets]
        return _main_screen(request._replace(question=narrowed, progress=no_progress), targets)

    return partial(ExperimentsScreen, root=root, listed=listed, open_chosen=open_chosen, request=request)


def _main_screen(request: Request, targets: Sequence[Target] | None = None) -> ScreenFactory:
    question = request.question
    sources = open_sources(question, request.progress, follow=True, targets=targets)
    if request.picking and (missing := sources.snapshot().waiting_for):  # a script must not wait for a typo
        raise MissingPath(missing[0].cause, missing[0].advice)
    try:
        _check(question, sources)
    except Error:
        # Only each trial's last row has been read, and a metric may be missing from those.
        sources.load(Detail.STATE | Detail.HISTORY)
        _check(question, sources)
    return partial(MainScreen, request=request, sources=sources)


def _check(question: Question, sources: SourceSet) -> None:
    """Raise `Error` for a misspelt option, unless the run is live and the name may still appear."""
    snapshot = sources.snapshot()
    if not snapshot.trials or snapshot.live:
        return
    ranking = choose_ranking(snapshot, question.metric, question.mode)
    if question.trial_metric is not None:
        choose_ranking(snapshot, question.trial_metric, question.trial_mode)
    Fields(snapshot, ranking).select(question.trial, question.where)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Point stdout at the terminal. Textual asks it for the size, and a captured stdout must stay empty."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
