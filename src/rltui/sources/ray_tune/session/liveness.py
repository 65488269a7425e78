"""Whether an experiment is still running, from its heartbeat, its driver and its trials."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rltui.model.metrics import TIME_THIS_ITERATION, TIMESTAMP
from rltui.sources.ray_tune.assembly import status_of
from rltui.sources.ray_tune.matching import Member
from rltui.sources.ray_tune.session import driver
from rltui.sources.ray_tune.session.staging import Staging
from rltui.sources.ray_tune.state.files import States
from rltui.sources.ray_tune.trial_folder import TrialFolder
from rltui.storage import Storage


class Liveness(NamedTuple):
    storage: Storage
    states: States
    folders: Collection[TrialFolder]
    staging: Staging | None
    tuner_path: str | None

    def heartbeat(self) -> float:
        """When the driver last wrote."""
        feeds = [folder.feed for folder in self.folders if folder.feed]
        if len(self.states):
            return max([self.states.modified, *(feed.modified for feed in feeds if self.staging)])
        # Without a state only the rows' own times can tell a live run from a fresh copy.
        stamps = [feed.history.last.finite(TIMESTAMP) or 0 for feed in feeds if feed.history.last]
        if any(stamps):
            return min(max(stamps), max(feed.modified for feed in feeds))
        tuner = self.storage.stat(self.tuner_path) if self.tuner_path else None
        return tuner.modified if tuner else 0.0

    def beats(self) -> bool:
        newest = self.states.newest
        lasts = [] if newest and newest.beats_alone else [folder.history.last for folder in self.folders]
        return driver.beats(
            self.heartbeat(),
            state_size=newest.stat.size if newest else 0,
            iteration_time=max((row.finite(TIME_THIS_ITERATION) or 0 for row in lasts if row), default=0),
            remote=self.storage.remote,
        )

    def is_live(self, members: Sequence[Member], planned_trials: int) -> bool:
        pids = driver.driver_pids(self.staging)
        running = list(filter(driver.is_running, pids))
        if pids and not running:
            return False
        staged = self.staging.folder if self.staging else ""
        if not self.beats() and not any(driver.writes_under(pid, staged) for pid in running):
            return False
        current = [member for member in members if member.current]
        return len(current) < planned_trials or any(status_of(m, live=True).unfinished for m in current)
