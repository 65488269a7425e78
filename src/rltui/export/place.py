"""Links or copies a checkpoint to a place that the user named."""

import os
import threading
from pathlib import Path

from rltui.export.destination import check_destination, writing
from rltui.model import ReadError, UsageError, WriteError
from rltui.storage import Stat, Storage, absolute, is_url, join, name_of, storage_for
from rltui.storage.base import DEPTH_LIMIT

_CHUNK = 16 * 1024 * 1024
_PICK_AGAIN = "Ray may have pruned or rewritten it. Pick the checkpoint again."

Contents = dict[tuple[str, ...], Stat | None]
"""Every file and folder of a checkpoint by its relative path, parents first. A folder maps to None."""


def link(checkpoint: str, destination: str | os.PathLike[str]) -> str:
    """Point a symlink at the checkpoint, and return the link's absolute path."""
    source, target = absolute(checkpoint), check_destination(destination, follow_link=False)
    if is_url(source):
        raise UsageError(f"A symlink cannot point to {source}.", "Copy it instead.")
    if storage_for(source).stat(source) is None:
        raise ReadError(f"{source} is gone.", _PICK_AGAIN)
    if os.path.lexists(target) and not os.path.islink(target):
        raise WriteError(f"{target} exists and is not a symlink.", "Name another place, or remove it first.")
    if Path(source).is_relative_to(target):  # the new link would point to itself
        source = os.path.realpath(source)
    _refuse_inside(source, os.path.dirname(target))
    with writing(target, follow_link=False) as temporary:
        os.symlink(source, temporary, target_is_directory=os.path.isdir(source))
    return target


def copy(checkpoint: str, destination: str | os.PathLike[str], cancel: threading.Event | None = None) -> str:
    """Copy a checkpoint, and return the copy's absolute path.

    A checkpoint folder becomes `destination`, which must be new or empty. A single file goes into it.
    Setting `cancel` from another thread raises `WriteError` here, and leaves nothing behind.
    """
    source, target = absolute(checkpoint), os.path.realpath(check_destination(destination))
    storage = storage_for(source)
    contents = _contents(storage, source)
    single_file = contents[()] is not None
    if single_file:
        target = os.path.join(target, name_of(source))
    _refuse_inside(source, target)
    _refuse_taken(target, single_file)
    with writing(target) as temporary:
        _transfer(storage, source, contents, temporary, cancel or threading.Event())
        if _contents(storage, source) != contents:
            raise _changed(source)
        _refuse_taken(target, single_file)
        if os.name == "nt" and os.path.isdir(target):  # Windows cannot rename over an empty folder
            os.rmdir(target)
    return target


def _refuse_inside(source: str, target: str) -> None:
    if not is_url(source) and Path(os.path.realpath(target)).is_relative_to(os.path.realpath(source)):
        raise WriteError(f"{target} is within the checkpoint itself.", "Name a place outside it.")


def _refuse_taken(target: str, single_file: bool) -> None:
    if not os.path.lexists(target):
        return
    # Copying *into* a used folder would let a script load an earlier export by mistake.
    if single_file or not os.path.isdir(target) or storage_for(target).entries(target):
        raise WriteError(f"{target} already exists.", "Name a new folder, or remove that one first.")
    if os.path.samefile(target, os.curdir):
        raise WriteError(f"{target} is the current folder.", "Name a new folder inside it.")


def _changed(source: str) -> ReadError:
    return ReadError(f"{source} changed while it was being copied.", _PICK_AGAIN)


def _contents(storage: Storage, source: str) -> Contents:
    """List the checkpoint afresh. Raise `ReadError` for anything that would make a copy incomplete."""
    storage.forget()
    top = storage.stat(source)
    if top is None:
        raise ReadError(f"{source} is gone.", _PICK_AGAIN)
    if not top.is_folder:
        return {(): top}
    found: Contents = {}

    def visit(folder: str, parts: tuple[str, ...], above: frozenset[str]) -> None:
        identity = storage.identity(folder)
        if identity in above or len(parts) > DEPTH_LIMIT:
            raise ReadError(f"{folder} leads back into itself.", "Remove that link, then copy again.")
        found[parts] = None
        for name, is_folder in storage.entries(folder):
            path = join(folder, name)
            if name in ("", os.curdir, os.pardir) or os.path.basename(name) != name:
                raise ReadError(f"{path} cannot be a file's name here.", "Rename it, then copy again.")
            if is_folder:
                visit(path, (*parts, name), above | {identity})
            elif (stat := storage.stat(path)) is not None:
                found[(*parts, name)] = stat
            else:
                raise ReadError(f"{path} is gone, or is a broken link.", _PICK_AGAIN)

    visit(source, (), frozenset())
    if not any(found.values()):
        raise ReadError(f"{source} holds no files.", _PICK_AGAIN)
    return found


def _transfer(
    storage: Storage, source: str, contents: Contents, target: Path, cancel: threading.Event
) -> None:
    failed = threading.Event()

    def copy_file(item: tuple[tuple[str, ...], Stat]) -> None:
        parts, stat = item
        with target.joinpath(*parts).open("r+b") as file:
            while (done := file.tell()) < stat.size:
                if cancel.is_set() or failed.is_set():
                    raise WriteError(f"The copy of {source} was cancelled.", "Nothing was written.")
                chunk = storage.read("/".join((source, *parts)), done, min(_CHUNK, stat.size - done))
                if not chunk:
                    raise _changed(source)
                file.write(chunk)
                # One sync at the end of a large file would take long, and could not be cancelled.
                file.flush()
                os.fsync(file.fileno())

    # Only this thread creates files, so a download thread cannot add one during the clean-up.
    for parts, stat in contents.items():
        if stat is None:
            target.joinpath(*parts).mkdir()
        else:
            target.joinpath(*parts).touch(exist_ok=False)
    try:
        list(storage.each(copy_file, [(parts, stat) for parts, stat in contents.items() if stat is not None]))
    except BaseException:
        failed.set()
        raise
