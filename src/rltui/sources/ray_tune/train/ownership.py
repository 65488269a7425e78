"""Decide whether a Tune trial started a Train run. No file says so.

A trial may also score another run's checkpoints, and a later run may be named after the trial that won.
"""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from rltui.model import History, Row
from rltui.model.metrics import BOOKKEEPING, TIME_TOTAL
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.session.sightings import DATE_FORMAT
from rltui.sources.ray_tune.train.location import is_named_after
from rltui.storage import name_of

_DATE = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")
_ROUNDING = timedelta(seconds=2)


class TuneTrial(NamedTuple):
    id: str
    path: str
    history: History
    finished: bool
    """Whether its rows go up to its end."""


def started(trial: TuneTrial, run: str, named: Mapping[str, Row], listed: Mapping[str, Row]) -> bool:
    """Return whether the trial started the run.

    `named` holds the trial's rows and `listed` the run's reports, both by checkpoint and oldest first.
    """
    has_id = is_named_after(run, trial.id)
    if has_id and named:
        return True
    first = min(_dates(filter(layout.is_train_checkpoint_name, [*named, *listed])), default=None)
    start, end = _lifetime(trial)
    if first and start and start - first > _ROUNDING:
        return False
    if has_id:
        if not (trial.finished and listed and end):
            return True
        return first - end <= _ROUNDING if first else _repeats_a_score(trial.history, listed.values())
    both = named.keys() & listed.keys()
    if not both:
        return bool(listed) and not trial.finished  # Train's snapshot may be ahead of the rows
    if all(_scores(named[name]) == _scores(listed[name]) for name in both):
        # `TuneReportCallback` passes on every report, so one that no row names is late, or another trial's.
        if both == listed.keys() or (not trial.finished and next(iter(listed)) in both):
            return True
        if len(named) > 1 or not first:
            return False
    return bool(first and start) and _repeats_a_score(trial.history, listed.values())


def agree(row: Row, report: Row) -> bool:
    """Return whether the two have the same value for every metric that they share."""
    ours, theirs = _scores(row), _scores(report)
    return all(math.isclose(ours[name], theirs[name], rel_tol=1e-6) for name in ours.keys() & theirs.keys())


def _scores(row: Row) -> dict[str, float]:
    values = ((name, row.finite(name)) for name in row if name not in BOOKKEEPING)
    return {name: value for name, value in values if value is not None}


def _repeats_a_score(history: History, reports: Iterable[Row]) -> bool:
    """Return whether the last row repeats a report, or one of its fractions under any name."""
    own = _scores(history.last) if history.last else {}
    fractions = {value for value in own.values() if value % 1}
    return any(own == other or not fractions.isdisjoint(other.values()) for other in map(_scores, reports))


def _lifetime(trial: TuneTrial) -> tuple[datetime | None, datetime | None]:
    """Return when the trial began and last reported, in local time like the names of Train's checkpoints."""
    starts = _dates([name_of(trial.path)])  # the rows do not count an attempt that failed before the first
    if (last := trial.history.last) is None:
        return min(starts, default=None), None
    first = trial.history.row(0)
    with suppress(OverflowError):
        elapsed = timedelta(seconds=first.finite(TIME_TOTAL) or 0)
        starts += [date - elapsed for date in _dates([first.text("date") or ""])]
    return min(starts, default=None), max(_dates([last.text("date") or ""]), default=None)


def _dates(texts: Iterable[str]) -> list[datetime]:
    dates = []
    for found in filter(None, map(_DATE.search, texts)):
        with suppress(ValueError):
            dates.append(datetime.strptime(found[0], DATE_FORMAT))
    return dates
