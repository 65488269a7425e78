"""The view of a search's best value so far, beside the trials that each set a new best."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.widget import Widget

from rltui.model import Trial, text
from rltui.tui.tabs.base import ChartTab
from rltui.tui.tabs.compare.comparer import Comparer
from rltui.tui.tabs.compare.view import NO_TRIALS, CompareView, fit_list
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.search import Finish, best_so_far, finishes
from rltui.views.panels.comparison import basis_of
from rltui.views.tables.layout import ESSENTIAL, Column


class ProgressView(CompareView):
    ACTIONS = "choose mark log_scale save metric zoom_in left"

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__(tab, comparer)
        self.table = RowTable[Finish](lambda finish: finish.entry.trial.key)
        self.table.on_move = self._show_progress
        self.table.signs = lambda finish: [self.mark_sign([finish.entry.trial])]
        self._chart = ChartPane()

    def compose(self) -> ComposeResult:
        yield from (Widget(self.table, self._chart, classes="row"), self.notes)

    @property
    def trials(self) -> Sequence[Trial]:
        return [self.table.item.entry.trial] if self.table.item else ()

    def update(self) -> None:
        view = self.session.view
        ranking, name = view.table.ranking, self.trial_name
        found = finishes(tuple(view.ranked_trials), ranking)
        label = text.printable(ranking.metric.label) if ranking.metric else ""
        columns: list[Column[Finish]] = [
            Column("trial", "trial", lambda f: name(f.entry.trial), priority=ESSENTIAL, keeps_end=True),
            Column("after", "after", lambda f: f.seconds, numeric=True, shown=text.duration),
            Column("value", label, lambda f: f.entry.value, numeric=True, priority=ESSENTIAL, tone="bold"),
        ]
        records = [finish for finish in reversed(found) if finish.is_record]
        self.table.empty = NO_TRIALS if ranking.decided else self.comparer.why_none
        self.table.show(columns, records)
        fit_list(self.table, self._chart, share=0.45)
        set_titles(self.table, "Each new best")
        self._show_progress()
        self.say(_since_the_best(found, records[0]) if records else "")

    def _show_progress(self) -> None:
        view = self.session.view
        spec = best_so_far(view.ranked_trials, view.table.ranking, next(iter(self.trials), None))
        self.show_chart(self._chart, f"Best so far: {basis_of(view.table.ranking, None)}", spec, spec.x_label)


def _since_the_best(found: Sequence[Finish], best: Finish) -> str:
    place = found.index(best) + 1
    after = "" if best.seconds is None else f", {text.duration(best.seconds)} after the start"
    since = f"None of the {len(found) - place} since has beaten it." if len(found) - place > 1 else ""
    return f"The best came as result {place} of {len(found)}{after}. {since}".strip()
