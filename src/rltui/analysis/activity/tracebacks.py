"""Finds the original exception in a failure's text, under Ray's wrapper exceptions."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from rltui.model import Trial
from rltui.model.text import without_escapes

_TAIL = 50_000
_LINE_LIMIT = 400
_DETAIL_LIMIT = 20_000
_FAILURE = re.compile(r"^Failure # \d+ \(occurred at .*$", re.M)
_FRAME = re.compile(r'\s*File "(.+)", line (\d+)')
_EXCEPTION = re.compile(r"((?:[A-Za-z_][\w<>]*\.)*_*[A-Z]\w*)(?:\((\w+)\))?(?:: ?(.*))?")
_EXCEPTION_SUFFIX = re.compile(r"(Error|Exception|Interrupt|Exit)$")
_WRAPPER = re.compile(
    r"(RayTaskError|RayActorError|ActorDiedError|TuneError|StartTraceback|"
    r"TrainingFailedError|WorkerGroupError|ControllerError)$"
)
_SUMMARY = re.compile(r"Tune run failed|Train run failed|Trials did not complete")
# RLlib raises these while it handles the real exception: the first for an AttributeError in a module's
# setup, as it then tries an older signature, and the second for any error of TensorFlow.
_MASKS = ("`RLModule(config=[RLModuleConfig])` has been deprecated", "Error fetching: [")
_CHAIN = ("The above exception was the direct cause", "During handling of the above exception")
_NUMBER = r"(?:-?\d[\d.]{0,30}(?:e[-+]\d+)?|-?inf|nan)"
_LONG_ARRAY = re.compile(rf"(?<=\[)( ?(?:{_NUMBER}[ ,]+){{3}})(?:{_NUMBER}[][ ,]+){{6,}}(?={_NUMBER} ?\])")
_PACKAGES = re.compile(r".*(site|dist)-packages[/\\]|(.*[/\\])?python[/\\](?=ray[/\\])")
_NOT_OWN = re.compile(
    r"[/\\]lib(64)?[/\\]python|(?i:(python\d*|conda\d*|envs\\[^\\]+)\\lib\\)|\.(pyx|pxi)$|^<(?!ipython|stdin)"
)
# TensorFlow quotes the real exception, indented, under this message.
_IN_USER_CODE = re.compile(r"in (?:user|converted) code:$.*^ +(\w+(?:Error|Exception): .*)", re.M | re.S)
_VARIABLE_PARTS = re.compile(
    r"\b(?:0x)?[0-9a-f]{8,}\b|(?<![A-Za-z_])\d+(?:\.\d+)?(?:e[-+]?\d+)?|(?:/[^\s/'\"]+){2,}"
)


class StackFrame(NamedTuple):
    path: str
    line: str
    text: str
    """The frame as the traceback prints it, with its line of code."""

    def __str__(self) -> str:
        found = _PACKAGES.match(self.path)
        return f"{self.path[found.end() if found else 0 :]}:{self.line}"

    @property
    def is_own(self) -> bool:
        """Whether the file is the user's, and not one of Python's or of an installed package."""
        return not (_PACKAGES.match(self.path) or _NOT_OWN.search(self.path))


class Cause(NamedTuple):
    exception: str
    message: str
    frames: tuple[StackFrame, ...] = ()
    """The calls that led to the exception. The last one raised it."""
    detail: str = ""
    """The exception's name and its whole message, which may have many lines."""

    @property
    def place(self) -> StackFrame | None:
        """The last frame in the user's code, or else the last of all."""
        own = [frame for frame in self.frames if frame.is_own]
        return (own or self.frames)[-1] if self.frames else None

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.exception, self.message)))

    @property
    def kind(self) -> str:
        """A key that is equal for failures that differ only in numbers, ids and paths."""
        return _VARIABLE_PARTS.sub("#", str(self))


def exception_line(trial: Trial) -> str | None:
    return exception_in(trial.error) if trial.error else None


def exception_in(error: str) -> str:
    return str(parse_failure(error)[1])


@lru_cache(maxsize=256)
def parse_failure(error: str) -> tuple[str, Cause]:
    """Return the text of the last failure, and the exception at its root."""
    return (failure := last_failure(error)), root_cause(failure)


