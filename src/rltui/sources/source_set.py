"""Everything that some paths stand for, read as one table."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence

from rltui.model.errors import ReadError
from rltui.model.experiment import Problem, Snapshot, Trial
from rltui.sources.base import Detail, Options, Progress, Source, no_progress, part_of
from rltui.sources.discovery import Discovery, Target
from rltui.storage import absolute, storage_for


class SourceSet:
    """Raises `ReadError` for a path that is missing or holds no experiment.

    When following, an empty folder is let through, since a run may be about to start in it.
    """

    def __init__(
        self, paths: Sequence[str], options: Options, targets: Sequence[Target] | None = None
    ) -> None:
        self.paths = list(dict.fromkeys(map(absolute, paths)))
        self._options = options
        self._fixed = targets
        self._sources: dict[Target, Source] = {}
        self._problems: tuple[Problem, ...] = ()
        self._for_all = Detail.NONE
        self._parts: list[Snapshot] = []
        self._snapshot = Snapshot()
        self._opened = False

    @property
    def remote(self) -> bool:
        return any(storage_for(path).remote for path in self.paths)

    @property
    def named_checkpoints(self) -> list[str]:
        """The paths that were checkpoints themselves."""
        return [target.checkpoint for target in self._sources if target.checkpoint]

    def refresh(self, *, thorough: bool = True) -> None:
        for path in self.paths:
            storage_for(path).forget()
        for source in self._sources.values():
            source.refresh(thorough=thorough)
        if thorough or not self._sources:
            self._discover()
        self._opened = True

    def load(
        self, detail: Detail, trials: Collection[Trial] | None = None, progress: Progress = no_progress
    ) -> None:
        """As `Source.load`."""
        sources = list(self._sources.values())
        for done, source in enumerate(sources):
            ids = None if trials is None else {t.id for t in trials if t.experiment.path == source.path}
            if ids is None or ids:
                source.load(detail, ids, part_of(progress, done, len(sources)))
        if trials is None:
            self._for_all |= detail

    def snapshot(self) -> Snapshot:
        parts = [source.snapshot() for source in self._sources.values()]
        if parts != self._parts or self._snapshot.problems[: len(self._problems)] != self._problems:
            self._parts = parts
            joined = Snapshot.joined([Snapshot(problems=self._problems), *parts])
            # Paths may overlap, as an experiment and one of its trials do.
            self._snapshot = dataclasses.replace(
                joined,
                experiments=tuple(
                    {experiment.path: experiment for experiment in joined.experiments}.values()
                ),
                trials=tuple({(t.path or t.key, t.id): t for t in joined.trials}.values()),
            )
        return self._snapshot

    def unread_bytes(self) -> int:
        return sum(source.unread_bytes() for source in self._sources.values())

    def watched_folders(self) -> list[str]:
        sources = sorted(self._sources.values(), key=lambda source: not source.snapshot().live)
        folders = [*self.paths, *(folder for source in sources for folder in source.watched_folders())]
        return list(dict.fromkeys(folders))

    def _discover(self) -> None:
        discovery = Discovery()
        waiting = list(self._fixed or ())
        for path in self.paths if self._fixed is None else ():
            try:
                waiting += self._targets(discovery, path)
            except ReadError as error:
                if not self._opened:
                    raise
                discovery.problems.append(Problem(path, error.cause))
                waiting += self._sources
        sources: dict[Target, Source] = {}
        for target in waiting:
            # A DI-engine source notices new runs itself.
            key = dataclasses.replace(target, runs=())
            if key not in sources:
                source = sources[key] = self._sources.get(key) or self._open(target)
                if target.only is None:
                    waiting += [
                        found for folder in source.other_folders() for found in discovery.nested(folder)
                    ]
        self._sources, self._problems = sources, tuple(discovery.problems)

    def _targets(self, discovery: Discovery, path: str) -> list[Target]:
        targets = discovery.targets(path)
        if targets or self._opened or (self._options.follow and not storage_for(path).entries(path)):
            return targets
        if discovery.problems:
            raise ReadError(discovery.problems[0].cause, discovery.problems[0].advice)
        raise no_experiment(path)

    def _open(self, target: Target) -> Source:
        source = target.open(self._options)
        source.refresh()
        if self._for_all:
            source.load(self._for_all)
        return source


def no_experiment(path: str) -> ReadError:
    return ReadError(
        f"{path} holds no experiment: there is no result.json, progress.csv, event file, state file "
        "or checkpoint at or under it.",
        "Give the folder that Ray wrote (by default under ~/ray_results), or try `rltui demo`.",
    )
