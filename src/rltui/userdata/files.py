"""Where our own files live, and how they are written."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from rltui.model.errors import WriteError

HOME_VARIABLE = "RLTUI_HOME"
"""Puts all of our files under one folder."""
WRITE_ADVICE = f"Free that place, or set {HOME_VARIABLE} to another folder."


def data_folder() -> Path:
    """For what cannot be made again: settings, marks and evaluation results."""
    home = os.environ.get(HOME_VARIABLE)
    return Path(home) if home else platformdirs.user_data_path("rltui", appauthor=False)


def place_for_damaged(path: Path) -> Path:
    """Where a damaged file is kept, for the user to rescue what it held."""
    return Path(f"{path}.damaged-{time.time_ns()}")


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old content or the new, never a part."""
    aside = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, aside = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(aside, path)
    except OSError as error:
        if aside is not None:
            with suppress(OSError):
                os.unlink(aside)
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.", WRITE_ADVICE) from None
