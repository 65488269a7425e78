"""Scrolls a table's columns sideways.

At first a table shows the columns of highest priority. The others wait to the right of them, and as they
come in, those on the left go out. The columns that say which row is which never move.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

from rltui.views.tables.layout import ESSENTIAL, GAP, Column, Item, fit, least_width

_LEADING = 2  # A row is known by its first columns, such as a trial and its checkpoint.


class ColumnWindow(Generic[Item]):
    """The columns in sight once `offset` of those that did not fit have been scrolled in.

    The column with the key `kept` is always in sight.
    """

    def __init__(
        self, columns: Sequence[Column[Item]], widths: Sequence[int], room: int, offset: int, kept: str = ""
    ) -> None:
        columns = [replace(c, priority=ESSENTIAL) if c.key == kept else c for c in columns]
        self._widths = {column.key: width for column, width in zip(columns, widths, strict=True)}
        self.fitted = fit(columns, widths, room)
        self._first = first = [column for column, _ in self.fitted]
        shown = {column.key for column in first}
        self._waiting = [c for c in columns if c.title and c.key not in shown]
        self._fixed = {c.key for at, c in enumerate(first) if at < _LEADING or c.priority >= ESSENTIAL}
        self._free = room + GAP - sum(self._need(c) for c in first if c.key in self._fixed)
        if self._free < room // 3:  # on a tiny terminal, the leading columns would leave nothing to scroll
            self._fixed = {c.key for c in first if c.priority >= ESSENTIAL}
            self._free = room + GAP - sum(self._need(c) for c in first if c.key in self._fixed)
        self.offset = min(max(offset, 0), len(self._waiting))
        if self.offset:
            keys = self._fixed | self._moving_at(self.offset)
            chosen = [replace(c, priority=ESSENTIAL) for c in (*first, *self._waiting) if c.key in keys]
            self.fitted = fit(chosen, [self._widths[column.key] for column in chosen], room)
        self.keys = {column.key for column, _ in self.fitted}
        self.to_the_right = len(self._waiting) - self.offset
        self.to_the_left = sum(bool(c.title) and c.key not in self.keys for c in columns) - self.to_the_right

    def page(self, direction: int) -> int:
        """Return the offset that brings in the most columns from one side, without passing over any."""
        beyond = range(self.offset + 1, len(self._waiting) + 1) if direction > 0 else range(self.offset)[::-1]
        target = self.offset + direction
        passed: set[str] = set()
        for offset in beyond:
            keys = self._moving_at(offset)
            if not passed <= keys:
                break
            target, passed = offset, keys - self.keys
        return target

    def _need(self, column: Column[Item]) -> int:
        return least_width(column, self._widths[column.key]) + GAP

    def _moving_at(self, offset: int) -> set[str]:
        """Return the keys of the columns in sight at an offset, apart from the fixed ones."""
        moving = [c for c in (*self._first, *self._waiting[:offset]) if c.key not in self._fixed]
        keys: set[str] = set()
        left = self._free
        for column in reversed(moving):
            # A long text that the user has scrolled to gets its whole width.
            left -= self._widths[column.key] + GAP if column in self._waiting else self._need(column)
            if left < 0 and keys and offset:
                break
            keys.add(column.key)
        return keys


def out_of_sight(window: ColumnWindow[Item], left_key: str, right_key: str) -> tuple[str, str]:
    """Return a long and a short way to say how many columns are out of sight, and which keys show them."""
    left, right = window.to_the_left, window.to_the_right

    def said(noun: str) -> str:
        before = f"{left_key}: {left} more" + ("" if right else noun + "s" * (bool(noun) and left > 1))
        after = f"{right_key}: {right} more{noun}{'s' * (bool(noun) and right > 1)}"
        return " · ".join([before] * bool(left) + [after] * bool(right))

    return said(" column"), said("")
