"""Collects one checkpoint's episodes, from the stored results or from a worker."""

import os
import tempfile
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, cast

from rltui.evaluation.client.process import Event, Pool
from rltui.evaluation.failure import Cancelled, FailureKind, PlayFailure
from rltui.evaluation.race.candidates import Candidate, recorded_algorithm
from rltui.evaluation.race.statistics import interval
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup
from rltui.evaluation.worker.failure import GONE, Failed
from rltui.evaluation.worker.layout import layout_of
from rltui.export import place
from rltui.model import Error, WriteError
from rltui.storage import is_url, join, name_of, parent_of, storage_for
from rltui.userdata import evaluations
from rltui.userdata.evaluations import Identity
from rltui.userdata.records import Conditions, Episode

_CHANGED = "The checkpoint changed while it was played.", "Evaluate it again once it is saved."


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


class Player:
    """`play` runs on pool threads. Other threads read the attributes, so they are replaced, not mutated."""

    def __init__(self, candidate: Candidate, context: EvaluationContext) -> None:
        self.candidate = candidate
        self.episodes: dict[int, Episode] = {}
        self.ended: frozenset[int] = frozenset()
        """The seeds in `episodes`, and those that have ended in an unfinished batch."""
        self.reused: frozenset[int] = frozenset()  # The seeds whose episodes came from the stored results.
        self.route = ""
        self.failure: PlayFailure | None = None
        self.warning: str | None = None
        self.skipped_calls: Sequence[str] = ()
        self.import_endings: Sequence[str] = ()
        self.busy = 0
        self._context = context
        self._conditions = context.conditions
        self._algorithm = candidate.algorithm
        self._identity: Identity | None = None
        self._files: dict[str, str] = {}
        self._download: str | None = None
        self._downloads = ExitStack()
        self._lock = threading.RLock()

    def play(self, seeds: Sequence[int]) -> None:
        """Get the episodes of these seeds, or set `failure`."""
        with self._lock:
            self.busy += 1
        try:
            self._open()
            if self.failure is None and (missing := [seed for seed in seeds if seed not in self.episodes]):
                self._collect(self.events(missing))
        except Error as error:
            self.failure = self.failure or self._as_failure(error)
        finally:
            with self._lock:
                self.busy -= 1

    def events(self, seeds: Sequence[int], **overrides: Any) -> Generator[Event, None, None]:
        """Send a request for these seeds to a worker, and yield its events."""
        settings, setup = self._context.settings, self._context.setup
        request = {
            "content": self._identify().content,
            "path": self._local_path(),
            "algorithm": self._algorithm,
            "seeds": list(seeds),
            **{name: getattr(settings, name) for name in ("explore", "max_steps", "env", "ignore_version")},
            "env_config": {**(settings.env_config or {})},
            "imports": setup.imports,
            "protected": self._context.protected,
            "command": settings.command_words,
            "watch": False,
            **overrides,
        }
        with self._context.pool.lease(setup) as worker:
            yield from worker.ask(request, settings.timeout, self._context.cancelled)

    def close(self) -> None:
        self._downloads.close()

    def _check_unchanged(self) -> None:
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
                self._check_unchanged()
                return
            identity = self._identify()
            if self._context.settings.command is not None:
                self._conditions = evaluations.bound_to(self.candidate.path, self._conditions)
            if not self._context.settings.cache:
                return
            if stored := evaluations.stored_episodes(identity, self._conditions):
                self.reused = frozenset(stored)
                self._store(stored)  # marks these settings as the last used

    def _collect(self, events: Generator[Event, None, None]) -> None:
        # The episodes that end first are a biased sample, so only whole batches count.
        batch: dict[int, Episode] = {}
        with closing(events):
            for event in events:
                if event["event"] == "loaded":
                    self.route = event["route"]
                elif event["event"] == "guarded":
                    self.skipped_calls, self.import_endings = event["skipped"], event["endings"]
                elif event["event"] == "episode":
                    batch[event["seed"]] = Episode(*itemgetter("score", "steps", "by_policy", "cut")(event))
                    with self._lock:
                        self.ended |= {event["seed"]}
                    if not event.get("more"):
                        self._check_unchanged()
                        self._store(batch)
                        batch = {}

    def _store(self, batch: dict[int, Episode]) -> None:
        with self._lock:
            self.episodes = {**self.episodes, **batch}
            self.ended |= batch.keys()
        path, replayed = self.candidate.path, not self._context.settings.cache
        try:
            evaluations.add_episodes(path, self._identify(), self._conditions, batch, interval, replayed)
        except WriteError as error:
            self.warning = f"The results are not kept. {error}"

    def _as_failure(self, error: Error) -> PlayFailure:
        """Return the failure to report. If the checkpoint changed meanwhile, that is the likelier cause."""
        try:
            self._check_unchanged()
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
        self._algorithm = self._algorithm or recorded_algorithm(self.candidate.path)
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
