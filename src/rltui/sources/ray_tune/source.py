"""Read one Ray experiment folder.

Every refresh runs the same stages, each a method of `RayTuneSource`:

1. `_list_folder` lists the experiment's folder.
2. `_read_state` reads the state files, and finds the staging folder from them.
3. `_read_trial_folders` lists each trial's folder, and reads its last row, or all rows once they are loaded.
4. `_match_trials` pairs the folders with the state's entries, and reads the setup and PBT's logs.
5. `_check_liveness` decides whether the driver is still running.
6. `_link_checkpoints` links each checkpoint to its row, once checkpoints are loaded, and finds Ray Train's.

`load` asks the stages for more detail from then on, and `snapshot` assembles what they have read.
File sizes decide only when something is read (see `Limits`), never what the answer is.
"""

import logging
import time
from collections.abc import Collection
from functools import partial

from rltui.formats.flatten import Flattener
from rltui.model import Experiment, Exploit, Problem, ReadError, Snapshot, Status
from rltui.sources.base import Detail, Options, Progress, Source, no_progress, part_of
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.assembly import Assembler, notes_on
from rltui.sources.ray_tune.checkpoints.linking import has_checkpoint_dir_names
from rltui.sources.ray_tune.checkpoints.record import NO_RECORD, CheckpointRecord
from rltui.sources.ray_tune.matching import TrialFiles, match_trials
from rltui.sources.ray_tune.pbt import ExploitReader
from rltui.sources.ray_tune.session.liveness import Liveness
from rltui.sources.ray_tune.session.staging import Staging, find_staging
from rltui.sources.ray_tune.state.files import REWRITE_SECONDS, StateFiles
from rltui.sources.ray_tune.train.location import RunFinder
from rltui.sources.ray_tune.trial_folder import TrialFolder
from rltui.sources.ray_tune.tuner import SetupReader
from rltui.storage import Entry, join, name_of, storage_for

_TRIALS_AT_ONCE = 64
_WITHOUT_MORE_ROWS = (Status.TERMINATED, Status.UNKNOWN)
_log = logging.getLogger(__name__)


