"""All the state files of an experiment. Each run in the folder has its own, and the newest word counts."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from rltui.model.errors import ReadError
from rltui.model.experiment import Problem
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.state.experiment import State, TrialState
from rltui.storage import Storage, join

_TRIALS_PER_STEP = 20


class States:
    def __init__(self, storage: Storage, folder: str) -> None:
        self.modified = 0.0
        """When a state file was last written: the driver's heartbeat."""
        self.revision = 0
        self._storage = storage
        self._folder = folder
        self._states: dict[str, State] = {}
        self._rejected: dict[str, State] = {}
        self._unreadable: list[Problem] = []

    @property
    def newest(self) -> State | None:
        return self._states[max(self._states)] if self._states else None

    @property
    def size(self) -> int:
        return sum(state.stat.size for state in self._states.values())

    @property
    def lag(self) -> float:
        """The seconds from the version that was read to the last one written."""
        return self.modified - self.newest.stat.modified if self.newest else 0.0

    @property
    def scanned(self) -> bool:
        return all(state.scanned for state in self._states.values())

    @property
    def problems(self) -> tuple[Problem, ...]:
        found = (state.problem or state.damaged_entries for state in self._states.values())
        return (*self._unreadable, *filter(None, found))

    def __len__(self) -> int:
        return len(self._states)

    def refresh(self, names: Collection[str], *, postpone: bool = False) -> bool:
        """Whether any changed. With `postpone`, a rewrite counts as a heartbeat and is read later."""
        before, self._unreadable = self.revision, []
        for name in filter(layout.is_state_file, names):
            path = join(self._folder, name)
            try:
                stat = self._storage.stat(path)
            except ReadError as error:
                self._unreadable.append(Problem(path, error.cause, error.advice))
                continue
            known = self._rejected.get(name) or self._states.get(name)
            if stat is not None and (known is None or known.stat.version != stat.version):
                self.modified = max(self.modified, stat.modified) if len(self._states) > 1 else stat.modified
                if known is None or not postpone:
                    self._take(name, State(self._storage, path, stat))
        return self.revision != before

    def scan(self) -> Iterator[float]:
        """Decode every trial's facts; yields the share of each file that is done."""
        for state in self._states.values():
            for count, trial in enumerate([*state.trials.values()], 1):
                _ = trial.facts
                if count % _TRIALS_PER_STEP == 0:
                    yield 0.0
            if not state.scanned:
                for count, trial in enumerate(state.scan(), 1):
                    _ = trial.facts
                    if count % _TRIALS_PER_STEP == 0:
                        yield trial.share_before
                self.revision += 1

    def find(self, trial_id: str) -> TrialState | None:
        for name in sorted(self._states, reverse=True):
            if (trial := self._states[name].find(trial_id)) is not None:
                return trial
        return None

    def trials(self) -> dict[str, tuple[TrialState, bool]]:
        """Each trial's entry, and whether the newest run lists it."""
        newest = self.newest
        return {
            trial.id: (trial, state is newest)
            for _, state in sorted(self._states.items())
            if state.scanned
            for trial in state.trials.values()
        }

    def listed_in(self, name: str) -> Collection[str]:
        return self._states[name].trials.keys() if name in self._states else ()

    def _take(self, name: str, state: State) -> None:
        earlier = self._states.get(name)
        if earlier is not None and earlier.scanned and state.problem is None:
            for trial in state.scan():
                if trial.id in earlier.trials:
                    trial.inherit(earlier.trials[trial.id])
        # Caught in the middle of its rewrite: what it said before still stands.
        if earlier is not None and earlier.problem is None and state.problem is not None:
            self._rejected[name] = state
            return
        self._rejected.pop(name, None)
        self._states[name] = state
        self.revision += 1
