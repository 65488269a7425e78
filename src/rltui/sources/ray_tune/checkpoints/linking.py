"""Link a checkpoint to the result it was saved at.

The number in a folder's name counts saves, not iterations, so the row is found by evidence, in this order:

- `row`: the last row that names the folder, unless the state records a later save there.
- `record`: the latest entry for the folder in the state's record; before Ray 2.7, the row of its iteration.
- `metadata`: the iteration in the checkpoint's `algorithm_state.pkl` or `.tune_metadata`.
- `number`: the iteration in its name, for the Rays before 2.7 that number by iteration.
- `guess`: the row that `checkpoint_frequency` or the final save implies.

A row found by its iteration counts only if it names no other folder. Where that iteration ran twice, only the
values on which both runs agree count. A link to another trial's checkpoint is unscored, and so is a folder
that Tune cannot have saved there.

A checkpoint takes values from another row in two cases. A save without metrics that ends a trial takes those
of the result before it, with a warning. An evaluation that ran in parallel to training is in the next row.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rltui.model import Checkpoint, Config, Evidence, History, Row
from rltui.model.metrics import BOOKKEEPING, EVALUATION_PREFIX, ITERATION, TIME_TOTAL, TIMESTAMP
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.checkpoints.folder import CheckpointFolder
from rltui.sources.ray_tune.checkpoints.record import CheckpointRecord
from rltui.sources.ray_tune.rows.base import hide_stale_evaluation

NEWEST = 3
"""How many of the newest folders can be changing. Ray saves in order, and after a restart it saves over
the folders that followed the one it restored."""
FOREIGN = "Nothing shows that this trial saved it, so it may be another trial's checkpoint."


class _Link(NamedTuple):
    iteration: int | None
    evidence: Evidence
    row: Row | None = None
    caveat: str = ""


class NeedsHistory(Exception):
    """Linking needs all of the trial's rows, and only the last has been read."""


def has_checkpoint_dir_names(history: History) -> bool:
    """Return whether these are a function's rows, which name the checkpoints saved with them."""
    return history.has_text("checkpoint_dir_name")


