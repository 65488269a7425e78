"""Links a checkpoint to the result it was saved at, by evidence. `docs/ranking.md` gives the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from rltui.model.config import Config
from rltui.model.experiment import Checkpoint, Evidence
from rltui.model.history import History
from rltui.model.metrics import ITERATION, TIMESTAMP
from rltui.model.row import Row
from rltui.sources.ray_tune.checkpoints.folder import CheckpointFolder
from rltui.sources.ray_tune.checkpoints.record import CheckpointRecord
from rltui.sources.ray_tune.rows.base import hiding_stale_evaluation
from rltui.sources.ray_tune.rows.seeking import RowSeeker

Link = tuple[int | None, Evidence, Row | None]


class NeedsHistory(Exception):
    """The last row and the record do not settle it."""


@dataclass
class Linker:
    """All that is known of one trial."""

    history: History
    naming: Mapping[str, int]
    record: CheckpointRecord
    config: Config
    finished: bool
    """Whether Tune recorded its end, after which the record cannot be out of date."""
    frequency: int
    newest_folder: str
    seeker: RowSeeker | None = None
    """Finds single rows of a trial that never restarted."""

    counts_apart: bool = False
    """Whether the trainable wraps an algorithm whose own count of iterations is not Tune's."""

    def compare_counts(self, folders: Iterable[CheckpointFolder]) -> None:
        """A restart overwrites the last few folders; if all disagree with the record, that is not why."""
        recorded = [(f, self.record.rows[f.name]) for f in folders if f.name in self.record.rows]
        if len(recorded) > 1 and self.record.holds_values and not self.finished:
            self.counts_apart = all(f.saved_iteration not in (None, row.iteration) for f, row in recorded)

    def link(self, folder: CheckpointFolder) -> Checkpoint:
        iteration, evidence, row = self._named(folder) or self._recorded(folder) or self._inferred(folder)
        saved = (row.finite(TIMESTAMP) if row is not None else None) or folder.modified
        return Checkpoint(folder.path, iteration, evidence, row, saved, folder.caveat)

    def _named(self, folder: CheckpointFolder) -> Link | None:
        if self._rows_name_folders:
            self._need_history()
        if (position := self.naming.get(folder.name)) is None:
            return None
        row, recorded = self.history.row(position), self.record.rows.get(folder.name)
        # The folder was overwritten, and the row that said so was lost in a restart.
        if recorded is not None and (recorded.finite(TIMESTAMP) or 0) > (row.finite(TIMESTAMP) or 0) > 0:
            return None
        return row.iteration, "row", row

    def _recorded(self, folder: CheckpointFolder) -> Link | None:
        row = self.record.rows.get(folder.name)
        if row is None or row.iteration is None:
            return None
        if not self.record.holds_values:
            return row.iteration, "record", self._row_at(row.iteration, folder)
        # A function may save an algorithm that counts its own iterations, so trust only Tune's own.
        may_be_overwritten = not (self.finished or self._rows_name_folders or self.counts_apart)
        if may_be_overwritten and folder.saved_iteration not in (None, row.iteration):
            return None
        return row.iteration, "record", self._with_evaluation_judged(row)

    def _inferred(self, folder: CheckpointFolder) -> Link:
        if self.counts_apart:
            return None, "guess", None
        if self.seeker and not self.history.complete and (iteration := folder.saved_iteration) is not None:
            row = self.seeker.row_at(iteration)
            if row is not None and "should_checkpoint" not in row:
                return iteration, "metadata", self._with_evaluation_judged(row)
        self._need_history()
        by_function = self._rows_name_folders or self.history.has("should_checkpoint")
        if (iteration := folder.saved_iteration) is not None:
            row = self._row_at(iteration, folder)
            # A pause rewrites a function's metadata with a later iteration, at which nothing was saved.
            if by_function and row is not None and not row.get("should_checkpoint"):
                return iteration, "guess", None
            return iteration, "metadata", row
        iteration = folder.old_rllib_iteration
        if iteration is None and not by_function and folder.numbered_by_iteration:
            iteration = folder.number
        if iteration is not None:
            return iteration, "number", self._row_at(iteration, folder)
        iteration = None if by_function else self._guess(folder)
        return iteration, "guess", None if iteration is None else self._row_at(iteration, folder)

    def _guess(self, folder: CheckpointFolder) -> int | None:
        last = self.history.last
        if last is None or last.iteration is None or self.history.restarts:
            return None
        ended = bool(last.get("done"))
        if self.frequency and folder.number is not None:
            iteration = (folder.number + 1) * self.frequency
            return min(iteration, last.iteration) if ended else iteration
        # A class trainable saves once more when it ends.
        return last.iteration if ended and folder.name == self.newest_folder else None

    def _row_at(self, iteration: int, folder: CheckpointFolder) -> Row | None:
        self._need_history()
        rows = [self.history.lasting_row(position) for position in self._positions.get(iteration, ())]
        if not rows or any(row.text("checkpoint_dir_name") not in (None, folder.name) for row in rows):
            return None
        if len(rows) == 1:
            return rows[0]
        # The iteration was run more than once. Only what all those rows agree on is sure.
        return Row.of({name: v for name, v in rows[0].items() if all(row.get(name) == v for row in rows)})

    def _with_evaluation_judged(self, row: Row) -> Row:
        """Without the interval, only the row before tells whether an evaluation is a repeat."""
        if "evaluation_interval" in self.config or not row.shape.has_evaluation:
            return hiding_stale_evaluation(row, self.config)
        self._need_history()
        twins = [self.history.row(position) for position in self._positions.get(row.iteration or 0, ())]
        return row.as_stale() if any(twin.shape.stale for twin in twins) else row

    def _need_history(self) -> None:
        if not self.history.complete:
            raise NeedsHistory

    @cached_property
    def _rows_name_folders(self) -> bool:
        return any("checkpoint_dir_name" in shape.text_index for shape in self.history.shapes)

    @cached_property
    def _positions(self) -> Mapping[float, list[int]]:
        positions = defaultdict(list)
        for position, iteration in enumerate(self.history.column(ITERATION)):
            positions[iteration].append(position)
        return positions
