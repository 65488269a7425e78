"""Decides when a trial's checkpoints must be linked again, and gathers the evidence for that."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from rltui.formats.flatten import Flattener
from rltui.model.errors import ReadError
from rltui.model.experiment import Status
from rltui.sources.base import Detail
from rltui.sources.ray_tune.linking import Linker, NeedsHistory
from rltui.sources.ray_tune.members import Member
from rltui.sources.ray_tune.record import NO_RECORD
from rltui.sources.ray_tune.shelf import Shelf
from rltui.sources.ray_tune.states import States
from rltui.sources.ray_tune.trial_folder import TrialFolder
from rltui.storage import join


class Shelver:
    def __init__(self, states: States, flattener: Flattener) -> None:
        self.revision = 0
        self.ray_version: str | None = None
        self._states = states
        self._flattener = flattener
        self._linked_from: dict[str, tuple[object, ...]] = {}

    def update(self, member: Member, *, live: bool, frequency: int) -> Iterator[None]:
        """Bring the trial's shelf up to date, in steps, reading its rows only if they are needed."""
        folder = member.folder
        if folder is None or Detail.CHECKPOINTS not in folder.detail:
            return
        state, names = member.state, folder.checkpoint_names
        if state is None and names and not self._states.scanned:
            state = self._states.find(member.id)
        shelf = folder.shelf or Shelf(folder.storage, folder.path)
        basis = (names, state, live, frequency)
        # An incomplete folder can become complete without any change in the trial's own listing.
        waiting = shelf.unsettled or len(shelf.checkpoints) < len(names)
        if folder.shelf and self._linked_from.get(folder.path) == (folder.history, *basis) and not waiting:
            return
        record = state.record(self._flattener) if state else NO_RECORD
        finished = state is not None and state.facts.status == Status.TERMINATED
        newest = names[-1] if names else ""
        while True:
            naming = folder.feed.naming if folder.feed else {}
            linker = Linker(folder.history, naming, record, folder.config, finished, frequency, newest)
            try:
                shelf.update(names, linker, live=live and member.current and not finished)
                break
            except NeedsHistory:
                yield from folder.deepen(Detail.HISTORY)
                if not folder.history.complete:
                    return
        self._linked_from[folder.path] = (folder.history, *basis)
        folder.shelf = shelf
        self.ray_version = self.ray_version or shelf.ray_version
        self.revision += 1


def list_ahead(folder: TrialFolder) -> None:
    """Remote storage remembers listings, so trials can fetch theirs side by side before they are linked."""
    for name in folder.checkpoint_names if folder.shelf is None else ():
        with suppress(ReadError):  # said when the folder is looked at
            folder.storage.entries(join(folder.path, name))
