"""Tab 5: the doctor's findings, the memory plan, and what rltui itself could not read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from rltui.analysis.doctor.rules import trial_count
from rltui.analysis.pick.warnings import source_notes
from rltui.model import Trial, text
from rltui.query.diagnosis import unseen_failures
from rltui.tui.actions import footer
from rltui.tui.flows.messages import ShowTab
from rltui.tui.state.session import Session
from rltui.tui.tabs.base import Tab
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.panels.findings import BADGES, finding_lines, summary, wrapped
from rltui.views.tables.layout import ESSENTIAL, Cell, Column
from rltui.views.tables.memory import plan_lines

_NOT_TRAINING = "rltui could not read this. Training itself may be fine."
_TRIALS_NAMED = 2


class DoctorRow(NamedTuple):
    sign: Cell
    code: str
    keys: tuple[str, ...]
    message: str
    lines: Callable[[int], list[Text]]


class DoctorTab(Tab):
    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.table: RowTable[DoctorRow] = RowTable(
            lambda row: (row.code, row.keys[:1] or row.message), id="findings", auto_height=True
        )
        self.table.signs = lambda row: [row.sign]
        self.table.on_move = self._moved
        self._advice = Lines(classes="pane")

    def compose(self) -> ComposeResult:
        yield from (self.table, self._advice)

    @property
    def footer(self) -> Mapping[str, str]:
        labels = {"choose": "go to the trial", "next_pane": "scroll the advice"}
        return footer("choose next_pane enlarge back", **labels)

    @property
    def trial(self) -> Trial | None:
        row = self.table.item
        return self.session.view.by_key.get(row.keys[0]) if row and len(row.keys) == 1 else None

    def update(self) -> None:
        findings, trials = self.session.findings, trial_count(self.session.snapshot.trials)
        verdict = "Nothing found: these trials look healthy." if trials else "There is no trial to examine."
        self.table.empty = "Examining…" if findings is None else verdict
        self.table.show(self._columns(), [*self._unreadable(), *self._findings(), *self._notes()])
        title = "" if findings is None or not trials else summary(findings, trials)
        set_titles(self.table, title.rstrip("."))
        self._moved()

    async def action_choose(self) -> None:
        if (row := self.table.item) is not None and row.keys:
            self.session.trial_key = row.keys[0]
            await ShowTab("trials").send_from(self)

    def _columns(self) -> list[Column[DoctorRow]]:
        names = {trial.key: self.session.view.table.name(trial) for trial in self.session.snapshot.trials}

        def trials(row: DoctorRow) -> str:
            if len(row.keys) > _TRIALS_NAMED:
                return text.plural(len(row.keys), "trial")
            return ", ".join(names.get(key, "") for key in row.keys)

        def code(row: DoctorRow) -> Cell:
            return Cell(row.code, row.sign.tone)

        return [
            Column("code", "finding", lambda row: row.code, code, priority=ESSENTIAL),
            Column("trials", "trials", trials),
            Column("seen", "what was seen", lambda r: r.message, priority=ESSENTIAL, widest=400, fills=True),
        ]

    def _unreadable(self) -> Iterator[DoctorRow]:
        snapshot = self.session.snapshot
        owners = {problem: trial.key for trial in snapshot.trials for problem in trial.problems}
        for problem in snapshot.all_problems:
            keys = (owners[problem],) if problem in owners else ()
            words = partial(_prose, [_NOT_TRAINING, problem.path, problem.cause, problem.advice])
            yield DoctorRow(Cell("?", "warning"), "unreadable", keys, problem.cause, words)

    def _findings(self) -> Iterator[DoctorRow]:
        if (error := self.session.doctor_error) is not None:
            yield DoctorRow(BADGES["error"], "check-failed", (), error.cause, partial(_prose, [str(error)]))
        for finding in self.session.findings or ():
            lines = partial(finding_lines, finding, palette=self.palette)
            yield DoctorRow(BADGES[finding.severity], finding.code, finding.keys, finding.message, lines)

    def _notes(self) -> Iterator[DoctorRow]:
        """Yield rows for the memory plan, and for what the sources cannot show."""
        if (plan := self.session.memory) is not None and plan.needs:
            keys = tuple(need.trial.key for need in plan.needs)
            message = "What the replay buffers need when full."

            def lines(width: int) -> list[Text]:
                return [*plan_lines(plan, width, self.palette), *_prose(plan.warnings, width)]

            yield DoctorRow(BADGES["info"], "memory-plan", keys, message, lines)
        snapshot = self.session.snapshot
        for note in (*source_notes(snapshot), *unseen_failures(snapshot.trials)):
            yield DoctorRow(BADGES["info"], "source", (), note, partial(_prose, [note]))

    def _moved(self) -> None:
        row = self.table.item
        self._advice.show(lambda width, _: row.lines(width) if row else [])


def _prose(paragraphs: Sequence[str], width: int) -> list[Text]:
    return [line for words in paragraphs if words for line in wrapped(Text(text.printable(words)), width)]
