"""Find the experiments at or under a path, from listings alone. Only a search for logs opens files."""

import re
from collections.abc import Iterator
from itertools import compress
from typing import Literal, NamedTuple

from rltui.formats.text import decode
from rltui.model import Problem, ReadError
from rltui.sources.base import Options, Source
from rltui.sources.console import job_logs
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.train.snapshot import enclosing_checkpoint
from rltui.storage import Entry, Storage, join, name_of, parent_of, storage_for
from rltui.storage.base import DEPTH_LIMIT

_NEVER_RESULTS = frozenset({"node_modules", "site-packages", "__pycache__"})
_SIGNS_OF_DI_ENGINE = frozenset({"log", "ckpt", "total_config.py", "formatted_total_config.py"})


class MissingPath(ReadError):
    """Nothing exists at a path that the user gave."""


class Target(NamedTuple):
    """An experiment, or the part of one that a path stands for."""

    kind: Literal["ray", "di-engine", "console", "notebook", "json", "csv"]
    path: str
    only: str | None = None
    """The name of a trial folder or a state file. It is empty if `path` itself is the one trial."""
    checkpoint: str | None = None
    """The path that was given, if it was a checkpoint's."""
    runs: tuple[str, ...] = ()
    """The folders of DI-engine's runs."""
    stderr: str | None = None
    """The file with the stderr of the job whose log is `path`."""

    def open(self, options: Options) -> Source:
        if self.kind == "console":
            from rltui.sources.console.source import ConsoleSource

            return ConsoleSource(self.path, options, self.stderr)
        if self.kind == "notebook":
            from rltui.sources.console.notebook import NotebookSource

            return NotebookSource(self.path, options)
        if self.kind == "di-engine":
            from rltui.sources.di_engine.source import DiEngineSource

            return DiEngineSource(self.path, options, list(self.runs))
        if self.kind != "ray":
            from rltui.sources.ray_tune.lone_file import LoneFileSource

            return LoneFileSource(self.path, options, is_csv=self.kind == "csv")
        from rltui.sources.ray_tune.source import RayTuneSource

        return RayTuneSource(self.path, options, self.only)


class Discovery:
    """One walk through the folders. It enters each folder once, so a loop of links cannot trap it."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._seen: set[str] = set()
        self._passed: list[tuple[str, list[Entry]]] = []  # The listings of the folders under the last path.

    def targets(self, path: str) -> list[Target]:
        """Return the experiments at or under the path. Raises `MissingPath` if it does not exist."""
        storage = storage_for(path)
        stat = storage.stat(path)
        if stat is None:
            raise MissingPath(f"{path} does not exist.", _advice_for_missing(storage, path))
        for spelling in dict.fromkeys((path, storage.identity(path))):  # a link stands for its checkpoint
            if found := enclosing_checkpoint(storage, spelling):
                return [Target("ray", found[0], "", found[1])]
        if not stat.is_folder:
            return [self._file(storage, path)]
        entries = storage.entries(path)
        if _is_checkpoint(path, entries):
            return [self._trial(storage, parent_of(path), checkpoint=path)]
        if _is_di_engine_run(storage, path, entries):
            return [Target("di-engine", path, runs=(path,))]
        if layout.is_trial(entries) and not layout.is_experiment(entries):
            trial = self._trial(storage, path)
            if trial.only:
                return [trial]
        self._passed = []
        # A log beside the experiment's folder would only repeat its trials, with less detail.
        return list(self._under(storage, path, entries, 0)) or self._job_logs(storage)

    def nested(self, folder: str) -> list[Target]:
        """Return the experiments in a subfolder of an experiment."""
        storage = storage_for(folder)
        entries = self._listing(storage, folder)
        # An exported checkpoint has parts that look like checkpoints themselves.
        if _is_checkpoint(folder, entries):
            return []
        return list(self._under(storage, folder, entries, 1))

    def _under(self, storage: Storage, folder: str, entries: list[Entry], depth: int) -> Iterator[Target]:
        if (identity := storage.identity(folder)) in self._seen:
            return
        self._seen.add(identity)
        if layout.is_experiment(entries):
            yield Target("ray", folder)
            return
        if depth and _is_di_engine_run(storage, folder, entries):
            yield Target("di-engine", folder, runs=(folder,))
            return
        self._passed.append((folder, entries))
        names = [name for name, is_folder in entries if is_folder and _may_hold_results(name)]
        if names and depth >= DEPTH_LIMIT:
            cause = f"It lies more than {DEPTH_LIMIT} folders deep, so it was not searched."
            self.problems.append(Problem(folder, cause, "Open it directly."))
            return
        paths = [join(folder, name) for name in names]
        listings = storage.each(lambda path: self._listing(storage, path), paths)
        runs, others, has_trials, is_trial = [], [], False, layout.is_trial(entries)
        for path, listing in zip(paths, listings, strict=True):
            if layout.is_experiment(listing):
                others.append((path, listing))
            elif _is_di_engine_run(storage, path, listing):
                runs.append(path)
            elif layout.is_checkpoint(name_of(path), listing):
                is_trial = True
            elif layout.is_trial(listing):
                has_trials = True
            else:
                others.append((path, listing))
        if runs:
            yield Target("di-engine", folder, runs=tuple(runs))
        if has_trials or is_trial:
            yield Target("ray", folder, only=None if has_trials else "")
        for path, listing in others:
            yield from self._under(storage, path, listing, depth + 1)

    def _job_logs(self, storage: Storage) -> list[Target]:
        """Return the logs and notebooks with Ray's output in the folders that the walk passed."""
        logs = [log for folder, entries in self._passed for log in _possible_logs(folder, entries)]

        def is_rays(log: Target) -> bool:
            return any(job_logs.is_rays(storage, path) for path in (log.path, log.stderr) if path)

        return list(compress(logs, storage.each(is_rays, logs)))

    def _file(self, storage: Storage, path: str) -> Target:
        name, folder = name_of(path), parent_of(path)
        if layout.is_state_file(name):
            return Target("ray", folder, only=name)
        if layout.is_experiment_file(name):
            return Target("ray", folder)
        if name.endswith((".pth.tar", ".pth")) and name_of(folder).startswith("ckpt"):
            return Target("di-engine", parent_of(folder), checkpoint=path, runs=(parent_of(folder),))
        if name.endswith("_logger.txt") or name == "console.log" or name.startswith(layout.EVENTS_PREFIX):
            for run in (folder, parent_of(parent_of(folder))):
                if _is_di_engine_run(storage, run, self._listing(storage, run)):
                    return Target("di-engine", run, runs=(run,))
        if layout.is_trial_file(name):
            return self._trial(storage, folder)
        if layout.is_checkpoint(name_of(folder), self._listing(storage, folder)):
            return self._trial(storage, parent_of(folder), checkpoint=folder)
        logs = _possible_logs(folder, storage.try_entries(folder))
        job = next((log for log in logs if log.stderr and path in (log.path, log.stderr)), None)
        return job or Target(_kind_of_file(storage, path), path)

    def _trial(self, storage: Storage, folder: str, checkpoint: str | None = None) -> Target:
        above = parent_of(folder)
        if above != folder and layout.is_experiment(storage.try_entries(above)):
            return Target("ray", above, name_of(folder), checkpoint)
        return Target("ray", folder, "", checkpoint)

    def _listing(self, storage: Storage, folder: str) -> list[Entry]:
        try:
            return storage.entries(folder)
        except ReadError as error:
            self.problems.append(Problem(folder, error.cause, error.advice))
            return []


