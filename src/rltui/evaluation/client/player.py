"""One candidate's episodes: those in the store, and those that a worker must play."""

import os
import tempfile
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, cast

from rltui.evaluation.client.pool import Pool
from rltui.evaluation.client.process import Event
from rltui.evaluation.failure import Cancelled, Failure, FailureKind
from rltui.evaluation.race import statistics
from rltui.evaluation.race.candidates import Candidate, recorded_algorithm
from rltui.evaluation.settings import Settings, Setup
from rltui.evaluation.worker.failure import GONE, Failed
from rltui.evaluation.worker.layout import layout_of
from rltui.export import place
from rltui.model.errors import Error, WriteError
from rltui.storage import is_url, join, name_of, parent_of, storage_for
from rltui.userdata import evaluations
from rltui.userdata.evaluations import Identity
from rltui.userdata.records import Conditions, Episode

_CHANGED = "The checkpoint changed while it was played.", "Evaluate it again once it is saved."


@dataclass(frozen=True)
class Venue:
    """What the players of one evaluation share."""

    settings: Settings
    setup: Setup
    conditions: Conditions
    pool: Pool
    cancelled: Callable[[], bool]
    protected: Sequence[str]
    """The folders that importing the user's code must not change."""


class Player:
    """`play` runs on the pool's threads. Others read the attributes, which are replaced and never changed."""

    def __init__(self, candidate: Candidate, venue: Venue) -> None:
        self.candidate = candidate
        self.episodes: dict[int, Episode] = {}
        self.ended: frozenset[int] = frozenset()
        """The seeds of `episodes`, and of those that wait for the rest of their batch."""
        self.reused: frozenset[int] = frozenset()
        """The seeds that came from the store."""
        self.route = ""
        self.failure: Failure | None = None
        self.warning: str | None = None
        self.skipped_calls: Sequence[str] = ()
        self.import_endings: Sequence[str] = ()
        self.busy = 0
        self._venue = venue
        self._conditions = venue.conditions
        self._algorithm = candidate.algorithm
        self._identity: Identity | None = None
        self._files: dict[str, str] = {}
        self._download: str | None = None
        self._downloads = ExitStack()
        self._lock = threading.RLock()

    def play(self, seeds: Sequence[int]) -> None:
        """Afterwards it has these episodes, or a failure."""
        with self._lock:
            self.busy += 1
        try:
            self._open()
            if self.failure is None and (missing := [seed for seed in seeds if seed not in self.episodes]):
                self._collect(self.events(missing))
        except Error as error:
            self.failure = self.failure or self._explained(error)
        finally:
            with self._lock:
                self.busy -= 1

    def events(self, seeds: Sequence[int], **overrides: Any) -> Generator[Event, None, None]:
        settings, setup = self._venue.settings, self._venue.setup
        request = {
            "content": self._identify().content,
            "path": self._local_path(),
            "algorithm": self._algorithm,
            "seeds": list(seeds),
            "explore": settings.explore,
            "max_steps": settings.max_steps,
            "env": settings.env,
            "env_config": {**(settings.env_config or {})},
            "imports": setup.imports,
            "protected": self._venue.protected,
            "command": settings.command_words,
            "ignore_version": settings.ignore_version,
            "watch": False,
            **overrides,
        }
        with self._venue.pool.lease(setup, for_command=settings.command is not None) as worker:
            yield from worker.ask(request, settings.timeout, self._venue.cancelled)

    def close(self) -> None:
        self._downloads.close()

    def _check_unchanged(self) -> None:
        """A score must belong to the files that are there now."""
        if self._identity is None:
            return
        files = evaluations.files_of(self.candidate.path) or {}
        # A command may leave its own logs in the folder.
        with_command = self._venue.settings.command is not None
        if files == self._files or (with_command and self._files.items() <= files.items()):
            return
        now = evaluations.identify(self.candidate.path)
        if now is None or now.content != self._identity.content:
            raise Failure("checkpoint", *(_CHANGED if now else GONE))

    def _identify(self) -> Identity:
        with self._lock:
            if self._identity is None:
                self._files = evaluations.files_of(self.candidate.path) or {}
                self._identity = evaluations.identify(self.candidate.path)
            if self._identity is None:
                raise Failure("checkpoint", *GONE)
            return self._identity

    def _open(self) -> None:
        if self._venue.cancelled():
            raise Cancelled
        with self._lock:
            if self._identity is not None:
                self._check_unchanged()
                return
            identity = self._identify()
            if self._venue.settings.command is not None:
                self._conditions = evaluations.bound_to(self.candidate.path, self._conditions)
            if not self._venue.settings.cache:
                return
            if stored := evaluations.stored_episodes(identity, self._conditions):
                self.reused = frozenset(stored)
                self._keep(stored)  # makes these settings the latest used

    def _collect(self, events: Generator[Event, None, None]) -> None:
        # Those that end first are no fair sample, so a batch counts whole or not at all.
        batch: dict[int, Episode] = {}
        with closing(events):
            for event in events:
                if event["event"] == "loaded":
                    self.route = event["route"]
                elif event["event"] == "guarded":
                    self.skipped_calls, self.import_endings = event["skipped"], event["endings"]
                elif event["event"] == "episode":
                    batch[event["seed"]] = Episode(
                        event["score"], event["steps"], event["by_policy"], event["cut"]
                    )
                    with self._lock:
                        self.ended |= {event["seed"]}
                    if not event.get("more"):
                        self._check_unchanged()
                        self._keep(batch)
                        batch = {}

    def _keep(self, batch: dict[int, Episode]) -> None:
        with self._lock:
            self.episodes = {**self.episodes, **batch}
            self.ended |= batch.keys()
        path, replayed = self.candidate.path, not self._venue.settings.cache
        try:
            evaluations.add_episodes(
                path, self._identify(), self._conditions, batch, statistics.interval, replayed=replayed
            )
        except WriteError as error:
            self.warning = f"The results are not kept. {error}"

    def _explained(self, error: Error) -> Failure:
        """Whatever went wrong, a checkpoint that vanished or changed meanwhile is the likelier cause."""
        try:
            self._check_unchanged()
        except Error as change:
            error = change
        return error if isinstance(error, Failure) else Failure("checkpoint", error.cause, error.advice)

    def _local_path(self) -> str:
        path = self._downloaded() if is_url(self.candidate.path) else self.candidate.path
        if self._venue.settings.command is not None:
            return path
        try:
            # Found here too, so that a folder that is not RLlib's fails without starting anything.
            layout = layout_of(os.path.realpath(path))
        except Failed as failure:
            raise Failure(cast(FailureKind, failure.kind), failure.cause, failure.advice) from None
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
