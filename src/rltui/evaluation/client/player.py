"""Collects one checkpoint's episodes, from the stored results or from a worker."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from rltui.evaluation.client.process import Event, Pool
from rltui.evaluation.failure import Cancelled, FailureKind, PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.statistics import interval
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup
from rltui.evaluation.worker.failure import GONE, Failed
from rltui.evaluation.worker.layout import layout_of
from rltui.export import place
from rltui.model import Error, ReadError, Trial, WriteError
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import is_url, join, name_of, parent_of, storage_for
from rltui.userdata import evaluations
from rltui.userdata.evaluations import Addition, Identity
from rltui.userdata.records import (
    INFO,
    Circumstances,
    Conditions,
    Episode,
    RaceResult,
    StoredFailure,
    circumstances_of,
    episode_of,
    flags_in,
    result_id,
)

_CHANGED = "The checkpoint changed while it was played.", "Evaluate it again once it is saved."
_FAILURES_IN_PLAY = ("episode", "crash", "timeout", "command")
_UNSAVED_SECONDS = 3.0  # A save rewrites every episode, so it waits for this much play.
_ACTIVITIES = {"asked": "starting", "started": "restoring", "script": "running the script"}


@dataclass(frozen=True)
class EvaluationContext:
    """What the players of one evaluation share."""

    settings: EvaluationSettings
    setup: WorkerSetup
    conditions: Conditions
    pool: Pool
    cancelled: Callable[[], bool]
    protected: Sequence[str]
    """The folders that importing the user's code must not change."""
    trials: Mapping[str, Trial]
    """By a checkpoint's path, the trial that saved it."""
    step_limit: int | None
    """Where an episode with no time limit is cut."""


