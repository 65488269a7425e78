"""Stores evaluation results by a checkpoint's content and the evaluation's settings.

    evaluations/v2/results/<content digest>.json    every episode played, for each kind of settings
    evaluations/v2/paths/<path digest>.json         a path's content digest, and its files' sizes and times

The path files are an index that avoids hashing checkpoints. A path without one was never evaluated, and a
path whose sizes and times are unchanged still has the same content.

The same files under `evaluations/v1` are read too and never changed, since rltui 1.0 may still use them.
A result of version 2 takes the place of one with the same key there.
"""

import functools
import itertools
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rltui.model import ReadError, WriteError
from rltui.storage import is_url, storage_for
from rltui.userdata.files import WRITE_ADVICE, damaged_backup_path, data_folder, digest, write_atomically
from rltui.userdata.outdated import reusable, reviewed
from rltui.userdata.records import (
    BOUND_TO,
    SCORED_BY,
    VERSION,
    Circumstances,
    Conditions,
    Episode,
    RaceResult,
    StoredFailure,
    StoredResult,
    decode,
    encode,
    flags_in,
    result_id,
)

_CHUNK_BYTES = 8 << 20
_LOCK_SECONDS = 30
_VERSIONS = (1, VERSION)


class Identity(NamedTuple):
    content: str
    """A digest of the names and bytes of a checkpoint's files."""
    look: str
    """A digest of the files' sizes and times, which is cheap to compute. The name is stored on disk."""


def stored_results(paths: Iterable[str]) -> dict[str, list[StoredResult]]:
    """Return the stored results of each checkpoint that has any for its present content."""
    known: set[str] = set()
    for version in _VERSIONS:
        with suppress(OSError):
            known.update(name.removesuffix(".json") for name in os.listdir(_folder(version) / "paths"))
    if not known:
        return {}
    real_parent = functools.cache(os.path.realpath)
    digests = ((path, _path_digest(path, real_parent)) for path in paths)
    return {path: _current_records(path, found) for path, found in digests if found in known}


def any_stored() -> bool:
    return os.path.isdir(_folder().parent)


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
    for pointer in (_read_pointer(path, version) for version in reversed(_VERSIONS)):
        if pointer.get("look") == look and isinstance(content := pointer.get("content"), str):
            return Identity(content, look)
    return Identity(_content_of(path, look), look)


def stored_result(path: str, identity: Identity, conditions: Conditions) -> StoredResult | None:
    """Return all that can be reused under these conditions, whichever score it was played for."""
    alike = _alike(_read_records(identity.content), conditions)
    if any(record.version == VERSION for record in alike):
        alike = [record for record in alike if record.version == VERSION]
    elif BOUND_TO not in conditions.key and not all(
        reusable(path, identity.content, one, conditions) for one in alike
    ):
        return None
    episodes = {seed: episode for record in alike for seed, episode in record.episodes.items()}
    return alike[-1]._replace(episodes=episodes) if alike else None


class Addition(NamedTuple):
    """What an evaluation adds to a result."""

    episodes: Mapping[int, Episode]
    circumstances: Circumstances = Circumstances()
    failure: StoredFailure | None = None
    replayed: bool = False
    """Whether stored episodes were played again. If one differs, something outside the conditions has
    changed, such as the environment's code, so the older episodes are dropped."""
    race: RaceResult | None = None


def add_episodes(
    path: str,
    identity: Identity,
    conditions: Conditions,
    addition: Addition,
    interval: Callable[[Sequence[float]], tuple[float | None, float | None]],
) -> None:
    """Add to the stored results, and mark these conditions as the last used."""
    from filelock import FileLock

    file, lock = _results_file(identity.content), _folder() / "lock"
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=_LOCK_SECONDS):
            records = _records_to_rewrite(file)
            _add(records, conditions, addition)
            if (added := records.get(conditions.key)) is not None:
                low, high = interval(list(added.scores(flags_in(added.episodes.values())).values()))
                records[conditions.key] = added._replace(low=low, high=high)
            write_atomically(file, encode(records.values()))
            if _read_pointer(path) != identity._asdict():
                write_atomically(_pointer_file(path), json.dumps(identity._asdict()).encode())
    except OSError as error:
        cause = f"Cannot keep evaluation results in {_folder()}: {error.strerror or error}."
        raise WriteError(cause, WRITE_ADVICE) from None


