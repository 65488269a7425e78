"""Tells which finished trials a scheduler stopped early. Ray records them all as TERMINATED."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rltui.model import Experiment, Row, Status, metrics

# ASHA and median stopping end a trial at a result, which Tune then marks `done`.
_STOPS_AT_A_RESULT = ("AsyncHyperBand", "ASHA", "MedianStopping")
# HyperBand ends trials while they are paused, so their last result has no mark.
_STOPS_WHILE_PAUSED = ("HyperBand",)
_LEAST_RUNG_RATIO = 1.8  # ASHA's reduction factor is at least 2, less some rounding to whole iterations.


class Ending(NamedTuple):
    """What is known of how a trial ended."""

    status: Status
    last: Row | None
    stop: Mapping[str, float]
    config: Mapping[str, Any]


def early_stops(experiment: Experiment, all_endings: Iterable[Ending]) -> dict[int, int]:
    """Map the position of each trial that was stopped early to the iterations of a whole trial."""
    scheduler = experiment.scheduler or ""
    unknown = not scheduler and not experiment.has_tuner
    if not (unknown or scheduler.startswith((*_STOPS_AT_A_RESULT, *_STOPS_WHILE_PAUSED))):
        return {}
    endings = list(all_endings)
    lengths = {at: e.last.iteration or 0 for at, e in enumerate(endings) if e.last is not None}
    ended = [at for at in lengths if endings[at].status is Status.TERMINATED and lengths[at]]
    whole = max(lengths.values(), default=0)
    short = [at for at in ended if not _ran_its_course(endings[at], experiment)]
    # Until a trial has run its course, the limit that was set says how long a whole one is.
    if len(short) == len(ended) and experiment.live:
        whole = max(whole, _iteration_limit(experiment, endings))
    stopped = [at for at in short if lengths[at] < whole]
    if unknown and not _look_like_rungs([(lengths[at], endings[at].config) for at in stopped]):
        return {}
    return dict.fromkeys(stopped, whole)


def _ran_its_course(ending: Ending, experiment: Experiment) -> bool:
    """Return whether a finished trial returned by itself, or reached a limit or a goal."""
    last = ending.last
    assert last is not None
    if last.get("done") == 0 and not (experiment.scheduler or "").startswith(_STOPS_WHILE_PAUSED):
        return True
    limits = [*ending.stop.items(), *([experiment.max_t] if experiment.max_t else [])]
    return any(name in last and last[name] >= limit for name, limit in limits)


def _iteration_limit(experiment: Experiment, endings: Sequence[Ending]) -> int:
    limits = [
        *(endings[0].stop.items() if endings else ()),
        *([experiment.max_t] if experiment.max_t else []),
    ]
    return int(min((limit for name, limit in limits if name == metrics.ITERATION and limit < 1e9), default=0))


def _look_like_rungs(stopped: Sequence[tuple[int, Mapping[str, Any]]]) -> bool:
    """Return whether these lengths show ASHA at work, for `tune.run` and logs, which name no scheduler."""
    lengths = sorted(length for length, _ in stopped)
    rungs = sorted(set(lengths))
    # Trials that end for reasons of their own seldom end at the same length, or at exact multiples.
    if len(lengths) < 2 or (rungs == lengths and any(high % low for low, high in pairwise(rungs))):
        return False
    # A sweep over the number of epochs gives such lengths too.
    for name in stopped[0][1]:
        is_length = "epoch" in name or "iter" in name or "step" in name or "round" in name
        if is_length and all(config.get(name) == length for length, config in stopped):
            return False
    return all(high >= _LEAST_RUNG_RATIO * low for low, high in pairwise(rungs))
