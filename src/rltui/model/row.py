"""One reported result, flattened to slash-joined names."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from rltui.model.metrics import EVALUATION_PREFIX, ITERATION


class Shape:
    """The names in a row. Rows with equal names share one shape; get it from `shape_of`."""

    __slots__ = ("has_evaluation", "index", "names", "stale", "text_index", "text_names")

    def __init__(self, names: tuple[str, ...], text_names: tuple[str, ...], stale: bool) -> None:
        self.names = names
        self.text_names = text_names
        # A stale row repeats an older evaluation. `index` leaves those values out, but exports keep them.
        self.stale = stale
        self.index = {
            name: at for at, name in enumerate(names) if not (stale and name.startswith(EVALUATION_PREFIX))
        }
        self.has_evaluation = any(name.startswith(EVALUATION_PREFIX) for name in self.index)
        self.text_index = {name: at for at, name in enumerate(text_names)}


@lru_cache(maxsize=4096)
def shape_of(names: tuple[str, ...], text_names: tuple[str, ...] = (), stale: bool = False) -> Shape:
    return Shape(names, text_names, stale)


class Row(Mapping[str, float]):
    """A mapping of a result's numbers. Read its strings with `text`."""

    __slots__ = ("numbers", "shape", "texts")

    def __init__(self, shape: Shape, numbers: Sequence[float], texts: Sequence[str | None] = ()) -> None:
        self.shape = shape
        self.numbers = numbers
        self.texts = texts

    @classmethod
    def of(cls, values: Mapping[str, float | str | None]) -> Row:
        numbers = {name: float(v) for name, v in values.items() if isinstance(v, (int, float))}
        texts = {name: v for name, v in values.items() if v is None or isinstance(v, str)}
        return cls(shape_of(tuple(numbers), tuple(texts)), list(numbers.values()), list(texts.values()))

    def __getitem__(self, name: str) -> float:
        return self.numbers[self.shape.index[name]]

    def __contains__(self, name: object) -> bool:
        return name in self.shape.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.shape.index)

    def __len__(self) -> int:
        return len(self.shape.index)

    def __repr__(self) -> str:
        return f"Row({dict(self)})"

    def finite(self, *names: str) -> float | None:
        """Return the first finite value among these metrics."""
        for name in names:
            at = self.shape.index.get(name)
            if at is not None and math.isfinite(self.numbers[at]):
                return self.numbers[at]
        return None

    def text(self, name: str) -> str | None:
        at = self.shape.text_index.get(name)
        return None if at is None else self.texts[at]

    @property
    def iteration(self) -> int | None:
        value = self.finite(ITERATION)
        return None if value is None else int(value)

    def as_stale(self) -> Row:
        """Return this row with its evaluation hidden."""
        return Row(shape_of(self.shape.names, self.shape.text_names, True), self.numbers, self.texts)


class Rows:
    """Consecutive rows of one shape, with their values stored one row after another."""

    __slots__ = ("numbers", "shape", "texts")

    def __init__(self, shape: Shape, numbers: Sequence[float], texts: Sequence[str | None]) -> None:
        self.shape = shape
        self.numbers = numbers
        self.texts = texts

    def row(self, at: int) -> Row:
        width, text_width = len(self.shape.names), len(self.shape.text_names)
        numbers = self.numbers[at * width : (at + 1) * width]
        return Row(self.shape, numbers, self.texts[at * text_width : (at + 1) * text_width])

    def column(self, name: str) -> Sequence[float]:
        """Return each row's value of a metric, or nothing if they lack it."""
        at = self.shape.index.get(name)
        return () if at is None else self.numbers[at :: len(self.shape.names)]

    def text_column(self, name: str) -> Sequence[str | None]:
        """Return each row's value of a text field, or nothing if they lack it."""
        at = self.shape.text_index.get(name)
        return () if at is None else self.texts[at :: len(self.shape.text_names)]
