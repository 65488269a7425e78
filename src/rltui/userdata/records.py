"""The format of a results file: one checkpoint's episodes, grouped by their settings."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

_DAMAGE = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Episode:
    score: float
    steps: int | None = None
    by_policy: Mapping[str, float] = field(default_factory=dict)
    cut: bool = False
    """Whether it was stopped at the step limit."""


class Conditions(NamedTuple):
    """What an episode's score depends on, besides the checkpoint and the seed."""

    key: str
    """Episodes with the same key are merged into one result."""
    group: str
    """Results in the same group may be compared."""
    label: str
    mode: str


class StoredResult(NamedTuple):
    conditions: Conditions
    episodes: dict[int, Episode]
    """By seed."""
    low: float | None
    high: float | None
    updated: float


def encode(records: Iterable[StoredResult]) -> bytes:
    return json.dumps({"results": [_fields(record) for record in records]}).encode()


def decode(data: bytes) -> tuple[dict[str, StoredResult], bool]:
    """Return the undamaged results that have an episode, by their key, and whether anything was damaged."""
    try:
        listed = list(json.loads(data)["results"])
    except _DAMAGE:
        return {}, True
    sound = []
    for fields in listed:
        with suppress(*_DAMAGE):
            sound.append(_record(fields))
    records = {record.conditions.key: record for record in sound if record.episodes}
    return records, len(sound) < len(listed)


def _fields(record: StoredResult) -> dict[str, Any]:
    episodes = [{"seed": seed, **asdict(episode)} for seed, episode in sorted(record.episodes.items())]
    summary = {"low": record.low, "high": record.high, "updated": record.updated}
    return {**record.conditions._asdict(), **summary, "episodes": episodes}


def _record(fields: dict[str, Any]) -> StoredResult:
    episodes = {int(episode["seed"]): _episode(episode) for episode in fields["episodes"]}
    low, high = (None if fields[end] is None else _finite(fields[end]) for end in ("low", "high"))
    conditions = Conditions(*(str(fields[name]) for name in Conditions._fields))
    return StoredResult(conditions, episodes, low, high, _finite(fields["updated"]))


def _episode(fields: dict[str, Any]) -> Episode:
    return Episode(
        score=_finite(fields["score"]),
        steps=None if fields.get("steps") is None else int(fields["steps"]),
        by_policy={name: _finite(score) for name, score in fields.get("by_policy", {}).items()},
        cut=bool(fields.get("cut")),
    )


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number
