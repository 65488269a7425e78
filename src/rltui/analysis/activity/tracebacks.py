"""Finds the original exception in a failure's text, under Ray's wrapper exceptions."""

import re
from itertools import takewhile
from typing import NamedTuple

from rltui.model import Trial
from rltui.model.text import without_escapes

_TAIL = 50_000
_LINE_LIMIT = 400
_DETAIL_LIMIT = 20_000
_FAILURE = re.compile(r"^Failure # \d+ \(occurred at .*$", re.M)
_FRAME = re.compile(r'\s*File "(.+)", line (\d+)')
_EXCEPTION = re.compile(r"((?:[A-Za-z_][\w<>]*\.)*_*[A-Z]\w*)(?:\(\w+\))?(?:: ?(.*))?")
_EXCEPTION_SUFFIX = re.compile(r"(Error|Exception|Interrupt|Exit)$")
_WRAPPER = re.compile(
    r"(RayTaskError|RayActorError|ActorDiedError|TuneError|StartTraceback|"
    r"TrainingFailedError|WorkerGroupError|ControllerError)$"
)
_SUMMARY = re.compile(r"Tune run failed|Train run failed|Trials did not complete")
# RLlib raises this whenever a module's setup raises an AttributeError, as it then tries an older signature.
_MASK = "`RLModule(config=[RLModuleConfig])` has been deprecated"
_CHAIN = ("The above exception was the direct cause", "During handling of the above exception")
_NUMBER = r"(?:-?\d[\d.]{0,30}(?:e[-+]\d+)?|-?inf|nan)"
_LONG_ARRAY = re.compile(rf"(?<=\[)( ?(?:{_NUMBER}[ ,]+){{3}})(?:{_NUMBER}[][ ,]+){{6,}}(?={_NUMBER} ?\])")
_LIBRARY = re.compile(r"(site|dist)-packages|_raylet|[/\\]lib[/\\]python|^<")
_VARIABLE_PARTS = re.compile(
    r"\b(?:0x)?[0-9a-f]{8,}\b|(?<![A-Za-z_])\d+(?:\.\d+)?(?:e[-+]?\d+)?|(?:/[^\s/'\"]+){2,}"
)


class Cause(NamedTuple):
    exception: str
    message: str
    place: str | None = None
    """The file and line, in the user's code where the traceback passes through it."""
    detail: str = ""
    """The exception's name and its whole message, which may have many lines."""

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
    lines = [line.rstrip() for line in failure.splitlines() if line.strip()]
    causes: list[Cause] = []
    frames: list[tuple[str, str]] = []
    in_traceback = is_reraised = False
    for at, line in enumerate(lines):
        if frame := _FRAME.match(line[:_LINE_LIMIT]):
            frames.append((frame[1], frame[2]))
            in_traceback = True
        elif line.startswith(_CHAIN[0]):
            is_reraised = bool(causes) and not _WRAPPER.search(causes[-1].exception)
        elif (found := _EXCEPTION.fullmatch(line)) and _is_exception(found[1], in_traceback):
            name = found[1].rpartition(".")[2].lstrip("_")
            if is_reraised:  # Ray drops the frames of an exception that another was raised from
                causes[-1] = causes[-1]._replace(place=causes[-1].place or _place(frames))
            else:
                more = takewhile(lambda later: not later.startswith(_CHAIN), lines[at + 1 : at + 500])
                # A message may begin on the next line.
                whole = [] if found[2] is None else [*filter(None, [found[2]]), *more]
                detail = f"{name}: " + "\n".join(whole)[:_DETAIL_LIMIT]
                causes.append(Cause(name, _first_line(whole), _place(frames), detail))
            frames, in_traceback, is_reraised = [], False, False
        elif not line[0].isspace():
            in_traceback = False
    own = [c for c in causes if not _WRAPPER.search(c.exception) and not c.message.startswith(_MASK)]
    plain = Cause("", _first_line(lines) or "Ray recorded no message", None, failure[:_DETAIL_LIMIT])
    specific = [cause for cause in causes if not _SUMMARY.search(cause.message)]
    return (own or specific or causes or [plain])[-1]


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


def _place(frames: list[tuple[str, str]]) -> str | None:
    own = [frame for frame in frames if not _LIBRARY.search(frame[0])]
    return re.sub(r".*-packages[/\\]", "", ":".join((own or frames)[-1])) if frames else None
