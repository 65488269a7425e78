"""Group lines into records: a trial's result or config, a table, or any other line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rltui.model import flattened
from rltui.sources.console import tables
from rltui.sources.console.unwrap import RECORD_LIMIT, RESULT_HEAD, WARNING, Gutter, Line, Unwrapper
from rltui.sources.console.values import Rounded, assignments, literal, scalar

TRAINING = "training"  # The name of a Ray Train run, which its output does not give.

_TABLE_HEADS = ("Trial ", "Configuration for", "Training result", "Training config")
_REPORTED = re.compile(r"Trial (.{1,300}?) ?reported ?(.*?) ?with ?parameters=(?=\{)")
_REPORTED_END = re.compile(r"(?<=\})\.( ?This ?trial ?completed\.)?$")
_LAST_RESULT = re.compile(r"Trial (.{1,300}?) ?completed\. ?Last ?result: ?(.*)")
_TWO_DECIMALS = re.compile(r"[^=,]+=-?\d+\.\d\d")
_BOX_HEAD = re.compile(r"(?:Trial (.+)|Training) (result|config)$")
_TOP_BORDER = re.compile(r"\+-[-+]*\+$|╭─+╮$")
_YAML = re.compile(r"(  +)(?:(-)(?: .*)?|('[^']*'|[^\s:'\"]+|[^\s:\"][^:]*(?=: [-.\d])):(?: (.*))?)$")
_IN_EVERY_RESULT = ("date", "done", "training_iteration", "trial_id", "iterations_since_restore")
_YAML_WORDS = {"true": "True", "false": "False", "null": "None"}
_YAML_WORDS |= {".nan": "nan", ".inf": "inf", "-.inf": "-inf"}


@dataclass(frozen=True)
class Dump:
    """A trial's result, its config or both, by slash-joined names."""

    raw: tuple[str, ...]
    trial: str
    result: dict[str, Any] | None
    config: dict[str, Any] = field(default_factory=dict)
    final: bool = False
    """Whether Ray says that the trial has completed."""
    repeats: bool = False
    """Whether Ray says that it has printed this result before."""
    boxed: bool = False
    """Whether it is the box of Ray 2.6 and later, whose iteration is in the line above."""


@dataclass(frozen=True)
class Table:
    raw: tuple[str, ...]
    header: list[str]
    rows: list[list[str]]

    @property
    def lists_trials(self) -> bool:
        return self.header[:2] == ["Trial name", "status"]


Record = Dump | Table | Line


