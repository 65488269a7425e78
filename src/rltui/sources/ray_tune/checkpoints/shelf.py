"""Keeps one trial's list of checkpoints current, looking again only at what may have changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rltui.model.errors import ReadError
from rltui.model.experiment import Checkpoint, Problem
from rltui.model.history import NO_ROWS
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.checkpoints.folder import CheckpointFolder
from rltui.sources.ray_tune.checkpoints.linking import Linker
from rltui.storage import Storage, join

# After a restart Ray saves over the folders that followed the one it restored.
_MAY_BE_OVERWRITTEN = 3


class Shelf:
    def __init__(self, storage: Storage, trial_path: str) -> None:
        self.checkpoints: tuple[Checkpoint, ...] = ()
        self.lost: tuple[Checkpoint, ...] = ()
        self.problems: tuple[Problem, ...] = ()
        self.unsettled = False
        """Whether a folder was left out because it was still changing."""
        self._storage = storage
        self._trial_path = trial_path
        self._folders: dict[str, CheckpointFolder] = {}
        self._linked: dict[str, tuple[object, Checkpoint]] = {}
        self._naming: Mapping[str, int] | None = None

    @property
    def ray_version(self) -> str | None:
        folder = next(iter(self._folders.values()), None)
        return folder.ray_version if folder else None

    def update(self, names: Sequence[str], linker: Linker, *, live: bool) -> None:
        """Raises `NeedsHistory` if the linker does."""
        # A feed that starts over has a new `naming`, and the same positions may then hold other rows.
        if linker.naming is not self._naming:
            if self._linked and linker.history is not NO_ROWS:
                self._folders, self._linked = {}, {}
            self._naming = linker.naming
        restarted = live and bool(linker.history.restarts)
        doubtful = set(names[-_MAY_BE_OVERWRITTEN:]) if restarted else set()
        self._folders = {n: self._folders[n] for n in names if n in self._folders and n not in doubtful}
        self.unsettled = False
        complete, problems = [], []
        # An upload goes in order, and walking every old folder would cost a request for each.
        recent = set(names[-_MAY_BE_OVERWRITTEN:] if self._storage.remote else names)
        for name in names:
            try:
                if (folder := self._complete_folder(name, live and name in recent)) is not None:
                    complete.append(folder)
            except ReadError as error:
                problems.append(Problem(join(self._trial_path, name), error.cause, error.advice))
        linker.compare_counts(complete)
        checkpoints = [self._link(folder, linker) for folder in complete]
        self._linked = {name: self._linked[name] for name in self._folders if name in self._linked}
        if not all(map(layout.is_checkpoint_name, self._folders)):
            # Names that a user chose, such as `final`, say nothing of the order.
            checkpoints.sort(key=lambda checkpoint: (checkpoint.iteration or 0, checkpoint.saved))
        self.checkpoints, self.problems = tuple(checkpoints), tuple(problems)
        self.lost = self._lost(names, linker)

    def _complete_folder(self, name: str, live: bool) -> CheckpointFolder | None:
        if name not in self._folders:
            folder = CheckpointFolder(self._storage, join(self._trial_path, name), name)
            if not folder.recognised:
                return None
            if live and not folder.settled:
                self.unsettled = True
                return None
            if not folder.complete:
                return None
            self._folders[name] = folder
        return self._folders[name]

    def _link(self, folder: CheckpointFolder, linker: Linker) -> Checkpoint:
        history = linker.history
        # After a restart any new row may repeat the iteration that a folder was linked to.
        repeats = len(history) if history.restarts else 0
        basis = (folder, linker.naming.get(folder.name), linker.record, repeats, history.complete)
        known = self._linked.get(folder.name)
        if known is None or known[0] != basis or known[1].row is None or known[1].evidence == "guess":
            known = self._linked[folder.name] = basis, linker.link(folder)
        return known[1]

    def _lost(self, names: Sequence[str], linker: Linker) -> tuple[Checkpoint, ...]:
        absent = set(names) if self.unsettled else self._folders.keys()
        rows = {name: row for name, row in linker.record.rows.items() if name not in absent}
        rows.update(
            (name, linker.history.row(at)) for name, at in linker.naming.items() if name not in absent
        )
        return tuple(
            Checkpoint(join(self._trial_path, name), row.iteration, "record", row)
            for name, row in rows.items()
        )
