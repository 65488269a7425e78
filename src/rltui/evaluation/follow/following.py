"""Follows a run to its end. Each new checkpoint challenges the best so far."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from rltui.analysis.ranking.rank import Criterion
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.follow.backlog import Arrival
from rltui.evaluation.follow.best_folder import BestFolder
from rltui.evaluation.follow.copies import PrivateCopies
from rltui.evaluation.follow.ladder import Ladder, of_original
from rltui.evaluation.follow.lookout import Lookout
from rltui.evaluation.race.candidates import Candidate, warning_of_mixed_envs
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from rltui.model import Error, NothingQualifies, ReadError, WriteError, metrics
from rltui.model.text import plural
from rltui.query.question import Question
from rltui.storage import absolute, is_url, name_of, parent_of
from rltui.userdata.evaluations import bound_to, identify
from rltui.userdata.followed import Followed, remember_followed

_MOST_NEWCOMERS = 7
_SECONDS_FOR_EACH = 5.0  # A challenge's time for each entrant, unless the user gave a time or episodes.
_MOST_ROUNDS = 6
_POLL_SECONDS = 0.05


class FollowStatus(NamedTuple):
    best: Result | None = None
    played: int = 0
    playing: int = 0
    waiting: int = 0


class Callbacks(NamedTuple):
    """All are called on the thread that called `follow`."""

    on_played: Callable[[Sequence[Result], Result | None], object] = lambda newcomers, best: None
    """Called after each challenge, with the newcomers' results and that of the best so far."""
    on_status: Callable[[FollowStatus], object] = lambda status: None
    on_note: Callable[[str], object] = lambda text: None
    on_warning: Callable[[str], object] = lambda text: None


_NO_CALLBACKS = Callbacks()


def follow(
    question: Question,
    settings: EvaluationSettings,
    copy: str | os.PathLike[str] | None = None,
    callbacks: Callbacks = _NO_CALLBACKS,
    cancel: threading.Event | None = None,
) -> Standings:
    """Play each checkpoint as it is saved, until the run ends, and keep the best so far in the folder `copy`.

    The results name the originals. Only a winner whose original is gone has the path of the copy.
    A failure that later checkpoints would meet too ends it early, as the standings' `failure`.
    After `cancel` the standings have no `best`, and may have no results.
    """
    with ExitStack() as stack:
        folder = None if copy is None else stack.enter_context(BestFolder(copy))
        if folder is not None:
            _refuse_another_runs(folder, question)
        copies = stack.enter_context(PrivateCopies())
        lookout = stack.enter_context(Lookout(question, _criterion(question, settings), copies))
        evaluator = stack.enter_context(Evaluator())
        return _Challenges(settings, folder, copies, lookout, evaluator, callbacks).run(
            cancel or threading.Event()
        )


def _criterion(question: Question, settings: EvaluationSettings) -> Criterion:
    """Return the ranking by training. `--mode` alone may be meant for the played score."""
    if question.metric == metrics.PLAYED or (question.metric is None and settings.has_own_direction):
        return Criterion()
    return question.criterion


def _refuse_another_runs(folder: BestFolder, question: Question) -> None:
    if folder.held is None:
        return

    def resolved(path: str) -> PurePath:
        return PurePath(path if is_url(path) else os.path.realpath(path))

    original = folder.held.candidate.path
    trial = resolved(parent_of(original))
    # A state file or a checkpoint stands for the folder that holds it.
    given = (
        resolved(parent_of(one) if os.path.isfile(one) else one) for one in map(absolute, question.paths)
    )
    if not any(trial.is_relative_to(path) or path.is_relative_to(trial) for path in given):
        cause = f"{folder.path} holds the best of another run, {original}."
        raise WriteError(cause, "Name a new folder, or move that one away first.")


