"""The lines of an experiment from its start, and then as they come, until it ends."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from rltui.analysis.activity.events import Event, Kind, Stalls, changes
from rltui.analysis.ranking.metric import UnknownMetric
from rltui.analysis.ranking.rank import Ranking, choose_ranking
from rltui.analysis.ranking.selection import Fields, find_trial
from rltui.console.narration import Narrator
from rltui.model.errors import ReadError
from rltui.model.experiment import Snapshot, Trial
from rltui.query.question import Question
from rltui.query.reader import Progress, open_sources
from rltui.sources.base import Detail

_POLL_SECONDS = 0.25
_REMOTE_POLL_SECONDS = 5.0
_POLLS_PER_THOROUGH_ONE = 8


class Tail:
    def __init__(
        self, question: Question, narrator: Narrator, warn: Callable[[str], None], progress: Progress
    ) -> None:
        self._sources = open_sources(question, follow=True)
        self._question = question
        self._narrator = narrator
        self._warn = warn
        self._progress = progress
        self._trial_key: str | None = None
        self._matches: Callable[[Trial], object] = lambda _: question.where is None
        self._warned: set[str] = set()

    def batches(self) -> Iterator[list[str]]:
        """The first batch is all that has happened so far."""
        before, stalls = Snapshot(), Stalls()
        for snapshot in self._snapshots():
            events = []
            if snapshot is not before:
                self._examine(snapshot)
                # The end is told below, also for an experiment that was never seen alive.
                events = [event for event in changes(before, snapshot) if event.trial is not None]
            if Kind.STALLED in self._narrator.kinds:
                events += stalls.new(snapshot, time.time())
            wanted = [e for e in events if e.trial is None or self._wanted(e.trial)]
            yield [line for event in wanted for line in self._narrator.event(event, snapshot)]
            before = snapshot
        chosen = tuple(filter(self._wanted, before.trials))
        yield self._narrator.event(Event(Kind.DONE, None), replace(before, trials=chosen))

    def _snapshots(self) -> Iterator[Snapshot]:
        remote = self._sources.remote
        for poll in count():
            snapshot = self._look(thorough=remote or not poll % _POLLS_PER_THOROUGH_ONE)
            if poll and not snapshot.live:
                # A quick look may have passed over the last rows and checkpoints, or a trial just begun.
                snapshot = self._look(thorough=True)
            if not snapshot.trials and not snapshot.live and snapshot.problems:
                raise ReadError(
                    f"{snapshot.problems[0].path}: {snapshot.problems[0].cause}", snapshot.problems[0].advice
                )
            yield snapshot
            if snapshot.experiments and not snapshot.live:
                return
            time.sleep(_REMOTE_POLL_SECONDS if remote else _POLL_SECONDS)

    def _look(self, *, thorough: bool) -> Snapshot:
        self._sources.refresh(thorough=thorough)
        if thorough:
            self._sources.load(Detail.ALL, progress=self._progress)
            self._progress(None)
        snapshot = self._sources.snapshot()
        if not snapshot.trials and (snapshot.live or not (snapshot.experiments or snapshot.problems)):
            self._warn_once(f"Waiting for a trial in {', '.join(self._sources.paths)}.")
        return snapshot

    def _examine(self, snapshot: Snapshot) -> None:
        if not snapshot.trials:
            return
        question = self._question
        if question.trial is not None and self._trial_key is None:
            self._trial_key = find_trial(snapshot.trials, question.trial).key
        ranking = Ranking(None, None)
        with self._allowing_late_names(snapshot):
            ranking = choose_ranking(snapshot, question.metric, question.mode)
            self._narrator.rank_by(ranking)
        if question.where is not None:
            with self._allowing_late_names(snapshot):
                self._matches = Fields(snapshot, ranking).expression(question.where)
        for problem in snapshot.all_problems:
            self._warn_once(str(problem))

    def _wanted(self, trial: Trial) -> bool:
        return self._trial_key in (None, trial.key) and bool(self._matches(trial))

    @contextmanager
    def _allowing_late_names(self, snapshot: Snapshot) -> Iterator[None]:
        try:
            yield
        except UnknownMetric as error:
            if not snapshot.live:
                raise
            # An evaluation or a loss may first come in a later result.
            self._warn_once(f"{error.cause} It counts once a result has it.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)
