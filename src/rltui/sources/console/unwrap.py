"""Physical lines to the lines that Ray printed, whatever width a terminal cut them at."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from rltui.model.text import without_escapes

RECORD_LIMIT = 8 << 20
"""The most characters in one dump or table."""
_PARTS_LIMIT = 10_000
_WIDEST_TERMINAL = 400
_LINES_TO_SHOW_A_MARGIN = 8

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
    r"Resources requested|Logical resource|Number of |View detailed|\+--|[╭├╰]─"
)
_RESULT_HEAD = re.compile(r"Result for .+:$")
_BORDER = re.compile(r"\+-[-+]*$|[╭├╰]─+[╮┤╯]?$")
_BORDER_PART = re.compile(r"[-+]+$|─*[─╮┤╯]$")
_LAST_RESULT_PART = re.compile(r"[^ ]*=|[-+.\de]+$|.*[]}]$")


@dataclass(frozen=True)
class Line:
    text: str
    """Without colour codes or the worker's prefix."""
    speaker: str
    """That prefix."""
    raw: tuple[str, ...]
    """The physical lines, unchanged."""


@dataclass
class _Held:
    text: str
    raw: list[str]
    cut: bool
    """Whether its last part is as wide as the widest line."""
    parts: int = 1
    """How many physical lines it is known to take."""
    widths: list[int] = field(default_factory=list)
    raw_width: int = 0
    """Of its last part, with colour codes."""

    @property
    def too_long(self) -> bool:
        return len(self.text) > RECORD_LIMIT or len(self.raw) > _PARTS_LIMIT


class _Margin:
    """The spaces that whatever saved the log added to the end of every line."""

    def __init__(self) -> None:
        self._width = 2
        self._doubts = 0
        """How many more lines must end in a space. None must at the start of a log."""

    def of(self, line: str) -> int:
        spaces = len(line) - len(line.rstrip(" "))
        if not spaces:
            self._width, self._doubts = 2, _LINES_TO_SHOW_A_MARGIN
            return 0
        self._width, self._doubts = min(self._width, spaces), max(self._doubts - 1, 0)
        return 0 if self._doubts else self._width


