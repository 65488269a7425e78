"""The main screen: the bars, the tabs, and the actions that reach across tabs."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from textual import events
from textual.app import ComposeResult
from textual.geometry import Size
from textual.widget import Widget

from rltui.analysis.pick.picker import NoneScored
from rltui.analysis.pick.rule import GivenPaths
from rltui.analysis.ranking.rank import Criterion, RankedCheckpoint, Undecided
from rltui.live.follower import Update
from rltui.model import gc_tuning
from rltui.model.errors import Error, WriteError
from rltui.model.experiment import Trial
from rltui.sources.source_set import SourceSet
from rltui.tui.examiner import Examiner
from rltui.tui.following import Following
from rltui.tui.screens.base import ActingScreen
from rltui.tui.state.request import Request
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import Tab
from rltui.tui.tabs.trials import TrialsTab
from rltui.tui.themes import THEMES, palette_of
from rltui.tui.title import TABS, tab_pieces, title_pieces
from rltui.tui.widgets.bars import KeyBar, TabBar, TitleBar
from rltui.userdata.settings import SettingsFile

if TYPE_CHECKING:
    from rltui.tui.flows.evaluations import Evaluations
    from rltui.tui.tabs.checkpoints import CheckpointsTab

_NARROW = 110
_SHORT = 30
_TINY = 16
_NEVER_WAIT = ("quit", "back", "help", "theme")
_TAKE_TYPING = ("filter", "metric", "sort", "columns", "save", "palette", "evaluation_settings")
# Textual writes from a thread, which loading would otherwise hold up.
_FIRST_PAINT = 0.03
_TICK = 1.0
_IDLE_TICKS = 30
_ADVICE_IN_KEYS: dict[type[Error], str] = {
    Undecided: "Press m to choose a metric and a mode.",
    NoneScored: "Press 2 to list them, or E to race them.",
}


def _import_charts() -> None:
    """All that the first chart needs, which would otherwise hold up a key."""
    for module in ("rltui.views.chart.layout", "rltui.views.chart.curves", "numpy.ma"):
        importlib.import_module(module)


class MainScreen(ActingScreen):
    """`sources` have had their first refresh."""

    def __init__(self, request: Request, sources: SourceSet) -> None:
        super().__init__()
        gc_tuning.expect_growth()
        self.picking = request.picking
        self.painted = False
        """Charts wait for the first paint, because they load numpy."""
        self._file = SettingsFile(sources.paths)
        given = GivenPaths(tuple(sources.paths), tuple(sources.named_checkpoints))
        self.session = Session(request, self._file, Update(sources.snapshot(), loading=0.0), given)
        self.session.on_change = self.redraw
        self.session.on_unsaved = partial(self.call_after_refresh, self.attempt, self.session.save)
        self.examiner = Examiner(self, self.session, request.cluster)
        self.tab_name = TABS[0]
        self._trials_tab = TrialsTab(self.session)
        self._tabs: dict[str, Tab] = {self.tab_name: self._trials_tab}
        self._title, self._tab_bar, self._key_bar = TitleBar(), TabBar(self.action_do), KeyBar(self.action_do)
        self.following = Following(self, sources)
        if sources.named_checkpoints:
            self.following.held_back.append(
                partial(self.open_checkpoints, None, sources.named_checkpoints[0])
            )
        self._ticks = 0

    @property
    def tab(self) -> Tab:
        return self._tabs[self.tab_name]

    def compose(self) -> ComposeResult:
        yield from (self._title, self._tab_bar, self._key_bar, self.tab)

    def on_mount(self) -> None:
        if self.session.settings.theme in THEMES and self.session.settings.theme != self.app.theme:
            self.app.theme = self.session.settings.theme
        self._fit(self.app.size)
        self.set_focus(self.tab.first_pane)
        self.redraw()
        self.call_after_refresh(self.set_timer, _FIRST_PAINT, self._start)

    def on_resize(self, event: events.Resize) -> None:
        self._fit(event.size)

    def _fit(self, size: Size) -> None:
        self.set_class(size.width < _NARROW, "narrow")
        self.set_class(size.height < _SHORT, "short")
        self.set_class(size.height < _TINY, "tiny")
        self._key_bar.show_keys(self.tab.keys, self.tab.idle_actions)

    def on_unmount(self) -> None:
        self.following.follower.stop()
        gc_tuning.expect_growth()  # so that this experiment can be freed
        with suppress(WriteError):
            self.session.save()
        if "evaluations" in self.__dict__:
            self.evaluations.close()

    def _start(self) -> None:
        self.following.follower.start()
        self.set_interval(_TICK, self._tick)
        self.in_background(_import_charts, self._allow_charts)
        if self._file.message:
            self.say(self._file.message, severity="warning")

    def _allow_charts(self, _: object) -> None:
        self.painted = True
        self.redraw()

    def actors(self) -> Iterator[object]:
        # In a chart the arrows that mean nothing there still move the table.
        yield from (self.focused, self.tab, self, self.tab.table)

    def redraw(self) -> None:
        self.tab.update()
        self.redraw_title()
        self._tab_bar.show(tab_pieces(self.session, self.tab_name, palette_of(self.app)))
        self._key_bar.show_keys(self.tab.keys, self.tab.idle_actions)

    def redraw_title(self) -> None:
        self._title.show(title_pieces(self.session, palette_of(self.app)))

    def _tick(self) -> None:
        """Ages go on while nothing else changes."""
        self._ticks += 1
        self.examiner.poke()
        if self.tab is self._trials_tab and (self.session.snapshot.live or self._ticks % _IDLE_TICKS == 0):
            self._trials_tab.age()

    async def action_do(self, action: str) -> None:
        self.following.follower.make_way()
        if self.following.held_back and action in _TAKE_TYPING:
            self.following.held_back.clear()  # or what is typed next would count as keys
            self.say("The key that waited for the load is cancelled.")
        # Keys typed after one that waits for the load keep their order behind it.
        if self.following.held_back and action not in _NEVER_WAIT:
            self.following.held_back.append(partial(super().action_do, action))
        else:
            await super().action_do(action)

    def handler(self, action: str) -> Callable[[], object] | None:
        if action in self.tab.idle_actions:
            return None
        return partial(self.show_tab, action) if action in TABS else super().handler(action)

    async def show_tab(self, name: str) -> None:
        self.end_enlargement()
        self.tab.display = False
        if name not in self._tabs:
            module = importlib.import_module(f"rltui.tui.tabs.{name}")
            tab: Tab = getattr(module, f"{name.capitalize()}Tab")(self.session)
            await self.mount(tab)
            self._tabs[name] = tab
        self.tab_name = name
        self.tab.display = True
        if self.tab is self._trials_tab:
            self._trials_tab.catch_up()
        self.redraw()
        if self.asking is None or self.app.screen is not self:
            self.set_focus(self.tab.first_pane)

    async def open_checkpoints(self, trial: Trial | None, path: str | None = None) -> None:
        await self.show_tab("checkpoints")
        cast("CheckpointsTab", self.tab).open(trial, path)

    async def go_to_trial(self, key: str) -> None:
        self.session.trial_key = key
        await self.show_tab("trials")

    async def choose_trial(self) -> None:
        from rltui.tui.screens.chooser import Choice, Chooser

        def take(key: str) -> None:
            self.session.trial_key = key
            self.redraw()

        ranked = self.session.view.ranked_trials
        await self.ask(
            Chooser("Trial", [Choice(e.trial.key, e.trial.id, str(dict(e.trial.params))) for e in ranked]),
            take,
        )

    def set_filter(self, expression: str) -> None:
        self.session.filter = expression
        self.session.remember(filter=expression)

    def rank_trials(self, criterion: Criterion) -> None:
        self._trials_tab.table.order = ("", False)
        self._trials_tab.table.follow(None)
        self.session.rank_trials(criterion)

    def rank_checkpoints(self, criterion: Criterion) -> None:
        if tab := self._tabs.get("checkpoints"):
            tab.table.order = ("", False)
            tab.table.follow(None)
        self.session.rank_checkpoints(criterion)

    @cached_property
    def evaluations(self) -> Evaluations:
        from rltui.tui.flows.evaluations import Evaluations

        return Evaluations(self)

    async def export(self) -> None:
        from rltui.tui.flows import exports

        await self._with_target(partial(exports.choose, self))

    async def _with_target(self, use: Callable[[RankedCheckpoint], object]) -> None:
        """The target is what the cursor is on now, however long its checkpoints take to read."""
        tab, trial = self.tab, self.tab.trial
        if self.tab_name == "checkpoints" and tab.table.items:
            await self.attempt(use, tab.target(trial))
            return
        if trial is not None and self.session.loading is not None:
            self._trials_tab.table.follow(trial.key)  # the order may yet change
        await self.following.when_loaded(
            lambda: use(tab.target(trial and self.session.view.by_key.get(trial.key)))
        )

    async def do_best(self) -> None:
        await self.following.when_loaded(partial(self._go_to_best, False))

    async def do_leader_best(self) -> None:
        await self.following.when_loaded(partial(self._go_to_best, True))

    async def _go_to_best(self, trial_first: bool) -> None:
        try:
            entry = self.session.view.pick(trial_first=trial_first).entry
        except Error as error:
            self.following.held_back.clear()  # an Enter typed ahead must not pick something else
            advice = _ADVICE_IN_KEYS.get(type(error), error.advice)
            raise Error(error.cause, advice) from None
        within_trial = trial_first or self.session.rule.trial_first
        await self.open_checkpoints(entry.trial if within_trial else None, entry.path)

    async def do_copy(self) -> None:
        from rltui.tui.flows import exports

        await self._with_target(partial(exports.copy_path, self))

    async def do_evaluate(self) -> None:
        await self._with_target(self.evaluations.evaluate)

    async def do_watch(self) -> None:
        await self._with_target(self.evaluations.watch)

    async def do_race(self) -> None:
        await self.following.when_loaded(lambda: self.evaluations.race(self.tab.contenders()))

    async def do_evaluation_settings(self) -> None:
        await self.evaluations.edit_settings()

    async def do_metric(self) -> None:
        from rltui.tui.flows.ranking import choose_metric

        await choose_metric(self, of_checkpoints=self.tab_name == "checkpoints")

    async def do_filter(self) -> None:
        from rltui.tui.flows.ranking import edit_filter

        await edit_filter(self)

    async def do_save(self) -> None:
        from rltui.tui.flows.saving import save

        await save(self)

    def do_reload(self) -> None:
        self.following.follower.reload()
        self.examiner.read_played(lambda: self.say("Looked at every file again."))

    def do_theme(self) -> None:
        super().do_theme()
        self.session.remember(theme=self.app.theme)

    def do_next_pane(self) -> None:
        enlarged = self.end_enlargement()
        self.focus_next(".pane")
        if enlarged:
            self.do_enlarge()

    def do_enlarge(self) -> None:
        if not self.end_enlargement() and self.focused is not None:
            for widget in self.focused.ancestors_with_self:
                if isinstance(widget, Widget) and self.tab in widget.ancestors:
                    widget.add_class("large")
            self.tab.add_class("enlarged")

    async def do_back(self) -> None:
        self.following.held_back.clear()
        self.app.clear_notifications()
        if self.end_enlargement() or self.tab.back():
            return
        if self.tab is not self._trials_tab:
            await self.show_tab("trials")
        elif len(self.app.screen_stack) > 2:
            self.dismiss()

    def end_enlargement(self) -> bool:
        if enlarged := self.tab.has_class("enlarged"):
            self.tab.remove_class("enlarged")
            self.tab.query(".large").remove_class("large")
        return enlarged
