"""Read records from DI-engine's text: the workers' log files, and a console in its plain or Rich layout."""

import re
import time
from dataclasses import dataclass, replace

from rltui.formats.growing import TOO_LONG, GrowingLines
from rltui.model import Problem, text
from rltui.sources.base import Progress
from rltui.sources.di_engine import records
from rltui.sources.di_engine.records import RunRecord
from rltui.storage import Storage

LINE_LIMIT = 1 << 16
_MESSAGE_LINES = 2000
_DAY = 86_400

_LEVEL = "(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"
_HEADER = re.compile(
    r"\[(?:(\d{4})-)?(\d\d)-(\d\d) (\d\d):(\d\d):(\d\d)(?:[,.](\d{1,6}))?\]"
    rf"(?:(?:\[[^\]]*\]){{0,3}}\[ *{_LEVEL}\]|(?P<rich> +{_LEVEL}\b))",
    re.ASCII,
)
_RICH_PLACE = re.compile(r"[\w.…-]+:\d+")
_RICH_INDENT = " " * 10
# Rich wraps a message anywhere, so these match it with all its white space removed.
_NUMBER = r"[-+]?(?:\d{1,40}(?:\.\d{0,40})?(?:e[-+]?\d{1,3})?|nan|inf)"
_COUNTERS = r"TrainIter\((\d{1,18})\)(?:EnvStep\((\d{1,18})\))?"
_EVALUATION = re.compile(rf"Evaluation:{_COUNTERS}(?:Mean)?(?:Episode|Eval)Re(?:turn|ward)\(({_NUMBER})\)")
_TRAINING = re.compile(rf"Training:{_COUNTERS}Loss\(({_NUMBER})\)")
_LIMIT = re.compile(r"Exceededmaximumnumberof(env_step|train_iter)\((\d{1,18})\)")
_STATISTIC = re.compile(rf"([a-z_]{{1,60}}):(?:tensor\()?({_NUMBER})")
_STATISTIC_LINE = re.compile(r"[a-z_]+: \S+")
_LEARNER_TITLE = re.compile(r"===TrainingIteration(\d{1,18})Result===")
_SAVED = re.compile(r"saveckptin.*[/\\](ckpt[^/\\]*)[/\\]+([^/\\]+)$")


@dataclass
class _Message:
    header: re.Match[str]
    lines: list[str]

    def add(self, line: str) -> None:
        # Whatever else the process prints may land inside a message.
        if len(self.lines) < _MESSAGE_LINES and (not self.header["rich"] or line.startswith(_RICH_INDENT)):
            self.lines.append(line.strip())


class TextParser:
    """Parses lines into records. A message ends at the next header, so the last one is never cached."""

    def __init__(self, worker: str | None, written: float) -> None:
        self._worker = worker
        self._written = written
        self._closed: list[RunRecord] = []
        self._open: _Message | None = None
        self._learner_iteration: int | None = None

    def feed(self, line: str) -> None:
        first, *redrawn = text.without_escapes(line).split("\r")
        self._take(first, _HEADER.match(first))
        for part in redrawn:  # a message may follow a progress bar on its line
            self._take(part, _HEADER.search(part))

    def _take(self, line: str, header: re.Match[str] | None) -> None:
        if header is None:
            if self._open is not None:
                self._open.add(line)
            return
        if self._open is not None:
            if record := self._record(self._open):
                self._closed.append(record)
            # The learner's table is the message after its title.
            title = _LEARNER_TITLE.search(_without_spaces(self._open.lines[:4]))
            self._learner_iteration = int(title[1]) if title else None
        first = line[header.end() :].strip()
        start, _, end = first.rpartition(" ")
        ends_with_place = header["rich"] and _RICH_PLACE.fullmatch(end)
        self._open = _Message(header, [start.strip() if ends_with_place else first])

    def records(self, unfinished: str = "") -> list[RunRecord]:
        """Return all records. An `unfinished` last line counts only if no number in it can be cut short."""
        ended, _, rest = unfinished.rpartition("\r")
        whole = rest.rstrip().endswith((")", "|", "terminated")) or _HEADER.match(rest)
        if taken := unfinished if whole else ended:
            ahead = TextParser(self._worker, self._written)
            ahead._closed, ahead._learner_iteration = self._closed[:], self._learner_iteration
            ahead._open = self._open and replace(self._open, lines=self._open.lines[:])
            ahead.feed(taken)
            return ahead.records()
        last = self._open and self._record(self._open)
        return [*self._closed, last] if last else self._closed[:]

    def _record(self, message: _Message) -> RunRecord | None:
        record = _from_sentence(message) or self._from_table(message.lines)
        if record is not None:
            record.time = self._time_of(message.header)
            if record.values and self._worker:
                record.worker = self._worker
        return record

    def _from_table(self, lines: list[str]) -> RunRecord | None:
        values = _table_in(lines)
        if "train_iter" in values:
            iteration = _counter(values.pop("train_iter"))
            return RunRecord(records.EVALUATOR, 0, values, iteration) if records.REWARD in values else None
        if values and self._learner_iteration is not None:
            return RunRecord(records.LEARNER, 0, values, self._learner_iteration)
        if "use_avg" in values or "pushed_in" in values:
            return RunRecord(records.BUFFER, 0, values)
        return None

    def _time_of(self, header: re.Match[str]) -> float:
        """Return a header's time, read in our time zone. A missing year is taken from nearby times."""
        month, day, hour, minute, second = map(int, header.groups()[1:6])
        fraction = float(f"0.{header[7] or 0}")

        def in_year(year: int) -> float:
            return time.mktime((year, month, day, hour, minute, second, 0, 0, -1)) + fraction

        try:
            if header[1]:
                return in_year(int(header[1]))
            near = self._closed[-1].time if self._closed else self._written - 181 * _DAY
            year = time.localtime(near).tm_year
            return min(map(in_year, (year - 1, year, year + 1)), key=lambda moment: abs(moment - near))
        except (OverflowError, ValueError, OSError):
            return self._closed[-1].time if self._closed else self._written


