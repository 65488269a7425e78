"""Safe writing to a place that the user named: never into an experiment's files, and never half a file."""

import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from rltui.formats.tfevents import is_event_file
from rltui.model import ReadError, UsageError, WriteError
from rltui.query.logs import LOG_ENDINGS
from rltui.sources.di_engine import layout as di_engine
from rltui.sources.ray_tune import layout as ray
from rltui.sources.ray_tune.train.snapshot import enclosing_checkpoint
from rltui.storage import absolute, is_url
from rltui.storage.local import LocalStorage

_DISK = LocalStorage()
_TUNER_FILES = (ray.SEARCH_STATE_PREFIX, "searcher-state", "search_gen_state", "pbt_global", "trainable.pkl")
_DI_ENGINE_FILES = (*di_engine.CONFIG_FILES, "result.pkl", "log", "ckpt")
_EXPORT_HEADER = b"experiment,trial,superseded"


def check_destination(path: str | os.PathLike[str], *, follow_link: bool = True) -> str:
    """Return the absolute path, or raise `WriteError` if writing there could harm an experiment.

    It judges by what is on disk, so it also protects experiments that are not open. With `follow_link`
    off, a symlink at the path is judged without the file it points to.
    """
    if not os.fspath(path):
        raise UsageError("The destination is empty.", "Name a path.")
    if is_url(target := absolute(path)):
        raise UsageError(f"Cannot write to {target}.", "Name a place on this machine.")
    if "\0" in target:
        raise WriteError("A path cannot contain a null character.", "Name another place.")
    folder, name = os.path.split(target)
    spellings = [target, os.path.join(os.path.realpath(folder), name)]
    if follow_link:
        spellings.append(os.path.realpath(target))
    for place in map(Path, dict.fromkeys(spellings)):
        if checkpoint := _enclosing_checkpoint(place):
            raise WriteError(f"{target} is within the checkpoint {checkpoint}.", "Name a place outside it.")
        if any(_is_ray_path(new) or _is_di_engine_path(new) for new in (place, *_missing_folders(place))):
            raise WriteError(
                f"{target} would replace or add a file of an experiment, which rltui never changes.",
                "Choose another name or folder.",
            )
    return target


@contextmanager
def writing(path: str | os.PathLike[str], *, follow_link: bool = True) -> Iterator[Path]:
    """Check the destination, and yield an unused path beside it, with the same suffix, to write to.

    The file, folder or symlink made there is renamed into place when the block ends. If the block fails,
    nothing is left and an older file stays as it was. An `OSError` becomes a `WriteError`; a
    `KeyboardInterrupt` stays one, and carries a message for the user.
    """
    target = Path(check_destination(path, follow_link=follow_link))
    temporary = target.parent / f".rltui-{secrets.token_hex(6)}.partial{target.suffix[:16]}"
    new_folders = _missing_folders(target)
    try:
        if target.exists() and not (target.is_file() or target.is_dir() or target.is_symlink()):
            raise WriteError(f"{target} is a pipe or a device.", "Name a regular file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        os.replace(temporary, target)
    except OSError as error:
        raise WriteError(
            f"Cannot write {target}: {error.strerror or error}.",
            "Check the folder's permissions and free space, or name another place.",
        ) from None
    except KeyboardInterrupt as interrupt:
        interrupt.args = (f"Interrupted, so {target} was not written.",)
        raise
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
        with suppress(OSError):
            temporary.unlink()
        for folder in new_folders:
            with suppress(OSError):  # after a success, they are not empty
                folder.rmdir()


def _missing_folders(place: Path) -> list[Path]:
    return list(takewhile(lambda folder: not os.path.lexists(folder), place.parents))


def _is_shared(folder: Path) -> bool:
    """Return whether this is the temporary or the home folder, where a stray file means nothing."""
    return os.path.realpath(folder) in map(os.path.realpath, (tempfile.gettempdir(), os.path.expanduser("~")))


def _enclosing_checkpoint(place: Path) -> Path | None:
    for folder in takewhile(lambda folder: not _is_shared(folder), place.parents):
        entries = _DISK.try_entries(str(folder))
        if entries and _is_checkpoint_of_trial(folder):
            return folder
        if ray.is_experiment(entries):
            break
        if entries and ray.is_checkpoint(folder.name, entries):
            return folder
    return None


def _is_checkpoint_of_trial(place: Path) -> bool:
    """Return whether the trial in the folder above saves, or has saved, a checkpoint under this name."""
    if (found := enclosing_checkpoint(_DISK, str(place))) and Path(found[1]) == place:
        return True
    if not _is_trial(place.parent):
        return False
    record = re.compile(f'"checkpoint_dir_name": ?{re.escape(json.dumps(place.name))}'.encode())
    return (
        place.name == "checkpoint"
        or ray.is_checkpoint_name(place.name)
        or record.search(_read(place.parent / ray.RESULTS)) is not None
    )


def _is_ray_path(place: Path) -> bool:
    """Return whether Ray or rltui takes this path for a part of a trial or an experiment."""
    name, folder = place.name.lower(), place.parent  # some file systems ignore case
    if ray.is_trial_file(name) or ray.is_experiment_file(name) or name.startswith(_TUNER_FILES):
        if os.path.isfile(place) and not _is_export(place):
            return True
    elif not ray.is_checkpoint_name(name):
        is_log = name.endswith(LOG_ENDINGS) and _is_trial(folder)
        return is_log or _is_checkpoint_of_trial(place) or (_is_trial(place) and _is_experiment(folder))
    # These names make a trial of any folder in an experiment.
    in_experiment = not _is_shared(folder.parent) and _is_experiment(folder.parent)
    return in_experiment or _is_trial(folder) or _is_experiment(folder)


def _is_di_engine_path(place: Path) -> bool:
    name = place.name.lower()
    if name.endswith((".pth.tar", ".pth")) and place.parent.name.startswith("ckpt"):
        runs = [place.parent.parent]
    elif is_event_file(name) or name.endswith("_logger.txt"):
        runs = list(place.parents)[:4]
    elif name in _DI_ENGINE_FILES or name.endswith((*LOG_ENDINGS, ".txt")):
        runs = [place.parent]
    else:
        return False
    with suppress(ReadError):
        return any(di_engine.is_run(_DISK, str(run), _DISK.try_entries(str(run))) for run in runs)
    return False


def _is_trial(folder: Path) -> bool:
    """Return whether the folder holds a trial's results. Copied checkpoints or params do not count."""
    return any(
        name in (ray.RESULTS, ray.TRAIN_SNAPSHOT)
        or name.startswith(ray.EVENTS_PREFIX)
        or (name == ray.PROGRESS and not _is_export(folder / name))
        for name, _ in _DISK.try_entries(str(folder))
    )


def _is_experiment(folder: Path) -> bool:
    entries = _DISK.try_entries(str(folder))
    if ray.is_experiment(entries):
        return True
    trial_files = (ray.RESULTS, ray.PARAMS)
    return any(all(os.path.isfile(folder / name / file) for file in trial_files) for name, _ in entries)


def _is_export(file: Path) -> bool:
    return _read(file, len(_EXPORT_HEADER)) == _EXPORT_HEADER


def _read(file: Path, length: int | None = None) -> bytes:
    with suppress(ReadError):
        return _DISK.read(str(file), 0, length)
    return b""
