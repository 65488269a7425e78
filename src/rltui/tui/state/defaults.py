"""Finds what the names in `config.toml` mean in an experiment, and lays the user's changes there on top.

Only the changes are stored, so a later edit of the file shows in experiments that were opened before.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from rltui.analysis.ranking.key_metrics import metric_labels
from rltui.analysis.ranking.metric import family, matches
from rltui.analysis.ranking.selection import Fields
from rltui.model import Error, Mode, metrics
from rltui.tui.state.view import TrialTable
from rltui.userdata.config import UserConfig
from rltui.userdata.settings import TuiSettings

_NEVER_HIDDEN = ("trial", "value")


class Defaults:
    def __init__(self, config: UserConfig) -> None:
        self._config = config
        self._items: dict[str, list[str]] = {}
        """The default items of each field of the settings."""
        self._found_in: object = None

    def under(self, own: TuiSettings, table: TrialTable) -> TuiSettings:
        """Return the user's own settings with the defaults that they have not taken back."""
        if not (self._config.added or self._config.hidden or self._config.pinned):
            return own
        self._look_up(table)
        merged: dict[str, Any] = {}
        for field, items in self._items.items():
            kept = (item for item in items if f"{field}:{item}" not in own.declined)
            merged[field] = tuple(dict.fromkeys((*kept, *getattr(own, field))))
        return dataclasses.replace(own, **merged)

    def own_part(self, changes: Mapping[str, Any], own: TuiSettings) -> dict[str, Any]:
        """Return what to store for these changes to the settings that `under` returned."""
        stored, declined = dict(changes), set(own.declined)
        for field in self._items.keys() & changes.keys():
            wanted, items, before = changes[field], self._items[field], getattr(own, field)
            stored[field] = tuple(item for item in wanted if item in before or item not in items)
            declined |= {f"{field}:{item}" for item in items}
            declined -= {f"{field}:{item}" for item in wanted}
            stored["declined"] = tuple(sorted(declined))
        return stored

    def _look_up(self, table: TrialTable) -> None:
        """Resolve the names, unless the table has the same names as last time, as it has at most updates."""
        config, snapshot = self._config, table.snapshot
        names = snapshot.metric_names, [(column.key, column.title) for column in table.columns], table.loaded
        if names == self._found_in:
            return
        self._found_in = names
        self._items = {
            "added_columns": [key for name in config.added for key in _columns_to_add(name, table)],
            "dropped_columns": [key for name in config.hidden for key in _columns_to_hide(name, table)],
            "charted": [full for name in config.pinned for full in _metrics_named(name, names[0])],
        }


def configured_direction(directions: Sequence[tuple[str, Mode]], name: str) -> Mode | None:
    """Return the direction that the file gives a metric. Of several entries, the longest name wins."""
    found = [(len(typed), mode) for typed, mode in directions if _metrics_named(typed, [name])]
    return max(found)[1] if found else None


def _metrics_named(typed: str, known: Sequence[str]) -> list[str]:
    """Return the metrics with this full name, alias, ending or label. An ending may have several."""
    if typed in known:
        return [typed]
    if metric := family(metrics.ALIASES.get(typed, ()), known):
        return [metric.name]
    return matches(typed, known) or [name for name, label in metric_labels(known).items() if label == typed]


def _columns_named(typed: str, table: TrialTable) -> list[str]:
    """Return the keys of the table's own columns that have this heading, or show this metric or setting."""
    named = _metrics_named(typed, table.snapshot.metric_names)
    keys = {typed, f"config/{typed}", *(f"metric:{name}" for name in named)}
    return [column.key for column in table.columns if column.key in keys or column.title == typed]


def _columns_to_hide(typed: str, table: TrialTable) -> list[str]:
    """Return the keys to drop for a name, with those of the columns that a pin or a note would bring."""
    later = [f"metric:{name}" for name in _metrics_named(typed, table.snapshot.metric_names)]
    keys = dict.fromkeys([*_columns_named(typed, table), *later, *(["note"] if typed == "note" else [])])
    return [key for key in keys if key not in _NEVER_HIDDEN]


def _columns_to_add(typed: str, table: TrialTable) -> list[str]:
    """Return what to add for a name or an expression: nothing if its column would be empty."""
    snapshot, ranked = table.snapshot, table.ranking.metric
    if usual := _columns_named(typed, table):  # adding one of these keeps it in sight
        return [key for key in usual if key not in _NEVER_HIDDEN]
    if named := _metrics_named(typed, snapshot.metric_names):
        named = [name for name in named if ranked is None or name != ranked.name]
        return [typed] if named and typed in metrics.ALIASES else named
    try:
        value = Fields(snapshot, table.ranking).expression(typed)
        return [typed] if any(value(trial) is not None for trial in snapshot.trials) else []
    except Error:
        return []
