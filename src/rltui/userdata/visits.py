"""Remembers how each trial of an experiment stood when the user last had it open in the TUI.

visits/<digest of the experiment's path>.json
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from rltui.formats.json_text import parse_object
from rltui.model import Status
from rltui.userdata.files import experiment_file, write_atomically

VERSION = 1
_FOLDER = "visits"
_DAMAGE = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


class SeenTrial(NamedTuple):
    status: Status
    iteration: int | None
    value: float | None
    """Its last value of the visit's metric, if that was finite."""


class Visit(NamedTuple):
    at: float
    metric: str | None
    trials: Mapping[str, SeenTrial]
    """By id."""


def last_visit(experiment: str) -> Visit | None:
    """Return the visit to the experiment at this path. A damaged or newer file counts as no visit."""
    stored = _stored(experiment)
    with suppress(*_DAMAGE):
        if stored["version"] == VERSION and math.isfinite(stored["at"]):
            trials = {trial_id: _seen(*fields) for trial_id, fields in stored["trials"].items()}
            return Visit(float(stored["at"]), stored["metric"], trials)
    return None


def store_visit(experiment: str, visit: Visit) -> None:
    """Replace the stored visit, unless a newer rltui wrote it. Raises `WriteError`."""
    version = _stored(experiment).get("version")
    if not (isinstance(version, int) and version > VERSION):
        content = {"version": VERSION, "path": experiment, **visit._asdict()}
        write_atomically(experiment_file(_FOLDER, experiment), json.dumps(content).encode())


def visit_stamp(experiment: str) -> int | None:
    """Return a value that changes whenever a visit is stored, without reading it."""
    with suppress(OSError):
        return experiment_file(_FOLDER, experiment).stat().st_mtime_ns
    return None


def _stored(experiment: str) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return parse_object(experiment_file(_FOLDER, experiment).read_bytes())
    return {}


def _seen(status: Any, iteration: Any, value: Any) -> SeenTrial:
    finite = value is not None and math.isfinite(value)
    return SeenTrial(Status(status), None if iteration is None else int(iteration), value if finite else None)
