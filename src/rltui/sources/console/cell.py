"""Read the outputs of one notebook cell: its stdout and stderr, Tune's HTML tables and its error."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any

from rltui.model import flattened
from rltui.model.text import without_escapes
from rltui.sources.console.ending import TRACEBACK
from rltui.sources.console.records import add_record
from rltui.sources.console.scanner import Dump, Record, Scanner, Table
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.unwrap import Line
from rltui.sources.console.values import Rounded, literal

# IPython 8 writes `File a.py:3, in f(x)` or `Cell In[2], line 3`, and older versions `a.py in f(x)`.
_FRAME = re.compile(r"(?:File |Cell |Input )?(.+?)(?::\d+|, line \d+)?(?:,? in ([^(]+).*)?")
_MARKED_LINE = re.compile(r"^-*> *(\d+) +(.*)", re.MULTILINE)
_RUNS_RAY = re.compile(r"ray[/\\](?:tune[/\\]tuner?|train[/\\]\S*trainer)\.py")


def read_cell(outputs: Any) -> ConsoleState:
    """Return what a cell's `outputs` say. Whatever has another shape than Jupyter gives it is skipped."""
    stdout: list[str] = []
    stderr: list[str] = []
    displays: list[list[Record]] = []
    error = None
    for output in outputs if isinstance(outputs, list) else ():
        if not isinstance(output, dict):
            continue
        data = output.get("data")
        if isinstance(data, dict) and "Trial name" in (html := _text(data.get("text/html"))):
            displays.append(_HtmlRecords.of(html))
        (stderr if output.get("name") == "stderr" else stdout).append(_text(output.get("text")))
        if output.get("output_type") == "error":
            error = _python_traceback(output)
    state = _state_of("".join(stdout))
    # Tune updates its displays in place, so they stand above output that is older than they are.
    for display in sorted(displays, key=_has_statuses):
        for record in display:
            add_record(state, record)
    if any(map(_has_statuses, displays)):
        state.facts.ended = not any(trial.status.unfinished for trial in state.trials.values())
    state.add_stderr(_state_of("".join(stderr)))
    if error and (state.shown_trials or _RUNS_RAY.search(error)):
        state.ending.driver_error = error
    return state


def _text(value: Any, separator: str = "") -> str:
    """Return a text that Jupyter stores whole or as a list of parts."""
    parts = value if isinstance(value, list) else [value]
    # JSON can hold half of a surrogate pair, which no terminal could print.
    return separator.join(part for part in parts if isinstance(part, str)).encode(errors="replace").decode()


def _state_of(text: str) -> ConsoleState:
    scanner, state = Scanner(), ConsoleState()
    for line in text.split("\n"):
        for record in scanner.scan(line.rstrip("\r")):
            add_record(state, record)
    for record in scanner.flush():
        add_record(state, record)
    return state


def _has_statuses(display: list[Record]) -> bool:
    return any(isinstance(record, Table) and record.lists_trials for record in display)


def _python_traceback(output: dict[str, Any]) -> str:
    """Return an error output as Python would print it. IPython stores one frame or message in each entry."""
    entries, parts = output.get("traceback"), []
    for entry in entries if isinstance(entries, list) else ():
        text = without_escapes(_text(entry))
        head, marked = text.partition("\n")[0], _MARKED_LINE.search(text)
        if head.endswith(TRACEBACK[:-1]):
            parts.append(TRACEBACK)
        elif marked and (frame := _FRAME.fullmatch(head)):
            function = "<module>" if not frame[2] or frame[2].startswith("<cell") else frame[2]
            parts.append(f'  File "{frame[1]}", line {marked[1]}, in {function}\n    {marked[2]}')
        elif text.strip("-"):
            parts.append(text.removesuffix(": "))
    return "\n".join(parts).rstrip() or f"{_text(output.get('ename'))}: {_text(output.get('evalue'))}"


class _HtmlRecords(HTMLParser):
    """Turns one of Tune's displays into the records that a console would hold."""

    def __init__(self) -> None:
        super().__init__()
        self._records: list[Record] = []
        self._rows: list[list[str]] = []
        self._text = ""

    @classmethod
    def of(cls, html: str) -> list[Record]:
        parser = cls()
        # Old versions of Ray do not escape a value such as `<function f at 0x7f>`.
        parser.feed(re.sub(r"<(?!/?(?:t[abdhr]|br|div|h3|style|font))", "&lt;", f"{html}<br>"))
        return parser._records

    def handle_data(self, data: str) -> None:
        self._text += data

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._end_line()
        if tag == "tr":
            self._rows.append([])

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th") and self._rows:
            self._rows[-1].append(self._text.strip())
            self._text = ""
        self._end_line()
        if tag == "table" and self._rows:
            self._records += _table_records(self._rows)
            self._rows = []

    def _end_line(self) -> None:
        if text := self._text.strip():
            self._records.append(Line(text, "", ()))
        self._text = ""


def _table_records(rows: list[list[str]]) -> Iterator[Record]:
    header = rows[0]
    table = Table((), header, [row for row in rows[1:] if len(row) == len(header)])
    if header[:1] != ["Trial name"]:
        yield from (Line(" ".join(row), "", ()) for row in rows)  # such as the current time
    elif table.lists_trials:
        yield table
    elif "# failures" not in header:  # "Trial Progress", which has each trial's last result
        for name, *cells in table.rows:
            values = {key: Rounded.of(literal(cell)) for key, cell in zip(header[1:], cells, strict=True)}
            yield Dump((), name, dict(flattened(values)), final=values.get("done") is True, repeats=True)
