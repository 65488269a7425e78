"""What every tab can do: redraw from the session, sort its table and steer its charts."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual.widget import Widget

from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import RankedCheckpoint, newest_checkpoint
from rltui.model.errors import NothingQualifies
from rltui.model.experiment import Trial
from rltui.tui.state.session import Session
from rltui.tui.themes import palette_of
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart import ChartSpec
from rltui.views.palette import Palette
from rltui.views.tables.layout import exported

if TYPE_CHECKING:
    from rltui.analysis.compare.budget import Axis
    from rltui.tui.screens.main import MainScreen

Keys = Sequence[str | tuple[str, str]]
Exportable = tuple[Sequence[str], Sequence[Sequence[object]]]
"""A header and its rows."""

_AXES = ("env steps", "iteration", "time")
_SMOOTHINGS = (0.0, 0.3, 0.6, 0.8, 0.9, 0.95, 0.99)
_CURVE_LIMIT = 8


class Tab(Widget):
    KEYS: ClassVar[Keys] = ()
    """The footer's actions, most needed first."""

    table: RowTable[Any]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    @property
    def main(self) -> MainScreen:
        return cast("MainScreen", self.screen)

    @property
    def palette(self) -> Palette:
        return palette_of(self.app)

    @property
    def keys(self) -> Keys:
        return self.KEYS

    @property
    def idle_actions(self) -> Collection[str]:
        """Those that it has a method for, but that would change nothing in sight."""
        return ()

    @property
    def first_pane(self) -> Widget:
        return self.table

    @property
    def trial(self) -> Trial | None:
        """The one that the cursor stands for."""
        return self.session.trial

    def update(self) -> None:
        """Show the session as it is now."""
        raise NotImplementedError

    def target(self, trial: Trial | None) -> RankedCheckpoint:
        """The best checkpoint of this trial, or its newest if none is scored."""
        if trial is None:
            raise NothingQualifies(
                "The cursor is on no one trial.", "Choose one in Trials, or press b for the best."
            )
        if not (entries := self.session.view.checkpoints_of(trial)):
            raise NothingQualifies(f"Trial {trial.id} has no complete checkpoint.")
        if entries[0].value is not None and self.session.view.checkpoint_ranking.decided:
            return entries[0]
        return next(entry for entry in entries if entry.checkpoint is newest_checkpoint(trial))

    def contenders(self) -> Sequence[RankedCheckpoint]:
        """Whom a race draws from, best first."""
        return self.session.view.by_training(self.session.view.trials)

    def exportable(self) -> Exportable:
        """The table that saving as CSV or Markdown writes."""
        return exported(self.table.columns, self.table.items)

    def back(self) -> bool:
        """Undo something of this tab's own; False if there is nothing."""
        return False

    async def do_sort(self) -> None:
        from rltui.tui.screens.chooser import Choice, Chooser

        columns = {column.key: column for column in self.table.columns if column.title}
        choices = [Choice(key, column.title) for key, column in columns.items()]
        await self.main.ask(Chooser("Sort by", choices), lambda key: self.table.sort_by(columns[key]))

    def do_reverse(self) -> None:
        if self.table.columns:
            self.table.reverse()


class ChartTab(Tab):
    """The chart keys reach every chart in sight, whichever pane has the focus."""

    @property
    def charts(self) -> list[ChartPane]:
        return [chart for chart in self.query(ChartPane) if chart.region.area]

    @property
    def axis(self) -> Axis:
        return cast("Axis", self.session.settings.axis if self.session.settings.axis in _AXES else _AXES[0])

    def styled(self, spec: ChartSpec) -> ChartSpec:
        settings = self.session.settings
        return dataclasses.replace(spec, smoothing=settings.smoothing, log_y=settings.log_scale)

    @property
    def chart_options(self) -> str:
        settings = self.session.settings
        options = [f"smoothed {settings.smoothing:g}"] if settings.smoothing else []
        return " · ".join([*options, *(["log scale"] if settings.log_scale else [])])

    def chart_trials(
        self, pane: ChartPane, metric: Metric | None, first: Trial | None, star: str | None = None
    ) -> None:
        """A trial, with its checkpoints, against the marked ones."""
        session, axis = self.session, self.axis
        marked = [trial for trial in session.view.marked if first is None or trial.key != first.key]
        everyone = [*([first] if first else []), *marked]
        trials = everyone[:_CURVE_LIMIT]
        cut = f" · {len(trials)} of {len(everyone)} trials" if len(trials) < len(everyone) else ""
        colours, name = [session.colour(trial) or 0 for trial in trials], session.view.name
        set_titles(pane, metric.label + cut if metric else "", self.chart_options)
        if not self.main.painted:
            return

        def make() -> ChartSpec:
            from rltui.analysis.compare.budget import shared_axis
            from rltui.views.chart.curves import trial_curve

            if metric is None:
                return ChartSpec(empty="no metric: press m to choose one" if trials else "")
            shared = shared_axis(trials, axis)
            # Making a curve takes a pass over its rows, and most redraws change only how it is drawn.
            known, pane.curves = pane.curves, {}
            for trial, colour in zip(trials, colours, strict=True):
                is_first = trial is first
                key = (trial, metric, shared, colour, star, is_first)
                pane.curves[key] = known.get(key) or trial_curve(
                    trial,
                    metric.series(trial.history),
                    shared,
                    colour,
                    label=name(trial),
                    best=star,
                    checkpoints=is_first,
                )
            return self.styled(ChartSpec(tuple(pane.curves.values())))

        pane.show(make, (trials, colours, metric, star, axis, self.chart_options), axis)

    def back(self) -> bool:
        return any([chart.reset() for chart in self.charts])  # noqa: C419 - every chart is reset

    def do_smoother(self) -> None:
        now = self.session.settings.smoothing
        self.session.remember(smoothing=next((step for step in _SMOOTHINGS if step > now), now))

    def do_rougher(self) -> None:
        now = self.session.settings.smoothing
        self.session.remember(smoothing=next((step for step in reversed(_SMOOTHINGS) if step < now), now))

    def do_raw(self) -> None:
        self.session.remember(smoothing=0.0)

    def do_axis(self) -> None:
        self.session.remember(axis=_AXES[(_AXES.index(self.axis) + 1) % len(_AXES)])

    def do_log_scale(self) -> None:
        self.session.remember(log_scale=not self.session.settings.log_scale)

    def do_left(self) -> None:
        for chart in self.charts:
            chart.step(-1)

    def do_right(self) -> None:
        for chart in self.charts:
            chart.step(1)

    def do_zoom_in(self) -> None:
        for chart in self.charts:
            chart.zoom(1)

    def do_zoom_out(self) -> None:
        for chart in self.charts:
            chart.zoom(-1)

    def do_pan_left(self) -> None:
        for chart in self.charts:
            chart.pan(-1)

    def do_pan_right(self) -> None:
        for chart in self.charts:
            chart.pan(1)
