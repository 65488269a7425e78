"""Finds the original exception in a failure's text, under Ray's wrapper exceptions."""

import re
from typing import NamedTuple

from rltui.model import Trial
from rltui.model.text import without_escapes

_TAIL = 50_000
_LINE_LIMIT = 400
_FAILURE = re.compile(r"^Failure # \d+ \(occurred at .*$", re.M)
_FRAME = re.compile(r'\s*File "(.+)", line (\d+)')
_EXCEPTION = re.compile(r"((?:[A-Za-z_][\w<>]*\.)*_*[A-Z]\w*)(?:\(\w+\))?(?:: ?(.*))?")
_EXCEPTION_SUFFIX = re.compile(r"(Error|Exception|Interrupt|Exit)$")
_WRAPPER = re.compile(r"(RayTaskError|RayActorError|ActorDiedError|TuneError|StartTraceback)$")
_LIBRARY = re.compile(r"(site|dist)-packages|_raylet|[/\\]lib[/\\]python|^<")
_VARIABLE_PARTS = re.compile(
    r"\b(?:0x)?[0-9a-f]{8,}\b|(?<![A-Za-z_])\d+(?:\.\d+)?(?:e[-+]?\d+)?|(?:/[^\s/'\"]+){2,}"
)


class Cause(NamedTuple):
    exception: str
    message: str
    place: str | None = None
    """The file and line, in the user's code where the traceback passes through it."""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.exception, self.message)))

    @property
    def kind(self) -> str:
        """A key that is equal for failures that differ only in numbers, ids and paths."""
        return _VARIABLE_PARTS.sub("#", str(self))


def exception_line(trial: Trial) -> str | None:
    return exception_in(trial.error) if trial.error else None


def exception_in(error: str) -> str:
    return str(root_cause(last_failure(error)))


def last_failure(error: str) -> str:
    return without_escapes(_FAILURE.split(error[-_TAIL:])[-1]).strip()


def root_cause(failure: str) -> Cause:
    lines = [line[:_LINE_LIMIT].rstrip() for line in failure.splitlines() if line.strip()]
    causes: list[Cause] = []
    frames: list[tuple[str, str]] = []
    in_traceback = is_reraised = False
    for at, line in enumerate(lines):
        if frame := _FRAME.match(line):
            frames.append((frame[1], frame[2]))
            in_traceback = True
        elif line.startswith("The above exception was the direct cause"):
            is_reraised = bool(causes) and not _WRAPPER.search(causes[-1].exception)
        elif (found := _EXCEPTION.fullmatch(line)) and (in_traceback or _EXCEPTION_SUFFIX.search(found[1])):
            name = found[1].rpartition(".")[2].lstrip("_")
            # A message may begin on the next line.
            message = found[2] if found[2] != "" else "".join(lines[at + 1 : at + 2]).strip()
            if is_reraised:  # Ray drops the frames of an exception that another was raised from
                causes[-1] = causes[-1]._replace(place=causes[-1].place or _place(frames))
            else:
                causes.append(Cause(name, message or "", _place(frames)))
            frames, in_traceback, is_reraised = [], False, False
        elif not line[0].isspace():
            in_traceback = False
    own = [cause for cause in causes if not _WRAPPER.search(cause.exception)]
    return (own or causes or [Cause("", lines[0] if lines else "Ray recorded no message")])[-1]


def _place(frames: list[tuple[str, str]]) -> str | None:
    own = [frame for frame in frames if not _LIBRARY.search(frame[0])]
    return re.sub(r".*-packages[/\\]", "", ":".join((own or frames)[-1])) if frames else None