class RayTuneSource(Source):
    """`only` names one trial folder, or one state file whose trials are wanted."""

    def __init__(self, path: str, options: Options, only: str | None = None) -> None:
        super().__init__(path, options)
        self._only = only
        self._only_state = only if only and layout.is_state_file(only) else None
        self._storage = storage_for(path)
        self._limits = options.limits.for_remote() if self._storage.remote else options.limits
        self._flattener = Flattener()
        self._detail = Detail.NONE  # What is kept current for every trial.
        self._entries: list[Entry] = []
        self._listing_problem: Problem | None = None
        self._states = StateFiles(self._storage, path, self._limits.state_bytes)
        self._staging: Staging | None = None
        self._folders: dict[str, TrialFolder] = {}
        self._setup = SetupReader(path)
        self._pbt = ExploitReader(path)
        self._train_runs = RunFinder(path)
        self._exploits: dict[str, tuple[Exploit, ...]] = {}
        self._trials: list[TrialFiles] = []
        self._needs_rows = False  # Whether each trial's rows are about to be loaded.
        self._live = False
        self._driver: int | None = None
        self._assembler = Assembler(self._flattener)
        self._snapshot_is_stale = True

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        self._run_stages(thorough)
        self._retry_if_caught_in_rewrite()

    def load(
        self, detail: Detail, trial_ids: Collection[str] | None = None, progress: Progress = no_progress
    ) -> None:
        needs_state = bool(detail & ~Detail.HISTORY) and Detail.STATE not in self._detail
        if needs_state:
            self._states.scan(progress if detail == Detail.STATE else lambda _: progress(0.0))
            self._detail |= Detail.STATE
        if needs_state or not all(folder.listed for folder in self._folders.values()):
            self._run_stages(thorough=True)
        if not detail & ~Detail.STATE:
            return
        wanted = (trial for trial in self._trials if trial_ids is None or trial.id in trial_ids)
        chosen = [(trial, trial.folder) for trial in wanted if trial.folder]
        self._snapshot_is_stale = True
        if self._storage.remote:
            for _ in self._storage.each(lambda pair: pair[1].prefetch(detail), chosen):
                progress(0.0)  # lets the caller stop between downloads
        # Each step is taken for a group of trials, which keeps its code in the processor's caches.
        for first in range(0, len(chosen), _TRIALS_AT_ONCE):
            group = chosen[first : first + _TRIALS_AT_ONCE]
            for trial, _ in group if Detail.CHECKPOINTS in detail else ():
                self._record(trial)
                progress(first / len(chosen))
            for index, (_, folder) in enumerate(group, first):
                folder.load(detail, part_of(progress, index, len(chosen)))
            done = (first + len(group)) / len(chosen)
            for trial, _ in group:
                self._link_checkpoints(trial, partial(_stand_at, progress, done))
                progress(done)
        if trial_ids is None:
            self._detail |= detail
        if Detail.CHECKPOINTS in detail and any(folder.checkpoints.unsettled for _, folder in chosen):
            self._refresh_after(self._limits.settle_seconds)
        elif Detail.HISTORY in detail:
            self._retry_if_caught_in_rewrite()

    def snapshot(self) -> Snapshot:
        if self._snapshot_is_stale:
            self._snapshot_is_stale = False
            old, experiment = self._snapshot, self._experiment()
            if old.experiments == (experiment,):
                experiment = old.experiments[0]
            trials = self._assembler.trials(self._trials, experiment, self._exploits, self._staging)
            problems = self._problems()
            if (old.experiments, old.trials, old.problems) != ((experiment,), trials, problems):
                self._snapshot = Snapshot((experiment,), trials, problems)
        return self._snapshot

    def watched_folders(self) -> list[str]:
        running = [t.folder for t in self._trials if t.folder and t.status(self._live) == Status.RUNNING]
        staging = [self._staging.folder] if self._staging and self._live else []
        return [self.path, *staging, *(self._staged(folder) or folder.path for folder in running)]

    def unread_bytes(self) -> int:
        return sum(f.feed.size for f in self._folders.values() if f.feed and not f.history.complete)

    def other_folders(self) -> list[str]:
        own = self._folders.get("")
        taken = {"", *(own.checkpoint_names if own else ())}
        others = (folder for name, folder in self._folders.items() if name not in taken and folder.entries)
        return [f.path for f in others if not f.is_trial or f.is_experiment]

    def _run_stages(self, thorough: bool) -> None:
        relisted = self._list_folder()
        state_changed = self._read_state(relisted)
        thorough = thorough or relisted or state_changed
        skipped = set() if thorough else {t.folder for t in self._trials if not self._is_active(t)}
        if self._read_trial_folders(thorough, skipped) or thorough:
            self._match_trials(thorough)
        self._check_liveness()
        for trial in self._trials:
            if trial.folder not in skipped:
                self._link_checkpoints(trial)

    def _list_folder(self) -> bool:
        """List the experiment's folder, and return whether the listing changed."""
        before = self._entries, self._listing_problem
        try:
            self._entries, self._listing_problem = self._storage.entries(self.path), None
        except ReadError as error:
            self._listing_problem = Problem(self.path, error.cause, error.advice)
        return before != (self._entries, self._listing_problem)

    def _read_state(self, relisted: bool) -> bool:
        """Read the state files that have changed, and return whether there were any."""
        states = self._states
        if relisted and states.keep_only(self._files):
            _log.debug("A state file of %s was deleted, so the experiment is read afresh.", self.path)
            self._folders, self._staging = {}, None
        due = states.check()
        large = self.options.follow and states.size > self._limits.state_bytes
        if due and (relisted or not (large and self._state_can_wait())):
            states.read()
        if not large or self._only_state:
            self._detail |= Detail.STATE
        if Detail.STATE in self._detail:
            states.scan()
        changed = states.take_changed()
        if changed and states.newest and (relisted or self._staging is None):
            self._staging = find_staging(self.path, states.newest, self.options.staging)
        return changed

    def _state_can_wait(self) -> bool:
        """Return whether the state was read recently, and no trial has started or ended since."""
        if not self._states.scanned or self._states.seconds_since_read >= self._limits.state_seconds:
            return False
        return all(trial.status(self._live) == trial.recorded for trial in self._trials if trial.current)

    def _read_trial_folders(self, thorough: bool, skipped: Collection[TrialFolder | None]) -> bool:
        """Refresh the trial folders, and return whether anything changed."""
        before = self._folders
        if thorough or self._staging:
            self._folders = {n: before.get(n) or self._new_folder(n) for n in self._folder_names()}
        folders = [folder for folder in self._folders.values() if folder not in skipped]
        if not (before or Detail.STATE in self._detail or self._staging or self._storage.remote):
            # A large experiment's first table does not wait for the listings of its finished trials.
            folders = [folder for folder in folders if not folder.read_last_row_if_done()]
        changes = list(self._storage.each(TrialFolder.relist, folders))
        changes += self._storage.each(self._refresh_folder, folders)
        return any(changes) or self._folders.keys() != before.keys()

    def _refresh_folder(self, folder: TrialFolder) -> bool:
        # A function's checkpoints need all its rows, and the trials of an experiment run the same function.
        changed = folder.refresh(self._staged(folder), live=self._live, whole_if_small=self._needs_rows)
        if not self._needs_rows and has_checkpoint_dir_names(folder.history):
            self._needs_rows = Detail.CHECKPOINTS in self.options.detail
        return changed

    def _match_trials(self, thorough: bool) -> None:
        """Decide which trials there are."""
        if thorough:
            self._setup.read(self._files, self._states.newest)
            self._train_runs = RunFinder(self.path)
            self._exploits = self._pbt.read(self._entries)
        states = self._states.trials() if Detail.STATE in self._detail else {}
        own = (f for name, f in self._folders.items() if not (name and f.is_experiment))
        trials = match_trials(own, states, self._exploits)
        if self._only_state:
            trials = [trial for trial in trials if trial.id in self._states.listed_in(self._only_state)]
        elif self._only is not None:
            trials = [trial for trial in trials if trial.folder]
        self._trials, self._snapshot_is_stale = trials, True

    def _check_liveness(self) -> None:
        planned = (self._setup.value.planned_trials or 1) if self._only is None else 0
        live = self._liveness().is_live(self._trials, planned)
        if live != self._live:
            _log.debug("%s is %s.", self.path, "live" if live else "not live")
            self._live, self._driver, self._snapshot_is_stale = live, None, True
        if live and self._driver is None:
            self._driver = self._liveness().driver(self.path)
            self._snapshot_is_stale |= self._driver is not None

    def _link_checkpoints(self, trial: TrialFiles, progress: Progress = no_progress) -> None:
        folder, state = trial.folder, trial.state
        if folder is None:
            return
        if Detail.CHECKPOINTS in folder.detail:
            self._link_own_checkpoints(trial, folder, progress)
        self._snapshot_is_stale |= folder.link_train_runs(
            trial.id,
            self._train_runs,
            lambda: state.origin if state else None,
            finished=trial.recorded in _WITHOUT_MORE_ROWS,
        )

    def _link_own_checkpoints(self, trial: TrialFiles, folder: TrialFolder, progress: Progress) -> None:
        ended = trial.recorded in (Status.TERMINATED, Status.ERROR)
        # A file server's wrong clock can make a run look dead, so Ray's own word counts too.
        may_be_saving = trial.current and not ended and (self._live or trial.recorded.unfinished)
        self._snapshot_is_stale |= folder.link_checkpoints(
            self._record(trial),
            finished=trial.recorded == Status.TERMINATED,
            frequency=self._setup.value.frequency,
            settle_seconds=self._limits.settle_seconds if may_be_saving else 0,
            progress=progress,
        )

    def _record(self, trial: TrialFiles) -> CheckpointRecord:
        return self._states.record(trial.state.id, self._flattener) if trial.state else NO_RECORD

    def _is_active(self, trial: TrialFiles) -> bool:
        folder, status = trial.folder, trial.status(self._live)
        if folder is None or status.unfinished:
            return status.unfinished
        # With no state file, only its first row shows that a trial is running.
        is_starting = status is Status.UNKNOWN and not (len(folder.history) or folder.checkpoint_names)
        return folder.checkpoints.unsettled or is_starting

    def _retry_if_caught_in_rewrite(self) -> None:
        """Read again if a command met a file that Ray had emptied to rewrite. A follower polls anyway."""
        if self.options.follow:
            return
        torn = self._states.problems or any(f.feed and f.feed.torn for f in self._folders.values())
        if (torn or self._setup.tuner.problem) and self._liveness().wrote_recently():
            self._refresh_after(REWRITE_SECONDS)

    def _refresh_after(self, seconds: float) -> None:
        time.sleep(seconds)
        self._storage.forget()
        self._run_stages(thorough=True)

    @property
    def _files(self) -> list[str]:
        return [name for name, is_folder in self._entries if not is_folder]

    def _folder_names(self) -> list[str]:
        """Return the subfolders that may be trials. The empty name means the experiment's own folder."""
        names = [name for name, is_folder in self._entries if is_folder and not name.startswith(".")]
        if self._staging is not None and self._live:
            staged = storage_for(self._staging.folder).entries(self._staging.folder)
            names += [name for name, is_folder in staged if is_folder]
        files = self._files
        is_one_trial = layout.is_trial(self._entries) and (
            any(map(layout.is_trial_file, files)) or not any(map(layout.is_state_file, files))
        )
        if layout.TRAIN_SNAPSHOT in files and not (self._only or any(map(layout.is_state_file, files))):
            return [""]  # its checkpoints may have any names, and hold files like a trial's
        if is_one_trial and self._only != "":
            return ["", *(name for name in names if not name.startswith("checkpoint"))]
        return names if self._only is None or self._only_state else [self._only]

    def _new_folder(self, name: str) -> TrialFolder:
        path = join(self.path, name) if name else self.path
        return TrialFolder(self._storage, path, self._flattener, self._detail, follow=self.options.follow)

    def _staged(self, folder: TrialFolder) -> str | None:
        return join(self._staging.folder, folder.name) if self._staging else None

    def _liveness(self) -> Liveness:
        folders, tuner = self._folders.values(), self._setup.tuner
        return Liveness(self._states, folders, self._staging, tuner.modified, self._storage.remote)

    def _problems(self) -> tuple[Problem, ...]:
        """Return the problems that belong to no single trial."""
        found = [self._listing_problem, self._setup.tuner.problem, *self._states.problems]
        for folder in self._folders.values():
            if not folder.entries and layout.trial_id_in(folder.name) is None:
                found += folder.problems
        return tuple(filter(None, found))

    def _experiment(self) -> Experiment:
        setup = self._setup.value._asdict()
        del setup["frequency"]
        if self._exploits and not setup["scheduler"]:
            setup["scheduler"] = "PopulationBasedTraining"
        newest = self._states.newest
        versions = (folder.checkpoints.ray_version for folder in self._folders.values())
        return Experiment(
            name=name_of(self.path),
            path=self.path,
            producer="ray-train" if layout.TRAIN_SNAPSHOT in self._files else "ray",
            live=self._live,
            driver=self._driver,
            has_tuner=layout.TUNER in self._files,
            session=self._staging.session if self._staging else None,
            started=newest.started if newest else None,
            version=next(filter(None, versions), None),
            notes=notes_on(self._trials, has_state=newest is not None),
            **setup,
        )


def _stand_at(progress: Progress, share: float, _: float) -> None:
    progress(share)
