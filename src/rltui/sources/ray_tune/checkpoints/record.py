"""Read Tune's pickled checkpoint manager, which records the result that each checkpoint was saved at."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from rltui.formats.flatten import Flattener
from rltui.formats.pickles import field
from rltui.model import Row
from rltui.model.metrics import TIMESTAMP


@dataclasses.dataclass(frozen=True, eq=False)
class CheckpointRecord:
    rows: Mapping[str, Row] = dataclasses.field(default_factory=dict)
    """The latest entry for each folder. Folders go by name, since experiments get moved."""
    holds_values: bool = False
    """False before Ray 2.7, where an entry can describe a save that did not overwrite the folder.
    Only its iteration can be trusted then."""
    latest: str | None = None
    """The name of the checkpoint that a restore would load."""
    donor: str | None = None
    """The name of the trial folder that holds `latest`, if PBT made it another trial's."""

    @cached_property
    def last_iteration(self) -> int:
        return max((row.iteration or 0 for row in self.rows.values()), default=-1)


NO_RECORD = CheckpointRecord()


class _Entry(NamedTuple):
    trial_folder: str
    name: str
    result: Any


def read_record(manager: Any, trial_folder: str | None, flattener: Flattener) -> CheckpointRecord:
    """Return the record in an unpickled manager. `trial_folder` is the folder's name in the state."""
    kept, latest = _entries(manager)
    own_folders = {trial_folder, *(entry.trial_folder for entry in kept)}
    donor = latest.trial_folder if latest and latest.trial_folder not in own_folders else None
    rows: dict[str, Row] = {}
    is_new = latest and not donor and not (kept and kept[-1].result is latest.result and kept[-1] == latest)
    for _, name, result in [*kept, latest] if latest and is_new else kept:
        if not isinstance(result, dict):
            continue
        result.pop("config", None)
        try:
            row = flattener.flatten(result)
        except ValueError:
            continue
        # With `num_to_keep` the entries are in order of score, so the time decides which is the latest.
        if name not in rows or (row.finite(TIMESTAMP) or 0) >= (rows[name].finite(TIMESTAMP) or 0):
            rows[name] = row
    holds_values = field(manager, "_checkpoint_results") is not None
    return CheckpointRecord(rows, holds_values, latest.name if latest else None, donor)


def _entries(manager: Any) -> tuple[list[_Entry], _Entry | None]:
    """Return the kept checkpoints and the latest one. Each generation of Ray has its own attributes."""
    if isinstance(kept := field(manager, "_checkpoint_results"), list):
        items = [*kept, field(manager, "_latest_checkpoint_result")]
        found = [_entry(field(item, "checkpoint", "path"), field(item, "metrics")) for item in items]
    elif isinstance(kept := field(manager, "_top_persisted_checkpoints"), list):
        items = [field(item, "tracked_checkpoint") for item in kept]
        items.append(field(manager, "_latest_persisted_checkpoint"))
        found = [_entry(field(item, "dir_or_data"), field(item, "metrics")) for item in items]
    elif isinstance(kept := field(manager, "_best_checkpoints"), list):
        items = [*(field(item, "value") for item in kept), field(manager, "newest_persistent_checkpoint")]
        found = [_entry(field(item, "value"), field(item, "result")) for item in items]
    else:
        return [], None
    return list(filter(None, found[:-1])), found[-1]


def _entry(path: Any, result: Any) -> _Entry | None:
    if not isinstance(path, str):
        return None
    parts = ["", "", *path.replace("\\", "/").rstrip("/").split("/")]
    if parts[-2].startswith("checkpoint_") and not parts[-1].startswith("checkpoint_"):
        parts.pop()  # Ray 1 records a file inside the checkpoint's folder
    return _Entry(parts[-2], parts[-1], result)
