"""Turns stored episodes into one comparable result for each checkpoint. It reads no file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from rltui.model import numbers
from rltui.userdata.records import RETURN, Conditions, StoredResult, flags_in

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
    route: str = ""
    """The env that was played."""
    stage: str = ""
    """The settings of that env that a curriculum had changed."""
    score_name: str = RETURN
    fault: Literal["failed", "outdated"] | None = None
    """A result with a fault is shown, but ranks nothing."""
    reason: str = ""


def stage_warnings(stages: Iterable[str]) -> list[str]:
    """Return a warning if these results come from different stages of a curriculum."""
    distinct = [stage or "the first" for stage in dict.fromkeys(stages)]
    cause = f"The checkpoints played different stages of the curriculum ({'; '.join(distinct[:4])}),"
    advice = "so their scores do not compare. Give them one (`rltui eval --env-config`)."
    return [f"{cause} {advice}"] if len(distinct) > 1 else []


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
    flags = flags_in(episode for record in records.values() for episode in record.episodes.values())
    scores = {path: own for path, record in records.items() if (own := record.scores(flags))}

    def standing(path: str) -> tuple[bool, int, float]:
        record = records[path]
        return not (record.failure or record.outdated), len(scores[path]), record.updated

    anchor = scores[max(scores, key=standing)] if scores else {}
    return {path: _summary(records[path], own, anchor, latest) for path, own in scores.items()}


def _summary(
    record: StoredResult, scores: Mapping[int, float], anchor: Mapping[int, float], latest: Conditions
) -> Played:
    mean = score = _mean(scores, scores)
    shared = scores.keys() & anchor.keys()
    if shared and scores is not anchor:
        lead = _mean(scores, shared) - _mean(anchor, shared)
        score = _mean(anchor, anchor) + lead
        if lead == 0:  # a tie goes to the checkpoint that played more episodes
            score = math.nextafter(score, math.inf if latest.mode == "min" else -math.inf)
    about = record.circumstances
    figures = mean, len(scores), record.low, record.high, score
    played = Played(*figures, latest.mode, latest.label, about.route, about.stage, latest.score)
    if record.failure is not None:
        return played._replace(fault="failed", reason=record.failure.cause)
    return played._replace(fault="outdated", reason=record.outdated) if record.outdated else played


def _mean(scores: Mapping[int, float], seeds: Iterable[int]) -> float:
    return numbers.mean([scores[seed] for seed in seeds])
