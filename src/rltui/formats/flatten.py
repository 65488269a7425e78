"""Flatten nested results into rows."""

import math
import struct
from array import array
from collections.abc import Callable, Sequence
from itertools import chain, starmap
from operator import itemgetter
from typing import Any, Literal

from rltui.model import Row, shape_of
from rltui.model.row import Rows

NESTING_LIMIT = 64
FIELD_LIMIT = 200_000
_PLANS_KEPT = 24
# Ray writes a float32 NaN as this string.
_NAN_TEXT = "null"
_TEXT_TYPES = frozenset({str, type(None)})

Tree = dict[Any, Any]
_Kind = Literal["number", "text", "nan", "tree", "list", "other"]
_Getter = Callable[[Tree], tuple[Any, ...]]


class Flattener:
    """Numbers and strings keep their slash-joined names; a list becomes its length, `name/count`.

    Walking every key is most of the cost of loading, and rows repeat a few layouts. So the first row
    of a layout makes a plan, which picks the values out of the later ones.
    """

    def __init__(self) -> None:
        self._plans: list[_Plan] = []

    def flatten(self, tree: Tree) -> Row:
        """Return the row for one result. Raise ValueError if it exceeds the limits."""
        plans = self._plans
        for plan in plans:
            if plan.size == len(tree) and (row := plan.apply(tree)) is not None:
                if plan is not plans[0]:
                    plans.insert(0, plans.pop(plans.index(plan)))
                return row
        plan = _Plan(tree)
        self._plans = [plan, *self._plans[: _PLANS_KEPT - 1]]
        row = plan.apply(tree)
        if row is None:
            raise ValueError("it holds a number that is too large")
        return row

    def flatten_alike(self, trees: Sequence[Tree]) -> Rows | None:
        """Return the rows that `flatten` gives, or None unless all the results have one plain layout."""
        plans = self._plans
        if plans and (rows := plans[0].apply_to_all(trees)) is not None:
            return rows
        known = plans[:1]
        self.flatten(trees[0])  # puts its plan first
        return None if self._plans[:1] == known else self._plans[0].apply_to_all(trees)


def _kind(value: Any) -> _Kind:
    if isinstance(value, (int, float)):
        return "number"
    if value is None or isinstance(value, str):
        return "nan" if value == _NAN_TEXT else "text"
    if isinstance(value, dict):
        return "tree" if value else "other"
    return "list" if isinstance(value, (list, tuple)) else "other"


def _getter(keys: list[Any]) -> _Getter | None:
    if len(keys) == 1:
        only = keys[0]
        return lambda tree: (tree[only],)
    return itemgetter(*keys) if keys else None


class _Plan:
    """The positions of the values in one layout. A branch is a nested dict, numbered breadth first."""

    def __init__(self, tree: Tree) -> None:
        self.size = len(tree)
        self._branches: list[tuple[int, Any, int, _Getter | None]] = []
        """For each branch: its parent, its key in the parent, its size, and a getter for its numbers."""
        self._texts: list[tuple[int, Any]] = []  # The branch and key of each string.
        self._rare: list[tuple[int, Any, _Kind]] = []
        """The branch, key and kind of every value that is not a number, a string or a branch."""
        names: list[str] = []
        rare_names: list[str] = []
        text_names: list[str] = []
        # Branch 0 is a holder for the row itself, so that the row is checked like any other branch.
        waiting: list[tuple[int, Any, Tree, str, int]] = [(0, 0, tree, "", 0)]
        fields = 0
        for parent, own_key, branch, prefix, depth in waiting:
            fields += len(branch)
            if depth > NESTING_LIMIT or fields > FIELD_LIMIT:
                raise ValueError(f"it has more than {NESTING_LIMIT} levels or {FIELD_LIMIT:,} fields")
            here, number_keys = len(self._branches) + 1, []
            for key, value in branch.items():
                kind, name = _kind(value), f"{prefix}{key}"
                if kind == "number":
                    number_keys.append(key)
                    names.append(name)
                elif kind == "tree":
                    waiting.append((here, key, value, f"{name}/", depth + 1))
                elif kind == "text":
                    self._texts.append((here, key))
                    text_names.append(name)
                else:
                    self._rare.append((here, key, kind))
                    if kind != "other":
                        rare_names.append(f"{name}/count" if kind == "list" else name)
            self._branches.append((parent, own_key, len(branch), _getter(number_keys)))
        self._shape = shape_of((*names, *rare_names), tuple(text_names))
        self._pack = struct.Struct(f"{len(self._shape.names)}d").pack  # several times quicker than array()

    def apply(self, tree: Tree) -> Row | None:
        """Return the tree's row, or None if it has another layout."""
        branches: list[Any] = [(tree,)]
        values: list[Any] = []
        try:
            for parent, key, size, numbers_of in self._branches:
                branch = branches[parent][key]
                if len(branch) != size:
                    return None
                branches.append(branch)
                if numbers_of is not None:
                    values += numbers_of(branch)
            texts = []
            for at, key in self._texts:
                text = branches[at][key]
                if (type(text) is not str or text == _NAN_TEXT) and text is not None:
                    return None
                texts.append(text)
            for at, key, kind in self._rare:
                value = branches[at][key]
                if _kind(value) != kind:
                    return None
                if kind != "other":
                    values.append(len(value) if kind == "list" else math.nan)
            return Row(self._shape, array("d", self._pack(*values)), texts)
        except (LookupError, TypeError, OverflowError, struct.error):
            return None

    def apply_to_all(self, trees: Sequence[Tree]) -> Rows | None:
        """Do what `apply` does, taking each step for all the trees at once, so that the loops run in C."""
        if self._rare:
            return None
        branches: list[Sequence[Any]] = [()]
        parts = []
        try:
            for parent, key, size, numbers_of in self._branches:
                branch = list(map(itemgetter(key), branches[parent])) if parent else trees
                if set(map(len, branch)) != {size}:
                    return None
                branches.append(branch)
                if numbers_of is not None:
                    parts.append(map(numbers_of, branch))
            width = len(self._texts)
            texts: list[str | None] = [None] * (len(trees) * width)
            for column, (at, key) in enumerate(self._texts):
                texts[column::width] = map(itemgetter(key), branches[at])
            distinct = set(texts)
            if _NAN_TEXT in distinct or not _TEXT_TYPES.issuperset(map(type, distinct)):
                return None
            values = parts[0] if len(parts) == 1 else map(chain.from_iterable, zip(*parts, strict=True))
            return Rows(self._shape, array("d", b"".join(starmap(self._pack, values))), texts)
        except (LookupError, TypeError, OverflowError, struct.error):
            return None
