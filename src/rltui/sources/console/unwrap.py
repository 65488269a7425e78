"""Join physical lines into the lines that Ray printed, at whatever width a terminal wrapped them."""

import re
from dataclasses import dataclass

from rltui.model.text import without_escapes

RECORD_LIMIT = 8 << 20  # The most characters in one dump or table.
_PARTS_LIMIT = 10_000
_WIDEST_TERMINAL = 400
_LINES_TO_SHOW_A_MARGIN = 8
_HEAD_LENGTH = 1000
_TAB_WIDTH = 8

_SPEAKER = re.compile(
    r"\((?:(?:[^()]{0,200}\([^()]{0,200}\))?[^()]{0,200}pid=[^()]{1,80}|"
    r"(?:raylet|autoscaler|scheduler)[^()]{0,80})\) ?"
)
STAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d+\s+[A-Z]+ ")
WARNING = re.compile(
    rf"{STAMP.pattern}|\S+:\d+: \w*Warning: |Traceback \(|[\w.]*(?:Error|Exception|Warning): "
    r"|\[?(?i:warn(?:ing)?|error|critical|fatal)[]: ]"
)
# Cutting a line at a space may drop the space, so some of these patterns do not insist on it.
_DUMP = re.compile(
    r"Trial .{1,300}? ?reported ?[^=,]{0,200}(?:=|with ?parameters)|The trial .{1,300}?errored ?with"
)
_DUMP_END = re.compile(r"\}\.(?: ?This ?trial ?completed\.| ?Error ?file: ?.*error\.txt)?\s*$")
_OPENING = re.compile(
    r"Trial \S|The trial \S|Result (?:for|logdir)|== Status|Current (?:time|best)|Memory usage|Using \w|"
    r"Resources requested|Logical resource|Number of |View detailed|To visualize your|\+--|[╭├╰]─|"
    r"Training (?:started with|finished iter|completed after|errored after|saved a|on iteration|is in )"
)
_ABOUT_THE_JOB = re.compile(r"(?:\[\S+\] )?(?:slurmstepd\S*|srun|salloc|error): |Killed$|\S+: line \d+: ")
_LABEL = re.compile(r" {0,4}\d{1,5}:(?: |$)")
_STARTS_AT_THE_EDGE = re.compile(
    r"== Status ==|Trial status: |Result for \S+:|View detailed results|╭─|Training (?:started|finished) "
)
RESULT_HEAD = re.compile(r"Result for (.+):$")
_BORDER = re.compile(r"\+-[-+]*$|[╭├╰]─+[╮┤╯]?$")
_BORDER_PART = re.compile(r"[-+]+$|─*[─╮┤╯]$")
_DUMP_PART = re.compile(r"[,'\]}]|\.$|\.txt$")
_LAST_RESULT_PART = re.compile(r"[^ ]*=|[-+.\de]+$|.*[]}]$")


@dataclass(slots=True)
class Line:
    text: str
    """Without colour codes or the worker's prefix."""
    speaker: str
    """The worker's prefix, such as `(PPO pid=123)`."""
    raw: tuple[str, ...]
    """The physical lines, unchanged."""


@dataclass(slots=True)
class _PendingLine:
    """A line that the next physical one may continue."""

    text: str
    head: str  # The start of the text, without the worker's prefix.
    raw: list[str]
    widths: list[int]
    cut: bool  # Whether its last part is as wide as the widest line.
    raw_width: int  # The width of its last part, including colour codes.
    parts: int = 1  # How many physical lines it is known to take.

    @property
    def too_long(self) -> bool:
        return len(self.text) > RECORD_LIMIT or len(self.raw) > _PARTS_LIMIT

    @property
    def is_incomplete(self) -> bool:
        if len(self.raw) < self.parts:
            return True
        if self.head.startswith("Current best trial"):
            closed = self.text[-200:].rstrip().endswith("}") and self.text.count("{") <= self.text.count("}")
            return not closed and not self.too_long
        return bool(_DUMP.match(self.head) and not self.too_long and not _DUMP_END.search(self.text[-2000:]))


class _Margin:
    """Measures the spaces that the program which saved the log added to the end of every line."""

    def __init__(self) -> None:
        self._width = 2
        self._lines_to_confirm = 0
        """How many more lines must end in a space before the margin counts; 0 at the start of a log."""

    def of(self, line: str) -> int:
        if line[-1:] != " ":
            self._width, self._lines_to_confirm = 2, _LINES_TO_SHOW_A_MARGIN
            return 0
        spaces = len(line) - len(line.rstrip(" "))
        self._width, self._lines_to_confirm = min(self._width, spaces), max(self._lines_to_confirm - 1, 0)
        return 0 if self._lines_to_confirm else self._width