class Unwrapper:
    """Holds a line back only if it is Ray's and may go on, or if the log is known to be wrapped.

    Dumps and tables show where they end. Any other line may go on if no line so far was wider.
    """

    def __init__(self) -> None:
        self._held: _Held | None = None
        self._margin = _Margin()
        self._widest = self._widest_raw = 0
        self._widest_is_padded = False
        """Whether all of the widest lines end in a space, which may prove to be a margin."""
        self._wrapped = False
        self._in_result = False
        self._border_widths: list[int] = []

    def feed(self, raw: str) -> list[Line]:
        bare = raw.rstrip("\r\n")
        if (margin := self._margin.of(bare)) and self._widest_is_padded:
            self._widest, self._widest_raw, self._widest_is_padded = (
                self._widest - 1,
                self._widest_raw - 1,
                False,
            )
        bare = bare[: len(bare) - margin]
        part, raw_width = without_escapes(bare), len(bare)
        if part.endswith("  ") and not part.isspace():  # padding
            raw_width -= len(part) - len(part.rstrip())
            part = part.rstrip()
        if len(part) >= self._widest:
            self._widest_is_padded = (
                not margin and part.endswith(" ") and (len(part) > self._widest or self._widest_is_padded)
            )
        if len(part) > self._widest + 1:
            self._wrapped = False
        self._widest, self._widest_raw = max(self._widest, len(part)), max(self._widest_raw, raw_width)
        cut = len(part) >= self._widest - 1 or raw_width == self._widest_raw

        done, held = [], self._held
        if held is not None and self._interrupts(held, part):
            return [_line(part, [raw])]
        if held is not None and self._continues(held, part):
            self._wrapped = self._wrapped or (held.cut and cut)
            self._join(held, part, raw, cut)
        else:
            done = self.flush()
            held = self._held = _Held(part, [raw], cut, widths=[len(part)])
            if _body(part).startswith(("|", "│")):
                held.parts = len(self._border_widths)
        held.raw_width = raw_width
        return done if self._must_go_on(held) or self._may_go_on(held) else done + self.flush()

    @property
    def midway(self) -> bool:
        """Whether the held line is plainly incomplete."""
        return self._held is not None and self._must_go_on(self._held)

    def pause(self) -> list[Line]:
        """No more input is waiting: release the held line unless it is plainly incomplete."""
        return [] if self.midway else self.flush()

    def flush(self) -> list[Line]:
        held, self._held = self._held, None
        if held is None:
            return []
        parts = [raw.rstrip("\r\n") for raw in held.raw]
        if len(parts) > 2 and _DUMP.match(_body(held.text[:1000])) and all(p.endswith(" ") for p in parts):
            added = 2 if all(p.endswith("  ") for p in parts) else 1  # by whatever saved the log
            held.text = "".join(part[:-added] for part in parts)
        line = _line(without_escapes(held.text), held.raw)
        if _BORDER.match(line.text):
            self._border_widths = held.widths
            self._wrapped = self._wrapped or len(held.raw) > 1
        elif not line.text.startswith(("|", "│")) and not line.speaker:
            self._border_widths = []
        if _RESULT_HEAD.match(line.text) or not line.text:
            self._in_result = bool(line.text)
        return [line]

    def _join(self, held: _Held, part: str, raw: str, cut: bool) -> None:
        if len(held.raw) < held.parts:
            held.text = held.text.ljust(sum(self._border_widths[: len(held.raw)]))
        elif held.widths[-1] == self._widest - 1 and held.raw_width < self._widest_raw:
            # Copying from a terminal dropped a space: before that part if one is due there, else after it.
            start = len(held.text) - held.widths[-1]
            due = start > 0 and held.text[start - 1] in ",:" and not held.text.startswith(" ", start)
            held.text = f"{held.text[:start]} {held.text[start:]}" if due else f"{held.text} "
        held.text += part
        held.raw.append(raw)
        held.widths.append(len(part))
        held.cut = cut

    def _must_go_on(self, held: _Held) -> bool:
        if len(held.raw) < held.parts:
            return True
        if held.too_long:
            return False
        head = _body(held.text[:1000])
        if head.startswith("Current best trial"):
            return not held.text[-200:].rstrip().endswith("}") or held.text.count("{") > held.text.count("}")
        return _DUMP.match(head) is not None and _DUMP_END.search(held.text[-2000:]) is None

    def _may_go_on(self, held: _Held) -> bool:
        if not held.cut or held.parts > 1 or held.too_long:
            return False
        if held.widths[0] > _WIDEST_TERMINAL and not self._wrapped and not _BORDER.match(held.text):
            return False
        head = _body(held.text[:1000])
        if not head or (head[0] in "|│" and self._border_widths):
            return bool(held.text) and not head
        return bool(
            self._wrapped
            or _OPENING.match(head)
            or (self._in_result and head.startswith("  "))
            or STAMP.match(head)
            or head.startswith(("ray.tune.error", "TuneError", "Error: "))
        )

    def _interrupts(self, held: _Held, part: str) -> bool:
        """Whether this is someone else's line in the middle of a dump or a table's row."""
        if not self._must_go_on(held):
            return False
        if _SPEAKER.match(part) or (WARNING.match(part) and len(part) != held.widths[0]):
            return not _OPENING.match(_body(part)) and not _body(part).startswith("Traceback")
        return False

    def _continues(self, held: _Held, part: str) -> bool:
        if len(held.raw) < held.parts:
            return not _SPEAKER.match(part) and not WARNING.match(part)
        head = _body(held.text[:1000])
        if _BORDER.match(head):
            return _BORDER_PART.match(part) is not None and not (
                head[-1] in "╮┤╯" or head[-1] == part[0] == "+"
            )
        if self._must_go_on(held):
            if _SPEAKER.match(part) or _OPENING.match(part) or part.startswith("Traceback ("):
                return False
            # A short line ends the dump, unless it is a row of an array or wrapped at a word.
            full = len(part) >= held.widths[0] - 2
            return full or re.search(r"[,'\]}]|\.$|\.txt$", part) is not None or part in "error.txt"
        if not part or _SPEAKER.match(part) or _OPENING.match(part) or WARNING.match(part):
            return False
        if _DUMP.match(head):
            ending = part.strip()
            return held.text.rstrip().endswith("}.") and (
                ending == "This trial completed." or ending.startswith("Error file:")
            )
        if head.startswith("Current best trial"):
            return False
        if _RESULT_HEAD.match(head):  # a trial's name may hold a colon
            return not part.startswith(" ")
        if "Last result:" in head and not self._wrapped:
            return len(part) >= self._widest - 1 or _LAST_RESULT_PART.match(part) is not None
        if self._in_result and head.startswith("  "):
            return bool(part.strip()) and not (part.startswith("  ") and head.strip())
        return self._wrapped or not head.endswith((")", ":", ".")) or _OPENING.match(head) is None


def opens_record(text: str) -> bool:
    return _OPENING.match(text) is not None


def might_be_rays(start: str) -> bool:
    """Whether a line that starts so is worth waiting for."""
    text = _body(without_escapes(start))
    return opens_record(text) or text.startswith(("|", "│", "  "))


def _body(text: str) -> str:
    speaker = _SPEAKER.match(text)
    return text[speaker.end() :] if speaker else text


def _line(text: str, raw: list[str]) -> Line:
    # A progress bar that was drawn over leaves its text before the last carriage return.
    text = text.rpartition("\r")[2]
    body = _body(text)
    return Line(body.rstrip(), text[: len(text) - len(body)].strip(), tuple(raw))
