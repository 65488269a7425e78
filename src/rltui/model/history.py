"""A trial's rows, with every value kept as a float64.

One thread appends through a `HistoryBuilder`. A `History` is a view of the rows so far: later
appends never change it, so any thread may read it.
"""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from operator import lt
from typing import NamedTuple

from rltui.model.metrics import ITERATION
from rltui.model.row import Row, Rows, Shape


class Series(NamedTuple):
    """A metric's values in the rows that have it, and those rows' positions in the history."""

    rows: Sequence[int]
    values: Sequence[float]


class Block(Rows):
    """All of a trial's rows that have one shape, and their positions in its history. It only ever grows."""

    __slots__ = ("positions",)
    numbers: "array[float]"
    texts: list[str | None]

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, array("d"), [])
        self.positions = array("I")


@lru_cache(maxsize=32)
def _index_of(shapes: tuple[Shape, ...]) -> dict[str, list[int]]:
    """Map each metric to the positions of the shapes that have it. Trials with equal shapes share this."""
    index: dict[str, list[int]] = {}
    for at, shape in enumerate(shapes):
        for name in shape.index:
            index.setdefault(name, []).append(at)
    return index


@lru_cache(maxsize=32)
def _text_names_of(shapes: tuple[Shape, ...]) -> frozenset[str]:
    return frozenset(name for shape in shapes for name in shape.text_names)


class History:
    """All rows, in the order written. The *curve* is the rows that no restart has superseded."""

    def __init__(
        self,
        blocks: Sequence[Block] = (),
        block_at: Sequence[Block] = (),
        curve: Sequence[int] | None = None,
        restarts: Sequence[int] = (),
        complete: bool = True,
    ) -> None:
        self._blocks = tuple(blocks)
        self._block_at = block_at
        self._length = len(block_at)
        self.curve: Sequence[int] = range(self._length) if curve is None else curve
        """The positions of the rows on the curve."""
        self.restarts = tuple(restarts)  # The positions of the rows at which the iteration went back.
        self.complete = complete  # False while only the last row has been read.
        self.last = self.row(self._length - 1) if self._length else None
        self.shapes = tuple([block.shape for block in self._blocks])
        self._series: dict[str, Series] = {}

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, range(self._length))

    def row(self, position: int) -> Row:
        block = self._block_at[position]
        return block.row(bisect_left(block.positions, position))

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        return _index_of(self.shapes)

    @property
    def names(self) -> list[str]:
        """Every numeric metric in any row."""
        return list(self._index)

    def has(self, name: str) -> bool:
        return name in self._index

    def has_text(self, name: str) -> bool:
        return name in _text_names_of(self.shapes)

    def blocks(self) -> Iterator[tuple[Block, int]]:
        """Yield each block with the number of its rows that belong to this view."""
        for block in self._blocks:
            yield block, bisect_left(block.positions, self._length)

    def column(self, name: str) -> Sequence[float]:
        """Return a value for every row, including superseded ones. It is NaN where a row lacks the metric."""
        found = self._in_all_rows(name)
        if len(found.rows) == self._length:
            return found.values
        dense = array("d", [math.nan]) * self._length
        for position, value in zip(*found, strict=True):
            dense[position] = value
        return dense

    def series(self, name: str) -> Series:
        """Return the metric's values on the curve."""
        if name not in self._series:
            found = self._in_all_rows(name)
            if self.restarts:
                kept = [at for at, position in enumerate(found.rows) if self._is_on_curve(position)]
                found = Series([found.rows[at] for at in kept], [found.values[at] for at in kept])
            self._series[name] = found
        return self._series[name]

    def newest(self, name: str, *, skip_nan: bool = False) -> Row | None:
        """Return the last row of the curve that has the metric."""
        last = self.last
        if last is not None and name in last and not (skip_nan and math.isnan(last[name])):
            return last
        rows, values = self.series(name)
        for at in reversed(range(len(rows))):
            if not (skip_nan and math.isnan(values[at])):
                return self.row(rows[at])
        return None

    def _is_on_curve(self, position: int) -> bool:
        return self.curve[bisect_left(self.curve, position)] == position  # the last row is always on it

    def _in_all_rows(self, name: str) -> Series:
        parts = []
        for block in map(self._blocks.__getitem__, self._index.get(name, ())):
            rows, width = bisect_left(block.positions, self._length), len(block.shape.names)
            values = block.numbers[block.shape.index[name] : rows * width : width]
            parts.append(Series(block.positions[:rows], values))
        if len(parts) <= 1:
            return parts[0] if parts else Series((), ())
        by_position: dict[int, float] = {}
        for part in parts:
            by_position.update(zip(*part, strict=True))
        positions = sorted(by_position)
        return Series(array("I", positions), array("d", map(by_position.__getitem__, positions)))


class HistoryBuilder:
    """Collects rows. When the iteration goes back, earlier rows from that iteration on leave the curve.

    With `unique_iterations` off, several rows may share an iteration without superseding each other.
    """

    def __init__(self, *, unique_iterations: bool = True) -> None:
        self._unique_iterations = unique_iterations
        self._blocks: dict[Shape, Block] = {}
        self._block_at: list[Block] = []
        self._curve = array("I")
        self._curve_iterations = array("d")
        self._highest = -math.inf
        self._restarts: list[int] = []

    def __len__(self) -> int:
        return len(self._block_at)

    def append(self, row: Row) -> None:
        shape, position = row.shape, len(self._block_at)
        block = self._blocks.get(shape)
        if block is None:
            block = self._blocks[shape] = Block(shape)
        block.numbers.extend(row.numbers)
        block.texts.extend(row.texts)
        block.positions.append(position)
        self._block_at.append(block)
        at = shape.index.get(ITERATION)
        if at is not None and math.isfinite(iteration := row.numbers[at]):
            if iteration < self._highest or (iteration == self._highest and self._unique_iterations):
                kept = bisect_left(self._curve_iterations, iteration)
                del self._curve[kept:], self._curve_iterations[kept:]
                self._restarts.append(position)
            self._highest = iteration
        self._curve.append(position)
        self._curve_iterations.append(self._highest)

    def extend(self, rows: Rows, count: int) -> None:
        """Do what `append` does for each of these `count` rows."""
        iterations = rows.column(ITERATION)
        bounds = [self._highest, *iterations, math.inf]
        if not all(map(lt, bounds, bounds[1:])):
            for at in range(count):  # a restart, or an iteration that is not finite
                self.append(rows.row(at))
            return
        block = self._blocks.get(rows.shape) or self._blocks.setdefault(rows.shape, Block(rows.shape))
        positions = array("I", range(len(self._block_at), len(self._block_at) + count))
        block.numbers.extend(rows.numbers)
        block.texts.extend(rows.texts)
        block.positions.extend(positions)
        self._block_at += [block] * count
        self._curve.extend(positions)
        self._curve_iterations.extend(iterations or [self._highest] * count)
        self._highest = self._curve_iterations[-1]

    def history(self, *, complete: bool = True) -> History:
        curve = self._curve[:] if self._restarts else None
        return History(list(self._blocks.values()), self._block_at, curve, self._restarts, complete)


def history_of(rows: Sequence[Row], *, complete: bool = True) -> History:
    builder = HistoryBuilder()
    for row in rows:
        builder.append(row)
    return builder.history(complete=complete)


NO_ROWS = History()
