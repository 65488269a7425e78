"""Stores evaluation results by a checkpoint's content and the evaluation's settings.

    evaluations/v1/results/<content digest>.json    every episode played, for each kind of settings
    evaluations/v1/paths/<path digest>.json         a path's content digest, and its files' sizes and times

The path files are an index that avoids hashing checkpoints. A path without one was never evaluated, and a
path whose sizes and times are unchanged still has the same content.
"""

import functools
import itertools
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rltui.model import ReadError, WriteError
from rltui.storage import is_url, storage_for
from rltui.userdata.files import WRITE_ADVICE, damaged_backup_path, data_folder, write_atomically
from rltui.userdata.records import Conditions, Episode, StoredResult, decode, encode

_CHUNK_BYTES = 8 << 20
_LOCK_SECONDS = 30
_BOUND_TO = "@"  # In a key, this precedes the digest of the only path that the results apply to.


class Identity(NamedTuple):
    content: str
    """A digest of the names and bytes of a checkpoint's files."""
    look: str
    """A digest of the files' sizes and times, which is cheap to compute. The name is stored on disk."""


def stored_results(paths: Iterable[str]) -> dict[str, list[StoredResult]]:
    """Return the stored results of each checkpoint that has any for its present content."""
    try:
        known = {name.removesuffix(".json") for name in os.listdir(_folder() / "paths")}
    except OSError:
        return {}
    real_parent = functools.cache(os.path.realpath)
    digests = ((path, _path_digest(path, real_parent)) for path in paths)
    return {path: _current_records(path, found) for path, found in digests if found in known}


def any_stored() -> bool:
    return os.path.isdir(_folder())


def files_of(path: str) -> dict[str, str] | None:
    """Return each file's size and version by its name in the checkpoint, or None if the path is missing."""
    storage = storage_for(path)
    storage.forget()
    stat = storage.stat(path)
    if stat is None:
        return None
    files = storage.files_under(path) if stat.is_folder else [("", stat)]
    return {name: repr((found.size, found.version)) for name, found in files}


def identify(path: str) -> Identity | None:
    """Return a checkpoint's identity, or None if it is missing. Hash it only if its files have changed."""
    files = files_of(path)
    if files is None:
        return None
    look = digest(files)
    pointer = _read_pointer(path)
    if pointer.get("look") == look and isinstance(content := pointer.get("content"), str):
        return Identity(content, look)
    return Identity(_content_of(path, look), look)


def stored_episodes(identity: Identity, conditions: Conditions) -> dict[int, Episode]:
    """Return the stored episodes by seed."""
    record = _read_records(identity.content).get(conditions.key)
    return record.episodes if record else {}


def add_episodes(
    path: str,
    identity: Identity,
    conditions: Conditions,
    episodes: Mapping[int, Episode],
    interval: Callable[[Sequence[float]], tuple[float | None, float | None]],
    replayed: bool = False,
) -> None:
    """Add episodes to the stored results, and mark these conditions as the last used.

    If a `replayed` episode differs from the stored one, something outside the conditions has changed, such as
    the environment's code, so the older episodes are dropped.
    """
    from filelock import FileLock

    file, lock = _results_file(identity.content), _folder() / "lock"
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=_LOCK_SECONDS):
            records = _records_to_rewrite(file)
            before = records[conditions.key].episodes if conditions.key in records else {}
            again = ((before[seed].score, now.score) for seed, now in episodes.items() if seed in before)
            if replayed and not all(math.isclose(*pair, rel_tol=1e-4) for pair in again):
                before = {}
            merged = {**before, **episodes}
            low, high = interval([episode.score for episode in merged.values()])
            records[conditions.key] = StoredResult(conditions, merged, low, high, time.time())
            write_atomically(file, encode(records.values()))
            if _read_pointer(path) != identity._asdict():
                write_atomically(_pointer_file(path), json.dumps(identity._asdict()).encode())
    except OSError as error:
        cause = f"Cannot keep evaluation results in {_folder()}: {error.strerror or error}."
        raise WriteError(cause, WRITE_ADVICE) from None


def bound_to(path: str, conditions: Conditions) -> Conditions:
    """Limit conditions to one path, because a command is given the path and may score a copy differently."""
    return conditions._replace(key=conditions.key + _BOUND_TO + _path_digest(path))


def digest(value: object) -> str:
    return _sha256([json.dumps(value, sort_keys=True).encode()])[:32]


def _folder() -> Path:
    return data_folder() / "evaluations" / "v1"


def _results_file(content: str) -> Path:
    return _folder() / "results" / f"{content}.json"


def _pointer_file(path: str) -> Path:
    return _folder() / "paths" / f"{_path_digest(path)}.json"


def _path_digest(path: str, real_parent: Callable[[str], str] = os.path.realpath) -> str:
    if not is_url(path):
        parent, name = os.path.split(path)
        path = os.path.join(real_parent(parent), name)
    return _sha256([os.fsencode(path)])[:32]


@functools.lru_cache(maxsize=4096)
def _content_of(path: str, look: str) -> str:
    """Return a digest of a checkpoint's files. `look` only keys the cache."""
    storage = storage_for(path)
    stat = storage.stat(path)
    names = sorted(name for name, _ in storage.files_under(path)) if stat and stat.is_folder else [""]
    return digest([(name, _sha256(_chunks(f"{path}/{name}" if name else path))) for name in names])


def _chunks(path: str) -> Iterator[bytes]:
    for start in itertools.count(0, _CHUNK_BYTES):
        yield (chunk := storage_for(path).read(path, start, _CHUNK_BYTES))
        if len(chunk) < _CHUNK_BYTES:
            return


def _sha256(chunks: Iterable[bytes]) -> str:
    import hashlib  # it loads OpenSSL, which a command needs only if something was evaluated

    hashed = hashlib.sha256()
    for chunk in chunks:
        hashed.update(chunk)
    return hashed.hexdigest()


def _current_records(path: str, path_digest: str) -> list[StoredResult]:
    try:
        identity = identify(path)
    except ReadError:
        return []
    records = _read_records(identity.content) if identity else {}
    return [record for key, record in records.items() if key.partition(_BOUND_TO)[2] in ("", path_digest)]


def _read_records(content: str) -> dict[str, StoredResult]:
    """Return the results for this content, leaving out what is damaged or unreadable."""
    try:
        return decode(_results_file(content).read_bytes())[0]
    except OSError:
        return {}


def _records_to_rewrite(file: Path) -> dict[str, StoredResult]:
    """Read a file before rewriting it. Raise if it is unreadable, and keep a copy if it is damaged."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return {}
    records, damaged = decode(data)
    if damaged:
        write_atomically(damaged_backup_path(file), data)
    return records


def _read_pointer(path: str) -> dict[str, Any]:
    try:
        found = json.loads(_pointer_file(path).read_bytes())
    except (OSError, RecursionError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
