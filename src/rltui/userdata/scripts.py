"""Remembers the command that trained an experiment, so that rltui can offer it after the run has ended.

scripts/<digest of the experiment's path>.json
"""

import json
from contextlib import suppress
from typing import NamedTuple

from rltui.formats.json_text import parse_object
from rltui.model import Experiment, WriteError
from rltui.userdata.files import experiment_file, write_atomically

VERSION = 1
_FOLDER = "scripts"


class Remembered(NamedTuple):
    words: list[str]
    """The command line. It may begin with variables and an interpreter."""
    folder: str
    from_driver: bool
    """Whether it is the live driver's, and not one that the user gave."""


def remembered_script(experiment: Experiment) -> Remembered | None:
    """Return the command, unless another run has since taken the experiment's folder."""
    with suppress(OSError, LookupError, TypeError, ValueError):
        stored = parse_object(experiment_file(_FOLDER, experiment.path).read_bytes())
        same_run = None in (stored["started"], experiment.started) or stored["started"] == experiment.started
        if stored["version"] == VERSION and same_run:
            return Remembered(
                list(map(str, stored["words"])), str(stored["folder"]), bool(stored["from_driver"])
            )
    return None


def remember_script(experiment: Experiment, script: Remembered) -> None:
    """Store the command, unless the driver's own is known. It is only a convenience, so nothing is raised."""
    before = remembered_script(experiment)
    if script != before and (script.from_driver or not (before and before.from_driver)):
        content = {"version": VERSION, "path": experiment.path, "started": experiment.started}
        with suppress(WriteError):
            write_atomically(
                experiment_file(_FOLDER, experiment.path),
                json.dumps({**content, **script._asdict()}, indent=1).encode(),
            )
