"""The main screen: the bars, the tabs, and the keys that work in every tab."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import ContentSwitcher

from rltui.analysis.pick.candidates import GivenPaths
from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.live.follower import Update
from rltui.model import Trial, WriteError
from rltui.sources.source_set import SourceSet
from rltui.tui.actions import TABS, bindings
from rltui.tui.dialogs.base import InputDialog
from rltui.tui.flows import messages, picking
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.key_router import KeyRouter
from rltui.tui.screens import workers
from rltui.tui.screens.title import tab_pieces, title_pieces
from rltui.tui.screens.workers import LiveUpdates
from rltui.tui.state.session import Request, Session
from rltui.tui.tabs.base import NARROW, SHORT, Tab
from rltui.tui.tabs.checkpoints import CheckpointsTab
from rltui.tui.tabs.trials import TrialsTab
from rltui.tui.themes import THEMES, palette_of
from rltui.tui.widgets.background import Job, Writes
from rltui.tui.widgets.bars import Bar, KeyBar
from rltui.tui.widgets.errors import showing_errors
from rltui.userdata.settings import SettingsFile

CheckpointFlow = Callable[[BaseScreen, Session, RankedCheckpoint], Awaitable[None]]

_FIRST_PAINT = 0.03
"""Loading starts this long after the first frame. Textual writes that from a thread, which loading slows."""
_PICK_DELAY = 0.1  # A change is painted before the pick that follows it competes for the interpreter.
_PICK_PAUSE_FACTOR = 80
"""In a live run, the pause after a pick is this many times as long as it took, and at least a second."""


class MainScreen(BaseScreen):
    """`sources` must have had their first refresh."""

    BINDINGS = (
        bindings("best leader_best race versus follow evaluation_settings save reload next_pane enlarge back")
        + bindings("copy_config")
        + bindings("copy evaluate watch", through="use_checkpoint")
        + bindings(" ".join(TABS), through="tab")
    )
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (16, "-short"), (SHORT, "-tall")]  # noqa: RUF012
    ALLOW_IN_MAXIMIZED_VIEW = "#header, KeyBar, InputDialog"
    ESCAPE_TO_MINIMIZE = False

    def __init__(self, router: KeyRouter, writes: Writes, request: Request, sources: SourceSet) -> None:
        super().__init__(router, writes)
        self._file = SettingsFile(sources.paths)
        given = GivenPaths(tuple(sources.paths), tuple(sources.named_checkpoints))
        self.session = session = Session(request, self._file, Update(sources.snapshot(), loading=0.0), given)
        session.on_change, session.on_progress = self.redraw, self._redraw_bars
        session.on_unsaved = lambda: self.call_after_refresh(self.call_later, session.save)
        self._named_checkpoints = sources.named_checkpoints
        self._follower = LiveUpdates(self, session, sources).follower
        self._cluster = request.cluster
        self._picker = Job(self, "picking the best checkpoint", self._update_picks)
        self.tab_name = TABS[0]
        self._tabs: dict[str, Tab] = {self.tab_name: TrialsTab(session, self.tab_name)}
        # A click or a thread's result can ask for a tab while a key is still opening it.
        self._opening_tab = asyncio.Lock()
        self.table = self.tab.table
        self._switcher = ContentSwitcher(self.tab, initial=self.tab_name)
        self._title, self._tab_bar, self._key_bar = Bar(), Bar(id="tabs", gap=0), KeyBar()

    @property
    def tab(self) -> Tab:
        return self._tabs[self.tab_name]

    def compose(self) -> ComposeResult:
        yield from (Widget(self._title, self._tab_bar, id="header"), self._key_bar, self._switcher)

    def on_mount(self) -> None:
        if self.session.settings.theme in THEMES:
            self.app.theme = self.session.settings.theme
        self.set_focus(self.tab.first_pane)
        self.redraw()
        self.call_after_refresh(self.set_timer, _FIRST_PAINT, self._start_loading)
        if self._named_checkpoints:
            self.start_flow(MainScreen._show_named_checkpoint)

    def on_resize(self) -> None:
        self._key_bar.show_keys(self.tab.footer)

    def on_unmount(self) -> None:
        self._follower.stop()
        with suppress(WriteError):
            self.session.save()
        if self.session.loading is None:  # half-read trials would make false news
            from rltui.query.overview.news import record_visit

            with suppress(WriteError):
                record_visit(self.session.snapshot)
        if self.session.evaluator is not None:
            self.session.evaluator.close()
        if self.session.following is not None:
            self.session.following.stop_and_wait()

    def _start_loading(self) -> None:
        self._follower.start()
        Job(self, "loading the charts", workers.import_charts, self.session).request()
        examine = partial(workers.keep_examining, self.app, self.session, self._cluster)
        Job(self, "examining the trials", examine).request()
        if self._file.message:
            self.notify(self._file.message, severity="warning")

    async def _update_picks(self) -> float:
        """Refresh the star and the warnings on screen. It takes a pass over every checkpoint."""
        await asyncio.sleep(_PICK_DELAY)
        if isinstance(self.router.dialog, InputDialog):  # not while a filter is being typed
            self._picker.request()
            return 0
        started = time.monotonic()
        await picking.update_picks(self.session)
        return max((time.monotonic() - started) * _PICK_PAUSE_FACTOR, 1) if self.session.snapshot.live else 0

    def redraw(self) -> None:
        session = self.session
        with showing_errors(self.app, f"drawing the {self.tab_name} tab"):
            self.tab.update()
        self._redraw_bars()
        if self.tab.SHOWS_PICK and session.loading is None and session.picked is not session.view:
            self._picker.request()

    def _redraw_bars(self) -> None:
        self._title.show(title_pieces(self.session, palette_of(self.app)))
        self._tab_bar.show(tab_pieces(self.session, self.tab_name, palette_of(self.app)))
        self._key_bar.show_keys(self.tab.footer)

    def before_key(self) -> None:
        self._follower.make_way()
        if self.focused is None:  # a tab's keys work only while the focus is inside it
            self.set_focus(self.tab.first_pane)

    def on_trials_shown(self, message: messages.TrialsShown) -> None:
        self._follower.focus(message.trials)

    def on_show_tab(self, message: messages.ShowTab) -> None:
        self.start_flow(MainScreen.action_tab, message.name)

    def on_show_checkpoints(self, message: messages.ShowCheckpoints) -> None:
        self.start_flow(MainScreen._show_checkpoints, message.trial, message.path)

    def on_export_requested(self) -> None:
        self.action_use_checkpoint("export")

    async def action_tab(self, name: str) -> None:
        self.maximized = None
        async with self._opening_tab:
            if name not in self._tabs:
                tab = _tab_class(name)(self.session, name)
                await self._switcher.add_content(tab)
                self._tabs[name] = tab
        self._switcher.current = self.tab_name = name
        self.table = self.tab.table
        self.tab.before_showing()
        self.redraw()
        if not isinstance(self.router.dialog, InputDialog):
            self.set_focus(self.tab.first_pane)

    async def _show_checkpoints(self, trial: Trial | None, path: str | None) -> None:
        await self.action_tab("checkpoints")
        self.query_one(CheckpointsTab).open(trial, path)

    async def _show_named_checkpoint(self) -> None:
        await self.before_next_key(self.session.wait_for_load(), picking.WAITING)
        await self._show_checkpoints(None, self._named_checkpoints[0])

    async def _with_checkpoint(self, flow: CheckpointFlow) -> None:
        """Run a flow on the checkpoint that the cursor stands for now, however long the load then takes."""
        tab, trial = self.tab, self.tab.trial
        if not (isinstance(tab, CheckpointsTab) and tab.table.items):
            if trial is not None and self.session.loading is not None:
                self._tabs["trials"].table.follow(trial.key)  # the order of the rows may still change
            await self.before_next_key(picking.catch_up(self.session), picking.WAITING)
        await flow(self, self.session, tab.checkpoint(trial and self.session.view.by_key.get(trial.key)))

    # The flows below are imported on first use, which keeps them out of the time to the first table.

    def action_use_checkpoint(self, name: str) -> None:
        from rltui.tui.flows.evaluations import evaluate, watch
        from rltui.tui.flows.exports import copy_path, export

        flows: dict[str, CheckpointFlow] = {"export": export, "copy": copy_path, "evaluate": evaluate}
        self.start_flow(MainScreen._with_checkpoint, flows.get(name, watch))

    async def _copy_config(self) -> None:
        from rltui.tui.flows.exports import copy_config

        # The cursor follows the leader until the load ends, and a config may be only in the state.
        await self.before_next_key(self.session.wait_for_load(), picking.WAITING)
        entry = self.tab.table.item if isinstance(self.tab, CheckpointsTab) else None
        await copy_config(self, entry.trial if entry else self.tab.trial, entry.checkpoint if entry else None)

    def action_copy_config(self) -> None:
        self.start_flow(MainScreen._copy_config)

    async def _race(self, *, versus: bool = False) -> None:
        from rltui.tui.flows.evaluations import race

        await self.before_next_key(picking.catch_up(self.session), picking.WAITING)
        await race(self, self.session, self.tab.contenders(), versus=versus)

    def action_race(self) -> None:
        self.start_flow(MainScreen._race)

    def action_versus(self) -> None:
        self.start_flow(MainScreen._race, versus=True)

    def action_follow(self) -> None:
        from rltui.tui.flows.following import toggle_following

        self.start_flow(toggle_following, self.session)

    def action_evaluation_settings(self) -> None:
        from rltui.tui.flows.evaluation_settings import edit_settings

        self.start_flow(edit_settings, self.session)

    def action_save(self) -> None:
        from rltui.tui.flows.saving import save_view

        name = next((experiment.name for experiment in self.session.snapshot.experiments), "rltui")
        self.start_flow(
            save_view, self.session, f"{name}-{self.tab_name}", self.tab.exportable, self.tab.figure
        )

    def action_best(self) -> None:
        self.start_flow(picking.go_to_best, self.session, trial_first=False)

    def action_leader_best(self) -> None:
        self.start_flow(picking.go_to_best, self.session, trial_first=True)

    def action_reload(self) -> None:
        self._follower.reload()
        Job(self, "reading the evaluation results", picking.reread_results, self.session).request()
        self.notify("Checking every file again.")

    def action_theme(self) -> None:
        super().action_theme()
        self.session.remember(theme=self.app.theme)

    def action_next_pane(self) -> None:
        was_enlarged, self.maximized = self.maximized is not None, None
        self.focus_next(".pane")
        if was_enlarged:
            self.action_enlarge()

    def action_enlarge(self) -> None:
        if self.maximized is not None:
            self.minimize()
        elif self.focused is not None:
            self.maximize(self.focused, container=False)

    async def action_back(self) -> None:
        self.app.clear_notifications()
        if self.maximized is not None:
            self.minimize()
        elif self.tab.back():
            return
        elif self.tab_name != "trials":
            await self.action_tab("trials")
        elif len(self.app.screen_stack) > 1:  # the experiment picker is underneath
            await self.dismiss()


def _tab_class(name: str) -> type[Tab]:
    """Return the class of a tab that is opened for the first time. The larger ones are imported only then."""
    if name == "checkpoints":
        return CheckpointsTab
    from rltui.tui.tabs import compare, doctor, logs, metrics

    return {
        "metrics": metrics.MetricsTab,
        "compare": compare.CompareTab,
        "doctor": doctor.DoctorTab,
        "logs": logs.LogsTab,
    }[name]
