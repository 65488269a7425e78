"""Decode one version of an experiment's state file, only as far as it is needed."""

from __future__ import annotations

import binascii
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from rltui.formats.flatten import Flattener
from rltui.formats.pickles import field, unpickled, without_blobs
from rltui.model import Problem, ReadError, Status
from rltui.sources.base import Progress, no_progress
from rltui.sources.ray_tune.checkpoints.record import CheckpointRecord, read_record
from rltui.sources.ray_tune.state.scanner import Location, Rewritten, StateScanner
from rltui.storage import Stat, Storage, name_of

_RECORD_START = re.compile(rb'\\"checkpoint_manager\\":\s*(?:\{.{0,200}?\\"value\\":\s*)?\\"', re.DOTALL)
_ADVICE = "Statuses may be missing; copy the file again if you can."
_FAILURES = (ValueError, AttributeError, ReadError, Rewritten)


class TrialFacts(NamedTuple):
    status: Status = Status.UNKNOWN
    folder: str | None = None
    algorithm: str | None = None
    params: Mapping[str, Any] | None = None
    stop: Mapping[str, float] | None = None
    resources: tuple[Mapping[str, float], ...] = ()
    kept_by: str | None = None
    """Ray 1's `checkpoint_score_attr`, such as `min-loss`."""
    error: str | None = None
    name: str | None = None
    tag: str | None = None
    """Tune's number for the trial with its parameters. A restarted trial has a new id, but the same tag."""
    computed: tuple[str, ...] = ()
    """The settings that `sample_from` gave. Tune leaves them out of `params`."""


