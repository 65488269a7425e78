"""One Ray experiment folder, as a source."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Collection, Iterator
from itertools import chain

from rltui.formats.flatten import Flattener
from rltui.model.errors import ReadError
from rltui.model.experiment import Experiment, Exploit, Problem, Snapshot, Status
from rltui.sources.base import Detail, Options, Progress, Source, no_progress
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.assembly import Assembler, status_of
from rltui.sources.ray_tune.checkpoints.folder import SETTLING_TIME
from rltui.sources.ray_tune.checkpoints.shelving import Shelver, list_ahead
from rltui.sources.ray_tune.matching import Member, members, reported_id
from rltui.sources.ray_tune.pbt import ExploitReader
from rltui.sources.ray_tune.session.liveness import Liveness
from rltui.sources.ray_tune.session.staging import Staging, find_staging
from rltui.sources.ray_tune.state.files import States
from rltui.sources.ray_tune.state.scanner import SMALL
from rltui.sources.ray_tune.trial_folder import TrialFolder
from rltui.sources.ray_tune.tuner import Setup, SetupReader
from rltui.storage import Entry, join, name_of, storage_for

_REWRITE_TIME = 0.25
_REPORTING = 10.0
_UPLOAD_EVERY = 10.0
_SMALL_DOWNLOAD = 256 << 10
_LONGEST_LAG = 60.0


class RayTuneSource(Source):
    """`only` narrows it to one trial folder, or to the trials of one state file, by name."""

    def __init__(self, path: str, options: Options, only: str | None = None) -> None:
        super().__init__(path, options)
        self._only = only
        self._storage = storage_for(path)
        self._flattener = Flattener()
        self._entries: list[Entry] = []
        self._files: list[str] = []
        self._folders: dict[str, TrialFolder] = {}
        self._states = States(self._storage, path)
        self._setup_reader, self._setup = SetupReader(self._storage, path), Setup()
        self._exploit_reader = ExploitReader(self._storage, path)
        self._exploits: dict[str, tuple[Exploit, ...]] = {}
        self._staging: Staging | None = None
        self._staged_for: str | None = None
        self._members: list[Member] = []
        self._for_all = Detail.NONE
        self._live = False
        self._unreadable: tuple[Problem, ...] = ()
        self._shelver = Shelver(self._states, self._flattener)
        self._assembler = Assembler(self._flattener)
        self._snapshot: Snapshot | None = None
        self._outdated = True
        self._glanced = False

    def refresh(self, *, thorough: bool = True) -> None:
        self._look(thorough)
        if not self.options.follow and self._caught_in_rewrite():
            self._look_again(_REWRITE_TIME)

    def load(
        self, detail: Detail, trial_ids: Collection[str] | None = None, progress: Progress = no_progress
    ) -> None:
        for share in self._load(detail, trial_ids):
            progress(share)

    def _load(self, detail: Detail, trial_ids: Collection[str] | None) -> Iterator[float]:
        if self._glanced:
            self._look(True)
        if Detail.STATE in detail and Detail.STATE not in self._for_all:
            yield from (share if detail == Detail.STATE else 0.0 for share in self._states.scan())
            self._for_all |= Detail.STATE
            self._take_stock(state_changed=True)
        detail &= ~Detail.STATE
        if not detail:
            return
        chosen = [
            (m, m.folder) for m in self._members if m.folder and (trial_ids is None or m.id in trial_ids)
        ]
        if self._storage.remote:
            list(self._storage.each(lambda pair: _fetch(pair[1], detail), chosen))
        for done, (member, folder) in enumerate(chosen):
            for _ in chain(folder.load(detail), self._link(member)):
                yield (done + (folder.feed.share_read if folder.feed else 0)) / len(chosen)
            self._outdated = True
            yield (done + 1) / len(chosen)
        if trial_ids is None:
            self._for_all |= detail
        if self.options.follow:
            return
        if any(folder.shelf and folder.shelf.unsettled for _, folder in chosen):
            self._look_again(SETTLING_TIME)
        elif Detail.HISTORY in detail and self._caught_in_rewrite():
            self._look_again(_REWRITE_TIME)

    def snapshot(self) -> Snapshot:
        if self._snapshot is None or self._outdated:
            self._outdated = False
            known = self._snapshot.experiments[0] if self._snapshot else None
            experiment = known if known == (current := self._experiment()) else current
            assert experiment is not None
            trials = self._assembler.trials(self._members, experiment, self._exploits, self._staging)
            problems = (*self._unreadable, *self._states.problems, *self._unreadable_folders())
            old = self._snapshot
            if old is None or known is not experiment or (old.trials, old.problems) != (trials, problems):
                self._snapshot = Snapshot((experiment,), trials, problems)
        assert self._snapshot is not None
        return self._snapshot

    def watched_folders(self) -> list[str]:
        running = [m.folder for m in self._members if m.folder and self._status(m) == Status.RUNNING]
        staged = [self._staged(folder) or folder.path for folder in running]
        return [self.path, *([self._staging.folder] if self._staging and self._live else []), *staged]

    def unread_bytes(self) -> int:
        return sum(f.feed.size for f in self._folders.values() if f.feed and not f.history.complete)

    def other_folders(self) -> list[str]:
        own = self._folders.get("")
        taken = {"", *(own.checkpoint_names if own else ())}
        others = (folder for name, folder in self._folders.items() if name not in taken and folder.entries)
        return [f.path for f in others if not f.is_trial or layout.is_experiment(f.entries)]

    def _look(self, thorough: bool) -> None:
        try:
            entries, self._unreadable = self._storage.entries(self.path), ()
        except ReadError as error:
            entries, self._unreadable = self._entries, (Problem(self.path, error.cause, error.advice),)
        relisted = entries != self._entries
        if relisted:
            self._entries, self._files = entries, [name for name, is_folder in entries if not is_folder]
        postpone = not relisted and self._rows_tell_all()
        state_changed = self._states.refresh(self._files, postpone=postpone) or relisted
        if state_changed:
            self._find_staging()
            self._exploits = self._exploit_reader.read(self._files, [e.name for e in entries if e.is_folder])
        quiet = set() if thorough or state_changed else {m.id for m in self._members if self._is_quiet(m)}
        resting = {member.folder.name for member in self._members if member.folder and member.id in quiet}
        added = self._update_folders() if thorough or state_changed or self._staging else False
        looked_at = [folder for folder in self._folders.values() if folder.name not in resting]
        before = [_signature(folder) for folder in looked_at]
        # A large experiment's first paint does not wait for the listings of its finished trials.
        hurried = self.options.follow and not self._members and self._states.size > SMALL
        hurried = hurried and self._staging is None and not self._storage.remote
        unfinished = [folder for folder in looked_at if not (hurried and folder.glance())]
        self._glanced = len(unfinished) < len(looked_at) or (self._glanced and bool(resting))
        list(self._storage.each(lambda f: list(f.refresh(self._staged(f), live=self._live)), unfinished))
        if added or state_changed or before != [_signature(folder) for folder in looked_at]:
            self._take_stock(state_changed=state_changed)
        elif self._live != (live := self._is_live()):
            self._live, self._outdated = live, True
        for member in self._members:
            if member.id not in quiet:
                list(self._link(member))
        if postpone and self._storage.remote and not self._rows_tell_all():
            self._look(thorough)  # the next poll is seconds away, and the listings are still remembered

    def _may_postpone_state(self) -> bool:
        """Whether it is costly to read, and the checkpoints can do without it."""
        if not self._storage.remote:
            return self._states.size > SMALL and bool(self._staging) and not self._shelver.by_record
        return (
            self.options.follow
            and self._states.size > _SMALL_DOWNLOAD
            and self._states.lag < _LONGEST_LAG
            and all(folder.links_without_record(self._states.modified) for folder in self._folders.values())
        )

    def _rows_tell_all(self) -> bool:
        """Whether a new state could say nothing new: each trial is over, has not begun, or is reporting."""
        if not (self._live and self._states.scanned and self._may_postpone_state()):
            return False
        recently = time.time() - _REPORTING - (_UPLOAD_EVERY if self._storage.remote else 0)

        def is_clear(member: Member) -> bool:
            if member.state is None:
                return False
            if member.folder is None:  # an object store has no empty folders
                return self._storage.remote and member.state.facts.status == Status.PENDING
            recorded, feed = member.state.facts.status, member.folder.feed
            if recorded == Status.RUNNING:
                return self._status(member) == recorded and feed is not None and feed.modified > recently
            over = recorded in (Status.TERMINATED, Status.ERROR)
            return not member.folder.has_files if recorded == Status.PENDING else over

        return all(map(is_clear, self._members))

    def _is_quiet(self, member: Member) -> bool:
        shelf = member.folder.shelf if member.folder else None
        return not self._status(member).unfinished and not (shelf and shelf.unsettled)

    def _status(self, member: Member) -> Status:
        return status_of(member, live=self._live)

    def _update_folders(self) -> bool:
        own_files = layout.is_trial(self._entries) and (
            any(map(layout.is_trial_file, self._files)) or not any(map(layout.is_state_file, self._files))
        )
        names = [name for name, is_folder in self._entries if is_folder and not name.startswith(".")]
        if self._staging is not None and self._live:
            staged = storage_for(self._staging.folder).entries(self._staging.folder)
            names += [name for name, is_folder in staged if is_folder]
        if self._only == "" or own_files:
            names = ["", *(name for name in names if self._only != "" and not name.startswith("checkpoint"))]
        elif self._only is not None and not layout.is_state_file(self._only):
            names = [self._only]
        if self._folders.keys() == set(names):
            return False
        self._folders = {name: self._folders.get(name) or self._new_folder(name) for name in names}
        return True

    def _new_folder(self, name: str) -> TrialFolder:
        path = join(self.path, name) if name else self.path
        folder = TrialFolder(self._storage, path, self._flattener, follow=self.options.follow)
        folder.detail = self._for_all
        return folder

    def _take_stock(self, *, state_changed: bool) -> None:
        """Decide which trials there are and whether the run is live."""
        if Detail.STATE not in self._for_all and self._needs_state():
            self._for_all |= Detail.STATE
            state_changed = True
        if state_changed:
            if Detail.STATE in self._for_all:
                list(self._states.scan())
            self._setup = self._setup_reader.read(self._files, self._states.newest)
        states = self._states.trials() if Detail.STATE in self._for_all else {}
        nested = (f for name, f in self._folders.items() if not (name and layout.is_experiment(f.entries)))
        found = members(nested, states, self._exploits)
        if self._only is not None:
            listed = self._states.listed_in(self._only)
            found = [m for m in found if (m.id in listed if layout.is_state_file(self._only) else m.folder)]
        self._members, self._outdated = found, True
        self._live = self._is_live()

    def _needs_state(self) -> bool:
        """A large state is slow to read, so it waits until asked for unless the rows leave doubt."""
        if self._states.size <= SMALL or (self._only is not None and layout.is_state_file(self._only)):
            return True
        lasts = [folder.history.last for folder in self._folders.values()]
        if not lasts or any(reported_id(folder) is None for folder in self._folders.values()):
            return True
        finished = all(row and row.get("done") for row in lasts)
        return not (self.options.follow or finished) and self._liveness.beats()

    @property
    def _liveness(self) -> Liveness:
        tuner = join(self.path, layout.TUNER) if layout.TUNER in self._files else None
        return Liveness(self._storage, self._states, self._folders.values(), self._staging, tuner)

    def _is_live(self) -> bool:
        planned = (self._setup.planned_trials or 1) if self._only is None else 0
        return self._liveness.is_live(self._members, planned)

    def _caught_in_rewrite(self) -> bool:
        """A single look may fall in the moment when Ray has emptied a file to write it again."""
        torn = self._states.problems or any(f.feed and f.feed.torn for f in self._folders.values())
        return bool(torn) and time.time() - self._liveness.heartbeat() < 2 * SETTLING_TIME

    def _look_again(self, pause: float) -> None:
        time.sleep(pause)
        self._storage.forget()
        self._look(True)

    def _find_staging(self) -> None:
        newest = self._states.newest
        if newest is not None and (self._staging is None or self._staged_for != newest.path):
            self._staging = find_staging(self.path, newest, self.options.staging)
            self._staged_for = newest.path

    def _staged(self, folder: TrialFolder) -> str | None:
        return join(self._staging.folder, folder.name) if self._staging else None

    def _link(self, member: Member) -> Iterator[None]:
        before = self._shelver.revision
        yield from self._shelver.update(member, live=self._live, frequency=self._setup.frequency)
        self._outdated |= self._shelver.revision != before

    def _unreadable_folders(self) -> Iterator[Problem]:
        for folder in self._folders.values():
            if not folder.entries and layout.trial_id_in(folder.name) is None:
                yield from folder.problems

    def _experiment(self) -> Experiment:
        notes = {m.folder.feed.limitation for m in self._members if m.folder and m.folder.feed}
        if any(
            m.folder is None and m.state and m.state.facts.status != Status.PENDING for m in self._members
        ):
            notes.add("For a trial whose folder is missing, the state holds only the last result.")
        if (
            self._members
            and not any(m.folder and m.folder.feed for m in self._members)
            and not len(self._states)
        ):
            notes.add("There are no results here, so nothing can be ranked until it is evaluated.")
        setup = dataclasses.asdict(self._setup)
        del setup["frequency"]
        if self._exploits and not setup["scheduler"]:
            setup["scheduler"] = "PopulationBasedTraining"
        newest = self._states.newest
        return Experiment(
            name=name_of(self.path),
            path=self.path,
            producer="ray-train" if layout.TRAIN_SNAPSHOT in self._files else "ray",
            live=self._live,
            started=newest.started if newest else None,
            version=self._shelver.ray_version,
            notes=tuple(sorted(filter(None, notes))),
            **setup,
        )


def _fetch(folder: TrialFolder, detail: Detail) -> None:
    list(folder.load(detail))
    if Detail.CHECKPOINTS in detail:
        list_ahead(folder)


def _signature(folder: TrialFolder) -> tuple[object, ...]:
    return folder.history, folder.entries, folder.error, folder.config, folder.problems, folder.feed
