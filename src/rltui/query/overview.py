"""The experiments under a results root, from their listings alone."""

from __future__ import annotations

import os
from dataclasses import dataclass

from rltui.model.errors import ReadError
from rltui.sources.discovery import Discovery, Target
from rltui.sources.ray_tune import layout
from rltui.storage import join, name_of, storage_for


@dataclass(frozen=True)
class Listed:
    target: Target
    name: str
    trials: int
    modified: float | None


def experiments_under(root: str) -> list[Listed]:
    """Newest first. Raises `ReadError` if the root is missing."""
    targets = Discovery().targets(root)
    listed = storage_for(root).each(lambda target: _listed(root, target), targets)
    return sorted(listed, key=lambda entry: -(entry.modified or 0))


def _listed(root: str, target: Target) -> Listed:
    name = target.path.removeprefix(root).lstrip("/" + os.sep) or name_of(root)
    storage = storage_for(target.path)
    try:
        entries = storage.entries(target.path) if target.kind != "console" else []
        # The newest state file is the heartbeat; the folder's own time only says when a trial was added.
        state = max((entry.name for entry in entries if layout.is_state_file(entry.name)), default=None)
        stat = storage.stat(join(target.path, state) if state else target.path)
    except ReadError:
        entries, stat = [], None
    folders = sum(entry.is_folder for entry in entries) if target.only is None else 1
    return Listed(
        target, name, len(target.runs) or folders, stat.modified if stat and stat.modified else None
    )
