"""The folder of `--follow --copy`, which holds one whole checkpoint at every instant.

Nothing is added to the checkpoint, so that it keeps its original's content and stored results. What rltui
needs lies beside the folder NAME:

    .NAME.rltui/lock          held by the one follower that may change the folder
    .NAME.rltui/record.json   the content that rltui put there, and where it came from
    .NAME.rltui/copy-<id>     the next checkpoint, until it is swapped in

Where folders cannot be exchanged in one step, as on NFS, NAME is a symlink to the current `copy-<id>`.
"""

import json
import os
import secrets
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from rltui.evaluation.race.candidates import Candidate
from rltui.export import place, swap
from rltui.export.destination import check_destination
from rltui.formats.json_text import parse_object
from rltui.model import WriteError
from rltui.storage import name_of
from rltui.userdata.evaluations import identify
from rltui.userdata.files import write_atomically

VERSION = 1
_COPY = "copy-"
_LEFTOVERS = (_COPY, ".rltui-", ".record.json.")
_NAME_ANOTHER = "Name a new folder, or move that one away first."


class Held(NamedTuple):
    """A checkpoint that rltui put in the folder."""

    content: str
    """The digest of the folder's files."""
    candidate: Candidate
    """With the original's path."""
    is_file: bool
    """Whether the checkpoint is a single file in the folder."""


class BestFolder(AbstractContextManager["BestFolder"]):
    """The constructor changes nothing, and raises `WriteError` for a folder that rltui may not replace."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        given = Path(check_destination(path, follow_link=False))
        self.path = Path(os.path.realpath(given.parent)) / given.name
        if self.path.is_symlink() and not self._is_own_link:
            self.path = Path(check_destination(os.path.realpath(self.path)))
        self.held = self._held_in(self.path)
        self._lock = FileLock(self._beside / "lock", timeout=0)

    def __enter__(self) -> "BestFolder":
        try:
            self._beside.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            cause = f"Another rltui is keeping its best checkpoint in {self.path}."
            raise WriteError(cause, "Stop that one, or name another folder.") from None
        except OSError as error:
            raise self._unwritable(error) from None
        try:
            self.held = self._held_in(self.path)  # another follower may have changed it until now
        except BaseException:
            self._lock.release()
            raise
        self._remove_leftovers()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            if os.listdir(self._beside) == ["lock"]:
                shutil.rmtree(self._beside)
        self._lock.release()

    @property
    def checkpoint(self) -> str:
        """The path of the checkpoint that it holds."""
        held = self.held
        return str(self.path / name_of(held.candidate.path) if held and held.is_file else self.path)

    def put(self, copy: str, candidate: Candidate) -> None:
        """Replace what the folder holds with this private copy of the candidate, or raise `WriteError`."""
        check_destination(self.path, follow_link=False)
        staged = self._new_place()
        try:
            place.copy(copy, staged)
            before, new = self._held_in(self.path), Held(_content(staged), candidate, os.path.isfile(copy))
            # The record names both, so that the folder is known whichever one a kill leaves there.
            self._write_record([new, *([before] if before else [])])
            self._swap_in(staged, occupied=before is not None)
            self.held = new
        except OSError as error:
            raise self._unwritable(error) from None
        finally:
            self._remove_leftovers()

    @property
    def _beside(self) -> Path:
        return self.path.parent / f".{self.path.name}.rltui"

    @property
    def _record(self) -> Path:
        return self._beside / "record.json"

    @property
    def _is_own_link(self) -> bool:
        return self.path.is_symlink() and Path(os.path.realpath(self.path)).parent == self._beside

    def _new_place(self) -> Path:
        return self._beside / f"{_COPY}{secrets.token_hex(6)}"

    def _swap_in(self, staged: Path, *, occupied: bool) -> None:
        if self._is_own_link or not (occupied or self._can_exchange()):
            link = self._new_place()
            link.symlink_to(staged.relative_to(self.path.parent), target_is_directory=True)
            if not self.path.is_symlink() and self.path.exists():
                self.path.rmdir()
            os.replace(link, self.path)
        elif not occupied:
            os.replace(staged, self.path)  # this fails unless the folder is missing or empty
        else:
            swap.exchange(str(staged), str(self.path))
            try:
                self._held_in(staged)
            except BaseException:  # the user has added a file since the last check
                swap.exchange(str(staged), str(self.path))
                raise

    def _can_exchange(self) -> bool:
        first, second = self._new_place(), self._new_place()
        first.mkdir()
        second.mkdir()
        with suppress(OSError):
            swap.exchange(str(first), str(second))
            return True
        return False

    def _held_in(self, folder: Path) -> Held | None:
        """Return what rltui put there, or None if it is empty. Raise `WriteError` for any other content."""
        if not folder.exists():
            return None
        try:
            is_empty = folder.is_dir() and not os.listdir(folder)
        except OSError as error:
            raise self._unwritable(error) from None
        if is_empty and folder.samefile(os.curdir):
            raise WriteError(f"{self.path} is the current folder.", "Name a new folder inside it.")
        if is_empty:
            return None
        known, content = self._read_record(), _content(folder)
        if held := next((one for one in known if one.content == content), None):
            return held
        cause = f"{self.path} has changed since rltui wrote it, so it is not replaced."
        raise WriteError(cause, "Take your own files out of it, or name a new folder.")

    def _read_record(self) -> list[Held]:
        if not self._record.exists():
            raise WriteError(f"{self.path} already exists, and following did not make it.", _NAME_ANOTHER)
        try:
            stored = parse_object(self._record.read_bytes())
            if stored["version"] > VERSION:
                raise WriteError(f"A newer rltui keeps its best checkpoint in {self.path}.", _NAME_ANOTHER)
            return [
                Held(
                    str(one["content"]),
                    Candidate(
                        str(one["path"]),
                        one["trial"] and str(one["trial"]),
                        one["iteration"] and int(one["iteration"]),
                        one["training_value"] and float(one["training_value"]),
                        one["algorithm"] and str(one["algorithm"]),
                    ),
                    bool(one["is_file"]),
                )
                for one in stored["copies"]
            ]
        except (OSError, LookupError, OverflowError, TypeError, ValueError):
            cause = f"{self._record} is damaged, so rltui cannot tell whether it made {self.path}."
            raise WriteError(cause, _NAME_ANOTHER) from None

    def _write_record(self, copies: list[Held]) -> None:
        names = ("path", "trial", "iteration", "training_value", "algorithm")
        listed = [
            {"content": one.content, "is_file": one.is_file, **{n: getattr(one.candidate, n) for n in names}}
            for one in copies
        ]
        write_atomically(self._record, json.dumps({"version": VERSION, "copies": listed}, indent=1).encode())

    def _remove_leftovers(self) -> None:
        current = Path(os.path.realpath(self.path))
        with suppress(OSError):
            for entry in list(self._beside.iterdir()):
                if entry == current or not entry.name.startswith(_LEFTOVERS):
                    continue
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink()

    def _unwritable(self, error: OSError) -> WriteError:
        advice = "Check the folder's permissions and free space, or name another place."
        return WriteError(f"Cannot write {self.path}: {error.strerror or error}.", advice)


def _content(folder: Path) -> str:
    identity = identify(str(folder))
    return identity.content if identity else ""
