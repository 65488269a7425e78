"""One trial as a console shows it. The same result or parameter may be printed twice, rounded differently."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from typing import Any

from rltui.model import Row, Status
from rltui.model.metrics import ITERATION
from rltui.sources.console.values import agree, uncertainty

SHORTENED = "..."  # The prefix of a name that Ray shortened.


class TrialLog:
    def __init__(self, name: str) -> None:
        self.name = self.printed_name = name  # They differ if an earlier trial has the same name.
        self.status = Status.UNKNOWN
        self.listed = False  # Whether a table has shown its status.
        self.seen_at = 0  # How many status tables the log had when it last showed this trial.
        self.rows: list[Row] = []
        self.config: dict[str, Any] = {}  # What the log shows of its config, by slash-joined names.
        self.earlier_configs: list[tuple[int, dict[str, Any]]] = []
        """Each config that was replaced, with the number of rows written by then."""
        self.full_config: dict[str, Any] = {}
        """The config with its defaults, which Ray prints only for the best trial."""
        self.error: str | None = None
        self.error_file: str | None = None
        self.checkpoint: str | None = None
        self.train_version: int | None = None
        self.resources: tuple[Mapping[str, float], ...] = ()
        self.updated: float | None = None
        self.failed_at: float | None = None
        self.announced: int | None = None  # The iteration of the box that comes next.
        self._last: dict[str, Any] = {}
        self._last_was_dumped = False

    @property
    def last(self) -> Mapping[str, Any]:
        """Its last result, with each number's rounding."""
        return self._last

    @property
    def dumped_names(self) -> Collection[str]:
        """The metrics of its last result, if Ray printed that outside a table."""
        return self._last.keys() if self._last_was_dumped else ()

    def copy(self) -> TrialLog:
        other = copy.copy(self)
        other.rows, other.earlier_configs = list(self.rows), list(self.earlier_configs)
        return other

    def add_result(self, result: Mapping[str, Any], *, dumped: bool, may_repeat: bool) -> bool:
        """Add a row and return true, or refine the last row if this is the same result again."""
        values = _with_full_names(_numbers(result), self._last)
        if not values:
            return False
        last = _with_full_names(self._last, values)
        shared = values.keys() & last.keys() - {"done", "timestamp"}
        same = bool(shared) and all(agree(values[name], last[name]) for name in shared)
        if ITERATION in shared:
            same = values[ITERATION] == last[ITERATION]
        elif dumped and self._last_was_dumped and not may_repeat:
            same = False
        self._last = _merged(last, values) if same else values
        if same and not dumped:  # a table's columns are the metrics that matter, so they come first
            self._last = {**values, **self._last}
        self._last_was_dumped = dumped or (same and self._last_was_dumped)
        if same:
            self.rows.pop()
        self.rows.append(Row.of(self._last))
        return not same

    def refine(self, name: str, value: float) -> None:
        """Give the last row a metric in full precision, unless that row holds another value."""
        last = _with_full_names(self._last, [name])
        if self.rows and agree(last.get(name, value), value):
            self._last = {**last, name: value}
            self.rows[-1] = Row.of(self._last)

    def add_config(self, config: Mapping[str, Any]) -> None:
        values, known = _with_full_names(config, self.config), _with_full_names(self.config, config)
        # Only numbers show a change for certain: a class or a list is spelt differently in each place.
        pairs = ((values[name], known[name]) for name in values.keys() & known.keys())
        numbers = (pair for pair in pairs if all(isinstance(value, (int, float)) for value in pair))
        if self.rows and not all(agree(*pair) for pair in numbers):
            self.earlier_configs.append((len(self.rows), known))
        self.config = _merged(known, values)


def full_name(name: str, known: Collection[str]) -> str:
    if not name.startswith(SHORTENED):
        return name
    ending = name.removeprefix(SHORTENED)
    found = [other for other in known if other.endswith(ending) and not other.startswith(SHORTENED)]
    return found[0] if len(found) == 1 else name


def _with_full_names(values: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    if SHORTENED not in "".join(values):
        return dict(values)
    return {full_name(name, known): value for name, value in values.items()}


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for name, value in new.items():
        is_new = name not in old or name == "done" or not agree(old[name], value)
        if is_new or uncertainty(value) < uncertainty(old[name]):
            merged[name] = value
    return merged


def _numbers(result: Mapping[str, Any]) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for name, value in result.items():
        if name.startswith("config/"):
            continue
        if isinstance(value, (int, float)):
            numbers[name] = value
        elif isinstance(value, list):
            numbers[f"{name}/count"] = len(value)
    # A box shows these only under `sampler_results`; result.json has them at the top too, as tables do.
    for name in [name for name in numbers if name.startswith("sampler_results/episode_")]:
        numbers.setdefault(name.removeprefix("sampler_results/"), numbers[name])
    return numbers