def _without_spaces(lines: list[str]) -> str:
    return "".join("".join(lines).split())


def _from_sentence(message: _Message) -> RunRecord | None:
    # Only Rich continues a sentence on the next line.
    sentence = _without_spaces(message.lines[: 24 if message.header["rich"] else 1])[:1000]
    for pattern, worker, name in (
        (_EVALUATION, records.EVALUATOR, records.REWARD),
        (_TRAINING, records.LEARNER, "total_loss"),
    ):
        if found := pattern.match(sentence):
            env_steps = int(found[2]) if found[2] else None
            return RunRecord(worker, 0, {name: float(found[3])}, int(found[1]), env_steps, middleware=True)
    if sentence.startswith("collectend:"):
        lines = message.lines if message.header["rich"] else filter(_STATISTIC_LINE.fullmatch, message.lines)
        block = _without_spaces(list(lines)).removeprefix("collectend:")
        values = {name: float(value) for name, value in _STATISTIC.findall(block)}
        if "total_envstep_count" not in values:
            return None
        return RunRecord(records.COLLECTOR, 0, values, None, _counter(values["total_envstep_count"]))
    if found := _LIMIT.match(sentence):
        iteration = int(found[2]) if found[1] == "train_iter" else None
        return RunRecord(records.REACHED_LIMIT, 0, iteration=iteration, middleware=True)
    if found := _SAVED.search(sentence):
        return RunRecord(records.SAVED, 0, checkpoint=f"{found[1]}/{found[2]}")
    if "DI-engineDRLPolicy" in sentence[:40]:
        return RunRecord(records.STARTED, 0)
    if sentence.startswith("[DI-engine") and "stop_value" in sentence:
        return RunRecord(records.CONVERGED, 0)
    return None


def _table_in(lines: list[str]) -> dict[str, float]:
    """Return the numbers in a message's tables, each a row of names above a row of values."""
    values: dict[str, float] = {}
    names: list[str] = []
    for line in lines:
        if not (line.startswith("|") and line.endswith("|")):
            continue
        title, *cells = (cell.strip() for cell in line[1:-1].split("|"))
        if title == "Name":
            names = cells
        elif title == "Value" and len(cells) == len(names):
            for name, cell in zip(names, cells, strict=True):
                if name and re.fullmatch(_NUMBER, cell):
                    values[name] = float(cell)
    return values


def _counter(value: float) -> int | None:
    return int(value) if 0 <= value < 1e18 else None


class TextLog:
    """One text file, followed as it grows."""

    def __init__(self, storage: Storage, path: str, worker: str | None) -> None:
        self.file = GrowingLines(storage, path)
        self._worker = worker
        self._parser: TextParser | None = None
        self.records: list[RunRecord] = []
        self.problems: list[Problem] = []

    def read(self, progress: Progress) -> None:
        """Read what the last poll of `file` found."""
        file = self.file
        if self._parser is None or file.restarted:
            self._parser = TextParser(self._worker, file.stat.modified if file.stat else time.time())
            self.problems = []
        for line in file.lines():
            progress(file.share_read)
            kept = _without_long_lines(line)
            if line is not TOO_LONG and (kept or not line):
                self._parser.feed(kept.decode(errors="replace"))
            if self._worker and (line is TOO_LONG or kept != line):  # in a console, they are progress bars
                cause = f"Skipped a line longer than {text.size(LINE_LIMIT)}."
                self.problems = [Problem(file.path, cause, "Check that the file is a DI-engine log.")]
        self.records = self._parser.records(_without_long_lines(file.unfinished).decode(errors="replace"))


def _without_long_lines(line: bytes) -> bytes:
    """Drop the overlong parts of a line, which may be many lines that end in bare carriage returns."""
    if len(line) <= LINE_LIMIT:
        return line
    return b"\r".join(part for part in line.split(b"\r") if len(part) <= LINE_LIMIT)
