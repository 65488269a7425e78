"""Match the folders on disk with the trials that the state lists."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rltui.model import Status
from rltui.model.metrics import TIMESTAMP
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.state.experiment import TrialState
from rltui.sources.ray_tune.trial_folder import TrialFolder
from rltui.storage import name_of


class TrialFiles(NamedTuple):
    """A trial's folder and its entry in the state. Either may be missing."""

    id: str
    folder: TrialFolder | None
    state: TrialState | None
    current: bool
    """False for a trial of an earlier run in the same folder, which no live driver is running."""

    @property
    def recorded(self) -> Status:
        """The status in the state."""
        return self.state.facts.status if self.state else Status.UNKNOWN

    def status(self, live: bool) -> Status:
        """Return the true status. The recorded one lags, and stays RUNNING if the driver dies."""
        folder, recorded = self.folder, self.recorded
        last = folder.history.last if folder else None
        if recorded in (Status.TERMINATED, Status.ERROR):
            return recorded
        if last is not None and last.get("done"):
            return Status.TERMINATED
        if folder and folder.failed_last:
            return Status.ERROR
        if not (live and self.current):
            return Status.INTERRUPTED if recorded.unfinished else Status.UNKNOWN
        if self.state is None or recorded == Status.UNKNOWN:
            return Status.RUNNING if folder and (folder.entries or folder.feed) else Status.PENDING
        # A row that is newer than the state shows that the trial has started or resumed.
        since = int(self.state.written) + (recorded == Status.PAUSED)
        return Status.RUNNING if last is not None and (last.finite(TIMESTAMP) or 0) >= since else recorded


def _reported_id(folder: TrialFolder) -> str | None:
    trial_id = folder.history.last.text("trial_id") if folder.history.last is not None else None
    # A trainable that runs outside Tune calls itself "default".
    return trial_id if trial_id != "default" else None


def match_trials(
    folders: Iterable[TrialFolder], states: Mapping[str, tuple[TrialState, bool]], others: Iterable[str]
) -> list[TrialFiles]:
    """Return every trial. `others` are the ids that PBT's logs mention."""
    by_folder = {state.facts.folder: trial_id for trial_id, (state, _) in states.items()}
    claims = []
    for folder in folders:
        trial_id = _reported_id(folder) or by_folder.get(folder.name)
        if trial_id is None:
            trial_id = layout.trial_id_in(folder.name)
            if trial_id not in states:
                trial_id = next((known for known in states if known in folder.name), trial_id)
        if folder.is_trial or (trial_id is not None and not folder.entries):
            claims.append((trial_id, folder))
    if len(dict(claims)) < len(claims):
        claims = _without_aliases(claims)
    counts = Counter(trial_id for trial_id, _ in claims)
    found = []
    for trial_id, folder in claims:
        state, current = states.get(trial_id or "", (None, True))
        shared = counts[trial_id] > 1
        # Of several copies of a trial, the state describes only the one that it names.
        if shared and state is not None and state.facts.folder != folder.name:
            state, current = None, False
        unique_id = folder.name if trial_id is None or shared else trial_id
        found.append(TrialFiles(unique_id, folder, state, current))
    found += [TrialFiles(i, None, *entry) for i, entry in states.items() if i not in counts]
    found += [TrialFiles(i, None, None, False) for i in others if i not in counts and i not in states]
    return found


def _without_aliases(claims: list[tuple[str | None, TrialFolder]]) -> list[tuple[str | None, TrialFolder]]:
    """Drop each symlink that points to a trial folder beside it."""
    real = [folder.storage.identity(folder.path) for _, folder in claims]
    own = {path for path, (_, folder) in zip(real, claims, strict=True) if name_of(path) == folder.name}
    return [c for path, c in zip(real, claims, strict=True) if path not in own or name_of(path) == c[1].name]
