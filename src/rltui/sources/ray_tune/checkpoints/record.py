"""Tune's own record of the result that each checkpoint was saved at: its pickled checkpoint manager."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from rltui.formats.flatten import Flattener
from rltui.formats.pickles import field
from rltui.model.metrics import TIMESTAMP
from rltui.model.row import Row


@dataclasses.dataclass(frozen=True, eq=False)
class CheckpointRecord:
    rows: Mapping[str, Row] = dataclasses.field(default_factory=dict)
    """The latest entry for each folder, by the folder's name, since experiments get moved."""
    holds_values: bool = False
    """Before Ray 2.7 an entry can describe a save that did not overwrite the folder, so only its
    iteration is sure."""
    latest: str | None = None
    """The name of the folder that a restore would load."""


NO_RECORD = CheckpointRecord()


def read_record(manager: Any, flattener: Flattener) -> CheckpointRecord:
    rows: dict[str, Row] = {}
    for path, result in _entries(manager):
        if not isinstance(path, str) or not isinstance(result, dict):
            continue
        result.pop("config", None)
        try:
            row = flattener.flatten(result)
        except ValueError:
            continue
        # With `num_to_keep` the entries are in order of score, so time decides which is the latest.
        name = _folder_name(path)
        if name not in rows or (row.finite(TIMESTAMP) or 0) >= (rows[name].finite(TIMESTAMP) or 0):
            rows[name] = row
    paths = (
        field(manager, "_latest_checkpoint_result", "checkpoint", "path"),
        field(manager, "_latest_persisted_checkpoint", "dir_or_data"),
        field(manager, "newest_persistent_checkpoint", "value"),
    )
    latest = next((_folder_name(path) for path in paths if isinstance(path, str)), None)
    return CheckpointRecord(rows, field(manager, "_checkpoint_results") is not None, latest)


def _entries(manager: Any) -> Iterator[tuple[Any, Any]]:
    def listed(name: str) -> list[Any]:
        entries = field(manager, name)
        return entries if isinstance(entries, list) else []

    for entry in (*listed("_checkpoint_results"), field(manager, "_latest_checkpoint_result")):
        yield field(entry, "checkpoint", "path"), field(entry, "metrics")
    kept = [field(entry, "tracked_checkpoint") for entry in listed("_top_persisted_checkpoints")]
    for entry in (*kept, field(manager, "_latest_persisted_checkpoint")):
        yield field(entry, "dir_or_data"), field(entry, "metrics")
    kept = [field(entry, "value") for entry in listed("_best_checkpoints")]
    for entry in (*kept, field(manager, "newest_persistent_checkpoint")):
        yield field(entry, "value"), field(entry, "result")


def _folder_name(path: str) -> str:
    """Ray 1 records a file inside the folder."""
    parts = path.replace("\\", "/").rstrip("/").split("/")[-2:]
    return next((part for part in reversed(parts) if part.startswith("checkpoint_")), parts[-1])
