"""Read what a checkpoint's own files say: whether it is complete, and at which iteration it was saved."""

import os
import re
from functools import cached_property, lru_cache

from rltui.formats.json_text import parse_object
from rltui.formats.pickles import SIZE_LIMIT, field, load_inert
from rltui.model import ReadError
from rltui.sources.ray_tune import layout
from rltui.storage import Entry, Storage, join, name_of, parent_of

_MARKERS = frozenset(
    {".is_checkpoint", ".null_marker", ".temp_marker", ".metadata.json", ".metadata.pkl", ".DS_Store"}
    | {".gitkeep", "Thumbs.db", "desktop.ini", layout.RLLIB_MANIFEST}
)
_OLD_RLLIB_FILE = re.compile(r"checkpoint-(\d+)")
_NUMBER = re.compile(r"checkpoint_(\d+)")


def _is_marker(name: str) -> bool:
    return name in _MARKERS or name.endswith(".tune_metadata") or name.startswith("._")


@lru_cache(maxsize=64)
def _shared(entries: tuple[Entry, ...]) -> tuple[tuple[Entry, ...], frozenset[str]]:
    """Return one shared copy of a listing and its names, since thousands of checkpoints have the same."""
    return entries, frozenset(entry.name for entry in entries)


class CheckpointFolder:
    """A folder as it was when it was listed. Create a new one to see changes."""

    def __init__(self, storage: Storage, path: str, name: str) -> None:
        self.path = path
        self.name = name
        self._storage = storage
        self._entries, self._names = _shared(tuple(storage.entries(path)))

    @cached_property
    def complete(self) -> bool:
        numbered = self.name.startswith("checkpoint_") and self.name[11:12].isdigit()
        if not (numbered or self.name == "checkpoint" or layout.is_checkpoint(self.name, self._entries)):
            return False  # a folder such as `checkpoints` only holds others
        return self.holds_state

    @property
    def holds_state(self) -> bool:
        """Whether it has the files of a whole checkpoint, whatever its name."""
        if self._names & {".null_marker", ".temp_marker"}:
            return False
        if layout.RLLIB_MANIFEST in self._names or "learner_group" in self._names:
            return any(name.startswith(("algorithm_state.", "policy_state.")) for name in self._names)
        if any(not is_folder and not _is_marker(name) for name, is_folder in self._entries):
            return True
        return any(not _is_marker(name_of(path)) for path, _ in self._storage.files_under(self.path))

    @cached_property
    def links_to_another_trial(self) -> bool:
        """Whether it is a symlink to a checkpoint of another trial, and not one that was merely moved."""
        if self._storage.remote or not os.path.islink(self.path):
            return False
        owner = parent_of(self._storage.identity(self.path))
        try:
            files = [name for name, is_folder in self._storage.entries(owner) if not is_folder]
        except ReadError:
            return True
        return owner != self._storage.identity(parent_of(self.path)) and any(map(layout.is_trial_file, files))

    @property
    def caveat(self) -> str:
        if "learner_group" in self._names and not self._names & {layout.RLLIB_MANIFEST, "metadata.json"}:
            return f"It lacks {layout.RLLIB_MANIFEST}, so its copy may have been cut short."
        return ""

    @cached_property
    def modified(self) -> float:
        return stat.modified if (stat := self._storage.try_stat(self.path)) else 0.0

    @property
    def number(self) -> int | None:
        found = _NUMBER.fullmatch(self.name)
        return int(found[1]) if found else None

    @cached_property
    def saved_iteration(self) -> int | None:
        """The iteration in its own metadata."""
        for name in sorted(self._names):
            if name == "algorithm_state.pkl":
                iteration = self._field(name, "training_iteration")
            elif name.endswith(".tune_metadata") and not name.startswith("._"):
                iteration = self._field(name, "iteration")
            else:
                continue
            if isinstance(iteration, int):
                return iteration
        return None

    @property
    def old_rllib_iteration(self) -> int | None:
        """The iteration in the name of RLlib's single file, before Ray 2.2."""
        return next((int(m[1]) for name in self._names if (m := _OLD_RLLIB_FILE.fullmatch(name))), None)

    @property
    def numbered_by_iteration(self) -> bool:
        """True of a class trainable's folders before Ray 2.7; since then numbers count the saves."""
        version = re.match(r"(\d+)\.(\d+)", self.ray_version or "")
        return (int(version[1]), int(version[2])) < (2, 7) if version else ".is_checkpoint" in self._names

    @cached_property
    def ray_version(self) -> str | None:
        if layout.RLLIB_MANIFEST in self._names:
            version = self._field(layout.RLLIB_MANIFEST, "ray_version")
        else:
            names = [name for name in self._names if name.endswith(".tune_metadata")]
            version = self._field(names[0], "ray_version") if names else None
        return version if isinstance(version, str) else None

    def _field(self, name: str, key: str) -> object:
        """Return a value in one of its JSON or pickle files, or None if that cannot be read."""
        path, parse = join(self.path, name), parse_object if name.endswith(".json") else load_inert
        try:
            stat = self._storage.stat(path)
            return field(parse(self._storage.read(path)), key) if stat and stat.size <= SIZE_LIMIT else None
        except (ValueError, ReadError):
            return None
