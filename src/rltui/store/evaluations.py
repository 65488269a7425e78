"""Evaluation results, kept by a checkpoint's content and the evaluation's settings.

    evaluations/v1/results/<content digest>.json    every episode played, for each kind of settings
    evaluations/v1/paths/<path digest>.json         which content a path held, and how its files looked

The second kind only saves reading: a path with no such file was never evaluated, and one whose files
look the same still holds that content.
"""

import functools
import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from rltui.model.errors import ReadError, WriteError
from rltui.storage import is_url, storage_for
from rltui.store.files import HOME_VARIABLE, data_folder, write_atomically

_CHUNK_BYTES = 8 << 20
_LOCK_SECONDS = 30


@dataclass(frozen=True)
class Episode:
    score: float
    steps: int | None = None
    by_policy: Mapping[str, float] = field(default_factory=dict)
    cut: bool = False
    """It was stopped at the step limit."""


class Identity(NamedTuple):
    content: str
    """A digest of the names and bytes of a checkpoint's files."""
    look: str
    """A digest of their sizes and times, which is cheap to take again."""


class Conditions(NamedTuple):
    """What an episode's score depends on, besides the checkpoint and the seed."""

    key: str
    """Episodes with the same key extend one another."""
    group: str
    """Results in the same group may be compared."""
    label: str
    mode: str


@dataclass(frozen=True)
class Played:
    mean: float
    episodes: int
    low: float | None
    high: float | None
    score: float
    """What to rank by. After a race, checkpoints have played different seeds, and a few easy ones would
    flatter `mean`. This is the mean of the checkpoint that played most, plus this one's lead over it on
    the seeds that both played."""
    mode: str
    """`min` where the user's command reports a loss."""
    label: str
    """The settings in a few words, such as "greedy"."""


class _Record(NamedTuple):
    conditions: Conditions
    episodes: dict[int, Episode]
    low: float | None
    high: float | None
    updated: float


def played(paths: Iterable[str]) -> dict[str, Played]:
    """The stored result of each checkpoint that has one, under the settings last used on any of them."""
    try:
        known = set(os.listdir(_folder() / "paths"))
    except OSError:
        return {}
    real_parent = functools.cache(os.path.realpath)
    found: list[tuple[str, _Record]] = []
    for path in paths:
        if (name := _pointer_name(path, real_parent)) in known:
            found += [(path, record) for record in _current_records(path, name)]
    if not found:
        return {}
    found.sort(key=lambda pair: pair[1].updated)
    latest = found[-1][1].conditions
    records = {path: record for path, record in found if record.conditions.group == latest.group}
    anchor = max(records.values(), key=lambda record: (len(record.episodes), record.updated))
    return {path: _summary(record, anchor, latest) for path, record in records.items()}


def any_stored() -> bool:
    return os.path.isdir(_folder())


def files_of(path: str) -> dict[str, str] | None:
    """A mark of each file's size and times, by its name in the checkpoint. None if nothing is there."""
    storage = storage_for(path)
    storage.forget()
    stat = storage.stat(path)
    if stat is None:
        return None
    files = storage.files_under(path) if stat.is_folder else [("", stat)]
    return {name: repr((found.size, found.version)) for name, found in files}


def identify(path: str) -> Identity | None:
    """None if nothing is there. Reads the checkpoint unless it looks as it did when last evaluated."""
    files = files_of(path)
    if files is None:
        return None
    look = digest(files)
    pointer = _read_json(_folder() / "paths" / _pointer_name(path))
    if pointer.get("look") == look and isinstance(content := pointer.get("content"), str):
        return Identity(content, look)
    return Identity(_content_of(path, look), look)


def stored_episodes(identity: Identity, conditions: Conditions) -> dict[int, Episode]:
    """By seed."""
    record = _read_records(identity.content).get(conditions.key)
    return record.episodes if record else {}


def add_episodes(
    path: str,
    identity: Identity,
    conditions: Conditions,
    episodes: Mapping[int, Episode],
    interval: Callable[[Sequence[float]], tuple[float | None, float | None]],
    *,
    replayed: bool = False,
) -> None:
    """Merge into what any process has stored, and make these conditions the latest used.

    A `replayed` episode that contradicts a stored one shows that something outside the conditions has
    changed, such as the environment's code, so all the stored ones are dropped.
    """
    from filelock import FileLock

    lock = _folder() / "lock"
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=_LOCK_SECONDS):
            records = _read_records(identity.content)
            before = records[conditions.key].episodes if conditions.key in records else {}
            if replayed and any(_contradict(before.get(seed), now) for seed, now in episodes.items()):
                before = {}
            merged = {**before, **episodes}
            low, high = interval([episode.score for episode in merged.values()])
            records[conditions.key] = _Record(conditions, merged, low, high, time.time())
            _write_json(_results_file(identity.content), {"results": [_encode(r) for r in records.values()]})
            pointer = _folder() / "paths" / _pointer_name(path)
            if _read_json(pointer) != identity._asdict():
                _write_json(pointer, identity._asdict())
    except OSError as error:
        raise WriteError(
            f"Cannot keep evaluation results in {_folder()}: {error.strerror or error}.",
            f"Free that place, or set {HOME_VARIABLE} to another folder.",
        ) from None


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _folder() -> Path:
    return data_folder() / "evaluations" / "v1"


