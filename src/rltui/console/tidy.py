"""Shortens Ray's console output: one line per result, and a status block only when a status changes."""

import re
from collections.abc import Callable, Iterable, Iterator

from rltui.console.lines import ResultLines, done_line, started_line
from rltui.model.text import printable
from rltui.sources.console.namesakes import id_in
from rltui.sources.console.records import add_record
from rltui.sources.console.scanner import Dump, Record, Scanner, Table
from rltui.sources.console.state import ConsoleState
from rltui.sources.console.trial_log import TrialLog
from rltui.sources.console.unwrap import RECORD_LIMIT, WARNING, Line, might_be_rays, opens_record

_STATUS_HEAD = re.compile(r"== Status ==$|Trial status: (?:\d+ ?[A-Z]+[ |]*)+$")
_STATUS_LINE = re.compile(
    r"Current time: |Memory usage on this node: |Using \w+(?: scheduling algorithm\.|: )|"
    r" *Bracket|Round #\d|PopulationBasedTraining: |Resources requested: |Logical resource usage: |"
    r"Current best trial: |Result logdir: |Number of trials: "
)
_MORE_TRIALS = re.compile(r"\.\.\. \d+ more trials not shown|\d+ more [A-Z]+(?:, \d+ more [A-Z]+)*$")
_BEST_PARAMETERS = re.compile(r" and param(?:eter)?s=.*")
# These captions only repeat the box that follows them.
_CAPTION = re.compile(
    r"(?:Trial .{1,300}|Training) (?:finished iteration \d+ at [-\d :]+\. "
    r"Total running time: (?:\d+(?:d|hr|min|s) ?)+|started with configuration:)$"
)
# Ray prints a result all at once. So a short pause ends a wrapped line, and a long pause ends any record.
_PAUSE_SECONDS = 0.05
_GIVE_UP_SECONDS = 2.0


