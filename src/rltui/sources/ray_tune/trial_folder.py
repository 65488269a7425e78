"""Keep what is known of one trial's folder current, together with its copy in staging."""

import re
from collections.abc import Callable
from contextlib import suppress

from rltui.formats.flatten import Flattener
from rltui.formats.json_text import parse_object
from rltui.formats.text import read_tail
from rltui.model import NO_ROWS, Config, History, Problem, ReadError
from rltui.model.metrics import TIMESTAMP
from rltui.sources.base import Detail, Progress, no_progress
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.cached_file import CachedFile
from rltui.sources.ray_tune.checkpoints.linking import Linker, NeedsHistory, has_checkpoint_dir_names
from rltui.sources.ray_tune.checkpoints.record import CheckpointRecord
from rltui.sources.ray_tune.checkpoints.tracker import CheckpointTracker
from rltui.sources.ray_tune.rows.base import Feed
from rltui.sources.ray_tune.rows.results import ResultFeed
from rltui.sources.ray_tune.rows.train import TrainFeed
from rltui.sources.ray_tune.train.checkpoints import TrainTracker, has_checkpoint_paths
from rltui.sources.ray_tune.train.location import Place, RunFinder
from rltui.sources.ray_tune.train.ownership import TuneTrial
from rltui.storage import Entry, Storage, join, name_of, storage_for

_ERROR_BYTES = 1 << 20
_SMALL_BYTES = 1 << 15
_FAILURE_DATE = re.compile(r"Failure # \d+ \(occurred at ([\d_-]+)\)")


class _ErrorFile(CachedFile[str]):
    """The end of an `error.txt`, which grows with every failure."""

    def __init__(self, path: str) -> None:
        super().__init__(path, bytes.decode)

    def _content(self, size: int) -> bytes:
        return read_tail(self.storage, self.path, size, _ERROR_BYTES).replace("\r\n", "\n").encode()


