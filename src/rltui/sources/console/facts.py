"""Collect what single lines of Ray's console say about the whole experiment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rltui.model import Mode
from rltui.model.metrics import TIMESTAMP
from rltui.sources.console.values import literal

_ZONE_STEP = 900  # Time zones differ by multiples of this many seconds.
_NUMBER = r"\d{1,20}(?:\.\d+)?"
_AMOUNT = re.compile(rf"({_NUMBER}) ?(CPU|GPU|GiB heap|GiB objects)")
_UNITS = {"GiB heap": ("memory", 2**30), "GiB objects": ("object_store_memory", 2**30)}
_USAGE = re.compile(r"Resources requested:|Logical resource usage:")
_TIME = re.compile(
    r"(?:Current time: |Trial .{1,400}? at |Training .{1,60}?(?: at|time:) )?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)"
)
FOLDER = re.compile(r"(?:Result logdir|View detailed results here): ?(.+)")
_PLANNED = re.compile(r"Number of trials: (?:\d+/)?(\d{1,15}) ")
_COUNTS = re.compile(r"(?:Number of trials|Trial status):.*(?:PENDING|RUNNING|PAUSED|TERMINATED|ERROR)")
_SCHEDULERS = {
    "Using FIFO": "FIFOScheduler",
    "Using AsyncHyperBand": "AsyncHyperBandScheduler",
    "Using HyperBand": "HyperBandScheduler",
    "Using MedianStoppingRule": "MedianStoppingRule",
    "PopulationBasedTraining:": "PopulationBasedTraining",
}
SCHEDULER_LINES = tuple(_SCHEDULERS)
_VERSION = re.compile(r"(?:\b[Rr]ay(?:[ _][Vv]ersion)?(?:: ?|==| = )|ray\.io/en/releases-)(\d+\.\d+\.\d+)")
_SIGNS_OF_VERSION = ("ay:", "ay=", "ay =", "ersion", "releases-")
_ENDINGS = ("-- Total run time: ", "Experiment has been interrupted")
_SIGNALS = ("-- Stop signal received", "-- SIGINT received")
_NEW_DRIVER = ("-- Started a local Ray instance", "-- Connected to Ray cluster")
_TUNE_ERRORS = ("TuneError: ", "ray.tune.error.TuneError: ")
_SHORTAGE = re.compile(
    r"(?:trial requested|You asked for)(.{0,200}?)but the cluster (?:has only|only has)(.{0,200})", re.I
)
_OLD_UNITS = re.compile(r"\b[cg]pu\b")
_BUNDLES = re.compile(r"bundles=(\[[^]]*\])|(?:resource request|right now:) ?(\{[^}]*\})")
_BLOCKAGES = (
    "Insufficient cluster resources",
    "have been automatically set to",
    "No trial is running and no new trial",
    "Training has not started in the last",
    "No available node types can fulfill",
    "resource request cannot be scheduled right now",
)


@dataclass
class Facts:
    cluster: Mapping[str, float] = field(default_factory=dict)
    folder: str | None = None
    scheduler: str | None = None
    planned_trials: int | None = None
    version: str | None = None
    metric: str | None = None
    mode: Mode | None = None
    started: float | None = None
    now: float | None = None
    """The latest time that the log names."""
    zone_shift: float | None = None
    """What to add to the log's dates to get true times, once a result has given both."""
    ended: bool = False
    signalled: bool = False

    def read(self, text: str) -> None:
        if stamp := _TIME.match(text):
            self.now = epoch(stamp[1]) or self.now
            self.started = self.started or self.now
        if _USAGE.match(text):
            # In `1.0/2 CPUs` the number beside the unit is the total.
            if (amounts := _amounts(text)).get("CPU"):
                self.cluster = amounts
        elif folder := FOLDER.match(text):
            self.folder, self.signalled = folder[1], self.signalled and not self.ended
        elif any(sign in text for sign in _SIGNALS):
            self.signalled = True
        elif self.signalled and any(sign in text for sign in _NEW_DRIVER):
            self.signalled = False
        elif _COUNTS.match(text):
            if planned := _PLANNED.match(text):
                self.planned_trials = int(planned[1])
            at_work = any(status in text for status in ("PENDING", "RUNNING", "PAUSED"))
            # The newer output ends without a closing line, so only the trial counts show the end.
            listed = sum(map(int, re.findall(r"(\d{1,15}) [A-Z]", text)))
            self.ended = not at_work and listed >= (self.planned_trials or 0)
        elif text.startswith(SCHEDULER_LINES):
            self.scheduler = next(name for start, name in _SCHEDULERS.items() if text.startswith(start))
        elif text.startswith(_TUNE_ERRORS) or any(end in text for end in _ENDINGS):
            self.ended = True
        elif any(sign in text for sign in _SIGNS_OF_VERSION) and (version := _VERSION.search(text)):
            self.version = version[1]
        if "but the cluster" in text and (shortage := _SHORTAGE.search(text)):
            self.cluster = {**_amounts(shortage[2]), **self.cluster}

    def read_result(self, result: Mapping[str, Any]) -> None:
        """Learn the log's time zone from a result's `date` and `timestamp`."""
        date, stamp = result.get("date"), result.get(TIMESTAMP)
        if self.zone_shift is None and self.now and isinstance(date, str) and isinstance(stamp, int):
            local = epoch(f"{date[:10]} {date[11:].replace('-', ':')}")
            # The trial's node may be in another time zone than the driver.
            if local and abs(local - self.now) < _ZONE_STEP and abs(stamp) < 1e11:
                self.zone_shift = round((stamp - local) / _ZONE_STEP) * _ZONE_STEP


def says_blocked(text: str) -> bool:
    """Return whether Ray says here that it cannot, or will not, give a trial its resources."""
    return any(phrase in text for phrase in _BLOCKAGES)


def requested_bundles(text: str) -> tuple[Mapping[str, float], ...]:
    """Return the resources that a line about a blocked trial says it asks for."""
    if shortage := _SHORTAGE.search(text):
        return ({name: amount for name, amount in _amounts(shortage[1]).items() if amount},)
    found = _BUNDLES.search(text)
    bundles = literal(found[1] or f"[{found[2]}]") if found else None
    return tuple(
        {name: float(amount) for name, amount in bundle.items() if isinstance(amount, (int, float))}
        for bundle in (bundles if isinstance(bundles, list) else ())
        if isinstance(bundle, dict)
    )


def _amounts(text: str) -> dict[str, float]:
    amounts: dict[str, float] = {}
    for amount, unit in _AMOUNT.findall(_OLD_UNITS.sub(lambda unit: unit[0].upper(), text)):
        name, scale = _UNITS.get(unit, (unit, 1))
        amounts.setdefault(name, float(amount) * scale)
    return amounts


def epoch(stamp: str) -> float | None:
    """Return the time of a date in this machine's time zone, or None if it is no date."""
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
