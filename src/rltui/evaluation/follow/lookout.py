"""The thread that reads the run and fills the backlog, also while a challenge is being played."""

import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager

from rltui.analysis.ranking.metric import UnknownMetric
from rltui.analysis.ranking.rank import Criterion, Ranking
from rltui.analysis.ranking.selection import Fields
from rltui.evaluation.follow.backlog import Backlog
from rltui.evaluation.follow.copies import PrivateCopies
from rltui.live.pacing import Pacing
from rltui.model import NothingQualifies, ReadError, Snapshot, Status, Trial
from rltui.query.drivers import remember_drivers
from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import DEFAULT_LIMITS, Detail
from rltui.sources.ray_tune.state.files import StateFiles
from rltui.storage import storage_for

START_SECONDS = 60.0  # How long a run may take to create its folder and its first trial.
_LAST_SAVE_SECONDS = 120.0
_PACING = Pacing(live_poll=0.1, remote_poll=2.0, live_rest=10)
_LIMITS = DEFAULT_LIMITS._replace(settle_seconds=0.05)  # The backlog does the rest of the waiting.
_LOOKS_AT_THE_END = 3  # A run's last checkpoint is listed only at the second look.


class Lookout(AbstractContextManager["Lookout"]):
    """The thread runs from entering to leaving. The constructor raises `Error` if there is no experiment."""

    def __init__(self, question: Question, criterion: Criterion, copies: PrivateCopies) -> None:
        self._sources = open_sources(question, follow=True, limits=_LIMITS)
        self._question = question
        self._criterion = criterion
        self._stop = threading.Event()
        self._started = time.monotonic()
        self._lost_before: set[str] | None = None
        self._thread = threading.Thread(target=self._run, name="rltui-lookout", daemon=True)
        limits = DEFAULT_LIMITS.for_remote() if self._sources.remote else DEFAULT_LIMITS
        self.backlog = Backlog(copies, limits.settle_seconds, self._stop)
        self.trials: Sequence[Trial] = ()
        """Those that the question chooses."""
        self.notes: list[str] = []
        self.ended = False
        """Whether the run has ended, and its last checkpoints are in the backlog."""
        self.error: Exception | None = None

    def __enter__(self) -> "Lookout":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    @property
    def missed(self) -> int:
        """How many checkpoints were skipped, or came and went between two looks."""
        unseen = _lost(self.trials) - (self._lost_before or set()) - set(self.backlog.seen)
        return len(self.backlog.skipped) + (len(unseen) if self.ended else 0)

    def _run(self) -> None:
        try:
            self._sources.load(Detail.ALL, progress=self._check_stop)
            self._lost_before = _lost(self._sources.snapshot().trials)
            self._poll()
        except Exception as error:
            self.error = error

    def _check_stop(self, _share: float) -> None:
        if self._stop.is_set():
            raise InterruptedError

    def _poll(self) -> None:
        looks_since_end, next_thorough = 0, 0.0
        while not self._stop.is_set():
            started, thorough = time.thread_time(), looks_since_end > 0 or time.monotonic() >= next_thorough
            if not self.ended:
                self._sources.refresh(thorough=thorough)
            snapshot, cost = self._sources.snapshot(), time.thread_time() - started
            remember_drivers(snapshot)
            looks_since_end = looks_since_end + 1 if self._has_ended(snapshot) else 0
            ended = looks_since_end >= _LOOKS_AT_THE_END
            ranking, self.trials = self._choose(snapshot, ended)
            if ended or not looks_since_end:
                self.backlog.update(self.trials, ranking, ended=ended)
            self.ended = ended
            if thorough:
                next_thorough = time.monotonic() + _PACING.until_next_thorough_poll(cost)
            remote = self._sources.remote and not ended
            self._stop.wait(
                _PACING.until_next_poll(cost, thorough=thorough, live=True, remote=remote).at_most
            )

    def _has_ended(self, snapshot: Snapshot) -> bool:
        is_early = time.monotonic() < self._started + START_SECONDS
        for missing in snapshot.waiting_for:
            if not is_early:
                raise ReadError(missing.cause, missing.advice)
            self._note(f"{missing.cause} Waiting {START_SECONDS:g} s for a run to start there.")
        if snapshot.live or snapshot.waiting_for or not snapshot.experiments or _may_still_save(snapshot):
            return False
        # A run that is starting has a folder before anything in it shows that it is alive.
        folders = (storage_for(one.path).try_stat(one.path) for one in snapshot.experiments)
        is_new = any(stat and stat.modified > time.time() - START_SECONDS for stat in folders)
        return bool(snapshot.trials) or not (is_early and is_new)

    def _choose(self, snapshot: Snapshot, ended: bool) -> tuple[Ranking, Sequence[Trial]]:
        """Return the ranking and the chosen trials. In a live run, a name may be unknown only so far."""
        ranking, trials = Ranking(None, None), ()
        try:
            ranking = self._criterion.ranking(snapshot)
        except UnknownMetric as error:
            if ended and not self.backlog.seen:
                raise
            self._note(f"{error.cause} It will be used once a result reports it.")
        if not snapshot.trials:
            return ranking, trials
        try:
            return ranking, Fields(snapshot, ranking).select(self._question.trial, self._question.where)
        except (NothingQualifies, UnknownMetric) as error:
            if ended:
                raise
            if snapshot.live:
                self._note(f"{error.cause} Waiting for a trial that fits.")
            return ranking, trials

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def _may_still_save(snapshot: Snapshot) -> bool:
    """Return whether a trial has just reported its last row, and Ray has yet to record that it has ended.

    The run then no longer counts as live, but Ray saves the trial's last checkpoint in between.
    """
    recent = [
        trial
        for trial in snapshot.trials
        if trial.status == Status.TERMINATED and (trial.updated or 0) > time.time() - _LAST_SAVE_SECONDS
    ]
    for path in {trial.experiment.path for trial in recent}:
        states = StateFiles(storage := storage_for(path), path, DEFAULT_LIMITS.state_bytes)
        states.keep_only([entry.name for entry in storage.try_entries(path)])
        states.check()
        states.read()
        states.scan()
        unfinished = {id for id, (state, _) in states.trials().items() if state.facts.status.unfinished}
        if states.problems or any(
            trial.id in unfinished for trial in recent
        ):  # a problem: it is being written
            return True
    return False


def _lost(trials: Sequence[Trial]) -> set[str]:
    return {checkpoint.path for trial in trials for checkpoint in trial.lost_checkpoints}
