"""Tab 4: seeds as one row and one curve, which parameters matter, and marked trials side by side."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import itemgetter

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.analysis.compare.seeds import Group
from rltui.analysis.ranking.metric import Metric, family, named
from rltui.analysis.ranking.rank import Ranking
from rltui.model import metrics, text
from rltui.model.experiment import Trial
from rltui.tui.screens.chooser import Choice, Chooser
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import ChartTab, Exportable, Keys
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles, show_if
from rltui.tui.widgets.table import RowTable
from rltui.views.chart import ChartSpec
from rltui.views.panels.comparison import Comparison, compare
from rltui.views.tables.comparison import group_columns, importance_bars
from rltui.views.tables.configs import Rows, config_diff, schedule, schedule_charts
from rltui.views.tables.layout import Cell, Column, fit, natural_widths, table_lines

VIEWS = ("seeds", "parameters", "side by side")
_IDLE_ACTIONS = {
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
_REST_SECONDS = 1.0
"""Between two comparisons of a live experiment."""
_OUTDATED = "Out of date: comparing again…"
_NO_TRIALS = "There is no trial to compare."
_SAME_CONFIGS = "Their configs are the same."
_HOW_TO_MARK = "Mark trials with Space in Trials to overlay them and see how they differ."


class CompareTab(ChartTab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view = "side by side" if len(session.view.marked) > 1 else VIEWS[0]
        self.table: RowTable[Group] = RowTable(lambda group: min(_keys(group)), id="groups", snug=True)
        self.table.on_move, self.table.signs = self.update, self._signs
        self._notes = Lines(id="diff", classes="pane", snug=True)
        self._charts = [ChartPane() for _ in range(_GRID_LIMIT)]
        self._grid = Widget(*self._charts, id="grid")
        self._comparison: Comparison | None = None
        self._banded: tuple[Comparison, set[int | None], ChartSpec] | None = None
        """The last chart of few bands, after what it was made from."""
        self._asked: object = None
        self._compared_for: object = None
        self._working = False

    def compose(self) -> ComposeResult:
        yield from (self.table, self._grid, self._notes)

    @property
    def keys(self) -> Keys:
        following = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]
        return [
            ("view", following),
            "mark",
            ("columns", "charts" if self.view == "side by side" else "group"),
            *("axis", ("smoother", "smooth"), "log_scale", ("save", "save")),
            *("metric", "zoom_in", ("left", "cursor"), "enlarge"),
        ]

    @property
    def idle_actions(self) -> Collection[str]:
        return _IDLE_ACTIONS[self.view]

    @property
    def first_pane(self) -> Widget:
        return self.table if self.view == "seeds" else self._notes

    @property
    def trial(self) -> Trial | None:
        group = self.table.item if self.view == "seeds" else None
        return self.session.view.by_key.get(_keys(group)[0]) if group and len(group.seeds) == 1 else None

    async def do_choose(self) -> None:
        if (group := self.table.item) is not None:
            keys = _keys(group)
            ranked = (entry.trial.key for entry in self.session.view.ranked_trials)
            await self.main.go_to_trial(next((key for key in ranked if key in keys), keys[0]))

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        show_if(self.table, self.view == "seeds")
        if self.view == "side by side":
            self._show_side_by_side()
            return
        self._compare()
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

    def do_view(self) -> None:
        self.main.end_enlargement()
        self.view = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]
        self.main.redraw()
        self.main.set_focus(self.first_pane)

    def do_mark(self) -> None:
        if (row := self.table.item) is not None:
            trials = [seed.trial for seed in row.seeds]
            for trial in [t for t in trials if self.session.colour(t) is None] or trials:
                self.session.toggle_mark(trial)

    def do_unmark(self) -> None:
        self.session.remember(marks=())

    async def do_columns(self) -> None:
        snapshot, settings = self.session.snapshot, self.session.settings
        if self.view == "side by side":
            title, field = "Add or drop a chart", "charted"
            chosen = tuple(metric.name for metric in self._grid_metrics())
            names = metrics.by_interest(snapshot.metric_names)
        else:
            title, field = "Group by (none: by all but the seed)", "group_by"
            chosen, names = settings.group_by, snapshot.param_names

        def toggle(name: str) -> None:
            kept = tuple(other for other in chosen if other != name)
            self.session.remember(**{field: kept if name in chosen else (*chosen, name)[-_GRID_LIMIT:]})

        choices = [
            Choice(name, f"{'−' if name in chosen else '+'} {name}")
            for name in dict.fromkeys([*chosen, *names])
        ]
        await self.main.ask(Chooser(title, choices), toggle)

    def _signs(self, group: Group) -> list[Cell]:
        marked = set(_keys(group)) <= set(self.session.settings.marks)
        return [Cell("●" if marked else " ", "accent")]

    def _why_no_comparison(self) -> str:
        session = self.session
        if session.loading is not None or session.view.trial_ranking.decided:
            return "Comparing…"
        if not any(len(trial.history) for trial in session.snapshot.trials):
            return "No trial has reported a result yet."
        return "Nothing ranks the trials yet. Press m to choose a metric and a mode."

    @property
    def _choices(self) -> tuple[str, Ranking, list[str]]:
        """The filter, the ranking and what to group by."""
        session = self.session
        group_by = [name for name in session.settings.group_by if name in session.snapshot.param_names]
        return session.filter, session.view.trial_ranking, group_by

    @property
    def _outdated(self) -> bool:
        """Whether the comparison in sight answers an earlier question."""
        return self._compared_for != self._choices

    def _compare(self) -> None:
        session, choices = self.session, self._choices
        _, ranking, group_by = choices
        trials, axis = list(session.view.trials), self.axis
        asked = (trials, axis, choices)
        if not ranking.decided:
            self._comparison = self._asked = None
        if self._working or asked == self._asked or session.loading is not None or not ranking.decided:
            return
        self._asked, self._working = asked, True

        def done(found: Comparison) -> None:
            self._comparison, self._compared_for = found, choices
            self.set_timer(_REST_SECONDS if session.snapshot.live else 0.01, rested)
            self.update()

        def rested() -> None:
            self._working = False
            if self.display:
                self.update()

        self.main.in_background(lambda: compare(trials, ranking, group_by=group_by, axis=axis), done, rested)

    def _show_seeds(self, found: Comparison) -> None:
        columns, rows = group_columns(found), found.groups
        self.table.empty = _NO_TRIALS
        self.table.show(columns, rows)
        set_titles(
            self.table, _OUTDATED if self._outdated else f"{text.plural(len(rows), 'group')} · {found.basis}"
        )
        self._use_charts(1)
        banded = any(curve.band for curve in found.curves.curves)
        title = "interquartile mean, between the lowest and highest seed" if banded else ""
        self._show_spec(self._charts[0], title, self.styled(self._with_few_bands(found)), self.chart_options)
        self._show_notes("", lambda width: self._prose([found.verdict, *found.warnings], width))

    def _with_few_bands(self, found: Comparison) -> ChartSpec:
        """Many bands over each other tell nothing, so only the top two and the cursor's group keep one."""
        at = next((at for at, group in enumerate(found.groups) if group is self.table.item), 0)
        kept = {*found.colours[:2], *found.colours[at : at + 1]}
        if self._banded is None or self._banded[:2] != (found, kept):
            curves = (
                c if c.colour in kept else dataclasses.replace(c, band=None) for c in found.curves.curves
            )
            self._banded = found, kept, dataclasses.replace(found.curves, curves=tuple(curves))
        return self._banded[2]

    def _show_parameters(self, found: Comparison) -> None:
        specs = list(found.parameter_charts.items())[:_GRID_LIMIT]
        self._use_charts(len(specs))
        log_y = self.session.settings.log_scale
        for pane, (name, spec) in zip(self._charts, specs, strict=False):
            self._show_spec(pane, text.printable(name), dataclasses.replace(spec, log_y=log_y))
        notes = found.warnings
        if not notes and not found.importance.shares:
            notes = ["No parameter varies between these trials." if found.groups else _NO_TRIALS]
        self._show_notes(
            _OUTDATED if self._outdated else "Which parameters matter",
            lambda width: [*importance_bars(found, width, self.palette), *self._prose(notes, width)],
        )

    @property
    def _beside_the_marked(self) -> Trial | None:
        """The cursor's trial, while fewer than two are marked."""
        return self.session.trial if len(self.session.view.marked) < 2 else None

    @property
    def _side_by_side(self) -> list[Trial]:
        first = self._beside_the_marked
        return list(dict.fromkeys([*([first] if first else []), *self.session.view.marked]))

    def _show_side_by_side(self) -> None:
        session, trials, first = self.session, self._side_by_side, self._beside_the_marked
        schedules = list(schedule_charts(first, self.axis).items())[:_MOST_SCHEDULE_CHARTS] if first else []
        charted = self._grid_metrics()[: _GRID_LIMIT - len(schedules)]
        self._use_charts(len(charted) + len(schedules))
        for pane, metric in zip(self._charts, charted, strict=False):
            self.chart_trials(pane, metric, first)
        if len(trials) > 1 and len(charted) > 2 and self.main.has_class("short"):
            # Charts this small have no room for a legend.
            keys = "  ".join(
                f"{key} {session.view.name(t)}" for key, t in zip("abcdefgh", trials, strict=False)
            )
            set_titles(self._charts[0], charted[0].label, keys)
        for pane, (name, spec) in zip(self._charts[len(charted) :], schedules, strict=False):
            self._show_spec(pane, f"{text.printable(name)} under PBT", spec)
        self._show_notes("Config differences" if len(trials) > 1 else "", partial(self._differences, trials))

    def _differences(self, trials: Sequence[Trial], width: int) -> list[Text]:
        lines = []
        if len(trials) > 1:
            lines = self._rows(config_diff(trials), width) or self._prose([_SAME_CONFIGS], width)
        for trial in trials[:_MOST_SCHEDULE_TABLES]:
            if stages := self._rows(schedule(trial), width):
                title = Text(f"PBT schedule of {self.session.view.name(trial)}", self.palette.accent)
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
        note = Text(
            f"{text.plural(hidden, 'more column')} would not fit; W saves them all.", self.palette.muted
        )
        return [*([note] if hidden else []), *table_lines(columns, rows, width, self.palette)]

    def _grid_metrics(self) -> list[Metric]:
        known, ranked = self.session.snapshot.metric_names, self.session.view.trial_ranking.metric
        if chosen := [named(name) for name in self.session.settings.charted if name in known]:
            return chosen
        usual = [ranked, family(metrics.EVAL_RETURN, known)]
        losses = [name for ending in _USUAL_ENDINGS for name in known if name.endswith(f"/{ending}")]
        own = [name for name in metrics.by_interest(known) if name not in _NOT_WORTH_A_CHART]
        usual += [*map(named, losses), family(metrics.LENGTH, known), *map(named, () if losses else own)]
        rows = min(max(self.app.size.height // _CHART_HEIGHT, 1), 3)
        return list({metric.name: metric for metric in usual if metric}.values())[: 2 * rows]

    def _use_charts(self, count: int) -> None:
        across = min(count, 3 if self.size.width >= 130 and count not in (2, 4) else 2) or 1
        self._grid.styles.grid_size_columns = across
        self._grid.styles.grid_size_rows = math.ceil(count / across) or 1
        for at, pane in enumerate(self._charts):
            show_if(pane, at < count)

    def _show_spec(self, pane: ChartPane, title: str, spec: ChartSpec, subtitle: str = "") -> None:
        set_titles(pane, title, subtitle)
        pane.show(lambda: spec, spec, (self.view, title, self.axis))

    def _show_notes(self, title: str, layout: Callable[[int], Sequence[Text]]) -> None:
        show_if(self._notes, bool(layout(80)))
        set_titles(self._notes, title)
        self._notes.show(lambda width, _: layout(width))

    def _prose(self, sentences: Sequence[str], width: int) -> list[Text]:
        joined = " ".join(filter(None, sentences))
        return list(Text(joined).wrap(self.app.console, width)) if joined else []


def _keys(group: Group) -> list[str]:
    return [seed.trial.key for seed in group.seeds]
