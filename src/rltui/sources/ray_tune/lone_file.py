"""Read a `result.json` or `progress.csv` that has another name, as one trial."""

from dataclasses import replace
from functools import partial

from rltui.formats.flatten import Flattener
from rltui.model import Experiment, Problem, ReadError, Snapshot, Status, Trial
from rltui.model.metrics import TIMESTAMP
from rltui.sources.base import Options, Progress, Source, no_progress
from rltui.sources.ray_tune.rows.base import Feed
from rltui.sources.ray_tune.rows.progress import ProgressFeed
from rltui.sources.ray_tune.rows.results import ResultFeed
from rltui.storage import name_of, storage_for

_NOTE = "A lone file shows no checkpoints or errors; open the trial's folder for those."


class LoneFileSource(Source):
    def __init__(self, path: str, options: Options, *, is_csv: bool) -> None:
        super().__init__(path, options)
        kind = ProgressFeed if is_csv else partial(ResultFeed, flattener=Flattener())
        self._feed: Feed = kind(storage_for(path), path, follow=options.follow)
        notes = tuple(filter(None, (_NOTE, self._feed.limitation)))
        self._experiment = Experiment(name_of(path), path, notes=notes)
        self._snapshot = Snapshot((self._experiment,))

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        before = self._feed.history
        try:
            self._feed.update(whole=True, progress=progress)
            problems = self._feed.problems
        except ReadError as error:
            problems = (Problem(self.path, error.cause, error.advice),)
        if self._feed.history is not before or problems != self._snapshot.problems:
            self._snapshot = Snapshot((self._experiment,), self._trials(), problems)

    def _trials(self) -> tuple[Trial, ...]:
        feed = self._feed
        if (last := feed.history.last) is None:
            return ()
        status = Status.TERMINATED if last.get("done") else Status.UNKNOWN
        name = last.text("trial_id") or name_of(self.path)
        trial = Trial(name, self._experiment, self.path, status, feed.history, feed.config, checkpoints=())
        configs = tuple(feed.configs) if len(feed.configs) > 1 else ()
        return (replace(trial, configs=configs, updated=last.finite(TIMESTAMP) or feed.modified),)
