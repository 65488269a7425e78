"""Remembers which checkpoints were played while following, so that their scores outlast them.

followed/<digest of the experiment's path>.json

It holds no score, only the content digest under which each checkpoint's episodes are stored.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from rltui.formats.json_text import parse_object
from rltui.model import Experiment, WriteError
from rltui.userdata.evaluations import Identity, stored_result
from rltui.userdata.files import (
    WRITE_ADVICE,
    damaged_backup_path,
    experiment_file,
    write_atomically,
)
from rltui.userdata.records import Conditions, StoredResult

VERSION = 1
_FOLDER = "followed"
_LOCK_SECONDS = 30
_DAMAGE = (LookupError, OverflowError, TypeError, ValueError)


class Followed(NamedTuple):
    trial: str
    name: str
    """The name of the checkpoint's folder."""
    iteration: int
    content: str
    conditions: Conditions


class FollowedLog(NamedTuple):
    checkpoints: Sequence[Followed] = ()
    copy: str = ""
    """The folder that last kept the best so far."""
    damaged: bool = False
    is_newer: bool = False
    """Whether a newer rltui wrote the file, which is then left alone."""


PastResults = Mapping[str, Sequence[tuple[Followed, StoredResult]]]
"""By a trial's key, its followed checkpoints with their results, whether or not they still exist."""


def past_results(experiments: Iterable[Experiment]) -> PastResults:
    found: dict[str, list[tuple[Followed, StoredResult]]] = {}
    for experiment in experiments:
        for one in followed_log(experiment.path).checkpoints:
            if result := stored_result(experiment.path, Identity(one.content, ""), one.conditions):
                race = (
                    result.race if result.conditions.key == one.conditions.key else None
                )  # of another score
                pair = one, result._replace(conditions=one.conditions, race=race)
                found.setdefault(f"{experiment.path}::{one.trial}", []).append(pair)
    return found


def followed_log(experiment: str) -> FollowedLog:
    """Return what is remembered for an experiment's path, leaving out what is damaged or unreadable."""
    with suppress(OSError):
        return _decode(experiment_file(_FOLDER, experiment).read_bytes())
    return FollowedLog()


def remember_followed(experiment: str, checkpoints: Sequence[Followed], copy: str) -> None:
    """Add these checkpoints, and note the folder for the best so far. Raises `WriteError`."""
    from filelock import FileLock

    file = experiment_file(_FOLDER, experiment)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.parent / "lock", timeout=_LOCK_SECONDS):
            before = _decode(file.read_bytes()) if file.exists() else FollowedLog()
            if before.is_newer:
                return
            if before.damaged:
                write_atomically(damaged_backup_path(file), file.read_bytes())
            kept = [one for one in before.checkpoints if one not in checkpoints]
            listed = [
                {**one._asdict(), "conditions": one.conditions._asdict()} for one in (*kept, *checkpoints)
            ]
            content = {"version": VERSION, "path": experiment, "copy": copy, "checkpoints": listed}
            write_atomically(file, json.dumps(content).encode())
    except OSError as error:
        raise WriteError(f"Cannot write {file}: {error.strerror or error}.", WRITE_ADVICE) from None


def _decode(data: bytes) -> FollowedLog:
    try:
        stored = parse_object(data)
        if stored["version"] > VERSION:
            return FollowedLog(is_newer=True)
        listed, copy = list(stored["checkpoints"]), str(stored["copy"])
    except _DAMAGE:
        return FollowedLog(damaged=True)
    sound = []
    for fields in listed:
        with suppress(*_DAMAGE):
            sound.append(_followed(fields))
    return FollowedLog(sound, copy, damaged=len(sound) < len(listed))


def _followed(fields: Mapping[str, Any]) -> Followed:
    content = bytes.fromhex(fields["content"]).hex()  # it names a file
    conditions = Conditions(*(str(fields["conditions"][name]) for name in Conditions._fields))
    return Followed(str(fields["trial"]), str(fields["name"]), int(fields["iteration"]), content, conditions)