def _results_file(content: str) -> Path:
    return _folder() / "results" / f"{content}.json"


def _pointer_name(path: str, real_parent: Callable[[str], str] = os.path.realpath) -> str:
    if not is_url(path):
        parent, name = os.path.split(path)
        path = os.path.join(real_parent(parent), name)
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32] + ".json"


@functools.lru_cache(maxsize=4096)
def _content_of(path: str, look: str) -> str:
    """`look` only keys the cache."""
    storage = storage_for(path)
    stat = storage.stat(path)
    names = sorted(name for name, _ in storage.files_under(path)) if stat and stat.is_folder else [""]
    files = []
    for name in names:
        content, start = hashlib.sha256(), 0
        while True:
            chunk = storage.read(f"{path}/{name}" if name else path, start, _CHUNK_BYTES)
            content.update(chunk)
            start += len(chunk)
            if len(chunk) < _CHUNK_BYTES:
                break
        files.append((name, content.hexdigest()))
    return digest(files)


def _current_records(path: str, pointer_name: str) -> Iterable[_Record]:
    try:
        identity = identify(path)
    except ReadError:
        return []
    if identity is None:
        return []
    # A command is given the path, so its result does not carry over to a twin folder.
    return [
        record
        for record in _read_records(identity.content).values()
        if record.conditions.key.partition("@")[2] in ("", pointer_name.removesuffix(".json"))
    ]


def bound_to(path: str, conditions: Conditions) -> Conditions:
    """Conditions whose results hold for this path only, even if another has the same content."""
    return conditions._replace(key=f"{conditions.key}@{_pointer_name(path).removesuffix('.json')}")


def _contradict(stored: Episode | None, replayed: Episode) -> bool:
    return stored is not None and not math.isclose(stored.score, replayed.score, rel_tol=1e-4)


def _summary(record: _Record, anchor: _Record, latest: Conditions) -> Played:
    mean = fmean(episode.score for episode in record.episodes.values())
    summary = Played(mean, len(record.episodes), record.low, record.high, mean, latest.mode, latest.label)
    shared = record.episodes.keys() & anchor.episodes.keys()
    if not shared or record is anchor:
        return summary
    lead = fmean(record.episodes[seed].score - anchor.episodes[seed].score for seed in shared)
    score = fmean(episode.score for episode in anchor.episodes.values()) + lead
    if lead == 0:  # a tie goes to the one that has shown it over more episodes
        score = math.nextafter(score, math.inf if latest.mode == "min" else -math.inf)
    return replace(summary, score=score)


def _read_records(content: str) -> dict[str, _Record]:
    """A damaged file counts as no result: playing again repairs it."""
    try:
        records = [_decode(found) for found in _read_json(_results_file(content)).get("results", [])]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        return {}
    return {record.conditions.key: record for record in records if record.episodes}


def _decode(found: dict[str, Any]) -> _Record:
    episodes = {
        int(episode["seed"]): Episode(
            _finite(episode["score"]),
            None if episode.get("steps") is None else int(episode["steps"]),
            {name: _finite(score) for name, score in episode.get("by_policy", {}).items()},
            bool(episode.get("cut")),
        )
        for episode in found["episodes"]
    }
    low, high = (None if found[end] is None else _finite(found[end]) for end in ("low", "high"))
    conditions = Conditions(*(str(found[name]) for name in Conditions._fields))
    return _Record(conditions, episodes, low, high, _finite(found["updated"]))


def _encode(record: _Record) -> dict[str, Any]:
    episodes = [
        {"seed": seed, "score": one.score, "steps": one.steps, "by_policy": {**one.by_policy}, "cut": one.cut}
        for seed, one in sorted(record.episodes.items())
    ]
    summary = {"low": record.low, "high": record.high, "updated": record.updated}
    return {**record.conditions._asdict(), **summary, "episodes": episodes}


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number


def _read_json(file: Path) -> dict[str, Any]:
    try:
        found = json.loads(file.read_bytes())
    except (OSError, RecursionError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def _write_json(file: Path, content: Mapping[str, object]) -> None:
    write_atomically(file, json.dumps(content).encode())
