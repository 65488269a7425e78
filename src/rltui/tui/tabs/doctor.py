"""Tab 5: the doctor's findings, the memory plan, and what rltui itself could not read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from rltui.model import text
from rltui.model.experiment import Trial
from rltui.tui.session import Session
from rltui.tui.tabs.base import Keys, Tab
from rltui.tui.widgets.lines import Lines, set_titles
from rltui.tui.widgets.table import RowTable
from rltui.views.findings import BADGES, finding_lines, summary, wrapped
from rltui.views.memory import plan_lines
from rltui.views.table import ESSENTIAL, Cell, Column

_NOT_TRAINING = "rltui could not read this. Training itself may be fine."


class Entry(NamedTuple):
    sign: Cell
    code: str
    keys: tuple[str, ...]
    message: str
    lines: Callable[[int], list[Text]]


class DoctorTab(Tab):
    KEYS: ClassVar[Keys] = (
        ("choose", "go to the trial"),
        ("next_pane", "scroll the advice"),
        "enlarge",
        "back",
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table: RowTable[Entry] = RowTable(
            lambda entry: (entry.code, entry.keys[:1] or entry.message), id="findings", snug=True
        )
        self.table.signs = lambda entry: [entry.sign]
        self.table.on_move, self.table.on_choose = self._moved, self.do_choose
        self._advice = Lines(classes="pane")

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._advice

    @property
    def trial(self) -> Trial | None:
        entry = self.table.item
        return self.session.view.by_key.get(entry.keys[0]) if entry and len(entry.keys) == 1 else None

    def update(self) -> None:
        session = self.session
        names = {trial.key: session.view.name(trial) for trial in session.snapshot.trials}

        def whom(entry: Entry) -> str:
            return (
                text.plural(len(entry.keys), "trial")
                if len(entry.keys) > 2
                else ", ".join(names.get(k, "") for k in entry.keys)
            )

        columns: list[Column[Entry]] = [
            Column(
                "code",
                "finding",
                lambda entry: entry.code,
                lambda entry: Cell(entry.code, entry.sign.tone),
                priority=ESSENTIAL,
            ),
            Column("trials", "trials", whom),
            Column(
                "message",
                "what was seen",
                lambda entry: entry.message,
                priority=ESSENTIAL,
                widest=400,
                fills=True,
            ),
        ]
        self.table.empty = (
            "Examining…" if session.findings is None else "Nothing found: these trials look healthy."
        )
        self.table.show(columns, self._entries())
        set_titles(
            self.table, "" if session.findings is None else summary(session.findings, len(names)).rstrip(".")
        )
        self._moved()

    async def do_choose(self) -> None:
        if (entry := self.table.item) is not None and entry.keys:
            await self.main.go_to_trial(entry.keys[0])

    def _entries(self) -> list[Entry]:
        session, palette = self.session, self.palette
        entries = [
            Entry(BADGES[f.severity], f.code, f.keys, f.message, partial(finding_lines, f, palette=palette))
            for f in session.findings or ()
        ]
        owners = {problem: trial.key for trial in session.snapshot.trials for problem in trial.problems}
        for problem in session.snapshot.all_problems:
            keys = (owners[problem],) if problem in owners else ()
            words = partial(_prose, [_NOT_TRAINING, problem.path, problem.cause, problem.advice])
            entries.insert(0, Entry(Cell("?", "warning"), "unreadable", keys, problem.cause, words))
        if (plan := session.memory) is not None and plan.needs:
            planned = tuple(need.trial.key for need in plan.needs)

            def lines(width: int) -> list[Text]:
                return [*plan_lines(plan, width, palette), *_prose(plan.warnings, width)]

            entries.append(
                Entry(
                    BADGES["info"], "memory-plan", planned, "What the replay buffers need when full.", lines
                )
            )
        for note in dict.fromkeys(
            note for experiment in session.snapshot.experiments for note in experiment.notes
        ):
            entries.append(Entry(BADGES["info"], "source", (), note, partial(_prose, [note])))
        return entries

    def _moved(self) -> None:
        entry = self.table.item
        self._advice.show(lambda width, _: entry.lines(width) if entry else [])


def _prose(paragraphs: Sequence[str], width: int) -> list[Text]:
    return [line for words in paragraphs if words for line in wrapped(Text(text.printable(words)), width)]
