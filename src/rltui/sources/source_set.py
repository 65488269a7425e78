"""All the experiments at some paths, read as one table."""

from collections.abc import Collection, Sequence

from rltui.model import Problem, ReadError, Snapshot, Trial
from rltui.sources.base import Detail, Options, Progress, Source, no_progress, part_of
from rltui.sources.continued import ParentLinker
from rltui.sources.discovery import Discovery, MissingPath, Target
from rltui.storage import absolute, storage_for


class SourceSet:
    """The first refresh raises `ReadError` for a path that is missing or holds no experiment.

    When following, a missing path or an empty folder is accepted, since a run may be about to start there.
    """

    def __init__(
        self, paths: Sequence[str], options: Options, targets: Sequence[Target] | None = None
    ) -> None:
        self.paths = list(dict.fromkeys(map(absolute, paths)))
        self._options = options
        self._fixed = targets
        self._sources: dict[Target, Source] = {}
        self._discovered = Snapshot()  # What discovery could not read, or is waiting for.
        self._detail = options.detail
        self._parts: list[Snapshot] = []
        self._snapshot = Snapshot()
        self._linker = ParentLinker()
        self._opened = False

    @property
    def remote(self) -> bool:
        return any(storage_for(path).remote for path in self.paths)

    @property
    def named_checkpoints(self) -> list[str]:
        """The given paths that are checkpoints."""
        return [target.checkpoint for target in self._sources if target.checkpoint]

    def refresh(self, *, thorough: bool = True, progress: Progress = no_progress) -> None:
        for path in self.paths:
            storage_for(path).forget()
        for source in self._sources.values():
            source.refresh(thorough=thorough)
        if thorough or not self._sources or self._discovered.waiting_for:
            self._discover(progress)
        self._opened = True

    def load(
        self, detail: Detail, trials: Collection[Trial] | None = None, progress: Progress = no_progress
    ) -> None:
        """Read more of these trials, or of all. See `Source.load`."""
        if detail and detail in self._options.detail:
            return
        sources = list(self._sources.values())
        if trials is not None and Detail.HISTORY in detail:
            trials = [*trials, *(ancestor for trial in trials for ancestor in trial.ancestors)]
        for done, source in enumerate(sources):
            ids = None if trials is None else {t.id for t in trials if t.experiment.path == source.path}
            if ids is None or ids:
                source.load(detail, ids, part_of(progress, done, len(sources)))
        if trials is None:
            self._detail |= detail

    def snapshot(self) -> Snapshot:
        parts = [self._discovered, *(source.snapshot() for source in self._sources.values())]
        if parts != self._parts:
            self._parts = parts
            # Paths can overlap, like an experiment and one of its trials.
            experiments = {e.path: e for part in parts for e in part.experiments}
            trials = list({(t.path or t.key, t.id): t for part in parts for t in part.trials}.values())
            if inner := _train_runs_of_others(trials):
                trials = [trial for trial in trials if trial not in inner]
                emptied = {t.experiment.path for t in inner} - {t.experiment.path for t in trials}
                experiments = {path: e for path, e in experiments.items() if path not in emptied}
            self._snapshot = Snapshot(
                tuple(experiments.values()),
                tuple(self._linker.link(trials) if len(experiments) > 1 else trials),
                tuple(problem for part in parts for problem in part.problems),
                self._discovered.waiting_for,
            )
        return self._snapshot

    def unread_bytes(self) -> int:
        return sum(source.unread_bytes() for source in self._sources.values())

    def watched_folders(self) -> list[str]:
        sources = sorted(self._sources.values(), key=lambda source: not source.snapshot().live)
        folders = [*self.paths, *(folder for source in sources for folder in source.watched_folders())]
        return list(dict.fromkeys(folders))

    def _discover(self, progress: Progress) -> None:
        discovery, missing = Discovery(), []
        targets = list(self._fixed or ())
        for path in self.paths if self._fixed is None else ():
            try:
                targets += self._targets(discovery, path)
            except ReadError as error:
                if isinstance(error, MissingPath) and self._options.follow:
                    missing.append(Problem(path, error.cause, error.advice))
                elif self._opened:
                    discovery.problems.append(Problem(path, error.cause))
                    targets += self._sources  # the fault may pass, so keep what is open
                else:
                    raise
        sources: dict[Target, Source] = {}
        for target in targets:
            key = target._replace(runs=())  # a DI-engine source notices new runs itself
            if key not in sources:
                source = sources[key] = self._sources.get(key) or self._open(target, progress)
                for folder in source.other_folders() if target.only is None else ():
                    targets += discovery.nested(folder)
        self._sources = sources
        found = Snapshot(problems=tuple(discovery.problems), waiting_for=tuple(missing))
        if (found.problems, found.waiting_for) != (self._discovered.problems, self._discovered.waiting_for):
            self._discovered = found

    def _targets(self, discovery: Discovery, path: str) -> list[Target]:
        targets = discovery.targets(path)
        if targets or self._opened or (self._options.follow and not storage_for(path).entries(path)):
            return targets
        if Discovery().targets(path):  # another of the paths has led to its experiments
            return []
        if discovery.problems:
            raise ReadError(discovery.problems[0].cause, discovery.problems[0].advice)
        raise no_experiment(path)

    def _open(self, target: Target, progress: Progress) -> Source:
        source = target.open(self._options)
        source.refresh(progress=progress)
        if self._detail:
            source.load(self._detail, progress=progress)
        return source


def _train_runs_of_others(trials: Sequence[Trial]) -> set[Trial]:
    """Return the Ray Train runs that are part of a Tune trial, and so are not trials themselves."""
    in_tune = {storage_for(run).identity(run) for t in trials for run in t.train_runs if run != t.path}
    if not in_tune:
        return set()
    # A run that has lost its snapshot is read like any folder of checkpoints.
    alone = ((t, t.path) for t in trials if t.path and t.path in (t.experiment.path, *t.train_runs))
    return {trial for trial, path in alone if storage_for(path).identity(path) in in_tune}


def no_experiment(path: str) -> ReadError:
    return ReadError(
        f"{path} holds no experiment: there is no result.json, progress.csv, event file, state file "
        "or checkpoint at or under it.",
        "Give the folder that Ray wrote (by default under ~/ray_results), or try `rltui demo`.",
    )
