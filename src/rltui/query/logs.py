"""A trial's stdout and stderr files, where Ray kept them."""

from __future__ import annotations

from rltui.formats.encoding import as_utf8, decoded
from rltui.model.errors import ReadError
from rltui.model.experiment import Trial
from rltui.storage import join, storage_for

_SHOWN_BYTES = 1 << 18
_LOG_ENDINGS = ("stdout", "stderr", ".log", ".out", ".err", "_logger.txt")


def log_files(trial: Trial) -> dict[str, str]:
    """Paths by name. `log_to_file` may choose any name, so the usual endings stand for it."""
    found: dict[str, str] = {}
    for folder in trial.log_folders:
        try:
            entries = storage_for(folder).entries(folder)
        except ReadError:
            continue
        found |= {
            name: join(folder, name)
            for name, is_folder in entries
            if not is_folder and name.endswith(_LOG_ENDINGS)
        }
    return found


def end_of(path: str) -> str:
    storage = storage_for(path)
    try:
        stat = storage.stat(path)
        start = max((stat.size if stat else 0) - _SHOWN_BYTES, 0) // 4 * 4
        content = decoded(as_utf8(storage.read(path, start)))
    except ReadError as error:
        return str(error)
    return f"(The start is left out; see {path})\n" + content.partition("\n")[2] if start else content
