"""Follows an experiment from its start to its end, and turns its events into lines."""

import queue
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from rltui.analysis.activity.events import Event, Kind, Stalls, changes
from rltui.analysis.ranking.metric import UnknownMetric
from rltui.analysis.ranking.rank import Ranking, choose_ranking
from rltui.analysis.ranking.selection import Fields, find_trial
from rltui.console.narration import Narrator
from rltui.live.follower import Follower, Update
from rltui.model import ReadError, Snapshot, Trial
from rltui.query.question import Question
from rltui.query.reader import ProgressDisplay, open_sources

_STALL_CHECK_SECONDS = 0.25


class ExperimentTail:
    def __init__(
        self, question: Question, narrator: Narrator, warn: Callable[[str], None], progress: ProgressDisplay
    ) -> None:
        self._sources = open_sources(question, progress, follow=True)
        self._question = question
        self._narrator = narrator
        self._warn = warn
        self._progress = progress
        self._trial_key: str | None = None
        self._matches: Callable[[Trial], object] = lambda _: question.where is None
        self._warned: set[str] = set()

    def batches(self) -> Iterator[list[str]]:
        """Yield lists of lines until the experiment ends. The first has all that has happened so far."""
        before, stalls = Snapshot(), Stalls()
        for snapshot in self._snapshots():
            events = []
            if snapshot is not before:
                self._apply_question(snapshot)
                # The experiment's end is reported below, even if it was never seen running.
                events = [event for event in changes(before, snapshot) if event.trial is not None]
            if Kind.STALLED in self._narrator.kinds:
                events += stalls.new(snapshot, time.time())
            wanted = [e for e in events if e.trial is None or self._wanted(e.trial)]
            yield [line for event in wanted for line in self._narrator.event(event, snapshot)]
            before = snapshot
        chosen = tuple(filter(self._wanted, before.trials))
        yield self._narrator.event(Event(Kind.DONE, None), replace(before, trials=chosen))

    def _snapshots(self) -> Iterator[Snapshot]:
        """Yield each fully loaded snapshot, and repeat the last while nothing changes, to detect stalls."""
        if missing := self._sources.snapshot().waiting_for:  # more likely a typo than a run about to start
            raise ReadError(missing[0].cause, missing[0].advice)
        was_running = not _has_ended(self._sources.snapshot())
        updates: queue.Queue[Update] = queue.Queue(maxsize=1)  # a blocked stdout also pauses the follower

        def publish(update: Update) -> None:
            if was_running and update.loading is None and not update.error and _has_ended(update.snapshot):
                # A quick poll may have missed the last rows and checkpoints, or a trial that just began.
                self._sources.refresh(thorough=True)
                update = replace(update, snapshot=self._sources.snapshot())
            updates.put(update)

        follower, update = Follower(self._sources, publish), Update(Snapshot(), loading=0.0)
        follower.start()
        try:
            while update.loading is not None or not _has_ended(update.snapshot):
                with suppress(queue.Empty):
                    update = updates.get(timeout=_STALL_CHECK_SECONDS)
                self._progress(update.loading)
                if update.error:
                    raise update.error
                if update.loading is None:
                    yield update.snapshot
        finally:
            follower.stop()

    def _apply_question(self, snapshot: Snapshot) -> None:
        """Resolve the trial, metric and filter against a new snapshot, and report its problems."""
        if not snapshot.trials:
            if snapshot.problems and not snapshot.live:
                raise ReadError(str(snapshot.problems[0]))
            if not _has_ended(snapshot):
                self._warn_once(f"Waiting for a trial in {', '.join(self._sources.paths)}.")
            return
        question = self._question
        if question.trial is not None and self._trial_key is None:
            self._trial_key = find_trial(snapshot.trials, question.trial).key
        ranking = Ranking(None, None)
        with self._tolerating_unknown_metric(snapshot):
            ranking = choose_ranking(snapshot, question.metric, question.mode)
            self._narrator.rank_by(ranking)
        if question.where is not None:
            with self._tolerating_unknown_metric(snapshot):
                self._matches = Fields(snapshot, ranking).condition(question.where)
        for problem in snapshot.all_problems:
            self._warn_once(str(problem))

    def _wanted(self, trial: Trial) -> bool:
        return self._trial_key in (None, trial.key) and bool(self._matches(trial))

    @contextmanager
    def _tolerating_unknown_metric(self, snapshot: Snapshot) -> Iterator[None]:
        try:
            yield
        except UnknownMetric as error:
            if not snapshot.live:
                raise
            # An evaluation or a loss may first appear in a later result.
            self._warn_once(f"{error.cause} It will be used once a result reports it.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)


def _has_ended(snapshot: Snapshot) -> bool:
    return bool(snapshot.experiments) and not snapshot.live
