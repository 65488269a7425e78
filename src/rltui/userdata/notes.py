"""Stores the user's notes on trials, in one file for each experiment, however that was opened.

notes/<digest of the experiment's path>.json
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from rltui.formats.json_text import parse_object
from rltui.model import ReadError, Trial, WriteError
from rltui.userdata.files import (
    WRITE_ADVICE,
    damaged_backup_path,
    experiment_file,
    write_atomically,
)

VERSION = 1
_FOLDER = "notes"
_LOCK_SECONDS = 5


def read_notes(experiments: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Return the notes of the experiments at these paths by `Trial.key`, and a warning for each bad file."""
    notes: dict[str, str] = {}
    warnings = []
    for experiment in experiments:
        file = experiment_file(_FOLDER, experiment)
        try:
            notes |= {f"{experiment}::{trial}": note for trial, note in _stored(file).items()}
        except ValueError as error:
            warnings.append(f"The notes in {file} are damaged ({error}). The next note sets that file aside.")
        except ReadError as error:
            warnings.append(str(error))
    return notes, warnings


def write_note(trial: Trial, note: str) -> str:
    """Store a trial's note, or remove it if it is empty, and return the file's path.

    The notes that another rltui has written meanwhile are kept. Raises `WriteError`.
    """
    from filelock import FileLock

    file = experiment_file(_FOLDER, trial.experiment.path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.parent / "lock", timeout=_LOCK_SECONDS):
            try:
                notes = _stored(file)
            except ValueError:
                os.rename(file, damaged_backup_path(file))
                notes = {}
            notes = {key: text for key, text in {**notes, trial.id: note}.items() if text}
            content = {"version": VERSION, "path": trial.experiment.path, "notes": notes}
            write_atomically(file, json.dumps(content, indent=1).encode())
    except ReadError as error:
        raise WriteError(f"The note is not saved. {error.cause}", error.advice) from None
    except OSError as error:
        raise WriteError(f"Cannot write {file}: {error.strerror or error}.", WRITE_ADVICE) from None
    return str(file)


def _stored(file: Path) -> dict[str, str]:
    """Return the notes by trial id. Raise `ValueError` for damage, and `ReadError` to leave it alone."""
    try:
        stored = parse_object(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ReadError(
            f"Cannot read the notes in {file}: {error.strerror or error}.", WRITE_ADVICE
        ) from None
    version, notes = stored.get("version"), stored.get("notes")
    if not isinstance(version, int):
        raise ValueError("it has no version")
    if version > VERSION:
        raise ReadError(f"A newer rltui wrote the notes in {file}.", "Upgrade rltui to use them.")
    if not isinstance(notes, dict) or not all(isinstance(note, str) for note in notes.values()):
        raise ValueError("a note is not text")
    return notes
