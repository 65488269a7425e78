"""The lower part of the Trials tab: the panel of the trial under the cursor, and the charts."""

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from rltui.model import Trial
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.views.panels.digest import FigureGroup
from rltui.views.panels.trial import panel_lines, panel_title, params_group, sentence


class Dashboard(Widget):
    def __init__(self, tab: ChartTab) -> None:
        super().__init__(classes="row")
        self._tab, self._session = tab, tab.session
        self._panel = Lines(id="panel", classes="pane")
        self._chart = ChartPane()

    def compose(self) -> ComposeResult:
        yield from (self._panel, self._chart)

    def show(self, trial: Trial | None) -> None:
        self.show_age(trial)
        self._panel.show(lambda width, height: self._panel_lines(trial, width, height))
        session = self._session
        self._tab.chart_trials(
            self._chart, session.view.table.ranking.metric, trial, session.picked.best_path
        )

    def show_age(self, trial: Trial | None) -> None:
        set_titles(self._panel, panel_title(trial, self._session.view.table.name(trial)) if trial else "")

    def _panel_lines(self, trial: Trial | None, width: int, height: int) -> list[Text]:
        if trial is None:
            return []
        ranking = self._session.view.table.ranking
        return panel_lines(trial, ranking, self._tab.palette, width, height, self._extra_groups(trial))

    def _extra_groups(self, trial: Trial) -> list[FigureGroup]:
        groups = []
        plan = self._session.memory
        if need := next((need for need in (plan.needs if plan else ()) if need.trial.key == trial.key), None):
            from rltui.views.tables.memory import summary_line

            groups.append(sentence("memory", summary_line(need, self._tab.palette).plain))
        if self._session.findings:
            from rltui.views.panels.findings import doctor_groups

            groups += doctor_groups(self._session.findings, trial.key, "5")
        groups += [params_group(trial)] if trial.params else []
        return sorted(groups, key=lambda group: group.label == "note")  # a short panel drops the last first
