"""The view of several experiments: each one's best config, what changed in it, and whether that helped."""

from collections.abc import Sequence
from operator import itemgetter

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.compare.budget import shared_axis
from rltui.model import Trial, text
from rltui.tui.tabs.base import SHORT, ChartTab, Exportable
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.groups import trials_in
from rltui.tui.tabs.compare.view import CompareView
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles, wrap
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.spec import ChartSpec, Curve
from rltui.views.panels.changes import ExperimentBest, Revision, attempt_columns
from rltui.views.panels.comparison import COLOUR_SLOTS, basis_of, group_curve
from rltui.views.tables.layout import ESSENTIAL, Column, natural_widths, table_lines

_PANE_FRAME = 5
_NARROWEST = 24


class ExperimentsView(CompareView):
    ACTIONS = "choose budget mark axis smoother log_scale save metric zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[ExperimentBest](
            lambda attempt: attempt.name, classes="pane above", auto_height=True
        )
        self.table.on_move = self._show_revision
        self.table.signs = lambda attempt: [self.mark_sign(trials_in(attempt.best))]
        self._changes = Lines(classes="pane")
        self._chart = ChartPane()
        self._row = Widget(self._changes, self._chart, classes="row")

    def compose(self) -> ComposeResult:
        yield from (self.table, self._row, self.notes)

    @property
    def trials(self) -> Sequence[Trial]:
        return trials_in(self.table.item.best) if self.table.item else ()

    def exportable(self) -> Exportable:
        return ([], []) if self.comparer.outdated else super().exportable()

    def update(self) -> None:
        steps, tab = self.comparer.revisions, self.tab
        self._row.display = bool(steps)
        if not steps:
            too_few = "Fewer than two experiments have trials to compare."
            self.table.empty = too_few if self.comparer.found else self.comparer.why_none
            self.table.show([], [])
            self.say()
            return
        attempts, ranking = [steps[0].old, *(step.new for step in steps)], steps[0].ranking
        charted = dict(zip((attempt.name for attempt in reversed(attempts)), COLOUR_SLOTS, strict=False))
        self.table.show(attempt_columns(attempts, charted), attempts)
        if not self.table.follows_an_item:
            self.table.follow(attempts[-1].name)
        set_titles(self.table, self.title_or_outdated(f"Oldest first · {basis_of(ranking, steps[0].budget)}"))

        def make() -> ChartSpec:
            axis = shared_axis([trial for attempt in attempts for trial in attempt.trials], tab.axis)
            shown = (attempt for attempt in attempts if attempt.name in charted)
            # One without values keeps its place, so that the letters stay those of the table.
            curves = (
                group_curve(one.best, one.name, charted[one.name], ranking, axis)
                or Curve(one.name, (), (), charted[one.name])
                for one in shown
            )
            return tab.styled(ChartSpec(tuple(curves)))

        label = text.printable(ranking.metric.label) if ranking.metric else ""
        set_titles(self._chart, f"{label} of each best config", tab.chart_options)
        self._chart.show(make, (steps, tab.chart_options), tab.axis)
        self._show_revision()

    def _show_revision(self) -> None:
        steps, palette = self.comparer.revisions, self.tab.palette
        if not steps:
            return
        step = next((step for step in steps if step.new is self.table.item), steps[0])
        columns = [
            Column[tuple[str, str, str]](str(at), title, itemgetter(at), priority=ESSENTIAL, widest=40)
            for at, title in enumerate(("setting", step.old.name, step.new.name))
        ]
        rows = step.rows
        needed = sum(natural_widths(columns, rows)) + 4 + _PANE_FRAME
        # A short screen has no room for the chart below the changes, so there it goes beside them.
        styles, (across, down) = self._changes.styles, self.app.size
        self._row.styles.layout = "horizontal" if down < SHORT else "vertical"
        styles.width = min(max(needed, _NARROWEST), across // 2) if down < SHORT else "1fr"
        styles.height = "1fr" if down < SHORT else min(max(len(s.settings) for s in steps) + 3, down // 3)
        set_titles(self._changes, "What changed")
        self._changes.show(
            lambda width, _: (
                self._as_list(step, width)
                if not rows or width + _PANE_FRAME < needed
                else table_lines(columns, rows, width, palette)
            )
        )
        self.show_notes(
            step.title, lambda width: self.prose([step.outcome, step.caveat, step.verdict], width)
        )

    def _as_list(self, step: Revision, width: int) -> list[Text]:
        """Return the changes with their values wrapped, for a pane that is too narrow for a table."""
        lines = []
        for name, old, new in step.rows:
            line = Text.assemble((name, "bold"), f" {old} → {new}")
            both = f"{old} → {new}"
            parts = wrap(self, both if len(both) + 2 <= width else f"{old}\n→ {new}", max(width - 2, 1))
            wrapped = [Text.assemble((name, "bold")), *(Text("  ") + part for part in parts)]
            lines += [line] if line.cell_len <= width else wrapped
        return lines or wrap(self, step.no_change, width)