class Scanner:
    """Every physical line comes out in exactly one record's `raw`."""

    def __init__(self) -> None:
        self._gutter, self._unwrapper = Gutter(), Unwrapper()
        self._block: list[Line] = []
        self._size = 0
        self._in_text = False
        """Whether the last line of a result began a string, which YAML may fold over lines."""

    @property
    def midway(self) -> bool:
        """Whether a record has begun and not ended."""
        return bool(self._block) or self._unwrapper.midway

    def feed(self, raw: str) -> list[Record]:
        return self._take(self._unwrapper.feed(raw))

    def scan(self, line: str) -> list[Record]:
        """Feed a line of a saved log, where a bare carriage return also ends one, as in progress bars."""
        parts = line.replace("\xa0", " ").split("\r")  # text copied from a web page has no-break spaces
        return [record for part in parts for record in self.feed(self._gutter.strip(part))]

    def pause(self) -> list[Record]:
        """Return the records that are complete, without waiting for the next line."""
        return self._take(self._unwrapper.pause())

    def flush(self) -> list[Record]:
        return self._take(self._unwrapper.flush()) + self._close()

    def _take(self, lines: Iterable[Line]) -> list[Record]:
        records: list[Record] = []
        for line in lines:
            if self._block and not self._is_foreign(line):
                if self._size < RECORD_LIMIT and self._extend(line):
                    if self._ended(line):
                        records += self._close()
                    continue
                records += self._close()
            if RESULT_HEAD.match(line.text) or _TOP_BORDER.match(line.text):
                records += self._close()
                self._block, self._size, self._in_text = [line], 0, False
            else:
                records.append(_one_line(line))
        return records

    def _is_foreign(self, line: Line) -> bool:
        """Return whether other code printed this line in the middle of the block, which then continues."""
        if line.speaker != self._block[0].speaker:
            return True
        return WARNING.match(line.text) is not None and "Traceback" not in line.text

    def _extend(self, line: Line) -> bool:
        """Add the line to the block if it belongs there."""
        if not self._block[0].text.startswith("Result"):
            # People put dots where they have cut rows out.
            belongs = line.text.startswith(("|", "│", "+-", "├", "╰")) or line.text in ("...", "…")
            # Ray's tables name a trial in their header. Other tables are not buffered.
            if len(self._block) == 1:
                belongs = belongs and line.text[1:].lstrip().startswith(_TABLE_HEADS)
        elif entry := _YAML.match(line.text):
            belongs, self._in_text = True, len(line.text) > 70 and " " in (entry[4] or "")
        else:
            belongs = not line.text or (self._in_text and line.text.startswith("    "))
        if belongs:
            self._block.append(line)
            self._size += len(line.text)
        return belongs

    def _ended(self, line: Line) -> bool:
        if line.text.startswith("+-"):
            # The first rule below the top one only ends the header.
            return any(tables.is_rule(earlier.text) for earlier in self._block[1:-1])
        return not line.text or line.text.startswith("╰")

    def _close(self) -> list[Record]:
        block, self._block = self._block, []
        if len(block) < 2:
            return list(block)
        raw = tuple(part for line in block for part in line.raw)
        texts = [line.text for line in block]
        if head := RESULT_HEAD.match(texts[0]):
            result = _yaml(texts[1:])
            if result.keys().isdisjoint(_IN_EVERY_RESULT):  # a script's own print
                return list(block)
            return [Dump(raw, head[1], result, final=result.get("done") is True)]
        header, rows = tables.cells([text for text in texts if text[-1] in "|│+╮┤╯"])
        if not (box := _BOX_HEAD.match(header[0] if header else "")):
            return [Table(raw, header, [row for row in rows if len(row) == len(header)])]
        values = {row[0]: _boxed_value(row[1]) for row in rows if len(row) == 2}
        if box[2] == "config":
            return [Dump(raw, box[1] or TRAINING, None, values, boxed=True)]
        return [Dump(raw, box[1] or TRAINING, values, boxed=True)]


def _one_line(line: Line) -> Record:
    if not line.text.startswith("Trial ") or len(line.text) > RECORD_LIMIT:
        return line
    end = _REPORTED_END.search(line.text, max(len(line.text) - 30, 0))
    if end and "parameters={" in line.text and (found := _REPORTED.match(line.text)):
        config = literal(line.text[found.end() : end.start()])
        if not isinstance(config, dict):
            return line
        result = _flat_result(found[2])
        if _TWO_DECIMALS.fullmatch(found[2]):
            result = {name: Rounded.of(value, decimals=2) for name, value in result.items()}
        return Dump(line.raw, found[1], result, dict(flattened(config)), final=bool(end[1]))
    if found := _LAST_RESULT.match(line.text):
        return Dump(line.raw, found[1], _flat_result(found[2]), final=True, repeats=True)
    return line


def _flat_result(text: str) -> dict[str, Any]:
    return dict(flattened(assignments(text)))


def _boxed_value(text: str) -> Any:
    value = literal(text) if text else None
    # A box rounds to five decimals, or to six digits where its whole column is numbers.
    return Rounded.of(value, decimals=5) if isinstance(value, float) and "e" not in text else value


def _yaml(lines: Iterable[str]) -> dict[str, Any]:
    """Parse the YAML subset that Ray prints. PyYAML would refuse its Python tags, and any cut-off block."""
    values: dict[str, Any] = {}
    parents: list[tuple[int, str]] = []
    list_indent: int | None = None
    for entry in filter(None, map(_YAML.match, lines)):
        indent = len(entry[1])
        if list_indent is not None and indent > list_indent:
            continue
        if entry[2]:
            list_indent = indent
            if parents and isinstance(items := values.setdefault(parents[-1][1], []), list):
                items.append(_yaml_scalar(entry[0].lstrip()[2:]))
            continue
        list_indent = None
        while parents and parents[-1][0] >= indent:
            parents.pop()
        name = (f"{parents[-1][1]}/" if parents else "") + entry[3].strip("'")
        if entry[4] is None:
            parents.append((indent, name[:1000]))
        else:
            values[name] = _yaml_scalar(entry[4])
    return values


def _yaml_scalar(text: str) -> Any:
    return text[1:-1] if text.startswith("'") else scalar(_YAML_WORDS.get(text, text))