def last_failure(error: str) -> str:
    return without_escapes(_FAILURE.split(error[-_TAIL:])[-1]).strip()


def root_cause(failure: str) -> Cause:
    lines = [line.rstrip() for line in failure.splitlines() if line.strip()]
    causes = _causes(lines)
    own = [c for c in causes if not _WRAPPER.search(c.exception) and not c.message.startswith(_MASKS)]
    plain = Cause("", _first_line(lines) or "Ray recorded no message", (), failure[:_DETAIL_LIMIT])
    specific = [cause for cause in causes if not _SUMMARY.search(cause.message)]
    root = (own or specific or causes or [plain])[-1]
    # RLlib raises an env runner's exception again, and only the first copy has the env's frames.
    copies = [cause for cause in reversed(causes) if cause[:2] == root[:2]]
    return root._replace(frames=tuple(frame for copy in copies for frame in copy.frames))


def _causes(lines: list[str]) -> list[Cause]:
    """Return the exceptions in order. One that was raised from another is merged into that one."""
    causes: list[Cause] = []
    frames: list[StackFrame] = []
    in_traceback = is_reraised = False
    for at, line in enumerate(lines):
        if frame := _FRAME.match(line[:_LINE_LIMIT]):
            code = [one for one in lines[at + 1 : at + 2] if one[0].isspace() and not _FRAME.match(one)]
            frames.append(
                StackFrame(frame[1], frame[2], "\n".join(one[:_LINE_LIMIT] for one in (line, *code)))
            )
            in_traceback = True
        elif line.startswith(_CHAIN[0]):
            is_reraised = bool(causes and causes[-1].message) and not _WRAPPER.search(causes[-1].exception)
        elif (found := _EXCEPTION.fullmatch(line)) and _is_exception(found[1], in_traceback):
            cause = _cause(found, lines[at + 1 : at + 500], frames)
            if is_reraised:
                first = causes.pop()
                more = "" if _WRAPPER.search(cause.exception) else f"\n{cause.detail}"
                detail = (first.detail + more)[:_DETAIL_LIMIT]
                cause = first._replace(frames=cause.frames + first.frames, detail=detail)
            causes.append(cause)
            frames, in_traceback, is_reraised = [], False, False
        elif not line[0].isspace():
            in_traceback = False
    return causes


def _cause(found: re.Match[str], later: list[str], frames: list[StackFrame]) -> Cause:
    name, wrapped, message = found[1].rpartition(".")[2].lstrip("_"), found[2], found[3]
    if name == "RayTaskError" and wrapped and message and "(pid=" not in message:
        name, frames = wrapped, []  # Ray has lost the worker's traceback, and these frames are the driver's.
    more = takewhile(lambda line: not line.startswith(_CHAIN), later)
    # A message may begin on the next line.
    whole = "" if message is None else "\n".join([*filter(None, [message]), *more])[:_DETAIL_LIMIT]
    if quoted := _IN_USER_CODE.match(whole):
        name, _, whole = quoted[1].partition(": ")
    return Cause(name, _first_line(whole.splitlines()), tuple(frames), f"{name}: {whole}")


def _is_exception(name: str, follows_frames: bool) -> bool:
    # TensorFlow's messages quote the frames that built an operation, and then name it as "Node: ...".
    return (follows_frames and name != "Node") or _EXCEPTION_SUFFIX.search(name) is not None


def _first_line(lines: list[str]) -> str:
    """Return a message's first line, and the rest of an array that it begins. Long arrays are shortened."""
    taken, depth = [], 0
    for line in lines:
        taken.append(line.strip())
        depth += line.count("[") + line.count("(") - line.count("]") - line.count(")")
        if depth <= 0 or "[" not in taken[0]:
            break
    else:
        taken = taken[:1]
    joined = " ".join(" ".join(taken).split()) if taken[1:] else "".join(taken)
    if len(joined) > _LINE_LIMIT // 2:
        joined = _LONG_ARRAY.sub(r"\1… ", joined[:_DETAIL_LIMIT])
    if len(joined) <= _LINE_LIMIT:
        return joined
    ending = joined[-_LINE_LIMIT // 3 :] if taken[1:] else ""  # What is wrong with an array comes after it.
    return joined[: _LINE_LIMIT - len(ending) - 1] + "…" + ending
