"""Where rltui keeps its own files, and how it writes them."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from rltui.model import WriteError
from rltui.storage import is_url

HOME_VARIABLE = "RLTUI_HOME"  # The environment variable that overrides both of rltui's folders.
WRITE_ADVICE = f"Check its permissions and free space, or set {HOME_VARIABLE} to another folder."


def data_folder() -> Path:
    """Return the folder for settings, marks, evaluation results and the fault log."""
    home = os.environ.get(HOME_VARIABLE)
    return Path(home) if home else platformdirs.user_data_path("rltui", appauthor=False)


def config_path() -> Path:
    """Return the path of the file in which the user sets keys, a theme and defaults."""
    home = os.environ.get(HOME_VARIABLE)
    return (Path(home) if home else platformdirs.user_config_path("rltui", appauthor=False)) / "config.toml"


def experiment_file(folder: str, experiment: str) -> Path:
    """Return an experiment's file in one of rltui's folders. A link to the experiment gives the same file."""
    path = experiment if is_url(experiment) else os.path.realpath(experiment)
    return data_folder() / folder / f"{digest(path)}.json"


def digest(value: object) -> str:
    """Return a short hash of a JSON value. Stored files are named by it, so it must never change."""
    import hashlib  # It loads OpenSSL, which most commands do not need.

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def damaged_backup_path(path: Path) -> Path:
    """Return a new name to move a damaged file to, so that the user can still recover its content."""
    return Path(f"{path}.damaged-{time.time_ns()}")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file so that a reader sees either the old content or the new, never a part."""
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(0o600, exist_ok=False)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.", WRITE_ADVICE) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
