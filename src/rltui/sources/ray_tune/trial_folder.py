"""One trial's folder, with its twin in staging, kept current."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from rltui.formats.encoding import as_utf8, decoded
from rltui.formats.flatten import Flattener
from rltui.formats.json_text import parse_object
from rltui.model.config import Config
from rltui.model.errors import ReadError
from rltui.model.experiment import Problem
from rltui.model.history import NO_ROWS, History
from rltui.sources.base import Detail
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.checkpoints.shelf import Shelf
from rltui.sources.ray_tune.rows.base import Feed
from rltui.sources.ray_tune.rows.results import ResultFeed
from rltui.storage import Entry, Stat, Storage, join, name_of, storage_for

_ERROR_BYTES = 1 << 20
# A folder's time is coarse, so a listing this close to it may have missed a change.
_LISTING_DOUBT = 2.0


class TrialFolder:
    def __init__(self, storage: Storage, path: str, flattener: Flattener, *, follow: bool) -> None:
        self.storage = storage
        self.path = path
        self.name = name_of(path)
        self.detail = Detail.NONE
        """What is kept current beyond the last row."""
        self.entries: list[Entry] = []
        self.checkpoint_names: list[str] = []
        """The subfolders that may be checkpoints, in the order of their numbers."""
        self.feed: Feed | None = None
        self.error: str | None = None
        self.error_modified = 0.0
        self.modified = 0.0
        self.holds_trial_files = False
        self.shelf: Shelf | None = None
        self._flattener = flattener
        self._follow = follow
        self._files: set[str] = set()
        self._listed: tuple[object, float] = (None, 0.0)
        self._error_version: object = None
        self._params: Config = {}
        self._params_version: object = None
        self._problems: dict[str, Problem] = {}

    @property
    def history(self) -> History:
        return self.feed.history if self.feed else NO_ROWS

    @property
    def config(self) -> Config:
        return (self.feed.config if self.feed else None) or self._params

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (
            *self._problems.values(),
            *(self.feed.problems if self.feed else ()),
            *(self.shelf.problems if self.shelf else ()),
        )

    @property
    def has_files(self) -> bool:
        return bool(self.entries) or self.feed is not None

    @property
    def is_trial(self) -> bool:
        return self.holds_trial_files or self.feed is not None

    @property
    def _was_restored(self) -> bool:
        """It may then have saved over a folder, even if its iteration never went back."""
        last = self.history.last
        counts_anew = last is not None and last.get("iterations_since_restore") not in (None, last.iteration)
        return counts_anew or bool(self.history.restarts) or self.error is not None

    def links_without_record(self, state_written: float) -> bool:
        """Whether its checkpoints link as they would with the record in the state of that time."""
        if self.shelf is None:
            return not self.checkpoint_names
        # Ray uploads a checkpoint at once, and a state that is older cannot record it.
        linked = [c for c in self.shelf.checkpoints if c.row is not None or c.saved <= state_written]
        if self._was_restored or self.shelf.lost or any(one.row is None for one in linked):
            return False
        evidence = [one.evidence for one in linked]
        # It takes two recorded checkpoints to show that their metadata counts iterations as Tune does.
        trusted = {"row", "record", "metadata"} if evidence.count("record") > 1 else {"row", "record"}
        return trusted.issuperset(evidence)

    def glance(self) -> bool:
        """Read the last row alone, leaving the folder unlisted. False unless that shows the trial is over."""
        feed = ResultFeed(self.storage, join(self.path, layout.RESULTS), self._flattener, follow=self._follow)
        try:
            list(feed.update(whole=False))
        except ReadError:
            return False
        if (last := feed.history.last) is not None:
            self.feed = feed
        return last is not None and bool(last.get("done"))

    def refresh(self, staged: str | None, *, live: bool) -> Iterator[None]:
        """`staged` is this trial's folder in staging, if the run has one."""
        self._problems.pop("folder", None)
        self._problems.pop("rows", None)
        try:
            self._list()
            self._read_error(staged)
        except ReadError as error:
            self._problems["folder"] = Problem(self.path, error.cause, error.advice)
        try:
            self._choose_feed(staged, live)
            yield from self._read_rows()
        except ReadError as error:
            self._problems["rows"] = Problem(self.path, error.cause, error.advice)
        if not self.config or (self._params and self.config is self._params):
            self._read_params()

    def load(self, detail: Detail) -> Iterator[None]:
        """Keep this current from now on."""
        missing = detail & ~self.detail
        self.detail |= detail
        if Detail.HISTORY in detail and (missing or not self.history.complete):
            yield from self._read_rows()

    def _read_rows(self) -> Iterator[None]:
        if self.feed is not None:
            if not isinstance(self.feed, ResultFeed) and not self.feed.config:
                self._read_params()
                self.feed.config = self._params
            try:
                yield from self.feed.update(whole=Detail.HISTORY in self.detail)
            except ReadError as error:
                self._problems["rows"] = Problem(self.path, error.cause, error.advice)

    def _list(self) -> None:
        if not self.storage.remote:
            stat = self.storage.stat(self.path)
            version, listed_at = self._listed
            if stat is not None and stat.version == version and listed_at - stat.modified > _LISTING_DOUBT:
                return
            self.modified = stat.modified if stat else 0.0
            self._listed = (None, 0.0)
            entries = self.storage.entries(self.path)
            self._listed = (stat.version if stat else None, time.time())
        else:
            entries = self.storage.entries(self.path)
        if entries != self.entries:
            self.entries = entries
            self._files = {name for name, is_folder in entries if not is_folder}
            folders = [name for name, is_folder in entries if is_folder]
            names = [name for name in folders if not layout.is_scratch_checkpoint(name)]
            self.holds_trial_files = layout.is_trial(entries)
            if layout.is_experiment(entries) and not self.holds_trial_files:
                names = []
            elif not self.holds_trial_files or not all(name.startswith("checkpoint") for name in names):
                names = [name for name in names if name.startswith("checkpoint") or self._is_checkpoint(name)]
                self.holds_trial_files |= any(map(self._is_checkpoint, names))
            if not all(map(layout.is_checkpoint_name, names)):
                names = self._without_aliases(names)
            self.checkpoint_names = names if len(set(map(len, names))) < 2 else sorted(names, key=_natural)

    def _without_aliases(self, names: list[str]) -> list[str]:
        """A link such as `best` is another name for a checkpoint here, and no checkpoint of its own."""
        here = self.storage.identity(self.path)
        own = {join(here, name) for name in names}
        return [
            name
            for name in names
            if (real := self.storage.identity(join(self.path, name))) == join(here, name) or real not in own
        ]

    def _is_checkpoint(self, name: str) -> bool:
        """An `algo.train()` loop names its checkpoints as it likes."""
        try:
            return layout.is_checkpoint(name, self.storage.entries(join(self.path, name)))
        except ReadError:
            return False

    def _choose_feed(self, staged: str | None, live: bool) -> None:
        storage, path, stat = self._results(staged, live)
        # An empty result.json beside other rows has been emptied by accident, or is being rewritten.
        has_rows = stat is not None and (stat.size > 0 or isinstance(self.feed, ResultFeed))
        if has_rows or (stat is not None and not self._other_rows()):
            if not isinstance(self.feed, ResultFeed):
                self.feed = ResultFeed(storage, path, self._flattener, follow=self._follow)
            elif self.feed.path != path:
                self.feed.switch_to(storage, path)
        elif not isinstance(self.feed, ResultFeed):
            self._choose_poorer_feed()

    def _results(self, staged: str | None, live: bool) -> tuple[Storage, str, Stat | None]:
        path = join(self.path, layout.RESULTS)
        if staged is None and isinstance(self.feed, ResultFeed) and self.feed.path == path:
            return self.storage, path, _ANY_FILE
        stat = self.storage.stat(path) if layout.RESULTS in self._files else None
        if staged is not None:
            twin_path = join(staged, layout.RESULTS)
            twin = storage_for(staged).stat(twin_path)
            lead = twin.size - (stat.size if stat else -1) if twin else -1
            if lead > 0 or (lead == 0 and live):
                return storage_for(staged), twin_path, twin
        return self.storage, path, stat

    def _other_rows(self) -> bool:
        stat = self.storage.stat(join(self.path, layout.PROGRESS)) if layout.PROGRESS in self._files else None
        return stat is not None and stat.size > 0

    def _choose_poorer_feed(self) -> None:
        # These are imported on use, since most experiments need none of them.
        if layout.PROGRESS in self._files:
            from rltui.sources.ray_tune.rows.progress import ProgressFeed

            if not isinstance(self.feed, ProgressFeed):
                self.feed = ProgressFeed(self.storage, join(self.path, layout.PROGRESS), follow=self._follow)
        elif layout.TRAIN_SNAPSHOT in self._files:
            from rltui.sources.ray_tune.rows.train import TrainFeed

            if not isinstance(self.feed, TrainFeed):
                self.feed = TrainFeed(self.storage, join(self.path, layout.TRAIN_SNAPSHOT), self._flattener)
        elif events := [name for name in self._files if name.startswith(layout.EVENTS_PREFIX)]:
            from rltui.sources.ray_tune.rows.events import EventFeed

            if not isinstance(self.feed, EventFeed):
                self.feed = EventFeed(self.storage, self.path)
            self.feed.include(events)

    def _read_error(self, staged: str | None) -> None:
        folders = [*([staged] if staged else []), *([self.path] if layout.ERRORS in self._files else [])]
        for path in (join(folder, layout.ERRORS) for folder in folders):
            storage = storage_for(path)
            if (stat := storage.stat(path)) is not None and stat.size:
                if stat.version != self._error_version:
                    start = max(stat.size - _ERROR_BYTES, 0) // 4 * 4
                    self.error = decoded(as_utf8(storage.read(path, start))).replace("\r\n", "\n")
                    self._error_version, self.error_modified = stat.version, stat.modified
                return

    def _read_params(self) -> None:
        path = join(self.path, layout.PARAMS)
        try:
            stat = self.storage.stat(path) if layout.PARAMS in self._files else None
            if stat is not None and stat.size and stat.version != self._params_version:
                self._params_version = stat.version
                self._params = parse_object(self.storage.read(path))
                self._problems.pop("params", None)
        except ReadError as error:
            self._problems["params"] = Problem(path, error.cause, error.advice)
        except ValueError as error:
            self._problems["params"] = Problem(
                path, f"It was not read: {error}.", "Copy it again if you can."
            )


_ANY_FILE = Stat(1, 0.0, None, False)
"""Stands for the file that the feed already follows, and looks at itself."""


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
