"""Lists the experiments under a results folder, without reading any of their files."""

import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from rltui.sources.discovery import Discovery, Target
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.train.location import ids_in, is_run
from rltui.storage import join, name_of, storage_for


@dataclass(frozen=True)
class Listed:
    target: Target
    name: str
    trials: int | None
    """None if the trials cannot be counted without reading the state file."""
    modified: float | None
    loose: tuple[str, ...] = ()
    """The folders of its runs, if they may lie among other experiments."""

    @property
    def own_targets(self) -> list[Target]:
        """What to read for this row alone, without the other experiments in its folder."""
        if self.target.kind != "ray" or not self.loose:
            return [self.target]
        return [self.target._replace(only=name_of(folder)) for folder in self.loose]

    @property
    def age(self) -> int | None:
        """The seconds since it was last written to."""
        return None if self.modified is None else round(max(time.time() - self.modified, 0))


def experiments_under(root: str, at_least: int = 1, discovery: Discovery | None = None) -> list[Listed]:
    """Return the experiments, newest first, or none if there are under `at_least`. May raise ReadError.

    A `discovery` that is given keeps the folders that could not be searched.
    """
    targets = _without_inner_runs((discovery or Discovery()).targets(root))
    if len(targets) < at_least:
        return []
    taken = {path for target in targets for path in (target.path, *target.runs)}
    listed = storage_for(root).each(lambda target: _listed(root, target, taken), targets)
    return told_apart(listed)


def told_apart(listed: Iterable[Listed]) -> list[Listed]:
    """Return the experiments, newest first, with names that differ. One folder can hold runs of two kinds."""
    found = sorted(listed, key=lambda entry: -(entry.modified or 0))
    renamings: list[Callable[[Listed], str]] = [
        lambda entry: entry.target.path,
        lambda entry: f"{entry.name} ({entry.target.only or entry.target.kind})",
    ]
    for rename in renamings:
        uses = Counter(entry.name for entry in found)
        found = [replace(entry, name=rename(entry)) if uses[entry.name] > 1 else entry for entry in found]
    return found


def _without_inner_runs(targets: list[Target]) -> list[Target]:
    """Leave out the Ray Train runs that most trials of a Tune experiment here have, under one naming scheme.

    A single run with a trial's id in its name may be a later one, such as the winner's retraining.
    """
    schemes: dict[str, dict[str, Target]] = {}
    for target in targets:
        for trial_id in ids_in(name_of(target.path)):
            if is_run(target.path):
                schemes.setdefault(target.path.replace(trial_id, ""), {})[trial_id] = target
    runs = {run for scheme in schemes.values() for run in scheme.values()}
    inner: set[Target] = set()
    for path in (target.path for target in targets if runs and target not in runs):
        ids = {found for entry in storage_for(path).try_entries(path) for found in ids_in(entry.name)[:1]}
        for scheme in schemes.values():
            if 2 * len(own := [run for trial_id, run in scheme.items() if trial_id in ids]) > len(ids):
                inner.update(own)
    return [target for target in targets if target not in inner]


def _listed(root: str, target: Target, taken: Collection[str]) -> Listed:
    name = target.path.removeprefix(root).lstrip("/" + os.sep) or name_of(root)
    storage = storage_for(target.path)
    entries = storage.try_entries(target.path) if target.kind in ("ray", "di-engine") else []
    # A live run keeps rewriting its state file, but the folder's time changes only with a new trial.
    state = max((entry.name for entry in entries if layout.is_state_file(entry.name)), default=None)
    stat = storage.try_stat(join(target.path, state) if state else target.path)
    own = [name for name, is_folder in entries if is_folder and join(target.path, name) not in taken]
    loose, inside = target.runs, join(target.path, "")
    if not (loose or state) and target.only is None and any(path.startswith(inside) for path in taken):
        paths = (join(target.path, name) for name in own)
        loose = tuple(path for path in paths if layout.is_trial(storage.try_entries(path)))
    if loose:
        own = list(map(name_of, loose))
        # Runs that are directly in a folder share one row. It lists their names, so that a search finds them.
        name = ", ".join(own) if target.path == root else name
    folders = 1 if target.only is not None or (layout.is_trial(entries) and not state) else len(own)
    return Listed(target, name, folders or None, stat.modified if stat and stat.modified else None, loose)
