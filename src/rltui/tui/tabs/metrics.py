"""Tab 3: every metric and config key of one trial, and its error text."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest

from rich.cells import chop_cells
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.metric import Metric, named
from rltui.analysis.ranking.parameters import setting_of
from rltui.model import Trial, metrics, text
from rltui.tui.actions import bindings, footer, key_for
from rltui.tui.dialogs.chooser import matching
from rltui.tui.flows import tables
from rltui.tui.state.session import Session, toggled
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.board import board_metrics, metric_called
from rltui.views.chart.sweep import setting_chart
from rltui.views.tables.keys import Key, fold_key, key_columns, listed_keys
from rltui.views.tables.layout import Cell

_VALUES_LISTED = 12
_MOST_PINS, _COLUMNS_PER_PIN = 3, 58
_MOST_FILLERS, _FILLER_HEIGHT = 3, 10
_TABLE_FRAME = 3  # The border and the header.
_ABOUT_THE_FOLD = """Ray's timers, counters and other metrics,
and the settings that were not swept.

{choose} lists them. {search} searches them too."""


class MetricsTab(ChartTab):
    BINDINGS = bindings("columns")

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[Key] = RowTable(lambda key: key[:2], id="keys")
        self.table.on_move, self.table.signs = self._moved, self._signs
        self._chart = ChartPane(id="main")
        self._text = Lines(id="content", classes="pane")
        self._pins = [ChartPane() for _ in range(_MOST_PINS)]
        self._pin_row = Widget(*self._pins, id="pins")
        self._fillers = [ChartPane() for _ in range(_MOST_FILLERS)]
        self._search = ""
        self._unfolded = False
        self._shown: tuple[str, ...] | None = None

    def compose(self) -> ComposeResult:
        listed = Widget(self.table, *self._fillers, id="listed")
        yield Widget(listed, Widget(self._chart, self._text, self._pin_row, id="beside"), classes="row")

    @property
    def footer(self) -> Mapping[str, str]:
        key = self.table.item
        pinned = key is not None and key.name in self.session.settings.charted
        choose = ("fold" if self._unfolded else "unfold") if key and key.kind == "fold" else "other trial"
        labels = {"down": "next", "filter": "search", "mark": "unpin" if pinned else "pin", "choose": choose}
        actions = "down mark filter choose columns axis log_scale smoother zoom_in enlarge back"
        return footer(actions, columns="add column", **labels)

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        session, trial = self.session, self.session.trial
        metric, pinned = session.view.table.ranking.metric, session.settings.charted
        usual, folded = listed_keys(trial, session.snapshot, metric, pinned) if trial else ([], [])
        if self._search:
            found = matching([*usual, *folded], self._search, lambda key: f"{key.full_name} {key.label}")
        else:
            fold = [fold_key(len(folded), is_open=self._unfolded)] if folded else []
            found = [*usual, *fold, *(folded if self._unfolded else ())]
        nothing = f"Nothing matches. Press {key_for('filter')} to search again."
        self.table.empty = nothing if trial else "There is no trial yet."
        self.table.show(key_columns(trial) if trial else [], found)
        title = f"Trial {session.view.table.name(trial)}" if trial else ""
        if self._search:
            title += f" · {len(found)} of {len(usual) + len(folded)} match {text.printable(self._search)}"
        set_titles(self.table, title)
        self._show_key()
        self._show_pins()
        self._fill_under_list(len(usual) + 1)

    async def action_filter(self) -> None:
        await self.run_flow(tables.search, "Search metrics and config", self._search, self._find)

    async def action_choose(self) -> None:
        if (key := self.table.item) is not None and key.kind == "fold":
            self._unfolded = not self._unfolded
            self.session.changed()
        else:
            await self.run_flow(tables.choose_trial, self.session)

    def action_mark(self) -> None:
        if (key := self.table.item) is not None and key.kind == "metric":
            self.table.follow(key[:2])
            self.session.remember(charted=toggled(self.session.settings.charted, key.name))
        elif key is not None and key.kind == "config":
            self.notify(f"Only a metric can be pinned. {key_for('columns')} makes this setting a column.")

    def action_unmark(self) -> None:
        self.session.remember(charted=())

    def action_columns(self) -> None:
        if (key := self.table.item) is not None and key.kind in ("metric", "config"):
            added = self.session.settings.added_columns
            self.session.remember(added_columns=tuple(dict.fromkeys([*added, key.full_name])))
            self.notify(f"{key.label} is now a column of the trial table.")

    def back(self) -> bool:
        if super().back():
            return True
        searched = bool(self._search)
        self._find("")
        return searched

    def _find(self, search: str) -> None:
        if search != self._search:
            self._search = search
            self.table.follow(None)
            self.update()

    def _signs(self, key: Key) -> list[Cell]:
        pinned = key.kind == "metric" and key.name in self.session.settings.charted
        return [Cell("●" if pinned else " ", "accent")]

    def _moved(self) -> None:
        self._show_key()
        self.session.on_progress()  # the footer depends on the row

    def _show_pins(self) -> None:
        """Chart the metrics that were pinned last, as many as fit."""
        known = self.session.snapshot.metric_names
        names = [name for name in self.session.settings.charted if name in known]
        most = 1 if self.is_narrow else min(self.size.width // _COLUMNS_PER_PIN, _MOST_PINS)
        self._pin_row.display = bool(names)
        self._show_small(self._pins, [metric_called(name, known) for name in names[-max(most, 1) :]])

    def _fill_under_list(self, rows: int) -> None:
        """Chart the run's other metrics in the room that a short list leaves."""
        session, height = self.session, rows + _TABLE_FRAME
        spare = 0 if self.is_narrow or self._unfolded else max(self.size.height - height, 0)
        listed = board_metrics(session.snapshot, session.view.table.ranking.metric, ())[1:]
        timed = [
            named(name) for name in [metrics.TIME_THIS_ITERATION] if name in session.snapshot.metric_names
        ]
        unpinned = [metric for metric in listed or timed if metric.name not in session.settings.charted]
        others = unpinned[: spare // _FILLER_HEIGHT]
        self.table.styles.height = height if others else "1fr"
        self._show_small(self._fillers, others)

    def _show_small(self, panes: Sequence[ChartPane], charted: Sequence[Metric]) -> None:
        for pane, metric in zip_longest(panes, charted[: len(panes)]):
            pane.display = metric is not None
            if pane.display:
                self.chart_trials(pane, metric, self.session.trial, small=True)

    def _show_key(self) -> None:
        key, trial = self.table.item, self.session.trial
        charted = key is not None and trial is not None and self._show_chart(key, trial)
        self._chart.display, self._text.display = charted, not charted
        if charted:
            return
        set_titles(self._text, text.printable(key.name) if key else "")
        content = self._content(key, trial) if key and trial else ""
        if key is not None and self._shown != key[:2]:
            self._shown = key[:2]
            self._text.move(-len(self._text.lines))
            # The exception in a traceback is at the end.
            self._text.follows_end = key.kind == "error"
        self._text.show(lambda width, _: _wrapped(content, width))

    def _show_chart(self, key: Key, trial: Trial) -> bool:
        if key.kind == "metric":
            self.chart_trials(self._chart, metric_called(key.name, self.session.snapshot.metric_names), trial)
            return True
        if key.kind != "config":
            return False
        view = self.session.view
        spec = setting_chart(key.name, view.table.ranking.metric, view.ranked_trials, trial)
        if spec is not None:
            set_titles(self._chart, f"every trial, by {text.printable(key.name)}")
            self._chart.show(lambda: spec, (key.name, view, trial), key.name)
        return spec is not None

    def _content(self, key: Key, trial: Trial) -> str:
        if key.kind == "fold":
            return _ABOUT_THE_FOLD.format(choose=key_for("choose"), search=key_for("filter"))
        if key.kind == "error":
            return trial.error or ""
        return _setting_and_its_spread(key, self.session.view.trials)


def _setting_and_its_spread(key: Key, trials: Sequence[Trial]) -> str:
    shown = key.content if isinstance(key.content, str) else json.dumps(key.content, indent=2, default=str)
    counts = Counter(text.setting(setting_of(trial, key.name)) for trial in trials)
    listed = [f"{text.plural(n, 'trial'):>11}  {value}" for value, n in counts.most_common(_VALUES_LISTED)]
    return "\n".join([shown, "", *(listed if len(counts) > 1 else ["It is the same in every trial."])])


@lru_cache(maxsize=4)
def _wrapped(content: str, width: int) -> list[Text]:
    lines = text.printable_lines(content.rstrip()).split("\n")
    return [Text(part) for line in lines for part in chop_cells(line, width) or [""]]
