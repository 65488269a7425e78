"""Tell which files are a job's logs: by name which two belong together, and by content which are Ray's."""

import re
from collections.abc import Collection
from functools import lru_cache

from rltui.formats.text import decode, read_tail
from rltui.model import ReadError
from rltui.storage import Stat, Storage

_LOG_NAME = re.compile(r"\.(?:out|err|log|txt|ipynb|output|error|[oe]\d*)(?:\.\d+)?$|std(?:out|err)$", re.I)
_STDOUT_WORD = re.compile(r"(?<![a-z])(?:stdout|output|out|log$|(?<=\.)o(?=\d*$))(?![a-z])")
_STDERR_WORDS = {"stdout": "stderr", "output": "error", "out": "err", "log": "err", "o": "e"}
_SIGN_OF_RAY = re.compile(
    r"Trial name *(?:\| |  |(?:<|\\u003c)/th.{1,60}?)status|Trial task failed for trial |"
    r"Trial \S+ (?:reported \S+=|started with configuration|completed after \d+ iterations)|"
    r"Result for \S+:\s.{0,9999}?  (?:date|done): |Configuration for experiment  |"
    r"Training (?:started with(?:out custom)? configuration|finished iteration \d+ at)|"
    r"Trials did not complete\W+\[\S+_[0-9a-f]{5}|Current best trial: \S+ with \S+=|"
    r"Reporting training result \d+: |Attempting to start training worker group|"
    r'ray[/\\]+(?:tune[/\\]+tuner?|train[/\\][\w/\\]*trainer)\.py(?:", line|:\d+\\u001b)',
    re.DOTALL,
)
_SEARCHED_BYTES = 1 << 20


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def may_be_log(name: str) -> bool:
    return not name.startswith(".") and _LOG_NAME.search(name) is not None


def stderr_files(names: Collection[str]) -> dict[str, str]:
    """Map the name of each job's stdout to that of its stderr, where a folder of these files has both."""
    pairs: dict[str, str] = {}
    free = set(names)
    # `job.out` has the first claim on `job.err`, before `job.log`.
    for name in sorted(filter(may_be_log, names), key=lambda name: name.endswith(".log")):
        words = [] if is_notebook(name) else list(_STDOUT_WORD.finditer(name))
        for word in reversed(words):
            if (other := name[: word.start()] + _STDERR_WORDS[word[0]] + name[word.end() :]) in free:
                pairs[name] = other
                free.remove(other)
                break
    return pairs


def is_rays(storage: Storage, path: str) -> bool:
    """Return whether the file holds output of Tune or Train. A file that cannot be read does not."""
    try:
        stat = storage.stat(path)
        return stat is not None and stat.size > 0 and _has_sign(storage, path, stat)
    except ReadError:
        return False


@lru_cache(maxsize=4096)  # a folder that is followed is walked again and again
def _has_sign(storage: Storage, path: str, stat: Stat) -> bool:
    """Search a notebook whole, since pictures fill it, and a log at both ends."""
    length = stat.size if is_notebook(path) else _SEARCHED_BYTES
    if _SIGN_OF_RAY.search(decode(storage.read(path, 0, length))):
        return True
    return stat.size > length and _SIGN_OF_RAY.search(read_tail(storage, path, stat.size, length)) is not None