class TrialFolder:
    def __init__(
        self, storage: Storage, path: str, flattener: Flattener, detail: Detail, *, follow: bool
    ) -> None:
        self.storage = storage
        self.path = path
        self.name = name_of(path)
        self.detail = detail  # What is kept current beyond the last row.
        self.listed = False  # False until the first refresh.
        self.entries: list[Entry] = []
        self.checkpoint_names: list[str] = []
        """The subfolders that may be checkpoints, in the order of their numbers."""
        self._tracker = CheckpointTracker(storage, path)
        self._train: TrainTracker | None = None
        self.checkpoints: CheckpointTracker | TrainTracker = self._tracker
        self.is_experiment = False  # Whether it holds an experiment's own files.
        self.feed: Feed | None = None
        self.error: str | None = None
        self._flattener = flattener
        self._follow = follow
        self._refreshed = False
        self._files: set[str] = set()
        self._holds_trial_files = False
        self._error_file: _ErrorFile | None = None
        self._params_file: CachedFile[Config] | None = None
        self._params: Config = {}
        self._listing_problem: Problem | None = None
        self._problems: list[Problem] = []

    @property
    def history(self) -> History:
        return self.feed.history if self.feed else NO_ROWS

    @property
    def config(self) -> Config:
        return (self.feed.config if self.feed else None) or self._params

    @property
    def problems(self) -> tuple[Problem, ...]:
        files = self._error_file, self._params_file
        of_files = [file.problem for file in files if file and file.problem] if any(files) else ()
        of_rows = self.feed.problems if self.feed else ()
        return (*self._problems, *of_files, *of_rows, *self.checkpoints.problems)

    @property
    def failed_last(self) -> bool:
        """Whether no row came after a failure. `error.txt` stays after a successful retry."""
        last = self.history.last
        if self.error is None or self._error_file is None or last is None:
            return self.error is not None
        dates, row_date = _FAILURE_DATE.findall(self.error), last.text("date")
        if dates and row_date:
            # A retry needs a new process, so a row from the same second came before the failure.
            return bool(row_date <= dates[-1])
        return (last.finite(TIMESTAMP) or 0) <= self._error_file.modified

    @property
    def is_trial(self) -> bool:
        return self._holds_trial_files or self.feed is not None

    @property
    def contents(self) -> object:
        """A value that compares equal for as long as nothing that was read has changed."""
        files = self.entries, self.error, self.config, self.problems
        return self.feed, self.history, files, self.checkpoints.links

    def read_last_row_if_done(self) -> bool:
        """Read the last row without listing the folder, and return whether it ends the trial."""
        feed = ResultFeed(self.storage, join(self.path, layout.RESULTS), self._flattener, follow=self._follow)
        with suppress(ReadError):  # `refresh` reports it
            feed.update(whole=False)
        if (last := feed.history.last) is not None:
            self.feed = feed
        return last is not None and bool(last.get("done"))

    def relist(self) -> bool:
        """List the folder, and return whether that changed anything. Call it before `refresh`."""
        before = self.listed, self.entries, self._listing_problem
        self.listed, self._listing_problem = True, None
        try:
            self._list()
        except ReadError as error:
            self._listing_problem = Problem(self.path, error.cause, error.advice)
        return before != (self.listed, self.entries, self._listing_problem)

    def refresh(self, staged: str | None, *, live: bool, whole_if_small: bool = False) -> bool:
        """Read what has changed, and return whether anything did. `staged` is the folder in staging.

        `whole_if_small` reads all rows of a small file now, to spare reading its last row on its own.
        """
        before, self._refreshed = self.contents if self._refreshed else None, True
        self._problems = [self._listing_problem] if self._listing_problem else []
        try:
            self._choose_feed(staged, live)
        except ReadError as error:
            self._note(error)
        if whole_if_small and self.feed and 0 < self.feed.size <= _SMALL_BYTES:
            self.detail |= Detail.HISTORY
        self._read_error(staged)
        self._read_rows(no_progress)
        return before is None or before != self.contents

    def load(self, detail: Detail, progress: Progress = no_progress) -> None:
        """Keep this detail current from now on."""
        if Detail.CHECKPOINTS in detail and has_checkpoint_dir_names(self.history):
            detail |= Detail.HISTORY
        self.detail |= detail
        if Detail.HISTORY in detail and not self.history.complete:
            self._read_rows(progress)

    def prefetch(self, detail: Detail) -> None:
        """Make the slow requests of a remote load, so that several trials can do so in parallel."""
        self.load(detail)
        if Detail.CHECKPOINTS in detail and self.checkpoints.links is None:
            for name in self.checkpoint_names:
                self.storage.try_entries(join(self.path, name))  # remote storage caches listings

    def link_checkpoints(
        self,
        record: CheckpointRecord,
        *,
        finished: bool,
        frequency: int,
        settle_seconds: float,
        progress: Progress,
    ) -> bool:
        """Update `checkpoints`, reading all rows only if they are needed. Return whether it was due."""

        if isinstance(self.feed, TrainFeed):
            return False

        def update() -> bool:
            naming = self.feed.naming if self.feed else {}
            names = self.checkpoint_names
            linker = Linker(names, self.history, naming, record, self.config, finished, frequency)
            return self._tracker.update(linker, settle_seconds)

        try:
            return update()
        except NeedsHistory:
            self.load(Detail.HISTORY, progress)
            return not self.history.complete or update()

    def link_train_runs(
        self, trial_id: str, finder: RunFinder, origin: Callable[[], str | None], *, finished: bool
    ) -> bool:
        """Update `checkpoints` if Ray Train saved them, and return whether they changed.

        This does not wait until checkpoints are asked for, since it also decides which trials there are.
        """
        alone, before = isinstance(self.feed, TrainFeed), self.checkpoints
        may_be_in_tune = self.listed and not self.checkpoint_names
        if not (
            alone
            or (may_be_in_tune and (has_checkpoint_paths(self.history) or finder.may_have_run(trial_id)))
        ):
            self.checkpoints = self._tracker
            return before is not self._tracker
        contents = self.contents
        train = self._train = self._train or TrainTracker(self._flattener)
        if alone:
            train.update_alone(self.path, self.history)
        else:
            self.load(Detail.HISTORY)
            trial = TuneTrial(trial_id, self.path, self.history, finished)
            train.update_in_tune(trial, finder, Place(self.path, origin()))
        self.checkpoints = train if any(train.links) or train.problems else self._tracker
        return contents != self.contents

    def _note(self, error: ReadError) -> None:
        if (problem := Problem(self.path, error.cause, error.advice)) not in self._problems:
            self._problems.append(problem)

    def _list(self) -> None:
        entries = self.storage.entries(self.path)
        if entries != self.entries:
            self.entries = entries
            self._files = {name for name, is_folder in entries if not is_folder}
            self._holds_trial_files = layout.is_trial(entries)
            self.is_experiment = layout.is_experiment(entries)
            self.checkpoint_names = self._find_checkpoints()

    def _find_checkpoints(self) -> list[str]:
        if self.is_experiment and not self._holds_trial_files:
            return []
        names = [n for n, is_folder in self.entries if is_folder and not layout.is_scratch_checkpoint(n)]
        if not self._holds_trial_files or not all(name.startswith("checkpoint") for name in names):
            names = [name for name in names if name.startswith("checkpoint") or self._is_checkpoint(name)]
            self._holds_trial_files |= any(map(self._is_checkpoint, names))
        if not all(map(layout.is_checkpoint_name, names)):
            names = self._without_aliases(names)
        return names if len(set(map(len, names))) < 2 else sorted(names, key=layout.natural_order)

    def _without_aliases(self, names: list[str]) -> list[str]:
        """Drop links such as `best` that point to another checkpoint in this folder."""
        here = self.storage.identity(self.path)
        own = {join(here, name) for name in names}
        real = {name: self.storage.identity(join(self.path, name)) for name in names}
        return [name for name in names if real[name] == join(here, name) or real[name] not in own]

    def _is_checkpoint(self, name: str) -> bool:
        """Judge a folder by its contents, since an `algo.train()` loop can give it any name."""
        return layout.is_checkpoint(name, self.storage.try_entries(join(self.path, name)))

    def _choose_feed(self, staged: str | None, live: bool) -> None:
        """Read rows from the best file that the trial has."""
        path = join(self.path, layout.RESULTS)
        feed = self.feed if isinstance(self.feed, ResultFeed) else None
        if staged is None and feed and feed.path == path and layout.RESULTS in self._files:
            return
        stat = self.storage.stat(path) if layout.RESULTS in self._files else None
        if staged is not None:
            staged_path = join(staged, layout.RESULTS)
            copy = storage_for(staged).stat(staged_path)
            lead = copy.size - (stat.size if stat else -1) if copy else -1
            if lead > 0 or (lead == 0 and live):
                path, stat = staged_path, copy
        if stat is None:
            if self._files:
                self._choose_other_feed()
            elif not self._problems:
                self.feed = None  # the folder was emptied
        elif feed is not None:
            if feed.path != path:
                feed.switch_to(storage_for(path), path)
        elif stat.size or not self._has_csv_rows():
            self.feed = ResultFeed(storage_for(path), path, self._flattener, follow=self._follow)
            self.feed.size = stat.size
        else:
            self._choose_other_feed()

    def _has_csv_rows(self) -> bool:
        stat = self.storage.stat(join(self.path, layout.PROGRESS)) if layout.PROGRESS in self._files else None
        return stat is not None and stat.size > 0

    def _choose_other_feed(self) -> None:
        from rltui.sources.ray_tune.rows.events import EventFeed  # most experiments need none of these
        from rltui.sources.ray_tune.rows.progress import ProgressFeed

        if layout.PROGRESS in self._files:
            if not isinstance(self.feed, ProgressFeed):
                self.feed = ProgressFeed(self.storage, join(self.path, layout.PROGRESS), follow=self._follow)
        elif layout.TRAIN_SNAPSHOT in self._files:
            if not isinstance(self.feed, TrainFeed):
                self.feed = TrainFeed(self.storage, self.path, self._flattener)
        elif events := [name for name in self._files if name.startswith(layout.EVENTS_PREFIX)]:
            if not isinstance(self.feed, EventFeed):
                self.feed = EventFeed(self.storage, self.path)
            self.feed.include(events)

    def _read_rows(self, progress: Progress) -> None:
        feed = self.feed
        if feed is not None:
            if not isinstance(feed, ResultFeed):
                feed.config = self._read_params()  # only result.json holds the config itself
            try:
                feed.update(whole=Detail.HISTORY in self.detail, progress=progress)
            except ReadError as error:
                self._note(error)
        if feed is None or not feed.config:
            self._read_params()

    def _read_error(self, staged: str | None) -> None:
        paths = [join(staged, layout.ERRORS)] if staged else []
        paths += [join(self.path, layout.ERRORS)] if layout.ERRORS in self._files else []
        known, self._error_file, self.error = self._error_file, None, None
        for path in paths:
            self._error_file = file = known if known and known.path == path else _ErrorFile(path)
            if text := file.read():
                self.error = text
                return

    def _read_params(self) -> Config:
        if layout.PARAMS in self._files and self._params_file is None:
            self._params_file = CachedFile(join(self.path, layout.PARAMS), lambda c: parse_object(c or b"{}"))
        if self._params_file is not None:
            self._params = self._params_file.read() or {}
        return self._params
