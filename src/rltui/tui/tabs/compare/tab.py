"""The Compare tab: a bar of the views that suit the run, and the keys that they share."""

from collections.abc import Callable, Mapping

from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.compare.budget import parse_budget
from rltui.model import Trial, text
from rltui.tui.actions import bindings, footer
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.messages import ShowTab
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import ChartTab, Exportable
from rltui.tui.tabs.compare.ancestry import AncestryView
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.experiments import ExperimentsView
from rltui.tui.tabs.compare.groups import GroupsView
from rltui.tui.tabs.compare.heat_map import HeatMapView
from rltui.tui.tabs.compare.offer import views_for
from rltui.tui.tabs.compare.parameters import ParametersView
from rltui.tui.tabs.compare.progress import ProgressView
from rltui.tui.tabs.compare.side_by_side import SideBySideView
from rltui.tui.tabs.compare.tradeoff import TradeoffView, default_axes
from rltui.tui.tabs.compare.view import CompareView
from rltui.tui.tabs.compare.view_bar import ViewBar
from rltui.views.figure.content import Plot

_VIEWS: dict[str, type[CompareView]] = {
    "groups": GroupsView,
    "parameters": ParametersView,
    "side by side": SideBySideView,
    "experiments": ExperimentsView,
    "ancestry": AncestryView,
    "progress": ProgressView,
    "tradeoff": TradeoffView,
    "heat map": HeatMapView,
}
_OF_GROUPS = {
    **{action: action for action in ("columns", "budget", "axis")},
    **dict.fromkeys(("smoother", "rougher", "raw"), "smoother"),
}
"""The actions that open the groups if the current view lacks them, each with the id that a view lists."""
_OF_SOME_VIEWS = ("choose", "mark", "log_scale")


class CompareTab(ChartTab):
    BINDINGS = bindings("view") + bindings(" ".join(_OF_GROUPS), through="where_it_applies")

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self._comparer = Comparer(self)
        self._views = {name: view(self, self._comparer) for name, view in _VIEWS.items()}
        self._bar = ViewBar(self._open)
        self._marks: tuple[str, ...] = ()
        self._settled = False  # Until the load ends or the user chooses, the most useful view may change.
        self._switch_to(next(iter(self._offered)))

    def compose(self) -> ComposeResult:
        yield from (self._bar, *self._views.values())

    @property
    def footer(self) -> Mapping[str, str]:
        view, budget = self._views[self.view], self.session.budget
        labels = {"view": "next view", "choose": "open", **view.labels}
        labels["budget"] = "budget" if budget is None else f"budget: {text.count(budget)}"
        return footer(f"view {view.ACTIONS} enlarge", **labels)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable the keys that would change nothing in the current view."""
        if action in ("sort", "reverse"):
            return self.view != "side by side"
        return action not in _OF_SOME_VIEWS or action in self._views[self.view].ACTIONS.split()

    async def action_where_it_applies(self, action: str) -> None:
        if _OF_GROUPS[action] not in self._views[self.view].ACTIONS.split():
            await self._open("groups")
        await self.run_action(action)

    @property
    def first_pane(self) -> Widget:
        return self._views[self.view].first_pane

    @property
    def trial(self) -> Trial | None:
        trials = self._views[self.view].trials
        return self.session.view.by_key.get(trials[0].key) if len(trials) == 1 else None

    def before_showing(self) -> None:
        if self.session.settings.marks != self._marks and len(self.session.marked) > 1:
            self._settled = True
            self._switch_to("side by side")

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        offered = self._offered
        if not self._settled and self.view != (first := next(iter(offered))):
            had_focus = self.has_focus_within
            self._switch_to(first)
            if isinstance(self.screen, BaseScreen) and self.display:
                self.screen.table = self.table
                if had_focus:
                    self.screen.set_focus(self.first_pane)
        self._settled |= self.session.loading is None and bool(self.session.snapshot.trials)
        self._marks = self.session.settings.marks if self.display else self._marks
        self._bar.show(offered, self.view)
        if "budget" in self._views[self.view].ACTIONS:
            self._comparer.request()
        self._views[self.view].update()

    def exportable(self) -> Exportable:
        return self._views[self.view].exportable()

    def figure(self) -> Callable[[], Plot]:
        view = self._views[self.view]
        return view.figure() if isinstance(view, SideBySideView) else super().figure()

    async def action_view(self) -> None:
        names = list(self._offered)
        await self._open(names[(names.index(self.view) + 1) % len(names)] if self.view in names else names[0])

    async def action_choose(self) -> None:
        if keys := [trial.key for trial in self._views[self.view].trials]:
            ranked = (entry.trial.key for entry in self.session.view.ranked_trials)
            self.session.trial_key = next((key for key in ranked if key in keys), keys[0])
            await ShowTab("trials").send_from(self)

    def action_mark(self) -> None:
        trials = self._views[self.view].trials
        for trial in [trial for trial in trials if self.session.colour(trial) is None] or trials:
            self.session.toggle_mark(trial)

    async def action_columns(self) -> None:
        await self.run_flow(self._views[self.view].choose_columns)

    async def action_budget(self) -> None:
        await self.run_flow(self._ask_for_budget)

    async def _ask_for_budget(self, screen: BaseScreen) -> None:
        comparer = self._comparer
        now = comparer.found.grouping.budget if comparer.found else None
        unit = {"iteration": "iterations"}.get(now.axis, now.axis) if now else "steps"
        hint = f"Now {now}. " if now else ""
        hint += "Give a number such as 50 or 200k, or nothing to let rltui choose."

        def check(typed: str) -> None:
            if typed:
                parse_budget(typed)

        given = "" if self.session.budget is None else f"{self.session.budget:.15g}"
        prompt = Prompt(f"Compare the trials after how many {unit}?", given, hint, check, suggestion=True)
        if (typed := await screen.ask(prompt)) is not None:
            self.session.budget = parse_budget(typed) if typed else None
            self.session.changed()

    @property
    def _offered(self) -> dict[str, str]:
        return views_for(self.session.snapshot, default_axes(self.session) is not None)

    async def _open(self, name: str) -> None:
        self._settled = True
        self._switch_to(name)
        await ShowTab("compare").send_from(self)

    def _switch_to(self, name: str) -> None:
        self.view, self.table = name, self._views[name].table
        for other, view in self._views.items():
            view.display = other == name
