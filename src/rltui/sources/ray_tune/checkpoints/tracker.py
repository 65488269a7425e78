"""Keep one trial's list of checkpoints current, reading again only the folders that may have changed."""

import time
from typing import NamedTuple

from rltui.model import Checkpoint, Problem, ReadError
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.checkpoints.folder import CheckpointFolder
from rltui.sources.ray_tune.checkpoints.linking import FOREIGN, NEWEST, Linker
from rltui.storage import Storage, join, parent_of

# No file server's clock is this far off, so older files need no second look.
_LARGEST_CLOCK_ERROR = 24 * 3600.0


class Links(NamedTuple):
    complete: tuple[Checkpoint, ...] = ()
    """Oldest first."""
    lost: tuple[Checkpoint, ...] = ()
    restore_path: str | None = None
    train_runs: tuple[str, ...] = ()


class _Look(NamedTuple):
    """The version of each file in a folder, and when the folder was first seen like that."""

    versions: dict[str, object]
    since: float


class CheckpointTracker:
    def __init__(self, storage: Storage, trial_path: str) -> None:
        self.links: Links | None = None  # None until the first update.
        self.problems: tuple[Problem, ...] = ()
        self.ray_version: str | None = None
        self.unsettled = False  # Whether a folder was left out because it may still be changing.
        self._storage = storage
        self._trial_path = trial_path
        self._linker: Linker | None = None
        self._folders: dict[str, CheckpointFolder] = {}
        self._looks: dict[str, _Look] = {}
        self._by_folder: dict[CheckpointFolder, Checkpoint] = {}

    def update(self, linker: Linker, settle_seconds: float) -> bool:
        """Link the checkpoints if that is due, and return whether it was. May raise `NeedsHistory`.

        The newest folders are left out until two looks, `settle_seconds` apart, find them unchanged.
        """
        earlier, names = self._linker, linker.names
        # An incomplete folder can become complete without any change in the trial's own listing.
        if linker == earlier and len(self._by_folder) == len(names):
            return False
        # A feed that starts over has a new `naming`. The folders may then have been replaced too.
        if earlier is not None and earlier.naming is not linker.naming and len(earlier.history):
            self._folders = {}
        self._read_folders(linker, settle_seconds)
        linker.compare_counts(self._folders.values())
        known = linker.still_valid(self._by_folder, earlier) if earlier else {}
        self._by_folder = {f: known.get(f) or linker.link(f) for f in self._folders.values()}
        checkpoints = list(self._by_folder.values())
        if not all(map(layout.is_checkpoint_name, self._folders)):
            # Names that a user chose, such as `final`, say nothing about the order.
            checkpoints.sort(key=lambda checkpoint: (checkpoint.iteration or 0, checkpoint.saved))
        # Another trial's checkpoint must never pass for this trial's latest.
        checkpoints.sort(key=lambda checkpoint: checkpoint.caveat != FOREIGN)
        lost = tuple(
            Checkpoint(join(self._trial_path, name), row.iteration, "record", row)
            for name, row in linker.rows_of_missing(names if self.unsettled else self._folders).items()
        )
        self._linker, record = linker, linker.record
        owner = join(parent_of(self._trial_path), record.donor) if record.donor else self._trial_path
        self.links = Links(tuple(checkpoints), lost, join(owner, record.latest) if record.latest else None)
        self.ray_version = self.ray_version or next((f.ray_version for f in self._folders.values()), None)
        return True

    def _read_folders(self, linker: Linker, settle_seconds: float) -> None:
        names = linker.names
        newest = names[-NEWEST:] if all(map(layout.is_checkpoint_name, names[-NEWEST:])) else names
        watched = set(newest) if settle_seconds else set()
        self._looks = {name: look for name, look in self._looks.items() if name in watched}
        known, self._folders, self.unsettled, problems = self._folders, {}, False, []
        for name in names:
            path = join(self._trial_path, name)
            try:
                if name in watched and (name not in known or linker.history.restarts):
                    known.pop(name, None)
                    if not self._has_settled(name, settle_seconds):
                        self.unsettled = True
                        continue
                folder = known.get(name) or CheckpointFolder(self._storage, path, name)
                if folder.complete:
                    self._folders[name] = folder
            except ReadError as error:
                problems.append(Problem(path, error.cause, error.advice))
        self.problems = tuple(problems)

    def _has_settled(self, name: str, seconds: float) -> bool:
        files = dict(self._storage.files_under(join(self._trial_path, name)))
        if all(stat.modified < time.time() - _LARGEST_CLOCK_ERROR for stat in files.values()):
            return True
        look = _Look({file: stat.version for file, stat in files.items()}, time.monotonic())
        if name not in self._looks or self._looks[name].versions != look.versions:
            self._looks[name] = look
        return look.since - self._looks[name].since >= seconds
