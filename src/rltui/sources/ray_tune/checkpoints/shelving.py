"""Decides when a trial's checkpoints must be linked again, and gathers the evidence for that."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import suppress

from rltui.formats.flatten import Flattener
from rltui.model.errors import ReadError
from rltui.model.experiment import Status
from rltui.model.metrics import ENV_STEPS
from rltui.sources.base import Detail
from rltui.sources.ray_tune.checkpoints.linking import Linker, NeedsHistory
from rltui.sources.ray_tune.checkpoints.record import NO_RECORD
from rltui.sources.ray_tune.checkpoints.shelf import Shelf
from rltui.sources.ray_tune.matching import Member
from rltui.sources.ray_tune.rows.results import ResultFeed
from rltui.sources.ray_tune.state.files import States
from rltui.sources.ray_tune.state.scanner import SMALL
from rltui.sources.ray_tune.trial_folder import TrialFolder
from rltui.storage import join


class Shelver:
    def __init__(self, states: States, flattener: Flattener) -> None:
        self.revision = 0
        self.ray_version: str | None = None
        self.by_record: set[str] = set()
        """The trial folders whose checkpoints depend on the state."""
        self._states = states
        self._flattener = flattener
        self._linked_from: dict[str, tuple[object, ...]] = {}

    def update(self, member: Member, *, live: bool, frequency: int) -> Iterator[None]:
        """Bring the trial's shelf up to date, in steps, reading its rows only if they are needed."""
        folder = member.folder
        if folder is None or Detail.CHECKPOINTS not in folder.detail:
            return
        names, shelf = folder.checkpoint_names, folder.shelf or Shelf(folder.storage, folder.path)
        # An incomplete folder can become complete without any change in the trial's own listing.
        waiting = shelf.unsettled or len(shelf.checkpoints) < len(names)
        basis = (names, member.state, live, frequency)
        if folder.shelf and self._linked_from.get(folder.path) == (folder.history, *basis) and not waiting:
            return
        live = live and member.current
        if self._states.size > SMALL and _link_by_own_metadata(folder, shelf, live=live):
            self.by_record.discard(folder.path)
        elif not (yield from self._link_by_record(member, folder, shelf, live, frequency)):
            return
        self._linked_from[folder.path] = (folder.history, *basis)
        folder.shelf = shelf
        self.ray_version = self.ray_version or shelf.ray_version
        self.revision += 1

    def _link_by_record(
        self, member: Member, folder: TrialFolder, shelf: Shelf, live: bool, frequency: int
    ) -> Generator[None, None, bool]:
        """False if the rows that it needs cannot be read."""
        state, names = member.state, folder.checkpoint_names
        if names:
            self.by_record.add(folder.path)
            state = state or (None if self._states.scanned else self._states.find(member.id))
        record = state.record(self._flattener) if state else NO_RECORD
        finished = state is not None and state.facts.status == Status.TERMINATED
        newest = names[-1] if names else ""
        while True:
            naming = folder.feed.naming if folder.feed else {}
            linker = Linker(folder.history, naming, record, folder.config, finished, frequency, newest)
            try:
                shelf.update(names, linker, live=live and not finished)
            except NeedsHistory:
                yield from folder.load(Detail.HISTORY)
                if not folder.history.complete:
                    return False
            else:
                return True


def _link_by_own_metadata(folder: TrialFolder, shelf: Shelf, *, live: bool) -> bool:
    """Spares the record in a large state. False, if that could say anything that the checkpoints do not.

    It cannot for an RLlib trial that never restarted and still has every checkpoint that it saved.
    """
    feed, last, names = folder.feed, folder.history.last, folder.checkpoint_names
    if not isinstance(feed, ResultFeed) or last is None or not names or folder.storage.remote:
        return False
    restarted = folder.history.restarts or last.get("iterations_since_restore") != last.iteration
    by_function = "checkpoint_dir_name" in last.shape.text_index
    pruned = names[-1] != f"checkpoint_{len(names) - 1:06}"
    if restarted or by_function or pruned or last.finite(*ENV_STEPS) is None:
        return False
    linker = Linker(folder.history, feed.naming, NO_RECORD, folder.config, False, 0, "", feed.seeker())
    try:
        shelf.update(names, linker, live=live)
    except (NeedsHistory, ReadError):
        return False
    linked = shelf.checkpoints
    if any(checkpoint.evidence != "metadata" or checkpoint.row is None for checkpoint in linked):
        return False
    if live and not last.get("done"):
        return len(linked) >= len(names) - 1  # the newest may still be on its way
    return len(linked) == len(names) and linked[-1].iteration == last.iteration


def list_ahead(folder: TrialFolder) -> None:
    """Remote storage remembers listings, so trials can fetch theirs side by side before they are linked."""
    for name in folder.checkpoint_names if folder.shelf is None else ():
        with suppress(ReadError):  # said when the folder is looked at
            folder.storage.entries(join(folder.path, name))
