"""The processes that a trial's own files name: in its results, and in its failures."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rltui.model import Trial, cached_per_trial
from rltui.model.metrics import TIMESTAMP

DATE_FORMAT = "%Y-%m-%d_%H-%M-%S"

_FAILURE = re.compile(r"^Failure # \d+ \(occurred at ([\d_-]+)\)", re.M)
_RAISED_IN = re.compile(r"ray::\S+ \(pid=(\d{1,9}), ip=([^\s,)]+)")
_DIED = re.compile(r"^\tpid: (\d{1,9})\n(?:\t.*\n)*?\tip: (\S+)", re.M)
_KILLED_FOR_MEMORY = re.compile(r"(?:Selected to kill: .*?|name=\S+, )pid=(\d{1,9}), (?:actual )?memory")


class Sighting(NamedTuple):
    """A process of the trial at one moment. A pid alone is not enough, because pids are used again."""

    pid: int
    ip: str | None
    host: str | None
    date: str
    """In the local time of the run, like Ray's logs."""
    time: float | None
    """Seconds since the epoch. A failure has only its date."""


def local_date(seconds: float) -> str:
    """Return a time as Ray writes dates, or nothing if it is out of range."""
    with suppress(OverflowError, OSError, ValueError):
        return time.strftime(DATE_FORMAT, time.localtime(seconds))
    return ""


@cached_per_trial
def sightings_of(trial: Trial) -> list[Sighting]:
    """Return a sighting for each process, oldest first. Every restore, and most pauses, start a new one."""
    return sorted([*_in_results(trial), *_in_failures(trial.error or "")], key=lambda seen: seen.date)


def _in_results(trial: Trial) -> Iterator[Sighting]:
    history, previous = trial.history, math.nan
    since_restore = history.column("iterations_since_restore")
    for position, pid in enumerate(history.column("pid")):
        # In a container, a restored run may well get the same pid in its new session.
        if math.isfinite(pid) and (pid != previous or since_restore[position] == 1):
            row, previous = history.row(position), pid
            stamp = row.finite(TIMESTAMP)
            date = row.text("date") or local_date(stamp or 0)
            yield Sighting(int(pid), row.text("node_ip"), row.text("hostname"), date, stamp)


def _in_failures(error: str) -> Iterator[Sighting]:
    _, *parts = _FAILURE.split(error)
    for date, failure in zip(parts[::2], parts[1::2], strict=True):
        # A traceback names the trial's process first. Later ones may be workers that other jobs use too.
        named = filter(None, (_RAISED_IN.search(failure), _DIED.search(failure)))
        if first := min(named, key=re.Match.start, default=None):
            yield Sighting(int(first[1]), first[2], None, date, None)
        # When Ray kills several workers at once, it does not say which was this trial's.
        elif len(killed := set(_KILLED_FOR_MEMORY.findall(failure))) == 1:
            yield Sighting(int(killed.pop()), None, None, date, None)
