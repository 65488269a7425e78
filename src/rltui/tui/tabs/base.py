"""What the tabs share: drawing the session, sorting and filtering the table, and the chart keys."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, get_args

from textual.widget import Widget

from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking
from rltui.model import NothingQualifies, Trial, text
from rltui.model.metrics import Axis
from rltui.tui.actions import bindings, key_for
from rltui.tui.flows import tables
from rltui.tui.flows.base_screen import Arguments, BaseScreen
from rltui.tui.flows.messages import RunFlow
from rltui.tui.state.session import Session
from rltui.tui.themes import palette_of
from rltui.tui.widgets.backdrops import Backdrops
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.errors import Guarded
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.palette import Palette
from rltui.views.tables.layout import exported

if TYPE_CHECKING:
    from rltui.views.chart.spec import ChartSpec
    from rltui.views.chart.sweep import SweepChart
    from rltui.views.chart.trials import Charted
    from rltui.views.figure.content import Plot

Exportable = tuple[Sequence[str], Sequence[Sequence[object]]]  # A header and its rows.

NARROW = 110
SHORT = 30  # Below this many columns or lines, the layout is more compact.
_AXES: tuple[Axis, ...] = get_args(Axis)
_SMOOTHINGS = (0.0, 0.3, 0.6, 0.8, 0.9, 0.95, 0.99)
_CURVE_LIMIT = 8
_CHART_ACTIONS = {
    "left": (ChartPane.step, -1),
    "right": (ChartPane.step, 1),
    "zoom_in": (ChartPane.zoom, 1),
    "zoom_out": (ChartPane.zoom, -1),
    "pan_left": (ChartPane.pan, -1),
    "pan_right": (ChartPane.pan, 1),
}


class Tab(Guarded):
    BINDINGS = bindings("choose metric filter sort reverse")
    SHOWS_PICK: ClassVar[bool] = False
    """Whether the tab marks the best checkpoint, which is computed only for such tabs."""

    table: RowTable[Any]

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(id=name)
        self.session = session

    @property
    def palette(self) -> Palette:
        return palette_of(self.app)

    @property
    def axis(self) -> Axis:
        return next((axis for axis in _AXES if axis == self.session.settings.axis), _AXES[0])

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < NARROW

    @property
    def footer(self) -> Mapping[str, str]:
        """The footer's labels by action id, the most important first."""
        raise NotImplementedError

    @property
    def first_pane(self) -> Widget:
        return self.table

    @property
    def trial(self) -> Trial | None:
        """The trial that the cursor stands for."""
        return self.session.trial

    def before_showing(self) -> None:
        """Called when the user switches to this tab, before `update`."""

    def update(self) -> None:
        """Show the session as it is now."""
        raise NotImplementedError

    def checkpoint(self, trial: Trial | None) -> RankedCheckpoint:
        """Return the checkpoint that y, e and w take: this trial's best, or its newest if none is scored."""
        if trial is None:
            advice = f"Choose one in Trials, or press {key_for('best')} for the best."
            raise NothingQualifies("The cursor is not on a single trial.", advice)
        if not trial.checkpoints:
            raise NothingQualifies(f"Trial {trial.id} has no complete checkpoint.")
        return self.session.view.pick_within(trial).entry

    def contenders(self) -> Sequence[RankedCheckpoint]:
        """Return the checkpoints that a race chooses from, best first."""
        return self.session.view.by_training(self.session.view.trials)

    def exportable(self) -> Exportable:
        """Return the table to save as a file."""
        return exported(self.table.columns, self.table.items)

    def figure(self) -> Callable[[], Plot]:
        """Return the slow work of making a figure of Compare's groups, with the pinned metrics too."""
        from rltui.views.chart.board import board_metrics
        from rltui.views.figure.content import of_groups
        from rltui.views.panels.comparison import compare

        session, axis = self.session, self.axis
        trials, ranking, pinned = session.view.trials, session.view.table.ranking, session.settings.charted
        if not ranking.decided:
            raise NothingQualifies(
                "Nothing ranks the trials.", f"Press {key_for('metric')} to choose a metric."
            )
        listed = board_metrics(session.snapshot, ranking.metric, pinned)
        shown = [metric for metric in listed if metric == ranking.metric or metric.name in pinned]
        group_by, budget = session.group_by, session.budget
        return lambda: of_groups(compare(trials, ranking, group_by=group_by, budget=budget, axis=axis), shown)

    def back(self) -> bool:
        """Handle Esc by undoing a zoom, a filter or a search. Return False if there is none."""
        return False

    async def run_flow(
        self,
        flow: Callable[Concatenate[BaseScreen, Arguments], Awaitable[None]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Ask the screen to start a flow."""
        await RunFlow(lambda screen: flow(screen, *args, **kwargs)).send_from(self)

    async def action_metric(self) -> None:
        await self.run_flow(tables.choose_ranking_of, self.session, checkpoints=self.id == "checkpoints")

    async def action_filter(self) -> None:
        await self.run_flow(tables.edit_filter, self.session)

    async def action_sort(self) -> None:
        await self.run_flow(tables.sort, self.table)

    def action_reverse(self) -> None:
        if self.table.columns:
            self.table.reverse()


class ChartTab(Tab):
    """A tab with charts. The chart keys apply to every visible chart, whichever pane has the focus."""

    BINDINGS = bindings("mark unmark smoother rougher raw axis log_scale") + bindings(
        "left right zoom_in zoom_out pan_left pan_right", through="chart"
    )

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.backdrops = Backdrops(self, session, self._show_new_backdrops)

    @property
    def charts(self) -> list[ChartPane]:
        return [chart for chart in self.query(ChartPane) if chart.region.area]

    def styled(self, spec: ChartSpec) -> ChartSpec:
        settings = self.session.settings
        return dataclasses.replace(spec, smoothing=settings.smoothing, log_y=settings.log_scale)

    @property
    def chart_options(self) -> str:
        settings = self.session.settings
        options = [f"smoothed {settings.smoothing:g}"] if settings.smoothing else []
        return " · ".join([*options, *(["log scale"] if settings.log_scale else [])])

    def chart_trials(
        self,
        pane: ChartPane,
        metric: Metric | None,
        first: Trial | None,
        star: str | None = None,
        *,
        small: bool = False,
    ) -> None:
        """Chart `first` and the marked trials, with the others faint. `star` is a checkpoint's path.

        A tab that shows the pick also shows how the checkpoints of `first` have played. A `small` chart
        leaves them out, and gives the value in its title.
        """
        session = self.session
        if not session.charts_ready:
            set_titles(pane, text.printable(metric.label) if metric else "")
            return
        # These modules would delay the first table.
        from rltui.views.chart.board import title_of, twin_of
        from rltui.views.chart.played import played_curve
        from rltui.views.chart.spec import BackdropRecipe, ChartSpec
        from rltui.views.chart.sweep import progress_chart, reports_once
        from rltui.views.chart.trials import free_colour, trials_chart

        if metric is None:
            empty = f"no metric: press {key_for('metric')} to choose one" if first else ""
            empty = empty if session.snapshot.metric_names else "no result yet"
            set_titles(pane, "")
            pane.show(lambda: ChartSpec(empty=empty), empty)
            return
        if reports_once(session.snapshot):  # a curve would be a single dot
            ranking = Ranking(metric, session.direction_of(metric.name))
            self.chart_sweep(pane, progress_chart(session.snapshot, ranking), first, small=small)
            return
        everyone = list(dict.fromkeys([*([first] if first else []), *session.marked]))
        charted = self._charted(everyone)
        axis = self._shared_axis(everyone)
        recipe = BackdropRecipe(metric, axis, session.settings.smoothing, session.direction_of(metric.name))
        backdrop = self.backdrops.get(recipe)
        twin = twin_of(metric, session.snapshot.metric_names) if len(charted) == 1 else None
        stored, past = session.stored, session.past

        def make() -> ChartSpec:
            chosen, marked = (charted[0], charted[1:]) if first else (None, charted)
            spec = trials_chart(metric, axis, chosen, marked, backdrop, twin, star, checkpoints=not small)
            curves = list(spec.curves)
            if first is not None and self.SHOWS_PICK and not small:
                played = played_curve(
                    first, stored, past.get(first.key, ()), metric, axis, free_colour(curves)
                )
                curves[1:1] = [played] if played else []
            if small and twin is not None and first is not None:  # the main chart names the trial
                curves[0] = dataclasses.replace(curves[0], label=twin.original)
            return self.styled(dataclasses.replace(spec, curves=tuple(curves), brief=small))

        title = title_of(metric, session.snapshot)
        if small and first is not None:
            title += f" {text.number(metric.of(metric.newest(first.history)))}"
        elif len(charted) < len(everyone):
            title += f" · {len(charted)} of {len(everyone)} trials"
        elif backdrop is not None:
            title += f" · {len(backdrop.trials)} trials"
        pinned = "pinned" if metric.name in session.settings.charted else ""
        set_titles(pane, title, pinned if small else self.chart_options)
        # A backdrop is renewed only now and then in a live run, and the bright curves keep step with it.
        drawn = (backdrop, [(one.trial.key, *one[1:]) for one in charted]) if backdrop else charted
        pane.show(make, (drawn, metric, twin, star, axis, small, self.chart_options, stored, past), axis)

    def chart_sweep(self, pane: ChartPane, chart: SweepChart, first: Trial | None, *, small: bool) -> None:
        """Chart a point for each trial, with those of `first` and the marked trials set apart."""
        from rltui.views.chart.sweep import sweep_spec

        ranked, log_y = self.session.view.ranked_trials, self.session.settings.log_scale
        marked = self._charted([trial for trial in self.session.marked if trial is not first])

        def make() -> ChartSpec:
            spec = sweep_spec(chart, ranked, first, marked)
            return dataclasses.replace(spec, log_y=log_y != spec.log_y, brief=small)

        set_titles(pane, chart.title)
        pane.show(make, (chart.title, ranked, first, marked, log_y), chart.title)

    def _charted(self, trials: Sequence[Trial]) -> list[Charted]:
        from rltui.views.chart.trials import Charted
        from rltui.views.panels.group_labels import labeller_of

        label = labeller_of(self.session.snapshot)
        return [
            Charted(trial, label(trial), self.session.colour(trial) or 0) for trial in trials[:_CURVE_LIMIT]
        ]

    def _shared_axis(self, bright: Sequence[Trial]) -> Axis:
        """Return the chosen axis, or the iteration if one of these trials, or of an experiment, lacks it."""
        from rltui.analysis.compare.budget import shared_axis

        snapshot = self.session.snapshot
        reported = (filter(attrgetter("history"), snapshot.trials_of(one)) for one in snapshot.experiments)
        samples = [trial for trials in reported for trial in islice(trials, 1)]
        return shared_axis([*bright, *samples], self.axis)

    def _show_new_backdrops(self) -> None:
        if self.display:
            self.update()

    def back(self) -> bool:
        return any([chart.reset() for chart in self.charts])  # noqa: C419 - every chart is reset

    def action_smoother(self) -> None:
        now = self.session.settings.smoothing
        self.session.remember(smoothing=next((step for step in _SMOOTHINGS if step > now), now))

    def action_rougher(self) -> None:
        now = self.session.settings.smoothing
        self.session.remember(smoothing=next((step for step in reversed(_SMOOTHINGS) if step < now), now))

    def action_raw(self) -> None:
        self.session.remember(smoothing=0.0)

    def action_axis(self) -> None:
        self.session.remember(axis=_AXES[(_AXES.index(self.axis) + 1) % len(_AXES)])

    def action_log_scale(self) -> None:
        self.session.remember(log_scale=not self.session.settings.log_scale)

    def action_chart(self, name: str) -> None:
        change, direction = _CHART_ACTIONS[name]
        for chart in self.charts:
            change(chart, direction)

    def action_unmark(self) -> None:
        self.session.remember(marks=())