def _possible_logs(folder: str, entries: list[Entry]) -> list[Target]:
    """Return a target for each file that is named like a log. A job's stdout and stderr share one."""
    names = [name for name, is_folder in entries if not is_folder and job_logs.may_be_log(name)]
    pairs = job_logs.stderr_files(names)
    paired = set(pairs.values())
    return [
        Target(
            "notebook" if job_logs.is_notebook(name) else "console",
            join(folder, name),
            stderr=join(folder, pairs[name]) if name in pairs else None,
        )
        for name in names
        if name not in paired
    ]


def _kind_of_file(storage: Storage, path: str) -> Literal["json", "csv", "console", "notebook"]:
    if job_logs.is_notebook(path):
        return "notebook"
    endings = set(name_of(path).lower().split(".")[1:])
    if endings & {"csv", "tsv"}:
        return "csv"
    head = decode(storage.read(path, 0, 1024)).lstrip() if endings & {"json", "jsonl", "ndjson"} else ""
    if re.match(r'\{\s*"(trial_data|checkpoints)":\s*\[', head):
        raise ReadError(f"{path} looks like a renamed state file.", "Name it experiment_state.json.")
    return "json" if head.startswith("{") else "console"


def _is_checkpoint(folder: str, entries: list[Entry]) -> bool:
    return layout.is_checkpoint(name_of(folder), entries) and not layout.is_experiment(entries)


def _may_hold_results(name: str) -> bool:
    return not name.startswith(".") and name not in _NEVER_RESULTS and not layout.is_scratch_checkpoint(name)


def _is_di_engine_run(storage: Storage, folder: str, entries: list[Entry]) -> bool:
    # Ruling out Ray's trials first saves importing the DI-engine reader.
    names = {entry.name for entry in entries}
    if names & {layout.RESULTS, layout.PROGRESS, layout.PARAMS} or not names & _SIGNS_OF_DI_ENGINE:
        return False
    from rltui.sources.di_engine.layout import is_run

    try:
        return is_run(storage, folder, entries)
    except ReadError:  # the walk reports the folder when it gets there
        return False


def _advice_for_missing(storage: Storage, path: str) -> str:
    from difflib import get_close_matches

    names = [entry.name for entry in storage.try_entries(parent_of(path))]
    if near := get_close_matches(name_of(path), names, n=1):
        return f"Did you mean {join(parent_of(path), near[0])}?"
    return "Give the folder that Ray wrote (by default under ~/ray_results), or try `rltui demo`."
