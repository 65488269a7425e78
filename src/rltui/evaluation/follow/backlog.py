"""The checkpoints that wait to be played.

Ray leaves no end marker, and may delete a checkpoint a moment after saving it. So a checkpoint is copied as
soon as it is seen, and the copy is played only once the original has stopped changing or has been deleted.
"""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking, scored
from rltui.evaluation.follow.copies import PrivateCopies
from rltui.evaluation.race.candidates import Candidate
from rltui.model import ReadError, Status, Trial, WriteError
from rltui.storage import size_on_disk
from rltui.userdata.evaluations import files_of
from rltui.userdata.files import WRITE_ADVICE

MOST_COPIES = 32
MOST_BYTES = 4 << 30
_COPYING_SECONDS = 0.5  # After copying for this long, look for newer checkpoints before going on.
_DELETED = "it was deleted before it could be copied."
_UNFINISHED = "it lacks files that the checkpoint before it had, so its saving was cut short."


@dataclass(eq=False)
class Arrival:
    """A checkpoint as it was when it was seen. If its files change, that is another arrival."""

    entry: RankedCheckpoint
    files: dict[str, str]
    size: int
    lacks_files: bool
    """Whether it has only some of the files of the trial's checkpoint before it."""
    seen: float = field(default_factory=time.monotonic)
    copy: str | None = None
    ready: bool = False

    @property
    def candidate(self) -> Candidate:
        return Candidate.of(self.entry.trial, self.entry.checkpoint, self.entry.value)


class Backlog:
    """One thread calls `update`, and another takes the arrivals that are ready."""

    def __init__(self, copies: PrivateCopies, settle_seconds: float, stop: threading.Event) -> None:
        self.skipped: list[str] = []
        """A sentence for each checkpoint that could not be played."""
        self.seen: dict[str, Arrival] = {}
        self._copies = copies
        self._settle_seconds = settle_seconds
        self._stop = stop
        self._waiting: dict[str, Arrival] = {}
        self._trials: dict[str, Trial] = {}
        self._newest: dict[str, Arrival] = {}
        self._ranking = Ranking(None, None)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._waiting)

    def update(self, trials: Sequence[Trial], ranking: Ranking, *, ended: bool) -> None:
        """Notice new and changed checkpoints, copy the most promising, and release those that are whole."""
        self._ranking = ranking
        for trial in trials:
            if trial is not self._trials.get(trial.key) or trial.status.unfinished:
                self._trials[trial.key] = trial
                self._notice(trial)
        self._copy_some()
        self._release(ended)

    def take(self, most: int) -> list[Arrival]:
        """Remove and return the most promising arrivals that are ready. The caller removes their copies."""
        with self._lock:
            taken = [one for one in self._by_promise() if one.ready][:most]
            for one in taken:
                del self._waiting[one.entry.path]
        return taken

    def with_promise(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates with their training scores as promise. If one lacks it, none has any."""
        promises = [self._ranking.goodness(one.training_value) for one in candidates]
        if -math.inf in promises:
            return list(candidates)
        return [replace(one, promise=promise) for one, promise in zip(candidates, promises, strict=True)]

    def _by_promise(self) -> list[Arrival]:
        def promise(one: Arrival) -> tuple[float, float, int]:
            checkpoint = one.entry.checkpoint
            return self._ranking.goodness(one.entry.value), checkpoint.saved, checkpoint.iteration or 0

        return sorted(self._waiting.values(), key=promise, reverse=True)

    def _notice(self, trial: Trial) -> None:
        checkpoints = trial.checkpoints or ()
        for checkpoint in checkpoints:
            known = self.seen.get(checkpoint.path)
            if known and known.entry.checkpoint == checkpoint and checkpoint not in checkpoints[-2:]:
                continue
            entry, files = scored(trial, checkpoint, self._ranking), _files(checkpoint.path)
            if known and files.items() <= known.files.items():  # with fewer files, it is being deleted
                known.entry = entry  # its row may have come since
            elif files:
                self._arrive(entry, files)

    def _arrive(self, entry: RankedCheckpoint, files: dict[str, str]) -> None:
        before = self._newest.get(entry.trial.key)
        lacks_files = before is not None and files.keys() < before.files.keys()
        arrival = self.seen[entry.path] = Arrival(entry, files, size_on_disk(entry.path) or 0, lacks_files)
        if not lacks_files:
            self._newest[entry.trial.key] = arrival
        with self._lock:
            replaced, self._waiting[entry.path] = self._waiting.get(entry.path), arrival
        if replaced is not None:
            self._drop_copy(replaced)

    def _copy_some(self) -> None:
        wanted: set[Arrival] = set()
        with self._lock:
            ordered, size = self._by_promise(), 0
            for one in ordered[:MOST_COPIES]:
                size += one.size
                if size <= MOST_BYTES or len(wanted) < 2:
                    wanted.add(one)
            crowded_out = [one for one in ordered if one.copy and one not in wanted]
            for one in crowded_out:  # it waits on, in case its original outlasts the backlog
                one.ready = False
        for one in crowded_out:
            self._drop_copy(one)
        until = time.monotonic() + _COPYING_SECONDS
        for one in ordered:
            if one in wanted and one.copy is None and time.monotonic() < until and not self._stop.is_set():
                self._copy(one)

    def _copy(self, one: Arrival) -> None:
        path, cause = one.entry.path, ""
        if not self._copies.has_room(one.size):
            if len(self._copies) > 1:  # playing those will make room
                return
            raise WriteError(
                f"There is too little space in {self._copies.folder} to copy {path}.", WRITE_ADVICE
            )
        try:
            one.copy = self._copies.add(path, path, self._stop)
        except ReadError as error:
            cause = error.cause
        files = _files(path)
        if not files.items() <= one.files.items():
            self._arrive(one.entry, files)
        elif one.copy is None or _files(one.copy).keys() != one.files.keys():
            self._skip(one, cause if cause and files == one.files else _DELETED)

    def _release(self, ended: bool) -> None:
        with self._lock:
            unsure = [one for one in self._waiting.values() if one.copy and not one.ready]
        whole = []
        for one in unsure:
            now, files, trial = time.monotonic(), _files(one.entry.path), self._trials[one.entry.trial.key]
            deleted = files != one.files
            if not files.items() <= one.files.items():
                self._arrive(one.entry, files)
            elif one.lacks_files and (deleted or _may_be_cut_short(one.entry.path, trial)):
                if deleted or ended:
                    self._skip(one, _DELETED if deleted else _UNFINISHED)
            elif deleted or ended or now >= one.seen + self._settle_seconds:
                whole.append(one)
        with self._lock:
            for one in whole:
                one.ready = True

    def _skip(self, one: Arrival, cause: str) -> None:
        self.skipped.append(f"{one.candidate.name} is not played: {cause}")
        self._drop_copy(one)
        with self._lock:
            del self._waiting[one.entry.path]

    def _drop_copy(self, one: Arrival) -> None:
        if one.copy is not None:
            self._copies.remove(one.copy)
            one.copy = None


def _may_be_cut_short(path: str, trial: Trial) -> bool:
    """Return False if the trial has saved another checkpoint since, or has ended as planned."""
    earlier = (trial.checkpoints or ())[:-1]
    return trial.status != Status.TERMINATED and all(checkpoint.path != path for checkpoint in earlier)


def _files(path: str) -> dict[str, str]:
    """Return the version of each file, or none if the checkpoint is gone or cannot be listed."""
    try:
        return files_of(path) or {}
    except ReadError:
        return {}