class _Challenges:
    def __init__(
        self,
        settings: EvaluationSettings,
        folder: BestFolder | None,
        copies: PrivateCopies,
        lookout: Lookout,
        evaluator: Evaluator,
        callbacks: Callbacks,
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._copies = copies
        self._lookout = lookout
        self._evaluator = evaluator
        self._callbacks = callbacks
        self._ladder = Ladder(settings)
        self._in_folder: Candidate | None = None
        self._contents: dict[Candidate, str] = {}  # The digest of each entrant, from before it played.
        self._playing = 0
        self._status: FollowStatus | None = None
        self._said: set[str] = set()

    def run(self, cancel: threading.Event) -> Standings:
        self._resume()
        lookout, ladder = self._lookout, self._ladder
        while not cancel.is_set():
            if lookout.error is not None:
                raise lookout.error
            ended = lookout.ended
            arrivals = lookout.backlog.take(_MOST_NEWCOMERS)
            if arrivals or (ladder.champion is not None and ladder.best is None):
                if stopped := self._challenge(arrivals, cancel):
                    return stopped
            elif ended and not len(lookout.backlog):
                break
            else:
                self._report()
                cancel.wait(_POLL_SECONDS)
        self._report()
        self._fill_folder()
        if not len(ladder) and not cancel.is_set():
            if not lookout.trials:
                raise NothingQualifies(
                    "The run has ended, and has no trial to follow.", "`rltui ls` lists them."
                )
            raise NothingQualifies("The run has ended, and has no complete checkpoint to play.")
        return self._final(cancelled=cancel.is_set())

    def _resume(self) -> None:
        """Make the checkpoint that an earlier follower left in the folder the champion."""
        if self._folder is None or self._folder.held is None:
            return
        held = self._folder.held.candidate
        copy = self._copies.add(self._folder.checkpoint, held.path)
        self._ladder.champion = self._in_folder = replace(held, path=copy, original=held.path)
        self._callbacks.on_note(f"{self._folder.path} holds {held.name}, which is the best so far.")

    def _challenge(self, arrivals: Sequence[Arrival], cancel: threading.Event) -> Standings | None:
        """Race these against the champion. Return the final standings if following cannot go on."""
        ladder = self._ladder
        copied = {replace(a.candidate, path=a.copy, original=a.entry.path): a for a in arrivals if a.copy}
        field = self._lookout.backlog.with_promise(ladder.field(list(copied)))
        self._contents = {one: self._contents.get(one) or _content(one.path) for one in field}
        self._playing = len(copied)
        self._report()
        standings = self._race(field, cancel)
        self._playing = 0
        if standings.cancelled:
            return None
        if failures := ladder.stopping(standings):
            return Standings(self._settings, tuple(failures), finished=True, warnings=standings.warnings)
        ladder.record(standings)
        try:
            self._fill_folder()
        except Error as error:  # the champion is safe meanwhile, so the user has until the end to fix this
            self._say(self._callbacks.on_warning, f"The best so far is not copied yet. {error}")
        self._remember(copied)
        for one in field:
            if one != ladder.champion:
                self._copies.remove(one.path)
        results = [of_original(result) for result in standings.results if result.candidate in copied]
        results.sort(key=lambda result: (result.candidate.iteration or 0, result.path))
        self._callbacks.on_played(results, ladder.best)
        return None

    def _race(self, field: Sequence[Candidate], cancel: threading.Event) -> Standings:
        """Race the field, and go on with more time where episodes are too slow for the first."""
        settings = replace(self._settings, low_priority=True)
        if settings.seconds is None and settings.episodes is None:
            settings = replace(settings, seconds=_SECONDS_FOR_EACH * len(field))
        for _ in range(_MOST_ROUNDS):
            standings = self._evaluator.evaluate(field, settings, lambda _: self._report(), cancel)
            if settings.seconds is None or not self._ladder.needs_time(standings):
                break
            settings = replace(settings, seconds=3 * max(settings.seconds, standings.seconds))
        return standings

    def _fill_folder(self) -> None:
        champion, best = self._ladder.champion, self._ladder.best
        if self._folder is not None and champion and best and champion != self._in_folder:
            self._folder.put(champion.path, best.candidate)
            self._in_folder = champion

    def _remember(self, played: dict[Candidate, Arrival]) -> None:
        """Note where these checkpoints' episodes are stored, for the played curve."""
        settings, copy = self._settings, str(self._folder.path) if self._folder else ""
        shared = conditions_of(settings, WorkerSetup.of(settings))
        by_experiment: dict[str, list[Followed]] = {}
        for candidate, arrival in played.items():
            trial, path = arrival.entry.trial, arrival.entry.path
            conditions = shared if settings.command is None else bound_to(path, shared)
            if (iteration := candidate.iteration) is not None:
                followed = Followed(trial.id, name_of(path), iteration, self._contents[candidate], conditions)
                by_experiment.setdefault(trial.experiment.path, []).append(followed)
        try:
            for experiment, checkpoints in by_experiment.items():
                remember_followed(experiment, checkpoints, copy)
        except WriteError as error:
            self._say(self._callbacks.on_warning, f"The played curve is not kept. {error}")

    def _report(self) -> None:
        lookout, ladder = self._lookout, self._ladder
        for note in (*lookout.notes, *lookout.backlog.skipped):
            self._say(self._callbacks.on_note, note)
        for kind, warning in ladder.warnings.items():
            self._say(self._callbacks.on_warning, warning, kind)
        status = FollowStatus(ladder.best, len(ladder), self._playing, len(lookout.backlog))
        if status != self._status:
            self._status = status
            self._callbacks.on_status(status)

    def _say(self, callback: Callable[[str], object], text: str, kind: str | None = None) -> None:
        """Pass on a text, unless one of its kind has been."""
        if (kind or text) not in self._said:
            self._said.add(kind or text)
            callback(text)

    def _final(self, *, cancelled: bool) -> Standings:
        standings, champion = self._ladder.standings(cancelled=cancelled), self._ladder.champion
        results, warnings = list(standings.results), list(standings.warnings)
        entries = [arrival.entry for arrival in list(self._lookout.backlog.seen.values())]
        if mixed := warning_of_mixed_envs(entries, self._settings):
            warnings.append(f"{mixed} Narrow the race with --where.")
        if missed := self._lookout.missed:
            cause = "Ray deleted them too soon, or did not finish saving them."
            warnings.append(f"{plural(missed, 'checkpoint')} could not be copied, and may be better. {cause}")
        if standings.best and champion and _content(results[0].path) != self._contents[champion]:
            gone = f"The best checkpoint, {results[0].path}, has been deleted or overwritten."
            if self._folder is None:
                warnings.append(f"{gone} Next time, keep it with `rltui eval --follow --copy DIR`.")
            else:
                self._callbacks.on_note(f"{gone} Its copy stands for it.")
                kept = replace(results[0].candidate, path=self._folder.checkpoint, original=results[0].path)
                results[0] = replace(results[0], candidate=kept)
        return replace(standings, results=tuple(results), warnings=tuple(warnings))


def _content(path: str) -> str:
    with suppress(ReadError):
        if identity := identify(path):
            return identity.content
    return ""
