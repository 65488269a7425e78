"""Tab 3: every metric and config key of one trial, and its error text."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from rich.cells import chop_cells
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.parameters import has_setting, setting_of, short_names
from rltui.model import Trial, flattened, metrics, text
from rltui.tui.actions import bindings, footer
from rltui.tui.dialogs.chooser import matching
from rltui.tui.flows import tables
from rltui.tui.state.session import Session, toggled
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.curves import Point, parameter_chart
from rltui.views.glyphs import sparkline
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

_VALUES_LISTED = 12


class Key(NamedTuple):
    kind: Literal["error", "metric", "config"]
    name: str
    content: Any = None
    """A setting's value."""

    @property
    def full_name(self) -> str:
        """The name as it is written in a column or a search."""
        return f"config/{self.name}" if self.kind == "config" else self.name


class MetricsTab(ChartTab):
    BINDINGS = bindings("columns")

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[Key] = RowTable(lambda key: key[:2], id="keys")
        self.table.on_move, self.table.signs = self._moved, self._signs
        self._chart = ChartPane()
        self._text = Lines(classes="pane")
        self._search = ""
        self._shown: tuple[str, ...] | None = None

    def compose(self) -> ComposeResult:
        yield Widget(self.table, self._chart, self._text, classes="row")

    @property
    def footer(self) -> Mapping[str, str]:
        labels = {"filter": "search", "mark": "add to grid", "columns": "add column", "choose": "other trial"}
        return footer("filter mark columns choose axis log_scale smoother zoom_in enlarge back", **labels)

    def update(self) -> None:
        trial = self.session.trial
        keys = self._keys(trial) if trial else []
        found = matching(keys, self._search, lambda key: key.full_name)
        self.table.empty = "Nothing matches. Press / to search again." if keys else "There is no trial yet."
        self.table.show(_columns(trial) if trial else [], found)
        title = f"Trial {self.session.view.table.name(trial)}" if trial else ""
        if self._search:
            title += f" · {len(found)} of {len(keys)} match {text.printable(self._search)}"
        set_titles(self.table, title)
        self._moved()

    async def action_filter(self) -> None:
        await self.run_flow(tables.search, "Search metrics and config", self._search, self._find)

    async def action_choose(self) -> None:
        await self.run_flow(tables.choose_trial, self.session)

    def action_mark(self) -> None:
        if (key := self.table.item) is not None and key.kind == "metric":
            self.session.remember(charted=toggled(self.session.settings.charted, key.name))

    def action_unmark(self) -> None:
        self.session.remember(charted=())

    def action_columns(self) -> None:
        if (key := self.table.item) is not None and key.kind in ("metric", "config"):
            added = self.session.settings.added_columns
            self.session.remember(added_columns=tuple(dict.fromkeys([*added, key.full_name])))
            self.notify(f"{key.full_name} is now a column of the trial table.")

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

    def _keys(self, trial: Trial) -> list[Key]:
        metric = self.session.view.table.ranking.metric
        names = metrics.by_interest(trial.history.names)
        names.sort(key=lambda name: metric is None or name != metric.name)
        settings = sorted(flattened(trial.config), key=itemgetter(0))
        return [
            *([Key("error", "error.txt")] if trial.error else []),
            *(Key("metric", name) for name in names),
            *(Key("config", name, value) for name, value in settings),
        ]

    def _signs(self, key: Key) -> list[Cell]:
        charted = key.kind == "metric" and key.name in self.session.settings.charted
        return [Cell("●" if charted else " ", "accent")]

    def _moved(self) -> None:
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
            self._text.follows_end = key.kind != "config"
        self._text.show(lambda width, _: _wrapped(content, width))

    def _show_chart(self, key: Key, trial: Trial) -> bool:
        if key.kind == "metric":
            self.chart_trials(self._chart, named(key.name), trial)
            set_titles(self._chart, text.printable(key.name), self.chart_options)
            return True
        if key.kind != "config":
            return False

        view = self.session.view
        points = [
            Point(setting_of(entry.trial, key.name), entry.value, entry.trial.stopped_early)
            for entry in view.ranked_trials
            if entry.value is not None and math.isfinite(entry.value) and has_setting(entry.trial, key.name)
        ]
        spec = parameter_chart(short_names([key.name])[key.name], points, view.table.ranking.metric)
        if spec is not None:
            set_titles(self._chart, f"every trial, by {text.printable(key.name)}")
            self._chart.show(lambda: spec, (key.name, view), key.name)
        return spec is not None

    def _content(self, key: Key, trial: Trial) -> str:
        if key.kind == "error":
            return trial.error or ""
        return _setting_and_its_spread(key, self.session.view.trials)


def _setting_and_its_spread(key: Key, trials: Sequence[Trial]) -> str:
    shown = key.content if isinstance(key.content, str) else json.dumps(key.content, indent=2, default=str)
    counts = Counter(text.setting(setting_of(trial, key.name)) for trial in trials)
    listed = [f"{text.plural(n, 'trial'):>11}  {value}" for value, n in counts.most_common(_VALUES_LISTED)]
    return "\n".join([shown, "", *(listed if len(counts) > 1 else ["It is the same in every trial."])])


def _columns(trial: Trial) -> list[Column[Key]]:
    def value(key: Key) -> Any:
        if key.kind != "metric":
            return key.content if key.kind == "config" else None
        metric = named(key.name)
        return metric.of(metric.newest(trial.history))

    def cell(key: Key) -> Cell:
        if key.kind == "error":
            return Cell(key.kind, "bad")
        found = value(key)
        return Cell(text.MISSING if found is None and key.kind == "metric" else text.setting(found))

    def since(key: Key) -> int | None:
        row = named(key.name).newest(trial.history) if key.kind == "metric" else None
        return row.iteration if row else None

    def note(key: Key) -> Cell:
        if key.kind != "metric":
            return Cell("config" if key.kind == "config" else "", "muted")
        if (iteration := since(key)) not in (None, trial.iteration):
            return Cell(f"at {iteration}", "muted")
        return Cell(sparkline(named(key.name).series(trial.history).values, 8), "accent")

    return [
        Column("name", "name", lambda k: k.name, priority=ESSENTIAL, widest=200, keeps_end=True, fills=True),
        Column("value", "value", value, cell, numeric=True, priority=ESSENTIAL, widest=11),
        Column("trend", "", since, note, priority=0 if not len(trial.history) else 50),
    ]


@lru_cache(maxsize=4)
def _wrapped(content: str, width: int) -> list[Text]:
    lines = text.printable_lines(content.rstrip()).split("\n")
    return [Text(part) for line in lines for part in chop_cells(line, width) or [""]]
