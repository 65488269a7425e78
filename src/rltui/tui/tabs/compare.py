"""Tab 4: seeds as one row and one curve, which parameters matter, and marked trials side by side."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.compare.seeds import SeedGroup
from rltui.analysis.ranking.metric import Metric, family, named
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Trial, metrics, text
from rltui.tui.actions import bindings, footer
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.messages import ShowTab
from rltui.tui.state.session import Session, toggled
from rltui.tui.tabs.base import SHORT, ChartTab, Exportable
from rltui.tui.widgets.background import Job
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.errors import as_error
from rltui.tui.widgets.lines import Lines, set_titles, wrap
from rltui.tui.widgets.table import RowTable
from rltui.views.chart.spec import ChartSpec
from rltui.views.panels import comparison
from rltui.views.panels.comparison import Comparison
from rltui.views.tables.comparison import group_columns, importance_bars
from rltui.views.tables.configs import Rows, config_diff, schedule, schedule_charts
from rltui.views.tables.layout import Cell, Column, fit, natural_widths, table_lines

VIEWS = ("seeds", "parameters", "side by side")
_DISABLED_ACTIONS = {
    "seeds": (),
    "parameters": ("mark", "choose", "sort", "reverse", "axis", "smoother", "rougher", "raw"),
    "side by side": ("mark", "choose", "sort", "reverse"),
}
_GRID_LIMIT = 6
_MOST_SCHEDULE_CHARTS = 2
_MOST_SCHEDULE_TABLES = 3
_CHART_HEIGHT = 15
_USUAL_ENDINGS = ("policy_loss", "vf_loss", "qf_loss", "entropy")
_NOT_WORTH_A_CHART = metrics.BOOKKEEPING.union(metrics.ENV_STEPS)
_LIVE_PAUSE = 1.0  # Seconds between two comparisons of a live experiment.
_OUTDATED = "Out of date: comparing again…"
_NO_TRIALS = "There is no trial to compare."
_SAME_CONFIGS = "Their configs are the same."
_HOW_TO_MARK = "Mark trials with Space in Trials to overlay them and see how they differ."


class CompareTab(ChartTab):
    BINDINGS = bindings("view columns")

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.view = "side by side" if len(session.marked) > 1 else VIEWS[0]
        self.table = RowTable[SeedGroup](lambda group: min(_keys(group)), id="groups", auto_height=True)
        self.table.on_move, self.table.signs = self.update, self._signs
        self._notes = Lines(id="diff", classes="pane", auto_height=True)
        self._charts = [ChartPane() for _ in range(_GRID_LIMIT)]
        self._grid = Widget(*self._charts, id="grid")
        self._comparison: Comparison | None = None
        self._asked: object = None
        self._compared_for: object = None
        self._failure = ""
        self._comparer = Job(self, "comparing the trials", self._compare)

    def compose(self) -> ComposeResult:
        yield from (self.table, self._grid, self._notes)

    @property
    def footer(self) -> Mapping[str, str]:
        actions = "view mark columns axis smoother log_scale save metric zoom_in left enlarge"
        columns = "charts" if self.view == "side by side" else "group"
        labels = footer(actions, view=self._next_view, columns=columns)
        return {action: label for action, label in labels.items() if self.check_action(action, ())}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable the keys that would change nothing in the current view."""
        return action not in _DISABLED_ACTIONS[self.view]

    @property
    def _next_view(self) -> str:
        return VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]

    @property
    def first_pane(self) -> Widget:
        return self.table if self.view == "seeds" else self._notes

    @property
    def trial(self) -> Trial | None:
        group = self.table.item if self.view == "seeds" else None
        return self.session.view.by_key.get(_keys(group)[0]) if group and len(group.seeds) == 1 else None

    async def action_choose(self) -> None:
        if (group := self.table.item) is not None:
            keys = _keys(group)
            ranked = (entry.trial.key for entry in self.session.view.ranked_trials)
            self.session.trial_key = next((key for key in ranked if key in keys), keys[0])
            await ShowTab("trials").send_from(self)

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        self.table.display = self.view == "seeds"
        if self.view == "side by side":
            self._show_side_by_side()
            return
        if not self.session.view.table.ranking.decided:
            self._comparison = self._asked = None
        elif self._is_due:
            self._comparer.request()
        if (found := self._comparison) is None:
            self.table.empty = why = self._why_no_comparison()
            self._use_charts(0)
            self._show_notes("", partial(self._prose, [] if self.view == "seeds" else [why]))
        elif self.view == "seeds":
            self._show_seeds(found)
        else:
            self._show_parameters(found)

    def exportable(self) -> Exportable:
        if self.view == "side by side":
            trials = self._side_by_side
            return config_diff(trials) if len(trials) != 1 else schedule(trials[0])
        if self._outdated:
            return [], []
        if self.view == "parameters":
            shares = self._comparison.importance.shares if self._comparison else {}
            return ["parameter", "importance"], list(shares.items())
        return super().exportable()

    async def action_view(self) -> None:
        self.view = self._next_view
        await ShowTab("compare").send_from(self)

    def action_mark(self) -> None:
        if (row := self.table.item) is not None:
            trials = [seed.trial for seed in row.seeds]
            for trial in [t for t in trials if self.session.colour(t) is None] or trials:
                self.session.toggle_mark(trial)

    async def action_columns(self) -> None:
        await self.run_flow(self._toggle_chart_or_grouping)

    async def _toggle_chart_or_grouping(self, screen: BaseScreen) -> None:
        snapshot, settings = self.session.snapshot, self.session.settings
        if self.view == "side by side":
            title, field = "Add or drop a chart", "charted"
            chosen = tuple(metric.name for metric in self._grid_metrics())
            names = metrics.by_interest(snapshot.metric_names)
        else:
            title, field = "Group by (none: by all but the seed)", "group_by"
            chosen, names = settings.group_by, snapshot.param_names
        choices = [Choice(n, f"{'−' if n in chosen else '+'} {n}") for n in dict.fromkeys([*chosen, *names])]
        if name := await screen.ask(Chooser(title, choices)):
            self.session.remember(**{field: toggled(chosen, name)[-_GRID_LIMIT:]})

    def _signs(self, group: SeedGroup) -> list[Cell]:
        marked = set(_keys(group)) <= set(self.session.settings.marks)
        return [Cell("●" if marked else " ", "accent")]

    def _why_no_comparison(self) -> str:
        session = self.session
        if session.loading is not None or session.view.table.ranking.decided:
            return self._failure or "Comparing…"
        if not any(len(trial.history) for trial in session.snapshot.trials):
            return "No trial has reported a result yet."
        return "Nothing ranks the trials yet. Press m to choose a metric and a mode."

    @property
    def _choices(self) -> tuple[str, Ranking, list[str]]:
        """The filter, the ranking and what to group by."""
        session = self.session
        group_by = [name for name in session.settings.group_by if name in session.snapshot.param_names]
        return session.filter, session.view.table.ranking, group_by

    @property
    def _outdated(self) -> bool:
        """Whether the comparison on screen was made for an earlier filter, ranking or grouping."""
        return self._compared_for != self._choices

    @property
    def _inputs(self) -> tuple[object, ...]:
        return list(self.session.view.trials), self.axis, self._choices

    @property
    def _is_due(self) -> bool:
        ready = self.session.loading is None and self.session.view.table.ranking.decided
        return ready and self.display and self._asked != self._inputs

    async def _compare(self) -> float:
        if not self._is_due:
            return 0
        self._asked, choices, trials = self._inputs, self._choices, self.session.view.trials
        _, ranking, group_by = choices
        try:
            self._comparison = await asyncio.to_thread(
                comparison.compare, trials, ranking, group_by=group_by, axis=self.axis
            )
        except Exception as error:
            self._comparison = None
            self._failure = text.printable(str(as_error(error, "comparing the trials")))
        else:
            self._compared_for, self._failure = choices, ""
        self.update()
        return _LIVE_PAUSE if self.session.snapshot.live else 0

    def _show_seeds(self, found: Comparison) -> None:
        columns, rows = group_columns(found), found.groups
        self.table.empty = _NO_TRIALS
        self.table.show(columns, rows)
        counted = f"{text.plural(len(rows), 'group')} · {found.basis}"
        set_titles(self.table, _OUTDATED if self._outdated else counted)
        self._use_charts(1)
        banded = any(curve.band for curve in found.curves.curves)
        title = "interquartile mean, between the lowest and highest seed" if banded else ""
        at = next((at for at, group in enumerate(rows) if group is self.table.item), 0)
        # Many overlapping bands are unreadable, so only the top two groups and the cursor's keep theirs.
        kept = {*found.colours[:2], *found.colours[at : at + 1]}

        def make() -> ChartSpec:
            curves = (c if c.colour in kept else replace(c, band=None) for c in found.curves.curves)
            return self.styled(replace(found.curves, curves=tuple(curves)))

        set_titles(self._charts[0], title, self.chart_options)
        self._charts[0].show(make, (found, kept, self.chart_options), (self.view, self.axis))
        self._show_notes("", lambda width: self._prose([found.verdict, *found.warnings], width))

    def _show_parameters(self, found: Comparison) -> None:
        # More than one row of charts would leave a short screen no room for their axes.
        most = 2 if self.app.size.height < SHORT else _GRID_LIMIT
        specs = list(found.parameter_charts.items())[:most]
        self._use_charts(len(specs))
        log_y = self.session.settings.log_scale
        for pane, (name, spec) in zip(self._charts, specs, strict=False):
            self._show_spec(pane, text.printable(name), replace(spec, log_y=log_y))
        notes = found.warnings
        if not notes and not found.importance.shares:
            notes = ["No parameter varies between these trials." if found.groups else _NO_TRIALS]
        self._show_notes(
            _OUTDATED if self._outdated else "Which parameters matter",
            lambda width: [*importance_bars(found, width, self.palette), *self._prose(notes, width)],
        )

    @property
    def _beside_the_marked(self) -> Trial | None:
        """The trial under the cursor, which is shown too while fewer than two are marked."""
        return self.session.trial if len(self.session.marked) < 2 else None

    @property
    def _side_by_side(self) -> list[Trial]:
        first = self._beside_the_marked
        return list(dict.fromkeys([*([first] if first else []), *self.session.marked]))

    def _show_side_by_side(self) -> None:
        session, trials, first = self.session, self._side_by_side, self._beside_the_marked
        schedules = list(schedule_charts(first, self.axis).items())[:_MOST_SCHEDULE_CHARTS] if first else []
        charted = self._grid_metrics()[: _GRID_LIMIT - len(schedules)]
        self._use_charts(len(charted) + len(schedules))
        for pane, metric in zip(self._charts, charted, strict=False):
            self.chart_trials(pane, metric, first)
        if len(trials) > 1 and len(charted) > 2 and self.app.size.height < SHORT:
            # Charts this small have no room for a legend.
            names = zip("abcdefgh", map(session.view.table.name, trials), strict=False)
            set_titles(self._charts[0], charted[0].label, "  ".join(f"{key} {name}" for key, name in names))
        for pane, (name, spec) in zip(self._charts[len(charted) :], schedules, strict=False):
            self._show_spec(pane, f"{text.printable(name)} under PBT", spec)
        self._show_notes("Config differences" if len(trials) > 1 else "", partial(self._differences, trials))

    def _differences(self, trials: Sequence[Trial], width: int) -> list[Text]:
        lines = []
        if len(trials) > 1:
            lines = self._rows(config_diff(trials), width) or self._prose([_SAME_CONFIGS], width)
        for trial in trials[:_MOST_SCHEDULE_TABLES]:
            if stages := self._rows(schedule(trial), width):
                title = Text(f"PBT schedule of {self.session.view.table.name(trial)}", self.palette.accent)
                lines += [title, *stages]
        return lines or self._prose([_HOW_TO_MARK], width)

    def _rows(self, table: Rows, width: int) -> list[Text]:
        header, rows = table
        columns = [
            Column[list[str]](str(at), title, itemgetter(at), priority=-at, widest=40)
            for at, title in enumerate(header)
        ]
        if not rows:
            return []
        hidden = len(columns) - len(fit(columns, natural_widths(columns, rows), width))
        note = f"{text.plural(hidden, 'more column')} would not fit; W saves them all."
        lines = table_lines(columns, rows, width, self.palette)
        return [Text(note, self.palette.muted), *lines] if hidden else lines

    def _grid_metrics(self) -> list[Metric]:
        known, ranked = self.session.snapshot.metric_names, self.session.view.table.ranking.metric
        if chosen := [named(name) for name in self.session.settings.charted if name in known]:
            return chosen
        usual = [ranked, family(metrics.EVAL_RETURN, known)]
        losses = [name for ending in _USUAL_ENDINGS for name in known if name.endswith(f"/{ending}")]
        own = [name for name in metrics.by_interest(known) if name not in _NOT_WORTH_A_CHART]
        usual += [*map(named, losses), family(metrics.LENGTH, known), *map(named, () if losses else own)]
        rows = min(max(self.app.size.height // _CHART_HEIGHT, 1), 3)
        return list({metric.name: metric for metric in usual if metric}.values())[: 2 * rows]

    def _use_charts(self, count: int) -> None:
        across = min(count, 3 if self.app.size.width >= 130 and count not in (2, 4) else 2) or 1
        self._grid.styles.grid_size_columns = across
        self._grid.styles.grid_size_rows = math.ceil(count / across) or 1
        for at, pane in enumerate(self._charts):
            pane.display = at < count

    def _show_spec(self, pane: ChartPane, title: str, spec: ChartSpec) -> None:
        set_titles(pane, title)
        pane.show(lambda: spec, spec, (self.view, title, self.axis))

    def _show_notes(self, title: str, layout: Callable[[int], Sequence[Text]]) -> None:
        self._notes.display = bool(layout(80))
        set_titles(self._notes, title)
        self._notes.show(lambda width, _: layout(width))

    def _prose(self, sentences: Sequence[str], width: int) -> list[Text]:
        joined = " ".join(filter(None, sentences))
        return wrap(self, joined, width) if joined else []


def _keys(group: SeedGroup) -> list[str]:
    return [seed.trial.key for seed in group.seeds]
