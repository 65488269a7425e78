"""What the views of Compare share: a table, a pane of notes, and the hooks that the tab calls."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.widget import Widget

from rltui.model import Trial
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import toggled
from rltui.tui.tabs.base import ChartTab, Exportable
from rltui.tui.tabs.compare.comparer import OUTDATED, Comparer
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles, wrap
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.spec import ChartSpec
from rltui.views.panels.comparison import noun_for
from rltui.views.panels.group_labels import labeller_of
from rltui.views.tables.layout import GAP, Cell, exported, natural_widths

NO_TRIALS = "There is no trial to compare."
MOST_CHOSEN = 6
_MEASURED_ROWS = 60
_NARROWEST_LIST = 20
_LIST_FRAME = 5  # The columns that a list's border, cursor and scrollbar take, less its last gap.


class CompareView(Widget):
    DEFAULT_CSS = """
    CompareView { height: 1fr; }
    CompareView .above { max-height: 42%; min-height: 4; }
    CompareView .charts { layout: grid; width: 1fr; height: 1fr; }
    CompareView .notes { height: auto; max-height: 35%; }
    """

    ACTIONS: ClassVar[str]
    """The ids of the actions that change something here, in the footer's order."""

    table: RowTable[Any]

    def __init__(self, tab: ChartTab, comparer: Comparer) -> None:
        super().__init__()
        self.tab, self.session, self.comparer = tab, tab.session, comparer
        self.notes = Lines(classes="pane notes", auto_height=True)

    @property
    def labels(self) -> dict[str, str]:
        """The footer's labels that differ from the usual ones."""
        return {}

    @property
    def first_pane(self) -> Widget:
        return self.table

    @property
    def trials(self) -> Sequence[Trial]:
        """The trials that the cursor stands for."""
        return ()

    @property
    def trial_name(self) -> Callable[[Trial], str]:
        return labeller_of(self.session.snapshot)

    def update(self) -> None:
        raise NotImplementedError

    def exportable(self) -> Exportable:
        return exported(self.table.columns, self.table.items)

    async def choose_columns(self, screen: BaseScreen) -> None:
        """Ask what the view should show. By default, that is what to group the trials by."""
        noun = noun_for(self.session.snapshot.trials)
        title = f"Group by (none: by {'all but the seed' if noun == 'seed' else 'every parameter'})"
        chosen = self.session.settings.group_by
        if name := await screen.ask(toggle_chooser(title, chosen, self.session.groupings)):
            self.session.remember(group_by=toggled(chosen, name)[-MOST_CHOSEN:])

    def title_or_outdated(self, title: str) -> str:
        return OUTDATED if self.comparer.found and self.comparer.outdated else title

    def mark_sign(self, trials: Sequence[Trial]) -> Cell:
        marks = self.session.settings.marks
        return Cell("●" if all(trial.key in marks for trial in trials) else " ", "accent")

    def show_chart(
        self, pane: ChartPane, title: str, spec: ChartSpec, axis: Hashable = None, subtitle: str = ""
    ) -> None:
        """Show a chart, on a log scale if the user chose that. A new `axis` resets the zoom."""
        shown = replace(spec, log_y=spec.log_y != self.session.settings.log_scale)
        set_titles(pane, title, subtitle)
        pane.show(lambda: shown, shown, axis)

    def show_notes(self, title: str, layout: Callable[[int], Sequence[Text]]) -> None:
        self.notes.display = bool(layout(80))
        set_titles(self.notes, title)
        self.notes.show(lambda width, _: layout(width))

    def say(self, *sentences: str) -> None:
        self.show_notes("", lambda width: self.prose(sentences, width))

    def prose(self, sentences: Sequence[str], width: int) -> list[Text]:
        joined = " ".join(filter(None, sentences))
        return wrap(self, joined, width) if joined else []


def toggle_chooser(title: str, chosen: Sequence[str], names: Sequence[str]) -> Chooser:
    choices = [Choice(n, f"{'−' if n in chosen else '+'} {n}") for n in dict.fromkeys([*chosen, *names])]
    return Chooser(title, choices)


def arrange(grid: Widget, panes: Sequence[ChartPane], count: int, across: int) -> None:
    """Show the first `count` of a grid's panes, this many in a row."""
    grid.styles.grid_size_columns = across = max(min(across, count), 1)
    grid.styles.grid_size_rows = math.ceil(count / across) or 1
    for at, pane in enumerate(panes):
        pane.display = at < count
        pane.styles.column_span = 1 + (-count % across if at == count - 1 else 0)  # the last fills its row


def fit_list(table: RowTable[Any], beside: Widget, share: float = 0.4) -> None:
    """Make a list as wide as its columns need, up to a share of the screen. If empty, it takes all of it."""
    beside.display = bool(table.items)
    if not table.items:
        table.styles.width = "1fr"
        return
    widths = natural_widths(table.columns, table.items[:_MEASURED_ROWS])
    needed = sum(widths) + GAP * len(widths) + len(table.signs(table.items[0])) + _LIST_FRAME
    table.styles.width = min(max(needed, _NARROWEST_LIST), int(table.app.size.width * share))