@dataclass
class Linker:
    """The evidence about one trial's checkpoints. Equal linkers give equal links."""

    names: Sequence[str]
    """The checkpoint folders on disk, oldest first."""
    history: History
    naming: Mapping[str, int]
    """The position of the last row that names each folder."""
    record: CheckpointRecord
    config: Config
    finished: bool
    """Whether Tune recorded the trial's end, after which the record cannot be out of date."""
    frequency: int
    _counts_differ: bool = field(default=False, init=False, compare=False)
    """Whether the trainable wraps an algorithm that counts iterations differently from Tune."""

    def compare_counts(self, folders: Iterable[CheckpointFolder]) -> None:
        """Note whether every folder disagrees with the record. A restart only overwrites the last few."""
        recorded = [(f, self.record.rows[f.name]) for f in folders if f.name in self.record.rows]
        if len(recorded) > 1 and self.record.holds_values and not (self.finished or self._saved_by_function):
            self._counts_differ = all(f.saved_iteration not in (None, row.iteration) for f, row in recorded)

    def still_valid(
        self, links: Mapping[CheckpointFolder, Checkpoint], earlier: Linker
    ) -> dict[CheckpointFolder, Checkpoint]:
        """Return those of an earlier linker's links that the rows added since cannot have changed."""
        same_state = self.record is earlier.record and self.finished == earlier.finished
        only_appended = self.naming is earlier.naming and earlier.history.complete
        if not (same_state and only_appended) or self.history.restarts or self._evaluates_in_parallel:
            return {}
        named_again = {name for name, position in self.naming.items() if position >= len(earlier.history)}
        return {
            folder: link
            for folder, link in links.items()
            if link.row is not None
            and link.evidence != "guess"
            and not link.caveat
            and folder.name not in named_again
        }

    def link(self, folder: CheckpointFolder) -> Checkpoint:
        if folder.links_to_another_trial:
            link = _Link(folder.saved_iteration, "guess", caveat=FOREIGN)
        else:
            link = self._named(folder) or self._recorded(folder) or self._inferred(folder)
        row = None if link.row is None else self._with_own_evaluation(link.row)
        saved = (row.finite(TIMESTAMP) if row is not None else None) or folder.modified
        caveat = link.caveat or folder.caveat
        return Checkpoint(folder.path, link.iteration, link.evidence, row, saved, caveat)

    def rows_of_missing(self, present: Container[str]) -> dict[str, Row]:
        """Return the row of each checkpoint that was saved but is not present, by its folder's name."""
        # A restore can change the config, and only the rows say which one each checkpoint had.
        if self._saved_by_function or self._was_restored:
            self._need_history()
        rows = {name: row for name, row in self.record.rows.items() if name not in present}
        rows.update((name, self.history.row(at)) for name, at in self.naming.items() if name not in present)
        return {name: self._with_own_evaluation(row) for name, row in rows.items()}

    def _named(self, folder: CheckpointFolder) -> _Link | None:
        if self._saved_by_function:
            self._need_history()
        if (position := self.naming.get(folder.name)) is None:
            return None
        row, recorded = self.history.row(position), self.record.rows.get(folder.name)
        # The folder was overwritten, and the row that said so was lost in a restart.
        if recorded is not None and (recorded.finite(TIMESTAMP) or 0) > (row.finite(TIMESTAMP) or 0) > 0:
            return None
        return self._final_save(row, position) or _Link(row.iteration, "row", row)

    def _final_save(self, row: Row, position: int) -> _Link | None:
        """Score a save that ended the trial without metrics, as XGBoost's can, by the result just before it.

        A save in mid-run gets no such score, since it may as well belong to the result after it.
        """
        is_final = position == len(self.history) - 1 > 0 and (self.finished or row.get("done"))
        if not (is_final and BOOKKEEPING.issuperset(row)) or row.get("iterations_since_restore") == 1:
            return None
        before = self.history.row(position - 1)
        if BOOKKEEPING.issuperset(before) or row.iteration != (before.iteration or 0) + 1:
            return None
        caveat = (
            "It was saved without metrics at the end of the trial, "
            f"so its score is that of the result just before, at iteration {before.iteration}."
        )
        texts = dict(zip(row.shape.text_names, row.texts, strict=True))
        return _Link(row.iteration, "row", Row.of({**before, **row, **texts}), caveat)

    def _recorded(self, folder: CheckpointFolder) -> _Link | None:
        row = self.record.rows.get(folder.name)
        if row is None or row.iteration is None:
            return None
        if not self.record.holds_values:
            return _Link(row.iteration, "record", self._row_at(row.iteration, folder))
        may_be_overwritten = not self.finished and (self._was_restored or folder.name in self.names[-NEWEST:])
        # A function may save an algorithm that counts its own iterations, so its metadata proves nothing.
        comparable = not (self._saved_by_function or self._counts_differ)
        if may_be_overwritten and comparable and folder.saved_iteration not in (None, row.iteration):
            return None
        return _Link(row.iteration, "record", self._without_stale_evaluation(row))

    def _inferred(self, folder: CheckpointFolder) -> _Link:
        if self._counts_differ:
            return _Link(None, "guess")
        self._need_history()
        by_function = self._saved_by_function or self.history.has("should_checkpoint")
        iteration = folder.saved_iteration
        evidence: Evidence = "number" if iteration is None else "metadata"
        if iteration is None:
            iteration = folder.old_rllib_iteration
        if iteration is None and not by_function and folder.numbered_by_iteration:
            iteration = folder.number
        if iteration is None:
            iteration, evidence = None if by_function else self._guess(folder), "guess"
        if iteration is None or (row := self._row_at(iteration, folder)) is None:
            return _Link(iteration, evidence)
        # A pause rewrites a function's metadata with a later iteration, at which nothing was saved.
        if evidence == "metadata" and by_function and not row.get("should_checkpoint"):
            return _Link(iteration, "guess")
        # A trial's only folder may have been renamed, and a guess is always warned of.
        only_a_guess = evidence == "guess" and len(self.names) == 1
        if not (only_a_guess or self._could_have_saved(folder, iteration, row)):
            return _Link(iteration, "guess", caveat=FOREIGN)
        return _Link(iteration, evidence, row)

    def _could_have_saved(self, folder: CheckpointFolder, iteration: int, row: Row) -> bool:
        """Return False for a folder that Tune did not save here. Metadata does not name the trial."""
        if folder.name in self.record.rows:
            return True
        if not layout.is_checkpoint_name(folder.name):
            return row.text("trial_id") in (None, "default")  # outside Tune, the user names the folders
        if self.record.rows and self.finished:
            return False
        if self.history.restarts:
            return True
        # The record lists every save up to its newest, and there is at most one save in each iteration.
        return self.record.last_iteration < iteration >= (folder.number or 0)

    def _guess(self, folder: CheckpointFolder) -> int | None:
        last = self.history.last
        if last is None or last.iteration is None or self.history.restarts:
            return None
        ended = bool(last.get("done"))
        if self.frequency and folder.number is not None:
            iteration = (folder.number + 1) * self.frequency
            return min(iteration, last.iteration) if ended else iteration
        # A class trainable saves once more when it ends.
        return last.iteration if ended and folder.name == self.names[-1] else None

    def _row_at(self, iteration: int, folder: CheckpointFolder) -> Row | None:
        rows = [self.history.row(position) for position in self._positions_of(iteration)]
        if not rows or any(row.text("checkpoint_dir_name") not in (None, folder.name) for row in rows):
            return None
        if len(rows) == 1:
            return rows[0]
        # The iteration was run more than once, so only the values that all its rows agree on are certain.
        return Row.of({name: v for name, v in rows[0].items() if all(row.get(name) == v for row in rows)})

    def _without_stale_evaluation(self, row: Row) -> Row:
        """Hide a recorded row's evaluation if it repeats an earlier one."""
        if "evaluation_interval" in self.config or not row.shape.has_evaluation:
            return hide_stale_evaluation(row, self.config)
        # Without the interval, only the previous row shows a repeat, and the history has applied that.
        stale = any(self.history.row(at).shape.stale for at in self._positions_of(row.iteration))
        return row.as_stale() if stale else row

    def _with_own_evaluation(self, row: Row) -> Row:
        """Return the row with the evaluation of the weights that were saved at it.

        An evaluation that runs parallel to training plays the weights from before that iteration.
        So a checkpoint's evaluation is in the row that follows its own.
        """
        if not self._evaluates_in_parallel:
            return row
        values = {name: value for name, value in row.items() if not name.startswith(EVALUATION_PREFIX)}
        when = row.finite(TIMESTAMP), row.finite(TIME_TOTAL)
        for at in self._positions_of(row.iteration):
            own = self.history.row(at)
            if (own.finite(TIMESTAMP), own.finite(TIME_TOTAL)) == when and at + 1 < len(self.history):
                after = self.history.row(at + 1)
                # After a restore the weights may be those of another checkpoint.
                if after.iteration == (own.iteration or 0) + 1 and after.get("iterations_since_restore") != 1:
                    values.update((n, v) for n, v in after.items() if n.startswith(EVALUATION_PREFIX))
        return Row.of({**values, **dict(zip(row.shape.text_names, row.texts, strict=True))})

    def _need_history(self) -> None:
        if not self.history.complete:
            raise NeedsHistory

    def _positions_of(self, iteration: int | None) -> Sequence[int]:
        self._need_history()
        return () if iteration is None else self._positions.get(iteration, ())

    @property
    def _was_restored(self) -> bool:
        last = self.history.last
        return last is not None and last.get("iterations_since_restore") not in (None, last.iteration)

    @property
    def _evaluates_in_parallel(self) -> bool:
        return self.config.get("evaluation_parallel_to_training") is True

    @property
    def _saved_by_function(self) -> bool:
        return has_checkpoint_dir_names(self.history)

    @cached_property
    def _positions(self) -> Mapping[float, list[int]]:
        positions = defaultdict(list)
        for position, iteration in enumerate(self.history.column(ITERATION)):
            positions[iteration].append(position)
        return positions
