"""The view of one metric against another, beside a list of the trials with the Pareto front first."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.key_metrics import user_metrics
from rltui.analysis.ranking.metric import Metric, named
from rltui.model import Mode, Trial, metrics, text
from rltui.tui.actions import key_for
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import ChartTab
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.view import CompareView, fit_list
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.search import Plotted, axis_labels, plotted, tradeoff
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

_COSTS = (metrics.TIME_TOTAL, metrics.TIME_THIS_ITERATION, metrics.ITERATION, *metrics.ENV_STEPS)
_ARROWS = {"max": " ↑", "min": " ↓", None: ""}


def default_axes(session: Session) -> tuple[Metric, Metric] | None:
    """Return x and y: the objectives, or the ranked metric against the user's next or the training time."""
    snapshot, ranked = session.snapshot, session.view.table.ranking.metric
    times = [metrics.TIME_TOTAL] if metrics.TIME_TOTAL in snapshot.metric_names else []
    names = [*(name for name, _ in snapshot.objectives), *user_metrics(snapshot), *times]
    others = [named(name) for name in dict.fromkeys(names) if not ranked or name not in ranked.spellings]
    found = [*([ranked] if ranked else []), *others]
    return (found[1], found[0]) if len(found) > 1 else None


class TradeoffView(CompareView):
    ACTIONS = "choose columns mark log_scale save zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[Plotted](lambda point: point.trial.key)
        self.table.on_move = self._show_points
        self.table.signs = self._signs
        self._chart = ChartPane()
        self._chosen: tuple[Metric, Metric] | None = None
        self._modes_given: dict[str, Mode] = {}

    def compose(self) -> ComposeResult:
        yield from (Widget(self.table, self._chart, classes="row"), self.notes)

    @property
    def labels(self) -> dict[str, str]:
        return {"columns": "axes"}

    @property
    def trials(self) -> Sequence[Trial]:
        return [self.table.item.trial] if self.table.item else ()

    async def choose_columns(self, screen: BaseScreen) -> None:
        snapshot = self.session.snapshot
        known = snapshot.metric_names
        shown = [
            name for name in metrics.by_interest(known) if name in _COSTS or name not in metrics.BOOKKEEPING
        ]
        chosen = []
        for title, now in zip(("Metric across", "Metric up"), self._axes or (None, None), strict=True):
            offered = {name: named(name) for name in [*user_metrics(snapshot), *shown]}
            current = {now.name: now} if now else {}
            offered = current | offered | current
            choices = [Choice(name, name, "shown" if one is now else "") for name, one in offered.items()]
            if not (name := await screen.ask(Chooser(title, choices))):
                return
            chosen.append(offered[name])
            if self._mode_of(offered[name]) is None:
                ways = [Choice("max", "higher"), Choice("min", "lower"), Choice("", "neither", "no front")]
                if way := await screen.ask(Chooser(f"Which {offered[name].label} is better?", ways)):
                    self._modes_given[name] = "max" if way == "max" else "min"
        self._chosen = chosen[0], chosen[1]
        self.update()

    def update(self) -> None:
        self.table.empty = "No trial has reported both metrics."
        if (axes := self._axes) is None:
            self.table.show([], [])
            return
        (x_label, y_label), name, modes = axis_labels(*axes), self.trial_name, self._modes(axes)
        points = plotted(tuple(self.session.view.trials), *axes, modes)
        columns: list[Column[Plotted]] = [
            Column("trial", "trial", lambda point: name(point.trial), priority=ESSENTIAL, keeps_end=True),
            Column("y", y_label, lambda point: point.y, numeric=True, priority=ESSENTIAL),
            Column("x", x_label, lambda point: point.x, numeric=True, priority=ESSENTIAL),
        ]
        self.table.show(columns, points)
        fit_list(self.table, self._chart, share=0.5)
        on_front = sum(point.on_front for point in points)
        counted = f"◆ {on_front} of {len(points)} on the front"
        set_titles(self.table, counted if all(modes) else text.plural(len(points), "trial"))
        self._show_points()
        if all(modes):
            self.say("No trial beats one on the Pareto front on both metrics.")
        else:
            unclear = y_label if modes[0] else x_label
            self.say(
                f"A Pareto front needs to know which {unclear} is better. {key_for('columns')} sets that."
            )

    def exportable(self) -> tuple[list[str], list[list[object]]]:
        header, rows = super().exportable()
        return [*header, "front"], [[*row, p.on_front] for row, p in zip(rows, self.table.items, strict=True)]

    @property
    def _axes(self) -> tuple[Metric, Metric] | None:
        return self._chosen or default_axes(self.session)

    def _mode_of(self, metric: Metric) -> Mode | None:
        known = self.session.direction_of(metric.name) or self._modes_given.get(metric.name)
        return known or ("min" if metric.name in _COSTS else None)

    def _modes(self, axes: tuple[Metric, Metric]) -> tuple[Mode | None, Mode | None]:
        return self._mode_of(axes[0]), self._mode_of(axes[1])

    def _signs(self, point: Plotted) -> list[Cell]:
        return [self.mark_sign([point.trial]), Cell("◆" if point.on_front else " ", "accent")]

    def _show_points(self) -> None:
        if (axes := self._axes) is not None:
            modes = self._modes(axes)
            across, up = (
                label + _ARROWS[mode] for label, mode in zip(axis_labels(*axes), modes, strict=True)
            )
            spec = tradeoff(self.session.view.trials, *axes, modes, next(iter(self.trials), None))
            self.show_chart(self._chart, f"{up} against {across}", spec, axes)
