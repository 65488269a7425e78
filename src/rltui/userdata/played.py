"""Turns stored episodes into one comparable result for each checkpoint. It reads no file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rltui.model import numbers
from rltui.userdata.records import Conditions, StoredResult

StoredResults = Mapping[str, Sequence[StoredResult]]
"""By a checkpoint's path, a record for each kind of settings that it was played with."""


class Played(NamedTuple):
    mean: float
    episodes: int
    low: float | None
    high: float | None
    score: float
    """What to rank by. After a race, checkpoints have played different seeds, and a few easy ones would
    inflate `mean`. This is the mean of the checkpoint that played most, plus this one's lead over it on
    the seeds that both played."""
    mode: str
    """`min` where the user's command reports a loss."""
    label: str
    """The settings in a few words, such as "greedy"."""


def played_among(stored: StoredResults, paths: Iterable[str], group: str | None = None) -> dict[str, Played]:
    """Return the result of each of these checkpoints that has one under the same settings.

    Those are the settings last used on any of them, unless `group` names others.
    """
    found = [(path, record) for path in (paths if stored else ()) for record in stored.get(path, ())]
    found = [(path, record) for path, record in found if group in (None, record.conditions.group)]
    if not found:
        return {}
    found.sort(key=lambda pair: pair[1].updated)
    latest = found[-1][1].conditions
    records = {path: record for path, record in found if record.conditions.group == latest.group}
    anchor = max(records.values(), key=lambda record: (len(record.episodes), record.updated))
    return {path: _summary(record, anchor, latest) for path, record in records.items()}


def _summary(record: StoredResult, anchor: StoredResult, latest: Conditions) -> Played:
    mean = score = _mean(record, record.episodes)
    shared = record.episodes.keys() & anchor.episodes.keys()
    if shared and record is not anchor:
        lead = _mean(record, shared) - _mean(anchor, shared)
        score = _mean(anchor, anchor.episodes) + lead
        if lead == 0:  # a tie goes to the checkpoint that played more episodes
            score = math.nextafter(score, math.inf if latest.mode == "min" else -math.inf)
    return Played(mean, len(record.episodes), record.low, record.high, score, latest.mode, latest.label)


def _mean(record: StoredResult, seeds: Iterable[int]) -> float:
    return numbers.mean([record.episodes[seed].score for seed in seeds])
