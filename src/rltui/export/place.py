"""Put a checkpoint where the user wants it: as a link or as a copy."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rltui.model.errors import ReadError, UsageError, WriteError
from rltui.storage import Stat, Storage, absolute, is_url, join, name_of, storage_for
from rltui.storage.base import DEPTH_LIMIT

_CHUNK = 16 * 1024 * 1024
_PICK_AGAIN = "Ray may have pruned or rewritten it. Pick the checkpoint again."

Contents = dict[tuple[str, ...], Stat | None]
"""Everything at or under a path, parents first, by the parts of its name. A folder has no `Stat`."""


def link(checkpoint_path: str, link: str | os.PathLike[str]) -> str:
    """Point a symlink at the checkpoint, and return the link's absolute path."""
    source, target = absolute(checkpoint_path), destination(link)
    if is_url(source):
        raise UsageError(f"A symlink cannot point to {source}.", "Copy it instead.")
    if storage_for(source).stat(source) is None:
        raise ReadError(f"{source} is gone.", _PICK_AGAIN)
    if os.path.lexists(target) and not os.path.islink(target):
        raise WriteError(f"{target} exists and is not a symlink.", "Name another place, or remove it first.")
    if Path(source).is_relative_to(target):  # reached through this very link, which would then loop
        source = os.path.realpath(source)
    _refuse_inside(source, os.path.dirname(target))
    with written_aside(target) as aside:
        os.symlink(source, aside, target_is_directory=os.path.isdir(source))
        os.replace(aside, target)
    return target


def copy(checkpoint_path: str, folder: str | os.PathLike[str]) -> str:
    """Copy a checkpoint, and return the copy's absolute path.

    A checkpoint folder becomes `folder`, which must be new or empty. A single file goes into it.
    """
    source, target = absolute(checkpoint_path), os.path.realpath(destination(folder))
    storage = storage_for(source)
    contents = _contents(storage, source)
    single_file = contents[()] is not None
    if single_file:
        target = os.path.join(target, name_of(source))
    _refuse_inside(source, target)
    _refuse_taken(target, single_file)
    with written_aside(target) as aside:
        _transfer(storage, source, contents, aside)
        if _contents(storage, source) != contents:
            raise _changed(source)
        _refuse_taken(target, single_file)
        if os.name == "nt" and os.path.isdir(target):  # elsewhere, a rename replaces an empty folder
            os.rmdir(target)
        os.rename(aside, target)
    return target


def destination(path: str | os.PathLike[str]) -> str:
    """The absolute form of a place that the user named to write to."""
    if not os.fspath(path):
        raise UsageError("The place to write to is empty.", "Name a path.")
    if is_url(target := absolute(path)):
        raise UsageError(f"Cannot write to {target}.", "Name a place on this machine.")
    return target


@contextmanager
def written_aside(target: str) -> Iterator[str]:
    """A free name beside the target, for the block to fill and rename. Whatever it leaves is removed."""
    aside = os.path.join(os.path.dirname(target), f".rltui-{secrets.token_hex(6)}.partial")
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        yield aside
    except OSError as error:
        raise WriteError(
            f"Cannot write {target}: {error.strerror or error}.",
            "Check that place's permissions and free space, or name another.",
        ) from None
    finally:
        if os.path.isdir(aside) and not os.path.islink(aside):
            shutil.rmtree(aside, ignore_errors=True)
        else:
            with suppress(OSError):
                os.unlink(aside)


def _refuse_inside(source: str, target: str) -> None:
    if not is_url(source) and Path(target).resolve().is_relative_to(Path(source).resolve()):
        raise UsageError(f"{target} is within the checkpoint itself.", "Name a place outside it.")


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


def _transfer(storage: Storage, source: str, contents: Contents, target: str) -> None:
    def copy_file(item: tuple[tuple[str, ...], Stat]) -> None:
        parts, stat = item
        with open(os.path.join(target, *parts), "xb") as file:
            while (done := file.tell()) < stat.size:
                chunk = storage.read("/".join((source, *parts)), done, min(_CHUNK, stat.size - done))
                if not chunk:
                    raise _changed(source)
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())

    for parts, stat in contents.items():
        if stat is None:
            os.mkdir(os.path.join(target, *parts))
    list(storage.each(copy_file, [(parts, stat) for parts, stat in contents.items() if stat is not None]))