class TrialState:
    """One trial's entry. Its record and last result are large, so they are decoded on first use."""

    def __init__(self, file: StateScanner, location: Location, *, resumed: bool = False) -> None:
        self.id = location.trial_id
        self.resumed = resumed  # Whether its run was restored from an earlier one.
        self.written = file.stat.modified
        self._file = file
        self._location = location
        self._record: CheckpointRecord | None = None
        self._records_by_checksum: dict[int, CheckpointRecord] = {}
        self._result: tuple[dict[str, Any], dict[str, Any]] | None = None
        try:
            self.facts, self.damaged = _facts(file.decoded(location.trial)), False
        except (ValueError, AttributeError):
            self.facts, self.damaged = TrialFacts(), True

    def record(self, flattener: Flattener) -> CheckpointRecord:
        """Return the record of checkpoints. Raises `Rewritten` if the file has changed."""
        if self._record is None:
            try:
                text = self._file.text(self._location.metadata)
            except ReadError as error:
                raise Rewritten from error
            at = text.find(b'\\"checkpoint_manager\\"')
            start = _RECORD_START.search(text, at) if at >= 0 else None
            digits = memoryview(text)[start.end() : text.find(b"\\", start.end())] if start else b""
            # A running trial's entry changes with every result, but its record only with every save.
            checksum = binascii.crc32(digits) if self.facts.status.unfinished else -1
            known = self._records_by_checksum.get(checksum)
            self._record = known or read_record(unpickled(digits), self.facts.folder, flattener)
            self._records_by_checksum = {checksum: self._record} if checksum >= 0 else {}
        return self._record

    def config_and_last_result(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return what the state holds of a trial that has no rows on disk."""
        if self._result is None:
            try:
                trial = self._file.decoded(self._location.trial)
                metadata = self._file.decoded(self._location.metadata) if self._file.paired else trial
            except _FAILURES:
                return {}, {}
            result = _mapping(without_blobs(metadata.get("last_result") or metadata.get("_last_result")))
            result.pop("config", None)
            self._result = _mapping(without_blobs(trial.get("config"))), result
        return self._result

    @cached_property
    def origin(self) -> str | None:
        """The path that the experiment's folder had when the trial ran."""
        try:
            storage = unpickled(self._file.decoded(self._location.trial).get("storage"))
        except _FAILURES:
            return None
        root, name = (_text(field(storage, key)) for key in ("storage_fs_path", "experiment_dir_name"))
        return f"{root.rstrip('/')}/{name}" if root and name else None

    def inherit(self, earlier: TrialState) -> None:
        """Keep what was decoded from the previous version of the file, where it cannot have changed."""
        self._records_by_checksum = earlier._records_by_checksum
        lengths = [end - start for start, end in (self._location.metadata, earlier._location.metadata)]
        if lengths[0] == lengths[1] and self.facts == earlier.facts and not self.facts.status.unfinished:
            self._record, self._result = earlier._record, earlier._result


class State:
    """One version of one state file. `trials` is empty until it is scanned."""

    def __init__(self, storage: Storage, path: str, stat: Stat, hold_bytes: float = 0) -> None:
        self.path = path
        self.stat = stat
        self.trials: dict[str, TrialState] = {}
        self.runner: dict[str, Any] = {}
        self.started: float | None = None
        self.problem: Problem | None = None
        self.scanned = False
        self._file = StateScanner(storage, path, stat, hold_bytes)
        self._unread: Iterator[Location] = self._file.trials()
        try:
            ending = self._file.ending()
        except _FAILURES as error:
            self._note(error)
            return
        self.runner = _mapping(ending.get("runner_data"))
        started = _mapping(ending.get("stats")).get("start_time")
        self.started = started if isinstance(started, float) and math.isfinite(started) else None

    @property
    def written_on_a_timer(self) -> bool:
        """Whether this Ray rewrites its state on a timer, and not only when a result comes."""
        return "_actor_cleanup_timeout" in self.runner

    @property
    def period(self) -> float:
        """The seconds between two writes that `TUNE_GLOBAL_CHECKPOINT_S` asked for, or 0."""
        try:
            return max(0.0, float(self.runner.get("_checkpoint_period", 0)))
        except (TypeError, ValueError, OverflowError):  # the default is "auto"
            return 0.0

    @property
    def damaged_entries(self) -> Problem | None:
        ids = [trial.id for trial in self.trials.values() if trial.damaged]
        return Problem(self.path, f"Its entry for {', '.join(ids[:4])} is damaged.", _ADVICE) if ids else None

    def scan(self, progress: Progress = no_progress) -> None:
        """Decode the entries that have not been decoded yet."""
        resumed = self.runner.get("_resumed") is True
        while not self.scanned:
            try:
                location = next(self._unread)
                self.trials[location.trial_id] = TrialState(self._file, location, resumed=resumed)
            except StopIteration:
                self.scanned = True
            except _FAILURES as error:
                self._note(error)
                self.scanned = True
            else:
                progress(min(location.metadata[1] / max(self.stat.size, 1), 1.0))

    def inherit(self, earlier: State) -> None:
        """Keep what was decoded from the previous version of the file."""
        for trial_id in self.trials.keys() & earlier.trials.keys():
            self.trials[trial_id].inherit(earlier.trials[trial_id])

    def _note(self, error: Exception) -> None:
        cause = error.cause if isinstance(error, ReadError) else f"The state is damaged: {error}."
        if isinstance(error, Rewritten) or not self.stat.size:
            cause = "The state is empty or is being rewritten."
        self.problem = Problem(self.path, cause, _ADVICE)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _numbers(value: Any) -> dict[str, float]:
    return {str(name): v for name, v in _mapping(value).items() if isinstance(v, (int, float))}


def _facts(trial: dict[str, Any]) -> TrialFacts:
    folder = _text(trial.get("relative_logdir")) or _text(trial.get("logdir"))
    group = trial.get("placement_group_factory")
    group = group.get("value") if isinstance(group, dict) else group
    return TrialFacts(
        status=Status.__members__.get(str(trial.get("status")), Status.UNKNOWN),
        folder=name_of(folder) if folder else None,
        algorithm=_text(trial.get("trainable_name")),
        params=_mapping(without_blobs(trial.get("evaluated_params"))),
        stop=_numbers(trial.get("stopping_criterion")),
        resources=(_bundles(group) if isinstance(group, str) else ()) or _old_bundles(trial.get("resources")),
        kept_by=_text(trial.get("checkpoint_score_attr")),
        error=_text(trial.get("error_msg")),
        name=_text(trial.get("custom_trial_name")),
        tag=_text(trial.get("experiment_tag")),
        computed=tuple(_computed(_mapping(trial.get("_Trial__unresolved_config")))),
    )


def _computed(config: dict[str, Any]) -> Iterator[str]:
    for name, value in config.items():
        if type(value) is list and value[:1] == ["__fn_ph"]:
            yield name
        elif type(value) is dict:
            yield from (f"{name}/{inner}" for inner in _computed(value))


@lru_cache(maxsize=64)
def _bundles(digits: str) -> tuple[Mapping[str, float], ...]:
    bundles = field(unpickled(digits), "_bundles")
    return tuple(map(_numbers, bundles)) if isinstance(bundles, list) else ()


def _old_bundles(resources: Any) -> tuple[Mapping[str, float], ...]:
    asked = _numbers(resources)
    names = {"CPU": "cpu", "GPU": "gpu", "memory": "memory"}
    bundles = [
        {name: asked[prefix + key] for name, key in names.items() if asked.get(prefix + key)}
        for prefix in ("", "extra_")
    ]
    return tuple(filter(None, bundles))