class Gutter:
    """Removes what stands before every line of a saved log: an indent, or the task number of `srun -l`."""

    def __init__(self) -> None:
        self._indent = ""
        self._labelled = False

    def strip(self, line: str) -> str:
        text = line.lstrip(" ")
        if text[:1].isdigit() and (label := _LABEL.match(line)):
            rest = line[label.end() :]
            self._labelled = self._labelled or bool(_STARTS_AT_THE_EDGE.match(rest) or STAMP.match(rest))
            if self._labelled:
                return rest
        if text and (len(text) == len(line) or (text[0] in "=TRV╭" and _STARTS_AT_THE_EDGE.match(text))):
            self._indent = line[: len(line) - len(text)]
        return line.removeprefix(self._indent)


class Unwrapper:
    """Buffers a line only if it is Ray's and may continue, or if the log is known to be wrapped.

    Dumps and tables show where they end. Any other line may continue if no line so far was wider.
    """

    def __init__(self) -> None:
        self._held: _PendingLine | None = None
        self._margin = _Margin()
        self._widest = self._widest_raw = 0
        self._widest_is_padded = False
        """Whether all of the widest lines end in a space, which may prove to be a margin."""
        self._wrapped = False
        self._in_result = False
        self._border_widths: list[int] = []

    def feed(self, raw: str) -> list[Line]:
        part, raw_width = self._measure(raw)
        cut = len(part) >= self._widest - 1 or raw_width == self._widest_raw
        done, held = [], self._held
        if held is not None and _interrupts(held, part):
            return [_line(part, [raw])]
        if held is not None and self._continues(held, part):
            self._wrapped = self._wrapped or (held.cut and cut)
            self._join(held, part, raw)
            held.cut, held.raw_width = cut, raw_width
        else:
            if held is not None:
                done = self.flush()
            head = _body(part[:_HEAD_LENGTH])
            held = self._held = _PendingLine(part, head, [raw], [len(part)], cut, raw_width)
            if held.head.startswith(("|", "│")):
                held.parts = len(self._border_widths)
        return done if held.is_incomplete or (cut and self._may_continue(held)) else done + self.flush()

    def _measure(self, raw: str) -> tuple[str, int]:
        """Return the text without colour codes or padding, and its width with codes. Track the widest."""
        bare = raw.rstrip("\r\n")
        if margin := self._margin.of(bare):
            bare = bare[:-margin]
            if self._widest_is_padded:
                self._widest -= 1
                self._widest_raw -= 1
                self._widest_is_padded = False
        part, raw_width = without_escapes(bare), len(bare)
        if part.endswith("  ") and not part.isspace():  # padding
            raw_width -= len(part) - len(part.rstrip())
            part = part.rstrip()
        if (width := len(part)) >= self._widest:
            self._widest_is_padded = (
                not margin and part.endswith(" ") and (width > self._widest or self._widest_is_padded)
            )
            self._wrapped = self._wrapped and width <= self._widest + 1
            self._widest = width
        self._widest_raw = max(self._widest_raw, raw_width)
        return part, raw_width

    @property
    def midway(self) -> bool:
        """Whether the held line is certainly incomplete."""
        return self._held is not None and self._held.is_incomplete

    def pause(self) -> list[Line]:
        """Release the held line because no input is waiting, unless it is certainly incomplete."""
        return [] if self.midway else self.flush()

    def flush(self) -> list[Line]:
        held, self._held = self._held, None
        if held is None:
            return []
        if len(held.raw) > 2 and _DUMP.match(held.head):
            parts = [raw.rstrip("\r\n") for raw in held.raw]
            if all(part.endswith(" ") for part in parts):  # added by whatever saved the log
                added = 2 if all(part.endswith("  ") for part in parts) else 1
                held.text = "".join(part[:-added] for part in parts)
        line = _line(without_escapes(held.text), held.raw)
        if _BORDER.match(line.text):
            self._border_widths = held.widths
            self._wrapped = self._wrapped or len(held.raw) > 1
        elif not line.text.startswith(("|", "│")) and not line.speaker:
            self._border_widths = []
        if RESULT_HEAD.match(line.text) or not line.text:
            self._in_result = bool(line.text)
        return [line]

    def _join(self, held: _PendingLine, part: str, raw: str) -> None:
        if len(held.raw) < held.parts:
            held.text = held.text.ljust(sum(self._border_widths[: len(held.raw)]))
        elif held.widths[-1] == self._widest - 1 and held.raw_width < self._widest_raw:
            # Copying from a terminal dropped a space: before that part if one is due there, else after it.
            start = len(held.text) - held.widths[-1]
            due = start > 0 and held.text[start - 1] in ",:" and not held.text.startswith(" ", start)
            held.text = f"{held.text[:start]} {held.text[start:]}" if due else f"{held.text} "
        held.text += part
        held.head = _body(held.text[:_HEAD_LENGTH])
        held.raw.append(raw)
        held.widths.append(len(part))

    def _may_continue(self, held: _PendingLine) -> bool:
        """Return whether a line that ends at the full width may continue on the next one."""
        if held.parts > 1 or held.too_long:
            return False
        if held.widths[0] > _WIDEST_TERMINAL and not self._wrapped and not _BORDER.match(held.text):
            return False
        head = held.head
        if not head or (head[0] in "|│" and self._border_widths):
            return bool(held.text) and not head
        return bool(
            self._wrapped
            or _OPENING.match(head)
            or (self._in_result and head.startswith("  "))
            or STAMP.match(head)
            or head.startswith(("ray.tune.error", "TuneError", "Error: "))
        )

    def _continues(self, held: _PendingLine, part: str) -> bool:
        if len(held.raw) < held.parts:
            return not _SPEAKER.match(part) and not WARNING.match(part)
        head = held.head
        if _BORDER.match(head):
            is_closed = head[-1] in "╮┤╯" or head[-1] == part[:1] == "+"
            return _BORDER_PART.match(part) is not None and not is_closed
        if held.is_incomplete:
            if _SPEAKER.match(part) or _OPENING.match(part) or part.startswith("Traceback ("):
                return False
            # A short line ends the dump, unless it is a row of an array or wrapped at a word.
            full = len(part) >= held.widths[0] - 2
            return full or _DUMP_PART.search(part) is not None or part in "error.txt"
        if not part or _SPEAKER.match(part) or _OPENING.match(part) or WARNING.match(part):
            return False
        if STAMP.match(head) and _ABOUT_THE_JOB.match(part):
            return False
        if _DUMP.match(head):
            is_ending = part.strip() == "This trial completed." or part.strip().startswith("Error file:")
            return is_ending and held.text.rstrip().endswith("}.")
        # No part of a wrapped line is wider than the one before, apart from what a tab takes.
        if head.startswith("Current best trial") or len(part) > held.raw_width + _TAB_WIDTH:
            return False
        if RESULT_HEAD.match(head):  # a trial's name may hold a colon
            return not part.startswith(" ")
        if "Last result:" in head and not self._wrapped:
            return len(part) >= self._widest - 1 or _LAST_RESULT_PART.match(part) is not None
        if self._in_result and head.startswith("  "):
            return bool(part.strip()) and not (part.startswith("  ") and head.strip())
        return self._wrapped or not head.endswith((")", ":", ".")) or _OPENING.match(head) is None


def _interrupts(held: _PendingLine, part: str) -> bool:
    """Return whether other code printed this line in the middle of a dump or a table row."""
    foreign = _SPEAKER.match(part) or (WARNING.match(part) and len(part) != held.widths[0])
    if not foreign or not held.is_incomplete:
        return False
    return not _OPENING.match(_body(part)) and not _body(part).startswith("Traceback")


def opens_record(text: str) -> bool:
    return _OPENING.match(text) is not None


def might_be_rays(start: str) -> bool:
    """Return whether a line with this start may be Ray's, so that its end is worth waiting for."""
    text = _body(without_escapes(start))
    return opens_record(text) or text.startswith(("|", "│", "  "))


def _body(text: str) -> str:
    speaker = _SPEAKER.match(text) if text[:1] == "(" else None
    return text[speaker.end() :] if speaker else text


def _line(text: str, raw: list[str]) -> Line:
    # A progress bar that was drawn over leaves its text before the last carriage return.
    text = text.rpartition("\r")[2]
    body = _body(text)
    return Line(body.rstrip(), text[: len(text) - len(body)].strip(), tuple(raw))
