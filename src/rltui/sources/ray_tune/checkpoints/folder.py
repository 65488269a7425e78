"""What a checkpoint's own files say: whether it is complete, and at which iteration it was saved."""

from __future__ import annotations

import re
import time
from functools import cached_property, lru_cache

from rltui.formats.json_text import parse_object
from rltui.formats.pickles import SIZE_LIMIT, field, load_inert
from rltui.model.errors import ReadError
from rltui.sources.ray_tune import layout
from rltui.storage import Entry, Storage, join

SETTLING_TIME = 1.0
"""Ray copies a checkpoint file by file with no end marker; this much quiet stands for one."""

_MARKERS = frozenset(
    {".is_checkpoint", ".null_marker", ".temp_marker", ".metadata.json", ".metadata.pkl", ".DS_Store"}
    | {".gitkeep", "Thumbs.db", "desktop.ini", layout.RLLIB_MANIFEST}
)
_OLD_RLLIB_FILE = re.compile(r"checkpoint-(\d+)")
# A key, a small integer, the opcode that puts them in the outermost dict, and the pickle's end.
_LAST_KEY = re.compile(rb"\x8c\x12training_iteration\x94(K.|M..|J...\x00)[su]\.\Z", re.DOTALL)
_NUMBER = re.compile(r"checkpoint_(\d+)")


def _is_marker(name: str) -> bool:
    return name in _MARKERS or name.endswith(".tune_metadata") or name.startswith("._")


@lru_cache(maxsize=64)
def _shared(entries: tuple[Entry, ...]) -> tuple[tuple[Entry, ...], frozenset[str]]:
    """Thousands of checkpoints have the same listing."""
    return entries, frozenset(entry.name for entry in entries)


class CheckpointFolder:
    """One look at a folder. Make another to look again."""

    def __init__(self, storage: Storage, path: str, name: str) -> None:
        self.path = path
        self.name = name
        self._storage = storage
        self._entries, self._names = _shared(tuple(storage.entries(path)))

    @cached_property
    def complete(self) -> bool:
        if self._names & {".null_marker", ".temp_marker"}:
            return False
        if layout.RLLIB_MANIFEST in self._names or "learner_group" in self._names:
            return any(name.startswith(("algorithm_state.", "policy_state.")) for name in self._names)
        if any(not is_folder and not _is_marker(name) for name, is_folder in self._entries):
            return True
        return any(
            not _is_marker(name.rpartition("/")[2]) for name, _ in self._storage.files_under(self.path)
        )

    @property
    def recognised(self) -> bool:
        """A folder such as `checkpoints` may only hold others."""
        numbered = self.name.startswith("checkpoint_") and self.name[11:12].isdigit()
        return numbered or self.name == "checkpoint" or layout.is_checkpoint(self.name, self._entries)

    @property
    def caveat(self) -> str:
        if "learner_group" in self._names and not self._names & {layout.RLLIB_MANIFEST, "metadata.json"}:
            return f"It lacks {layout.RLLIB_MANIFEST}, so its copy may have been cut short."
        return ""

    @cached_property
    def modified(self) -> float:
        try:
            stat = self._storage.stat(self.path)
        except ReadError:
            stat = None
        return stat.modified if stat else 0.0

    @cached_property
    def settled(self) -> bool:
        """Whether it had stopped changing when this was first asked."""
        newest = max([self.modified, *(stat.modified for _, stat in self._storage.files_under(self.path))])
        # A time far in the future is another machine's clock, not a copy in progress.
        return abs(time.time() - newest) > SETTLING_TIME * (5 if self._storage.remote else 1)

    @property
    def number(self) -> int | None:
        found = _NUMBER.fullmatch(self.name)
        return int(found[1]) if found else None

    @cached_property
    def saved_iteration(self) -> int | None:
        """From its own metadata."""
        for name in sorted(self._names):
            if name == "algorithm_state.pkl":
                iteration = self._closing_iteration(name) or self._pickled(name, "training_iteration")
            elif name.endswith(".tune_metadata") and not name.startswith("._"):
                iteration = self._pickled(name, "iteration")
            else:
                continue
            if isinstance(iteration, int):
                return iteration
        return None

    @property
    def old_rllib_iteration(self) -> int | None:
        """Before Ray 2.2 RLlib's one file is named for the iteration."""
        return next((int(m[1]) for name in self._names if (m := _OLD_RLLIB_FILE.fullmatch(name))), None)

    @property
    def numbered_by_iteration(self) -> bool:
        """True of a class trainable's folders before Ray 2.7; since then numbers count the saves."""
        version = re.match(r"(\d+)\.(\d+)", self.ray_version or "")
        return (int(version[1]), int(version[2])) < (2, 7) if version else ".is_checkpoint" in self._names

    @cached_property
    def ray_version(self) -> str | None:
        if layout.RLLIB_MANIFEST in self._names:
            try:
                manifest = parse_object(
                    self._storage.read(join(self.path, layout.RLLIB_MANIFEST), 0, 1 << 20)
                )
            except (ValueError, ReadError):
                return None
            version = manifest.get("ray_version")
        else:
            names = [name for name in self._names if name.endswith(".tune_metadata")]
            version = self._pickled(names[0], "ray_version") if names else None
        return version if isinstance(version, str) else None

    def _closing_iteration(self, name: str) -> int | None:
        """RLlib's state ends with its iteration, which spares reading the weights before it."""
        path = join(self.path, name)
        try:
            stat = self._storage.stat(path)
            found = _LAST_KEY.search(self._storage.read(path, max(stat.size - 48, 0))) if stat else None
        except ReadError:
            return None
        return int.from_bytes(found[1][1:], "little") if found else None

    def _pickled(self, name: str, key: str) -> object:
        path = join(self.path, name)
        try:
            stat = self._storage.stat(path)
            return (
                field(load_inert(self._storage.read(path)), key) if stat and stat.size <= SIZE_LIMIT else None
            )
        except (ValueError, ReadError):
            return None
