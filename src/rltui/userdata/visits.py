"""Remembers how each trial of an experiment stood when the user last had it open in the TUI.

visits/<digest of the experiment's path>.json
"""

import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rltui.formats.json_text import parse_object
from rltui.model import Status
from rltui.storage import is_url
from rltui.userdata.evaluations import digest
from rltui.userdata.files import data_folder, write_atomically

VERSION = 1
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
        write_atomically(_file(experiment), json.dumps(content).encode())


def visit_stamp(experiment: str) -> int | None:
    """Return a value that changes whenever a visit is stored, without reading it."""
    with suppress(OSError):
        return _file(experiment).stat().st_mtime_ns
    return None


def _stored(experiment: str) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return parse_object(_file(experiment).read_bytes())
    return {}


def _seen(status: Any, iteration: Any, value: Any) -> SeenTrial:
    finite = value is not None and math.isfinite(value)
    return SeenTrial(Status(status), None if iteration is None else int(iteration), value if finite else None)


def _file(experiment: str) -> Path:
    path = experiment if is_url(experiment) else os.path.realpath(experiment)
    return data_folder() / "visits" / f"{digest(path)}.json"
