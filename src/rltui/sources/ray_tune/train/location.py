"""Find the folder of a Train run that a Tune trial started, wherever the experiment is now."""

import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.train.snapshot import DEEPEST_NAME
from rltui.storage import is_url, join, name_of, parent_of, storage_for

_TRIAL_ID = re.compile(r"(?<![0-9a-f])(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8})(?![0-9a-f])")
_LONGEST_SUFFIX = 3


class Place(NamedTuple):
    """Where a trial is, and where its experiment was when it ran, if its state says so."""

    trial: str
    origin: str | None


class RunFinder:
    """Looks at the disk once for each question. Create a new one to see changes."""

    def __init__(self, experiment: str) -> None:
        self._experiment = experiment
        self._found: dict[tuple[Place, str], str | None] = {}

    def may_have_run(self, trial_id: str) -> bool:
        """Return whether a folder beside the experiment has this id in its name, as Ray's guide advises."""
        return trial_id in self._names_by_id

    def named_after(self, trial_id: str, place: Place) -> list[str]:
        """Return the runs beside the experiment that have the trial's id in their names."""
        above = parent_of(place.origin or self._homes[0])
        names = self._names_by_id.get(trial_id, ())
        return list(filter(None, (self._run(join(above, name), place) for name in names)))

    def locate(self, recorded: str, place: Place) -> tuple[str, str] | None:
        """Return the run that now holds the checkpoint which a row names, and the checkpoint's name there."""
        parts = recorded.replace("\\", "/").rstrip("/").split("/")
        for depth in range(1, min(DEEPEST_NAME + 1, len(parts))):
            if run := self._run("/".join(parts[:-depth]), place):
                return run, "/".join(parts[-depth:])
        return None

    def _run(self, recorded: str, place: Place) -> str | None:
        if (place, recorded) not in self._found:
            runs = filter(self._holds_run, self._candidates(recorded, place))
            self._found[place, recorded] = next(
                (r for r in runs if not self._is_original(r, recorded, place)), None
            )
        return self._found[place, recorded]

    def _holds_run(self, folder: str) -> bool:
        """Return whether it is a run, even one that has lost its snapshot."""
        if is_run(folder):
            return True
        storage = storage_for(folder)
        if folder in self._homes or storage.try_stat(join(folder, layout.STORAGE_MARKER)) is None:
            return False
        entries = storage.try_entries(folder)
        files = [name for name, is_folder in entries if not is_folder]
        return files == [layout.STORAGE_MARKER] or any(
            layout.is_train_checkpoint_name(e.name) for e in entries
        )

    def _candidates(self, recorded: str, place: Place) -> Iterator[str]:
        """Yield the places where the run may be, most likely first."""
        parts = [part for part in recorded.split("/") if part]
        if ".." in parts:
            return
        if place.origin:
            # The same way from the experiment to the run as when it was written.
            origin = [part for part in place.origin.split("/") if part]
            shared = sum(origin[: at + 1] == parts[: at + 1] for at in range(len(origin)))
            for base in self._homes if parts[shared:] else ():
                for _ in origin[shared:]:
                    base = parent_of(base)
                yield join(base, "/".join(parts[shared:]))
        for length in range(min(_LONGEST_SUFFIX, len(parts)), 0, -1):
            for base in (place.trial, *self._homes, *map(parent_of, self._homes)):
                yield join(base, "/".join(parts[-length:]))
        # Without the origin, nothing shows whether a run that lies elsewhere is that of a copy's original.
        if place.origin and (path := self._reachable(recorded)):
            yield path

    def _is_original(self, run: str, recorded: str, place: Place) -> bool:
        """Return whether this experiment is a copy, and the run belongs to the one it was copied from."""
        origin = place.origin or join(parent_of(recorded), name_of(self._homes[0]))
        first_run, first_trial = (
            self._reachable(recorded),
            self._reachable(join(origin, name_of(place.trial))),
        )
        if not (first_run and first_trial and _same(run, first_run)):
            return False
        return storage_for(first_trial).try_stat(first_trial) is not None and not _same(
            first_trial, place.trial
        )

    def _reachable(self, recorded: str) -> str | None:
        """Return the path to open for one that Ray recorded. Ray leaves out a URL's scheme."""
        if not is_url(self._experiment):
            return recorded if os.path.isabs(recorded) else None
        scheme = self._experiment.partition("://")[0]
        return f"{scheme}://{recorded.removeprefix(scheme + '://')}"

    @cached_property
    def _homes(self) -> list[str]:
        """The experiment's path. If that is a link, the folder that it points to comes first."""
        path, storage = self._experiment, storage_for(self._experiment)
        real = storage.identity(path)
        is_link = not is_url(path) and real != join(storage.identity(parent_of(path)), name_of(path))
        return [real, path] if is_link else [path]

    @cached_property
    def _names_by_id(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for above in map(parent_of, self._homes):
            for name, is_folder in storage_for(above).try_entries(above):
                for trial_id in ids_in(name) if is_folder else ():
                    found.setdefault(trial_id, []).append(name)
        return found


@lru_cache(maxsize=4096)  # the experiments in a results folder all have the same neighbours
def ids_in(name: str) -> list[str]:
    return _TRIAL_ID.findall(name)


def is_named_after(run: str, trial_id: str) -> bool:
    """Return whether the trial's id is in the name of the run, or of the folder that holds it."""
    return trial_id in (*ids_in(name_of(run)), *ids_in(name_of(parent_of(run))))


def is_run(folder: str) -> bool:
    return storage_for(folder).try_stat(join(folder, layout.TRAIN_SNAPSHOT)) is not None


def _same(one: str, other: str) -> bool:
    return storage_for(one).identity(one) == storage_for(other).identity(other)
