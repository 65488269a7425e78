"""All the state files of an experiment. Each run in the folder has its own, and the newest one counts."""

import logging
import time
from collections.abc import Collection

from rltui.formats.flatten import Flattener
from rltui.model import Problem, ReadError
from rltui.sources.base import Progress, no_progress
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.checkpoints.record import NO_RECORD, CheckpointRecord
from rltui.sources.ray_tune.state.experiment import State, TrialState
from rltui.sources.ray_tune.state.scanner import Rewritten
from rltui.storage import Stat, Storage, join

REWRITE_SECONDS = 0.25  # How long to wait for Ray to finish rewriting a file.
_RECORD_TRIES = 12
_log = logging.getLogger(__name__)


class StateFiles:
    """`check` notices new versions, `read` opens them, and `scan` decodes their trials."""

    def __init__(self, storage: Storage, folder: str, hold_bytes: float) -> None:
        self.modified = 0.0  # When a state file was last written, which is the driver's heartbeat.
        self._storage = storage
        self._folder = folder
        self._hold_bytes = hold_bytes
        self._names: list[str] = []
        self._stats: dict[str, Stat] = {}
        self._opened: dict[str, State] = {}
        """The last version of each file that was opened, even if it was damaged."""
        self._states: dict[str, State] = {}  # The version of each file that is in use.
        self._unreadable: list[Problem] = []
        self._read_at = 0.0
        self._changed = False

    @property
    def newest(self) -> State | None:
        return self._states[max(self._states)] if self._states else None

    @property
    def size(self) -> int:
        return sum(stat.size for stat in self._stats.values())

    @property
    def seconds_since_read(self) -> float:
        return time.monotonic() - self._read_at

    @property
    def scanned(self) -> bool:
        """Whether the last version of every file was read to its end without a problem."""
        return all(state.scanned and state.problem is None for state in self._opened.values())

    @property
    def problems(self) -> tuple[Problem, ...]:
        found = (state.problem or state.damaged_entries for state in self._states.values())
        return (*self._unreadable, *filter(None, found))

    def keep_only(self, files: Collection[str]) -> bool:
        """Follow the state files among these names. Return whether one that was known is gone."""
        self._names = list(filter(layout.is_state_file, files))
        gone = self._opened.keys() - self._names
        for name in gone:
            del self._opened[name], self._states[name]
        return bool(gone)

    def check(self) -> bool:
        """Note the heartbeat, and return whether a file has a version that has not been opened."""
        self._stats, self._unreadable = {}, []
        for name in self._names:
            path = join(self._folder, name)
            try:
                if (stat := self._storage.stat(path)) is not None:
                    self._stats[name] = stat
            except ReadError as error:
                self._unreadable.append(Problem(path, error.cause, error.advice))
        self.modified = max((stat.modified for stat in self._stats.values()), default=0.0)
        return any(map(self._is_new, self._stats))

    def read(self) -> None:
        """Open the new versions that `check` found."""
        for name in filter(self._is_new, self._stats):
            state = State(self._storage, join(self._folder, name), self._stats[name], self._hold_bytes)
            self._opened[name], earlier = state, self._states.get(name)
            if earlier is not None and earlier.scanned and state.problem is None:
                state.scan()
                state.inherit(earlier)
            _log.debug("Opened %s, of %d bytes: %s", state.path, state.stat.size, state.problem or "intact")
            # A damaged version is most likely half rewritten, so a good one stays in use.
            if state.problem is None or earlier is None or earlier.problem is not None:
                self._states[name], self._changed = state, True
        self._read_at = time.monotonic()

    def scan(self, progress: Progress = no_progress) -> None:
        """Decode each trial's entry in the files that are in use."""
        for state in self._states.values():
            if not state.scanned:
                state.scan(progress)
                self._changed = True

    def take_changed(self) -> bool:
        """Return whether the entries have changed since the last call."""
        changed, self._changed = self._changed, False
        return changed

    def trials(self) -> dict[str, tuple[TrialState, bool]]:
        """Return each trial's entry, and whether the newest run lists it."""
        states = [state for _, state in sorted(self._states.items())]
        return {trial.id: (trial, state is states[-1]) for state in states for trial in state.trials.values()}

    def listed_in(self, name: str) -> Collection[str]:
        return self._states[name].trials.keys() if name in self._states else ()

    def record(self, trial_id: str, flattener: Flattener) -> CheckpointRecord:
        """Return a trial's record of checkpoints.

        A large file is not held in memory, so Ray may have rewritten it. The new version is then used.
        """
        for attempt in range(_RECORD_TRIES):
            try:
                for name in sorted(self._states, reverse=True):
                    if entry := self._states[name].trials.get(trial_id):
                        return entry.record(flattener)
                return NO_RECORD
            except Rewritten:
                time.sleep(REWRITE_SECONDS if attempt else 0)
                self._storage.forget()
                self.check()
                self.read()
        # The file stays damaged or missing, so use what is left of it. The other trials then need not wait.
        self._states = {name: state for name, state in self._opened.items() if name in self._stats}
        self._opened, self._changed = dict(self._states), True
        self.scan()
        return NO_RECORD

    def _is_new(self, name: str) -> bool:
        return name not in self._opened or self._opened[name].stat.version != self._stats[name].version
