"""Find and read a trial's stdout and stderr files."""

from rltui.formats.text import read_tail
from rltui.model import ReadError, Trial
from rltui.storage import join, storage_for

_SHOWN_BYTES = 1 << 18
LOG_ENDINGS = ("stdout", "stderr", ".log", ".out", ".err", "_logger.txt")


def log_files(trial: Trial) -> dict[str, str]:
    """Return log paths by file name. `log_to_file` allows any name, so files are chosen by their endings."""
    found: dict[str, str] = {}
    for folder in trial.log_folders:
        files = [name for name, is_folder in storage_for(folder).try_entries(folder) if not is_folder]
        found |= {name: join(folder, name) for name in files if name.endswith(LOG_ENDINGS)}
    return found


def end_of(path: str, limit: int = _SHOWN_BYTES) -> str:
    """Return the last lines of a log, or the reason why it cannot be read."""
    storage = storage_for(path)
    try:
        size = stat.size if (stat := storage.stat(path)) else 0
        text = read_tail(storage, path, size, limit)
    except ReadError as error:
        return str(error)
    return f"(The start is left out; see {path})\n{text}" if size > limit else text