class Player:
    """`play` runs on pool threads. Other threads read the attributes, so they are replaced, not mutated."""

    def __init__(self, candidate: Candidate, context: EvaluationContext) -> None:
        self.candidate = candidate
        self.episodes: dict[int, Episode] = {}
        self.in_batch = 0  # How many more have ended in a batch that is unfinished.
        self.flags: frozenset[str] = frozenset()  # Each `info.KEY` that is true or false in its episodes.
        self.waited = 0.0  # How many seconds went on starting workers and on first restoring it.
        self.seconds_each: float | None = None  # What an episode of its last request took.
        self.reused: frozenset[int] = frozenset()  # The seeds whose episodes came from the stored results.
        self.circumstances = Circumstances()
        self.activity = ""  # What takes long at the moment, such as "restoring" or "step 4,000".
        self.earlier_failure: StoredFailure | None = None
        self.played_singly = False  # Whether a batch failed, and its episodes then played one at a time.
        self.failure: PlayFailure | None = None
        self.warning: str | None = None
        self.skipped_calls: Sequence[str] = ()
        self.import_endings: Sequence[str] = ()
        self.busy = 0
        self._context = context
        self._conditions = context.conditions
        self._batch_size = 0
        self._unsaved: dict[int, Episode] = {}
        self._unsaved_seconds = 0.0
        self._identity: Identity | None = None
        self._files: dict[str, str] = {}
        self._download: str | None = None
        self._downloads = ExitStack()
        self._lock = threading.RLock()

    @cached_property
    def training(self) -> Training:
        return Training(self._download or self.candidate.path)

    @property
    def trial(self) -> Trial | None:
        return self._context.trials.get(self.candidate.path)

    @property
    def needs(self) -> list[str]:
        settings = self._context.settings
        return self.training.needs(settings.env, evaluation=settings.env_from == "evaluation")

    def play(self, seeds: Sequence[int]) -> None:
        """Get the episodes of these seeds, or set `failure`."""
        with self._lock:
            self.busy += 1
        try:
            self._open()
            try:
                self._collect(seeds)
            except PlayFailure as failure:
                if failure.kind not in ("episode", "crash") or self._batch_size < 2 or self.played_singly:
                    raise
                self.played_singly = True
                self._collect(seeds)
        except Error as error:
            self.failure = self.failure or self.as_failure(error)
            self._store_failure(self.failure, seeds)
        finally:
            self.activity = ""
            with self._lock:
                self.busy -= 1

    def checkpoint_fields(self) -> dict[str, Any]:
        """Return the fields by which a request names this checkpoint to a worker."""
        return {
            "content": self._identify().content,
            "path": self._local_path(),
            "algorithm": self.candidate.algorithm or (self.trial and self.trial.algorithm),
        }

    def events(self, seeds: Sequence[int], **overrides: Any) -> Generator[Event, None, None]:
        """Send a request for these seeds to a worker, and yield its events."""
        settings, setup = self._context.settings, self._context.setup
        request = {
            **self.checkpoint_fields(),
            "seeds": list(seeds),
            **{name: getattr(settings, name) for name in ("explore", "max_steps", "env", "ignore_version")},
            "env_config": {**(settings.env_config or {})},
            "env_from": settings.env_from,
            "policy": settings.policy,
            "step_limit": self._context.step_limit,
            "singly": self.played_singly,
            "folder": setup.folder,
            "imports": setup.imports,
            "script": setup.script,
            "needs": self.needs if setup.script else [],
            "arguments": self.training.arguments if setup.script else {},
            "protected": self._context.protected,
            "command": settings.command_words,
            "watch": False,
            **overrides,
        }
        with self._context.pool.lease(setup) as worker:
            yield from worker.ask(request, settings.timeout, self._context.cancelled)

    @property
    def result_id(self) -> str:
        return result_id(self._identify().content, self._conditions)

    def save(self, race: RaceResult | None = None, failure: StoredFailure | None = None) -> None:
        """Add what is new to the stored results, or set `warning`."""
        with self._lock:
            episodes, self._unsaved, self._unsaved_seconds = self._unsaved, {}, 0.0
            if not (episodes or race or failure) or not self._context.settings.store:
                return
            addition = Addition(episodes, self.circumstances, failure, not self._context.settings.cache, race)
            try:
                evaluations.add_episodes(*self._stored_as(), self._conditions, addition, interval)
            except WriteError as error:
                self.warning = f"The results are not kept. {error}"

    def close(self) -> None:
        self.save()
        self._downloads.close()

    def check_unchanged(self) -> None:
        """Raise `PlayFailure` if the checkpoint's content has changed since it was first read."""
        if self._identity is None:
            return
        files = evaluations.files_of(self.candidate.path) or {}
        # A command may leave its own logs in the folder.
        with_command = self._context.settings.command is not None
        if files == self._files or (with_command and self._files.items() <= files.items()):
            return
        now = evaluations.identify(self.candidate.path)
        if now is None or now.content != self._identity.content:
            raise PlayFailure("checkpoint", *(_CHANGED if now else GONE))

    def _identify(self) -> Identity:
        with self._lock:
            if self._identity is None:
                self._files = evaluations.files_of(self.candidate.path) or {}
                self._identity = evaluations.identify(self.candidate.path)
            if self._identity is None:
                raise PlayFailure("checkpoint", *GONE)
            return self._identity

    def _open(self) -> None:
        if self._context.cancelled():
            raise Cancelled
        with self._lock:
            if self._identity is not None:
                self.check_unchanged()
                return
            identity = self._identify()
            if self._context.settings.command is not None:
                path = self.candidate.original or self.candidate.path
                self._conditions = evaluations.bound_to(path, self._conditions)
            if not self._context.settings.cache:
                return
            stored = evaluations.stored_result(self.candidate.path, identity, self._conditions)
            if stored and (episodes := {n: one for n, one in stored.episodes.items() if self._serves(one)}):
                self.reused, self.circumstances = frozenset(episodes), stored.circumstances
                self.earlier_failure = stored.failure
                self._keep(episodes)  # saving them again marks these settings as the last used

    def _serves(self, stored: Episode) -> bool:
        """Return whether a stored episode is what playing it again would give."""
        settings = self._context.settings
        if stored.cut and stored.steps != (settings.max_steps or self._context.step_limit):
            return False
        return stored.info is not None or not settings.score.startswith(INFO)

    def _collect(self, seeds: Sequence[int]) -> None:
        missing = [seed for seed in seeds if seed not in self.episodes]
        if self.failure is not None or not missing:
            return
        # The episodes that end first are a biased sample, so only whole batches count.
        batch: dict[int, Episode] = {}
        self.activity, self._batch_size, self.in_batch = _ACTIVITIES["asked"], 0, 0
        began = counted_to = time.monotonic()
        is_first = self.seconds_each is None
        with closing(self.events(missing)) as events:
            for event in events:
                kind = event["event"]
                self.activity = f"step {event['step']:,}" if kind == "progress" else _ACTIVITIES.get(kind, "")
                if kind == "loaded":
                    self.circumstances = circumstances_of(event)
                # Waiting for a busy cluster is part of what its episodes cost.
                is_new_worker = kind == "started" and not self._context.settings.address
                if is_new_worker or (is_first and kind in ("started", "loaded")):
                    with self._lock:
                        self.waited += time.monotonic() - began
                    began = counted_to = time.monotonic()
                elif kind == "batch":
                    self._batch_size = event["size"]
                elif kind == "guarded":
                    self.skipped_calls, self.import_endings = event["skipped"], event["endings"]
                elif kind == "episode":
                    batch[event["seed"]] = episode_of(event)
                    with self._lock:
                        self.in_batch += 1
                    if not event.get("more"):
                        self.check_unchanged()
                        counted_from, counted_to = counted_to, time.monotonic()
                        self._end_batch(batch, counted_to - counted_from)
                        batch = {}
        self.seconds_each = (counted_to - began) / len(missing)

    def _end_batch(self, batch: dict[int, Episode], seconds: float) -> None:
        with self._lock:
            self._keep(batch)
            self.in_batch -= len(batch)
            self._unsaved_seconds += seconds
            if self._unsaved_seconds > _UNSAVED_SECONDS:
                self.save()

    def _keep(self, episodes: dict[int, Episode]) -> None:
        self.flags |= flags_in(episodes.values())
        self.episodes = {**self.episodes, **episodes}
        self._unsaved |= episodes

    def _stored_as(self) -> tuple[str, Identity]:
        """Return the path and identity to store results under. A private copy's are its original's."""
        identity, original = self._identify(), self.candidate.original
        with suppress(ReadError):
            if original and (own := evaluations.identify(original)) and own.content == identity.content:
                identity = own
        return original or self.candidate.path, identity

    def _store_failure(self, failure: PlayFailure, seeds: Sequence[int]) -> None:
        """Mark the episodes so far as those of a failed checkpoint, so that they rank nothing."""
        unfinished = [seed for seed in seeds if seed not in self.episodes]
        if failure.kind in _FAILURES_IN_PLAY and self._identity is not None and unfinished:
            self.save()
            self.save(failure=StoredFailure(unfinished[0], failure.cause))

    def as_failure(self, error: Error) -> PlayFailure:
        """Return the failure to report. If the checkpoint changed meanwhile, that is the likelier cause."""
        try:
            self.check_unchanged()
        except Error as change:
            error = change
        if isinstance(error, PlayFailure):
            return error
        return PlayFailure("checkpoint", error.cause, error.advice)

    def _local_path(self) -> str:
        path = self._downloaded() if is_url(self.candidate.path) else self.candidate.path
        if self._context.settings.command is not None:
            return path
        try:
            # The worker checks this too. Checking here avoids starting it for a folder it cannot play.
            layout = layout_of(os.path.realpath(path))
        except Failed as failure:
            raise PlayFailure(cast(FailureKind, failure.kind), failure.cause, failure.advice) from None
        if layout.kind != "trainer":
            return layout.path
        return os.path.dirname(layout.path)

    def _downloaded(self) -> str:
        url = self.candidate.path
        with self._lock:
            if self._download is None:
                folder = self._downloads.enter_context(tempfile.TemporaryDirectory(prefix="rltui-"))
                copy = os.path.join(folder, name_of(url))
                # Before Ray 2.2, the config lies beside the checkpoint.
                for name in ("params.pkl", "params.json"):
                    if storage_for(url).stat(beside := join(parent_of(url), name)):
                        place.copy(beside, folder)
                self._download = place.copy(url, copy)
            return self._download