class Tidier:
    """Takes input lines with their line breaks, and returns the text to print.

    Only what is recognised as Ray's own is ever left out.
    """

    def __init__(self) -> None:
        self._scanner = Scanner()
        self._state = ConsoleState()
        self._writers: dict[str, ResultLines] = {}
        self._status: list[Line] = []
        """The first lines of a status block, held back until it is known whether any status changed."""
        self._shown_status: object = None
        self._status_was_shown = True
        self._failures: dict[type, str] = {}
        """The count and the table of failed trials, which Ray prints after each status block."""
        self._skip_blank_lines = False
        """True after a block was replaced or left out, whose blank lines should go with it."""

    def waits_for(self, start: str) -> bool:
        """Return whether an unfinished line may be Ray's, and so should be held until it is complete."""
        return self._scanner.midway or might_be_rays(start)

    def feed(self, raw: str) -> str:
        # Text before a carriage return comes from another writer, such as a progress bar.
        at = raw.rstrip("\r\n").rfind("\r") + 1
        parts = [raw[:at], raw[at:]] if at and opens_record(raw[at:]) else [raw]
        return self._take(record for part in parts for record in self._scanner.feed(part))

    def pause(self) -> str:
        """Return the text of the records that are complete. Call it when no more input is waiting."""
        return self._take(self._scanner.pause())

    def flush(self) -> str:
        return self._take(self._scanner.flush()) + self._end_status(None)

    def _take(self, records: Iterable[Record]) -> str:
        return "".join(map(self._text_of, records))

    def _text_of(self, record: Record) -> str:
        updated_trials = add_record(self._state, record)
        if self._repeats_failures(record):
            return ""
        if isinstance(record, Line):
            return self._plain(record)
        if isinstance(record, Dump):
            return self._end_status(None) + self._dump(record)
        if self._status and record.lists_trials:
            block = self._end_status(record)
            # A block that is shown has these results in its table.
            results = "".join(map(self._result, updated_trials))
            return block or results
        self._skip_blank_lines = False
        return self._end_status(None) + "".join(record.raw)

    def _repeats_failures(self, record: Record) -> bool:
        is_count = isinstance(record, Line) and record.text.startswith("Number of errored trials: ")
        if not (is_count or (isinstance(record, Table) and record.header[1:2] == ["# failures"])):
            return False
        text = "".join(record.raw)
        earlier, self._failures[type(record)] = self._failures.get(type(record)), text
        return text == earlier and not self._status_was_shown

    def _plain(self, line: Line) -> str:
        raw = "".join(line.raw)
        if self._status and not _STATUS_HEAD.match(line.text):
            if _STATUS_LINE.match(line.text) and line.speaker == self._status[0].speaker:
                self._status.append(line)
                # Ray adds its warning about low memory to a line of the block.
                return raw if "LOW MEMORY" in line.text else ""
            if line.speaker != self._status[0].speaker or WARNING.match(line.text):
                return raw
        text = self._end_status(None)
        if _STATUS_HEAD.match(line.text):
            self._status = [line]
        elif _CAPTION.match(line.text) or (_MORE_TRIALS.match(line.text) and not self._status_was_shown):
            self._skip_blank_lines = True
        elif line.text or not self._skip_blank_lines:
            self._skip_blank_lines = False
            text += raw
        return text

    def _end_status(self, table: Table | None) -> str:
        lines, self._status = self._status, []
        if not lines:
            return ""
        counts = [line.text for line in lines if line.text.startswith(("Number of trials", "Trial status"))]
        status = (counts, sorted(row[:2] for row in table.rows) if table else None)
        self._status_was_shown = status != self._shown_status
        self._shown_status, self._skip_blank_lines = status, True
        if not self._status_was_shown:
            return ""
        return "".join(map(_without_best_config, lines)) + ("".join(table.raw) if table else "")

    def _dump(self, dump: Dump) -> str:
        self._skip_blank_lines = True
        trial = self._state.trial_of(dump)
        if dump.result is None:
            swept = self._state.swept_names() if self._state.swept else trial.config
            params = {name: trial.config[name] for name in swept if name in trial.config}
            return started_line(id_in(trial.name), params) + "\n"
        if dump.repeats and id_in(trial.name) in self._writers:
            return done_line(id_in(trial.name), trial.rows[-1].iteration if trial.rows else None) + "\n"
        line = self._result(trial) or printable(f"{id_in(trial.name)}  reported") + "\n"
        # For a trial that reports in one line, this is the only sign that it has ended.
        return f"{line[:-1]}  done\n" if dump.final and dump.config else line

    def _result(self, trial: TrialLog) -> str:
        del trial.rows[:-1]  # keeps memory flat, since a filter may run for weeks
        name = id_in(trial.name)
        writer = self._writers.setdefault(name, ResultLines(name))
        line = writer.line(trial.rows[-1]) if trial.rows else None
        return f"{line}\n" if line else ""


def _without_best_config(line: Line) -> str:
    if line.text.startswith("Current best trial"):
        return printable(f"{line.speaker} {_BEST_PARAMETERS.sub('', line.text)}".strip()) + "\n"
    return "".join(line.raw)


def tidied(read: Callable[[float | None], str | None]) -> Iterator[str]:
    """Yield the tidied text. `read(timeout)` returns some text, None on a timeout, or "" at the end."""
    tidier = Tidier()
    unfinished = ""  # A line whose end has not arrived yet.
    partly_printed = False  # Whether the beginning of the current line has been printed already.
    timeout: float | None = None
    while (text := read(timeout)) != "":
        if text is None:
            giving_up = timeout == _GIVE_UP_SECONDS
            out = tidier.flush() if giving_up else tidier.pause()
            # A prompt or a progress bar has no line break.
            if unfinished and (giving_up or not tidier.waits_for(unfinished)):
                out, unfinished, partly_printed = out + unfinished, "", True
            timeout = None if giving_up else _GIVE_UP_SECONDS
        else:
            out, timeout = "", _PAUSE_SECONDS
            if partly_printed:
                rest, line_break, text = text.partition("\n")
                out, partly_printed = rest + line_break, not line_break
            *lines, unfinished = (unfinished + text).split("\n")
            out += "".join(tidier.feed(f"{line}\n") for line in lines)
            is_progress_bar = "\r" in unfinished[:-1] and not tidier.waits_for(unfinished)
            if is_progress_bar or len(unfinished) > RECORD_LIMIT:
                out, unfinished, partly_printed = out + tidier.pause() + unfinished, "", True
        if out:
            yield out
    if out := (tidier.feed(unfinished) if unfinished else "") + tidier.flush():
        yield out
