"""Read a folder of DI-engine runs as one experiment."""

from collections import Counter
from collections.abc import Iterator

from rltui.model import Config, Experiment, Problem, ReadError, Snapshot, Status, Trial, differing, lookup
from rltui.sources.base import Options, Progress, Source, no_progress, part_of
from rltui.sources.di_engine.layout import is_run
from rltui.sources.di_engine.records import COLLECTOR, EVALUATOR, REWARD
from rltui.sources.di_engine.run import Run
from rltui.storage import join, name_of, storage_for

_RESTORING = "Only your own script can restore a DI-engine checkpoint: pass it to `rltui eval --command`."
_ABSENT = object()
# The folder's name, and what DI-engine derives from other settings.
_NEVER_SWEPT = ("exp_name", "cfg_type", "import_names", "evaluator/stop_value", "evaluator/n_episode")


class DiEngineSource(Source):
    """`path` is the folder that holds the `runs`, or else the one run."""

    def __init__(self, path: str, options: Options, runs: list[str]) -> None:
        super().__init__(path, options)
        self._storage = storage_for(path)
        self._runs = {run: Run(self._storage, run) for run in runs}
        self._notes: dict[str, tuple[int, list[str]]] = {}
        """By run, the cached notes and the revision that they belong to."""
        self._problems: tuple[Problem, ...] = ()
        self._revisions: dict[str, int] = {}

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        # At first, discovery has just listed the runs.
        if self._snapshot.experiments and self.path not in self._runs:
            self._look_for_runs(thorough)
        due = [r for r in self._runs.values() if thorough or r.status is Status.RUNNING or not len(r.history)]

        def read(at: int) -> None:
            due[at].catch_up(no_progress if self._storage.remote else part_of(progress, at, len(due)))

        for done, _ in enumerate(self._storage.each(read, range(len(due))), 1):
            progress(done / len(due))

    def _look_for_runs(self, thorough: bool) -> None:
        storage, problems = self._storage, []
        try:
            names = [name for name, is_folder in storage.entries(self.path) if is_folder]
            folders = [join(self.path, name) for name in names if not name.startswith(".")]
            if thorough:
                self._runs = {path: run for path, run in self._runs.items() if storage.stat(path)}
        except ReadError as error:
            folders, problems = [], [Problem(self.path, error.cause, error.advice)]
        new = [folder for folder in folders if folder not in self._runs]
        known = set(map(storage.identity, self._runs)) if new else set()
        for folder in new:
            try:
                if storage.identity(folder) not in known and is_run(storage, folder, storage.entries(folder)):
                    self._runs[folder] = Run(storage, folder)
            except ReadError as error:
                problems.append(Problem(folder, error.cause, error.advice))
        self._problems = tuple(problems)

    def snapshot(self) -> Snapshot:
        revisions = {path: run.revision for path, run in self._runs.items()}
        same_problems = self._problems == self._snapshot.problems
        if self._snapshot.experiments and revisions == self._revisions and same_problems:
            return self._snapshot
        experiment = self._experiment()
        if experiment in self._snapshot.experiments:
            experiment = self._snapshot.experiments[0]
        swept = _swept([run.config for run in self._runs.values() if run.config])
        names = Counter(map(name_of, self._runs))
        before = {trial.path: trial for trial in self._snapshot.trials if trial.experiment is experiment}
        trials = []
        for path, run in self._runs.items():
            name = name_of(path) if names[name_of(path)] == 1 else path.removeprefix(self.path)[1:]
            params = {n: value for n in swept if (value := lookup(run.config, n, _ABSENT)) is not _ABSENT}
            old = before.get(path)
            unchanged = old and (old.id, old.params, self._revisions[path]) == (name, params, run.revision)
            trials.append(old if old and unchanged else _trial(run, name, experiment, params))
        self._revisions, self._snapshot = revisions, Snapshot((experiment,), tuple(trials), self._problems)
        return self._snapshot

    def watched_folders(self) -> list[str]:
        running = [path for path, run in self._runs.items() if run.status is Status.RUNNING]
        logs = [join(join(path, "log"), worker) for path in running for worker in (EVALUATOR, COLLECTOR)]
        return list(dict.fromkeys([self.path, *running, *logs]))

    def _experiment(self) -> Experiment:
        for path, run in self._runs.items():
            if path not in self._notes or self._notes[path][0] != run.revision:
                self._notes[path] = (run.revision, list(_notes_on(run)))
        notes = dict.fromkeys(note for path in self._runs for note in self._notes[path][1])
        starts = [run.attempts[0].records[0].time for run in self._runs.values() if run.attempts]
        return Experiment(
            name_of(self.path),
            self.path,
            producer="di-engine",
            live=any(run.status is Status.RUNNING for run in self._runs.values()),
            metric=f"{EVALUATOR}/{REWARD}",
            mode="max",
            started=min(starts, default=None),
            notes=(*notes, _RESTORING),
        )


def _swept(configs: list[Config]) -> list[str]:
    """Return the settings that vary among the runs that have them. Each policy has dozens of its own."""

    def varies(name: str) -> bool:
        values = [value for config in configs if (value := lookup(config, name, _ABSENT)) is not _ABSENT]
        return any(value != values[0] for value in values)

    return [name for name in differing(configs) if not name.endswith(_NEVER_SWEPT) and varies(name)]


def _trial(run: Run, name: str, experiment: Experiment, params: dict[str, object]) -> Trial:
    kind = lookup(run.config, "policy/type")
    return Trial(
        name,
        experiment,
        run.path,
        run.status,
        run.history,
        run.config,
        params,
        checkpoints=run.checkpoints,
        checkpoint_count=len(run.checkpoints),
        algorithm=kind.removesuffix("_command").upper() if isinstance(kind, str) else None,
        updated=run.updated,
        problems=run.problems,
    )


def _notes_on(run: Run) -> Iterator[str]:
    reports = [record for attempt in run.attempts for record in attempt.records if record.values]
    if not reports:
        yield "A run has no results yet; middleware needs online_logger, or stderr saved in its folder."
    if any(record.middleware and record.from_events and record.is_evaluation for record in reports):
        yield (
            "Event files hold no collector statistics, and place each evaluation one round late. "
            "Save the run's stderr in its folder, as console.log, to get both right."
        )
    collected = any(record.worker == COLLECTOR for record in reports)
    if collected and not any(record.env_steps is not None for record in reports if record.is_evaluation):
        yield "Without event files, an evaluation's env steps are those that the collector last logged."
    if collected and any(record.middleware for record in reports):
        yield "The middleware collector overstates its sample counts and rates; rewards and total steps hold."
    if len(run.attempts) > 1:
        yield "A rerun wrote to the same folder; its curve replaces the earlier one."
