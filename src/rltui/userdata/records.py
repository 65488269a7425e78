"""The format of a results file: one checkpoint's episodes, grouped by their settings.

Version 2 adds fields to version 1, so one function reads both.
"""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

VERSION = 2
BOUND_TO = "@"  # In a key, this precedes the digest of the only path that the results apply to.
SCORED_BY = "#"  # In a key, this precedes the score. Keys that differ only in it share their episodes.
RETURN, LENGTH, INFO = "return", "length", "info."
_DAMAGE = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Episode:
    score: float | None
    """The scored policies' return, or a command's score. None if those policies sat the episode out."""
    steps: int | None = None
    by_policy: Mapping[str, float] = field(default_factory=dict)
    cut: bool = False
    """Whether it was stopped at the step limit."""
    info: Mapping[str, float] | None = None
    """The numbers and flags of its last info. None if they were not kept."""

    def value(self, name: str, flags: Collection[str] = ()) -> float | None:
        """Return its `return`, `length` or `info.KEY`. One of the `flags` is false where it is left out."""
        if name == RETURN or self.score is None:
            return self.score
        if name == LENGTH:
            return self.steps
        if self.info is None:
            return None
        value = self.info.get(name.removeprefix(INFO), False if name in flags else None)
        return None if value is None else float(value)


def flags_in(episodes: Iterable[Episode]) -> set[str]:
    """Return each `info.KEY` that is true or false.

    Many envs report a success only when there is one, and some as the number 1.
    """
    pairs = (pair for episode in episodes for pair in (episode.info or {}).items())
    return {
        INFO + key for key, value in pairs if isinstance(value, bool) or ("success" in key and value == 1)
    }


class Conditions(NamedTuple):
    """What an episode's score depends on, besides the checkpoint and the seed."""

    key: str
    """Episodes with the same key are merged into one result."""
    group: str
    """Results in the same group may be compared."""
    label: str
    mode: str
    score: str = RETURN
    """Which value of an episode counts."""

    @property
    def setup(self) -> str:
        """Within a group, this differs only if the user's code or the interpreter does."""
        return self.key.partition(SCORED_BY)[0].partition(BOUND_TO)[0]


class Circumstances(NamedTuple):
    """What the worker said about the env and the policies. It is repeated when the episodes are reused."""

    route: str = ""
    """The env, how it was found, and which of its variants it is."""
    scored: tuple[str, ...] = ()
    """The policies that a multi-agent score counts."""
    warnings: tuple[str, ...] = ()
    stage: str = ""
    """The settings that a curriculum had changed."""


class StoredFailure(NamedTuple):
    seed: int
    """The first seed that did not finish. The failure stands until that one has."""
    cause: str


class RaceResult(NamedTuple):
    """How a checkpoint did in its last race. It stands until the checkpoint plays a new episode."""

    mean: float
    """For the winner, this leaves out the episodes that chose it."""
    episodes: int
    low: float | None
    high: float | None
    winner: str
    """The `result_id` of the winner's result."""


def result_id(content: str, conditions: Conditions) -> str:
    return f"{content}/{conditions.key}"


class StoredResult(NamedTuple):
    conditions: Conditions
    episodes: dict[int, Episode]
    """By seed."""
    low: float | None
    high: float | None
    updated: float
    circumstances: Circumstances = Circumstances()
    failure: StoredFailure | None = None
    version: int = VERSION
    outdated: str = ""
    """Why a result of version 1 is wrong, if it is. This is found when it is read, and never stored."""
    race: RaceResult | None = None
    id: str = ""
    """Its `result_id`, which is known from the file's name."""

    def scores(self, flags: Collection[str] = ()) -> dict[int, float]:
        """Return the value that counts by seed, for the episodes that have it."""
        values = {seed: one.value(self.conditions.score, flags) for seed, one in self.episodes.items()}
        return {seed: value for seed, value in values.items() if value is not None}


def encode(records: Iterable[StoredResult]) -> bytes:
    return json.dumps({"version": VERSION, "results": [_fields(record) for record in records]}).encode()


def decode(data: bytes) -> tuple[dict[str, StoredResult], bool]:
    """Return the undamaged results that have an episode, by their key, and whether anything was damaged."""
    try:
        content = json.loads(data)
        listed, version = list(content["results"]), int(content.get("version", 1))
    except _DAMAGE:
        return {}, True
    sound = []
    for fields in listed:
        with suppress(*_DAMAGE):
            sound.append(_record(fields, version))
    records = {record.conditions.key: record for record in sound if record.episodes}
    return records, len(sound) < len(listed)


def _fields(record: StoredResult) -> dict[str, Any]:
    episodes = [{"seed": seed, **vars(episode)} for seed, episode in sorted(record.episodes.items())]
    summary = {"low": record.low, "high": record.high, "updated": record.updated}
    failure = None if record.failure is None else record.failure._asdict()
    return {
        **record.conditions._asdict(),
        **record.circumstances._asdict(),
        **summary,
        "failure": failure,
        "race": None if record.race is None else record.race._asdict(),
        "episodes": episodes,
    }


def _record(fields: dict[str, Any], version: int) -> StoredResult:
    episodes = {int(episode["seed"]): episode_of(episode) for episode in fields["episodes"]}
    race = fields.get("race") or None
    conditions = Conditions(*(str({"score": RETURN, **fields}[name]) for name in Conditions._fields))
    failed = fields.get("failure")
    failure = StoredFailure(int(failed["seed"]), str(failed["cause"])) if failed else None
    return StoredResult(
        conditions,
        episodes,
        *_ends(fields),
        _finite(fields["updated"]),
        circumstances_of(fields),
        failure,
        version,
        race=race
        and RaceResult(_finite(race["mean"]), int(race["episodes"]), *_ends(race), str(race["winner"])),
    )


def _ends(fields: Mapping[str, Any]) -> tuple[float | None, float | None]:
    low, high = (None if fields[end] is None else _finite(fields[end]) for end in ("low", "high"))
    return low, high


def circumstances_of(fields: Mapping[str, Any]) -> Circumstances:
    """Return the circumstances in a stored result or in a worker's event."""
    scored, warnings = (tuple(map(str, fields.get(name, ()))) for name in ("scored", "warnings"))
    return Circumstances(str(fields.get("route", "")), scored, warnings, str(fields.get("stage", "")))


def episode_of(fields: Mapping[str, Any]) -> Episode:
    """Return the episode in a stored result or in a worker's event."""
    info, by_policy = fields.get("info"), fields.get("by_policy", {})
    return Episode(
        score=None if fields["score"] is None and "info" in fields else _finite(fields["score"]),
        steps=None if fields.get("steps") is None else int(fields["steps"]),
        by_policy={name: _finite(score) for name, score in by_policy.items()},
        cut=bool(fields.get("cut")),
        info=None if info is None else {k: x if isinstance(x, bool) else _finite(x) for k, x in info.items()},
    )


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number
