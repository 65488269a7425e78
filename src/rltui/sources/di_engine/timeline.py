"""Turn records into rows. Older DI-engines append a rerun to the same files; each run is an *attempt*."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import attrgetter

from rltui.model import History, HistoryBuilder, Row, shape_of
from rltui.model.metrics import ITERATION, TIMESTAMP
from rltui.sources.di_engine.records import STARTED, RunRecord

ENV_STEPS = "env_steps"


@dataclass
class Attempt:
    records: list[RunRecord]
    """In order of time."""

    @cached_property
    def evaluations(self) -> list[RunRecord]:
        return [record for record in self.records if record.is_evaluation]

    def marks(self, *kinds: str) -> list[RunRecord]:
        return [record for record in self.records if record.worker in kinds]

    @cached_property
    def rows(self) -> dict[int, Row]:
        """The rows in order of training, keyed by the `id` of their records."""
        ordered = [record for record in self.records if record.values]
        # Times are too coarse to order the workers' logs, and a count that fell would read as a restart.
        for counter in map(attrgetter, ("env_steps", "iteration")):
            slots = [at for at, record in enumerate(ordered) if counter(record) is not None]
            for at, record in zip(slots, sorted((ordered[at] for at in slots), key=counter), strict=True):
                ordered[at] = record
        columns = (_filled(ordered, "iteration"), _filled(ordered, "env_steps"))
        rows: dict[int, Row] = {}
        for record, iteration, env_steps in zip(ordered, *columns, strict=True):
            values = {f"{record.worker}/{name}": value for name, value in record.values.items()}
            if iteration is not None:
                values[ITERATION] = float(iteration)
            if env_steps is not None:
                values[ENV_STEPS] = float(env_steps)
            values[TIMESTAMP] = record.time
            rows[id(record)] = Row(shape_of(tuple(values)), list(values.values()))
        return rows


def _filled(records: list[RunRecord], counter: str) -> Iterator[int | None]:
    """Yield each record's counter. A missing one is the previous value, unless its log ended long before."""
    times = [record.time for record in records if getattr(record, counter) is not None]
    longest_gap = max((after - before for before, after in pairwise(times)), default=math.inf)
    until = max(times) + 2 * longest_gap + 1 if times else -math.inf
    last = 0 if times and records[0].iteration == 0 else None
    for record in records:
        own = getattr(record, counter)
        last = last if own is None else own
        yield last if own is not None or record.time <= until else None


def attempts_in(records: list[RunRecord]) -> list[Attempt]:
    attempts: list[Attempt] = []
    latest: dict[tuple[str, bool], RunRecord] = {}
    for record in records:
        stream = (record.worker, record.from_events)
        if not attempts or (latest and (record.worker == STARTED or _goes_back(latest.get(stream), record))):
            attempts.append(Attempt([]))
            latest.clear()
        attempts[-1].records.append(record)
        if record.values and (record.iteration is not None or record.env_steps is not None):
            latest[stream] = record
    return attempts


def _goes_back(before: RunRecord | None, record: RunRecord) -> bool:
    if before is None:
        return False
    pairs = ((before.iteration, record.iteration), (before.env_steps, record.env_steps))
    known = [(old, new) for old, new in pairs if old is not None and new is not None]
    return any(new < old for old, new in known) or (bool(known) and not any(new for _, new in known))


def history_in(attempts: list[Attempt]) -> History:
    rows: list[Row] = []
    for attempt in attempts:
        added = list(attempt.rows.values())
        if added and not any(ITERATION in row for row in added):
            # Only an iteration can supersede rows, so here those that a rerun repeats are left out.
            rows = [row for row in rows if row.get(ENV_STEPS, 0) < added[0].get(ENV_STEPS, 0)]
        rows += added
    builder = HistoryBuilder(unique_iterations=False)
    for row in rows:
        builder.append(row)
    return builder.history()