def _add(records: dict[str, StoredResult], conditions: Conditions, addition: Addition) -> None:
    alike = _alike(records, conditions)
    before = {seed: episode for record in alike for seed, episode in record.episodes.items()}
    again = ((before[seed], now) for seed, now in addition.episodes.items() if seed in before)
    if addition.replayed and not all(_same(*pair) for pair in again):
        for record in alike:
            del records[record.conditions.key]
        alike, before = [], {}
    failure = addition.failure or (alike[-1].failure if alike else None)
    if addition.failure is None and failure is not None and failure.seed in addition.episodes:
        failure = None
    for record in alike:
        records[record.conditions.key] = record._replace(failure=failure)
    if addition.failure is not None:
        before.pop(addition.failure.seed, None)  # so that it is played again, and not reused
        for record in alike:
            record.episodes.pop(addition.failure.seed, None)
    if episodes := {**before, **addition.episodes}:
        race, own = addition.race, records.get(conditions.key)
        if own and own.conditions.mode == conditions.mode and addition.episodes.keys() <= before.keys():
            race = race or own.race
        records[conditions.key] = StoredResult(
            conditions, episodes, None, None, time.time(), addition.circumstances, failure, race=race
        )


def _same(before: Episode, now: Episode) -> bool:
    if before.score is None or now.score is None:
        return before.score == now.score
    return before.steps == now.steps and math.isclose(before.score, now.score, rel_tol=1e-4)


def _alike(records: Mapping[str, StoredResult], conditions: Conditions) -> list[StoredResult]:
    """Return the results whose episodes were played under these conditions, oldest first."""
    wanted = conditions.key.partition(SCORED_BY)[0]
    alike = (record for key, record in records.items() if key.partition(SCORED_BY)[0] == wanted)
    return sorted(alike, key=lambda record: record.updated)


def scored_by(score: str, conditions: Conditions) -> Conditions:
    """Return the conditions under which the same episodes count by another of their values."""
    if score == conditions.score:
        return conditions
    suffix = SCORED_BY + digest(score)
    return conditions._replace(key=conditions.key + suffix, group=conditions.group + suffix, score=score)


def bound_to(path: str, conditions: Conditions) -> Conditions:
    """Limit conditions to one path, because a command is given the path and may score a copy differently."""
    return conditions._replace(key=conditions.key + BOUND_TO + _path_digest(path))


def _folder(version: int = VERSION) -> Path:
    return data_folder() / "evaluations" / f"v{version}"


def _results_file(content: str, version: int = VERSION) -> Path:
    return _folder(version) / "results" / f"{content}.json"


def _pointer_file(path: str, version: int = VERSION) -> Path:
    return _folder(version) / "paths" / f"{_path_digest(path)}.json"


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
    if identity is None:
        return []
    records = _read_records(identity.content)
    own = [record for key, record in records.items() if key.partition(BOUND_TO)[2] in ("", path_digest)]
    return [
        record if BOUND_TO in record.conditions.key else reviewed(path, identity.content, record)
        for record in own
    ]


def _read_records(content: str) -> dict[str, StoredResult]:
    """Return the results for this content, leaving out what is damaged or unreadable."""
    records: dict[str, StoredResult] = {}
    for version in _VERSIONS:
        with suppress(OSError):
            records.update(decode(_results_file(content, version).read_bytes())[0])
    return {key: one._replace(id=result_id(content, one.conditions)) for key, one in records.items()}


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


def _read_pointer(path: str, version: int = VERSION) -> dict[str, Any]:
    try:
        found = json.loads(_pointer_file(path, version).read_bytes())
    except (OSError, RecursionError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
