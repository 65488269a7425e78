"""Merge the records of text logs and event files, which report the same things.

Text is written at once, and events up to two minutes later. Text is rounded, lacks one of the two
counters, and has times in an unknown zone.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from heapq import merge
from operator import attrgetter

from rltui.sources.di_engine.records import COLLECTOR, EVALUATOR, REWARD, STARTED, RunRecord

# Time zones are whole quarters of an hour apart.
_ZONE_STEP = 900
# The most events that one record of the text is compared with.
_CANDIDATES = 50
_by_time = attrgetter("time")


def merged(
    texts: Iterable[list[RunRecord]], events: Iterable[list[RunRecord]]
) -> tuple[list[RunRecord], bool]:
    """Return the records in order of time, and whether their time zone is known."""
    in_order = sorted(filter(None, texts), key=lambda log: log[0].time)
    written = _by_worker(record for log in in_order for record in log)
    logged = _by_worker(sorted((record for log in events for record in log), key=_by_time))
    offsets: Counter[int] = Counter()
    for worker in [worker for worker in logged if worker in written]:
        if logged[worker][-1].middleware and worker != EVALUATOR:
            continue  # the two report different updates
        completed, covers_events = _completed(written[worker], logged[worker], offsets)
        if covers_events:
            written[worker] = completed
            del logged[worker]
        else:
            del written[worker]
    offset = offsets.most_common(1)[0][0] if offsets else 0
    if not offsets and EVALUATOR in logged and any(r.middleware for log in written.values() for r in log):
        written.clear()  # the console log is that of another run
    # Within one second, a run's first evaluation must come before its other records.
    workers = sorted(written, key=lambda worker: (worker != STARTED, worker != EVALUATOR))
    streams = [[replace(r, time=r.time + offset) if offset else r for r in written[name]] for name in workers]
    return list(merge(*streams, *logged.values(), key=_by_time)), bool(offsets) or not written


def _by_worker(records: Iterable[RunRecord]) -> dict[str, list[RunRecord]]:
    found = defaultdict(list)
    for record in records:
        found[record.worker].append(record)
    return dict(found)


def _completed(
    written: list[RunRecord], logged: list[RunRecord], offsets: Counter[int]
) -> tuple[list[RunRecord], bool]:
    """Return the text's records completed from their events, and whether the text covers all events.

    Each event that matches a record votes in `offsets` for the text's time zone.
    """
    last = written[-1]
    by_steps = last.env_steps is not None and (last.middleware or last.worker.startswith(COLLECTOR))
    position = attrgetter("env_steps" if by_steps else "iteration")
    placed = sorted((record for record in logged if position(record) is not None), key=position)
    places = list(map(position, placed))
    # The last report may be half written, which is no sign that the text lags.
    newest = next((r for r in reversed(logged) if position(r) is not None and _is_whole(r)), None)
    completed, covers_events = [], newest is None
    for record, following in zip(written, [*written[1:], None], strict=True):
        matches = []
        if (low := position(record)) is not None:
            # Middleware logs an evaluation's event a round later, but before the next evaluation.
            high = low
            if record.middleware:
                high = position(following) if following and (position(following) or 0) > low else math.inf
            start = bisect_left(places, low)
            nearby = placed[start : min(bisect_right(places, high), start + _CANDIDATES)]
            matches = [event for event in nearby if _agree(record, event)]
            if record.middleware and high == math.inf:
                first_later = next((position(e) for e in nearby if position(e) > low), low)
                matches = [event for event in matches if position(event) <= first_later]
        offsets.update(round((event.time - record.time) / _ZONE_STEP) * _ZONE_STEP for event in matches)
        covers_events = covers_events or any(event is newest for event in matches)
        completed.append(_with_event(record, matches[-1]) if matches else record)
    return completed, covers_events and any(position(record) is not None for record in written)


def _is_whole(event: RunRecord) -> bool:
    return event.worker != EVALUATOR or REWARD in event.values


def _rounding(record: RunRecord) -> float:
    return 1e-3 if record.middleware else 1e-6


def _agree(record: RunRecord, event: RunRecord) -> bool:
    shared = [(value, event.values[name]) for name, value in record.values.items() if name in event.values]
    return bool(shared) and all(
        math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=_rounding(record))
        or (math.isnan(ours) and math.isnan(theirs))
        for ours, theirs in shared
    )


def _with_event(record: RunRecord, event: RunRecord) -> RunRecord:
    # Rounding leaves little of a small number, such as a learning rate.
    small = 100 * _rounding(record)
    values = {
        name: event.values.get(name, value) if abs(value) < small else value
        for name, value in record.values.items()
    }
    if record.middleware:
        return replace(record, values=values)
    iteration = event.iteration if record.iteration is None else record.iteration
    env_steps = event.env_steps if record.env_steps is None else record.env_steps
    return replace(record, values=values, iteration=iteration, env_steps=env_steps)
