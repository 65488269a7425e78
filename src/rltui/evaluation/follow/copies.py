"""Private copies of checkpoints, which stay playable after Ray has deleted the originals.

following/<id>.lock                            held for as long as that follower runs
following/<id>/<number>/<trial>/<checkpoint>   with the trial's params beside it
"""

import itertools
import os
import secrets
import shutil
import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock

from rltui.export import place
from rltui.model import ReadError, WriteError
from rltui.storage import join, name_of, parent_of, storage_for
from rltui.userdata.files import WRITE_ADVICE, data_folder

_BESIDE = ("params.pkl", "params.json")  # Old checkpoints and some training scripts need the trial's config.
_SPARE_BYTES = 256 << 20


class PrivateCopies(AbstractContextManager["PrivateCopies"]):
    """Entering removes the copies that killed followers left. Leaving removes this follower's."""

    def __init__(self) -> None:
        self.folder = data_folder().absolute() / "following" / secrets.token_hex(6)
        self._lock = FileLock(f"{self.folder}.lock", timeout=0)
        self._numbers = itertools.count()

    def __enter__(self) -> "PrivateCopies":
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            for other in filter(Path.is_dir, list(self.folder.parent.iterdir())):
                with suppress(OSError), FileLock(f"{other}.lock", timeout=0):  # `Timeout` is an `OSError`
                    _remove(other)
            self._lock.acquire()
            self.folder.mkdir(0o700)
        except OSError as error:
            cause = f"Cannot keep copies of checkpoints in {self.folder.parent}: {error.strerror or error}."
            raise WriteError(cause, WRITE_ADVICE) from None
        return self

    def __exit__(self, *_: object) -> None:
        _remove(self.folder)
        self._lock.release()

    def __len__(self) -> int:
        return len(os.listdir(self.folder))

    def has_room(self, size: int) -> bool:
        """Return whether a copy would leave room for the next checkpoints, should they share the disk."""
        return shutil.disk_usage(self.folder).free > 3 * size + _SPARE_BYTES

    def add(self, source: str, original: str, cancel: threading.Event | None = None) -> str:
        """Copy `source`, which is `original` or an earlier copy of it, and return the new copy's path."""
        slot = self.folder / str(next(self._numbers))
        trial, storage = slot / (name_of(parent_of(original)) or "trial"), storage_for(source)
        try:
            is_file = (stat := storage.stat(source)) is not None and not stat.is_folder
            copy = place.copy(source, trial if is_file else trial / name_of(original), cancel)
            for beside in (join(parent_of(original), name) for name in _BESIDE):
                with suppress(ReadError):
                    if storage_for(beside).stat(beside):
                        place.copy(beside, trial, cancel)
        except BaseException:
            shutil.rmtree(slot, ignore_errors=True)
            raise
        return copy

    def remove(self, copy: str) -> None:
        shutil.rmtree(Path(copy).parents[1], ignore_errors=True)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        os.unlink(f"{folder}.lock")
