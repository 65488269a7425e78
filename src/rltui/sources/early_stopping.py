"""Tells which finished trials a scheduler stopped early. Ray records them all as TERMINATED.

A trial counts as stopped if it is shorter than the longest, ended at one of ASHA's rungs, and did not return
by itself, meet a `stop` criterion or run the `epochs` of its config. If the run has a `Stopper` too, a trial
that ended ahead of the longest ones is taken to have met its goal. `tune.run` and most logs name no
scheduler, so there the lengths must also look like ASHA's rungs: each about twice the one before or more, and
some the same or all exact multiples.
"""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from rltui.model import Experiment, Row, Status, flattened, metrics

# ASHA and median stopping end a trial at a result, which Tune then marks `done`.
_STOPS_AT_A_RESULT = ("AsyncHyperBand", "ASHA", "MedianStopping")
# HyperBand ends trials while they are paused, so their last result has no mark.
_STOPS_WHILE_PAUSED = ("HyperBand",)
_LEAST_RUNG_RATIO = 1.8  # ASHA's reduction factor is at least 2, less some rounding to whole iterations.
_OWN_LENGTH = re.compile(
    r"(?:.*/)?(?:(?:num|n|max|total|train|boost)_)*(?:epochs?|iter(?:ation)?s?|steps|rounds?|estimators)"
)


class Ending(NamedTuple):
    """What is known of how a trial ended."""

    status: Status
    last: Row | None
    stop: Mapping[str, float]
    config: Mapping[str, Any]


def early_stops(experiment: Experiment, all_endings: Iterable[Ending]) -> dict[int, int]:
    """Map the position of each trial that was stopped early to a whole trial's length on Tune's clock."""
    scheduler = experiment.scheduler or ""
    unknown = not (scheduler or experiment.has_tuner or experiment.has_stopper)
    if not (unknown or scheduler.startswith((*_STOPS_AT_A_RESULT, *_STOPS_WHILE_PAUSED))):
        return {}
    endings, clock = list(all_endings), experiment.clock
    lengths = {at: e.last.finite(clock) or 0 for at, e in enumerate(endings) if e.last is not None}
    ended = [at for at in lengths if endings[at].status is Status.TERMINATED and lengths[at]]
    short = [at for at in ended if not _ran_its_course(endings[at], experiment)]
    limits = [limit for name, limit in _limits(endings[0], experiment) if name == clock] if endings else []
    limit, whole = min(limits, default=math.inf), max(lengths.values(), default=0)
    # Until a trial has run its course, the limit that was set says how long a whole one is.
    if whole > limit or (len(short) == len(ended) and experiment.live and limit < 1e9):
        whole = limit
    stopped = [at for at in short if lengths[at] < whole and _is_at_a_rung(lengths[at], experiment)]
    if experiment.has_stopper:
        longest = [endings[at] for at in lengths if lengths[at] >= whole]
        stopped = [at for at in stopped if not _beats_all(endings[at], longest, experiment)]
    if unknown and not _look_like_rungs([lengths[at] for at in stopped]):
        return {}
    return dict.fromkeys(stopped, round(whole))


def _ran_its_course(ending: Ending, experiment: Experiment) -> bool:
    """Return whether a finished trial returned by itself, or reached a limit, a goal or its last epoch."""
    last = ending.last
    assert last is not None
    if last.get("done") == 0 and not (experiment.scheduler or "").startswith(_STOPS_WHILE_PAUSED):
        return True
    if any(name in last and last[name] >= limit for name, limit in _limits(ending, experiment)):
        return True
    settings = flattened(ending.config)
    return any(value == last.iteration and _OWN_LENGTH.fullmatch(name) for name, value in settings) and (
        "evaluation_config" not in ending.config  # RLlib's `num_epochs` are passes over one batch
    )


def _beats_all(ending: Ending, longest: list[Ending], experiment: Experiment) -> bool:
    """Return whether a short trial ended ahead of the longest ones, as one that met a stopper's goal does."""
    name, sign = experiment.metric or "", 1 if experiment.mode == "max" else -1
    own, *others = (one.last.finite(name) if one.last else None for one in (ending, *longest))
    known = [sign * value for value in others if value is not None]
    return bool(experiment.mode and known) and own is not None and sign * own > max(known)


def _limits(ending: Ending, experiment: Experiment) -> list[tuple[str, float]]:
    return [*ending.stop.items(), *([experiment.max_t] if experiment.max_t else [])]


def _is_at_a_rung(length: float, experiment: Experiment) -> bool:
    """Return whether ASHA could have stopped a trial there. Other clocks than the iteration overshoot."""
    if not experiment.rungs:
        return True
    if experiment.clock == metrics.ITERATION:
        return any(length == math.ceil(rung) for rung in experiment.rungs)
    return length >= min(experiment.rungs)


def _look_like_rungs(lengths: list[float]) -> bool:
    """Return whether these lengths show ASHA at work, for `tune.run` and logs, which name no scheduler."""
    rungs = sorted(set(lengths))
    # Trials that end for reasons of their own seldom end at the same length, or at exact multiples.
    if len(lengths) < 2 or (len(rungs) == len(lengths) and any(high % low for low, high in pairwise(rungs))):
        return False
    return all(high >= _LEAST_RUNG_RATIO * low for low, high in pairwise(rungs))
