"""Tab 5: the doctor's findings, the memory plan, and what rltui itself could not read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from rltui.analysis.doctor.rules import trial_count
from rltui.analysis.pick.warnings import source_notes
from rltui.analysis.ranking.metric import named
from rltui.model import Trial, text
from rltui.query.diagnosis import unseen_failures
from rltui.tui.actions import footer
from rltui.tui.flows.messages import ShowTab
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import ChartTab
from rltui.tui.widgets.captioned import CaptionedCharts
from rltui.tui.widgets.chart import ChartPane
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.panels.findings import BADGES, advice_lines, summary, wrapped
from rltui.views.tables.layout import ESSENTIAL, Cell, Column
from rltui.views.tables.memory import plan_lines

_NOT_TRAINING = "rltui could not read this. Training itself may be fine."
_TRIALS_NAMED = 2
_TRIALS_IN_TITLE = 3
_LOOKED_FOR = (
    "The doctor looked for failures, stalls, trials that cannot start, values that diverge, overfitting, "
    "settings that are clearly behind, and a lack of memory or disk space."
)


class DoctorRow(NamedTuple):
    sign: Cell
    title: str
    keys: tuple[str, ...]
    message: str
    lines: Callable[[int], list[Text]]
    evidence: Mapping[str, Any] = MappingProxyType({})
    """It may name the metric and the trial to chart."""


class DoctorTab(ChartTab):
    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[DoctorRow] = RowTable(
            lambda row: (row.title, row.keys[:1] or row.message), id="findings", auto_height=True
        )
        self.table.signs = lambda row: [row.sign]
        self.table.on_move = self._moved
        self._advice = CaptionedCharts(Lines(classes="pane"))

    def compose(self) -> ComposeResult:
        yield from (self.table, self._advice)

    @property
    def footer(self) -> Mapping[str, str]:
        rows = self.table.items
        actions = "choose " * any(row.keys for row in rows) + "logs " * any(map(self._failed_in, rows))
        labels = {"choose": "go to the trial", "logs": "read the failure", "next_pane": "next pane"}
        return footer(f"{actions} next_pane enlarge back", **labels)

    @property
    def trial(self) -> Trial | None:
        row = self.table.item
        return self.session.view.by_key.get(row.keys[0]) if row and len(row.keys) == 1 else None

    def update(self) -> None:
        findings, trials = self.session.findings, trial_count(self.session.snapshot.trials)
        verdict = f"These trials look healthy. {_LOOKED_FOR}" if trials else "There is no trial to examine."
        self.table.empty = "Examining…" if findings is None else verdict
        rows = [*self._unreadable(), *self._findings(), *self._notes()]
        self.table.min_rows = 2 if self.is_narrow and not rows else 1
        self.table.show(self._columns(), rows)
        title = "" if findings is None or not trials else summary(findings, trials)
        set_titles(self.table, title.rstrip("."))
        self._moved()

    async def action_choose(self) -> None:
        if (row := self.table.item) is not None and row.keys:
            self.session.trial_key = row.keys[0]
            await ShowTab("trials").send_from(self)

    def action_mark(self) -> None:
        if (trial := self.trial) is not None:
            self.session.toggle_mark(trial)

    def _columns(self) -> list[Column[DoctorRow]]:
        names = {trial.key: self.session.view.table.name(trial) for trial in self.session.snapshot.trials}

        def trials(row: DoctorRow) -> str:
            if len(row.keys) > _TRIALS_NAMED:
                return text.plural(len(row.keys), "trial")
            return ", ".join(names.get(key, "") for key in row.keys)

        def title(row: DoctorRow) -> Cell:
            return Cell(row.title, row.sign.tone)

        return [
            Column("finding", "finding", lambda row: row.title, title, priority=ESSENTIAL, widest=42),
            Column("trials", "trials", trials, priority=90),
            Column("seen", "what was seen", lambda row: row.message, widest=400, fills=True),
        ]

    def _unreadable(self) -> Iterator[DoctorRow]:
        snapshot = self.session.snapshot
        owners = {problem: trial.key for trial in snapshot.trials for problem in trial.problems}
        for problem in snapshot.all_problems:
            keys = (owners[problem],) if problem in owners else ()
            words = partial(_prose, [_NOT_TRAINING, problem.path, problem.cause, problem.advice])
            yield DoctorRow(Cell("?", "warning"), "A file cannot be read", keys, problem.cause, words)

    def _findings(self) -> Iterator[DoctorRow]:
        if (error := self.session.doctor_error) is not None:
            yield DoctorRow(
                BADGES["error"], "The doctor failed", (), error.cause, partial(_prose, [str(error)])
            )
        for finding in self.session.findings or ():
            lines = partial(advice_lines, finding, palette=self.palette)
            sign = BADGES[finding.severity]
            yield DoctorRow(sign, finding.title, finding.keys, finding.message, lines, finding.evidence)

    def _notes(self) -> Iterator[DoctorRow]:
        """Yield rows for the memory plan, and for what the sources cannot show."""
        if (plan := self.session.memory) is not None and plan.needs:
            keys = tuple(need.trial.key for need in plan.needs)
            message = "What the replay buffers need when full."

            def lines(width: int) -> list[Text]:
                return [*plan_lines(plan, width, self.palette), *_prose(plan.warnings, width)]

            yield DoctorRow(BADGES["info"], "The memory plan", keys, message, lines)
        snapshot = self.session.snapshot
        for note in (*source_notes(snapshot), *unseen_failures(snapshot.trials)):
            yield DoctorRow(BADGES["info"], "What these files cannot show", (), note, partial(_prose, [note]))

    def _failed_in(self, row: DoctorRow) -> Trial | None:
        """Return the first trial of an error's row, if it left an error text."""
        trial = self.session.view.by_key.get(row.keys[0]) if row.keys else None
        return trial if trial is not None and trial.error and row.sign == BADGES["error"] else None

    def _moved(self) -> None:
        session, row = self.session, self.table.item
        known, evidence = session.view.by_key, row.evidence if row else {}
        trials = [known[key] for key in row.keys if key in known] if row else []
        if row is not None and (failed := self._failed_in(row)) is not None:
            session.trial_key = failed.key  # so that Logs opens on it
        names = text.listing(list(map(session.view.table.name, trials)), _TRIALS_IN_TITLE) if trials else ""
        set_titles(self._advice.text, " · ".join(filter(None, (row.title, names))) if row else "")
        quoted = (trial for trial in trials if trial.id == evidence.get("trial"))
        charted = next(quoted, trials[0] if trials else session.trial)
        name, metric = evidence.get("metric"), session.view.table.ranking.metric
        if name in session.snapshot.metric_names and not (metric and name in metric.spellings):
            metric = named(name)

        def draw(panes: Sequence[ChartPane]) -> None:
            for pane in panes:
                self.chart_trials(pane, metric, charted)

        has_curve = metric is not None and charted is not None and len(charted.history) > 0
        self._advice.show(row.lines if row else None, draw, int(has_curve))


def _prose(paragraphs: Sequence[str], width: int) -> list[Text]:
    return [line for words in paragraphs if words for line in wrapped(Text(text.printable(words)), width)]
