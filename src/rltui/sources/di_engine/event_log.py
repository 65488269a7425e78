"""Read records from the TensorBoard files of either pipeline."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from rltui.formats.tfevents import GrowingEvents
from rltui.formats.tfevents_messages import Scalar
from rltui.model import Problem
from rltui.sources.base import Progress
from rltui.sources.di_engine.records import EVALUATOR, LEARNER, RunRecord
from rltui.storage import Storage

_SERIAL_TAG = re.compile(r"([^/]+)_(iter|step|sec)/(.+)")
_MIDDLEWARE_TAG = re.compile(r"basic/(eval|train)_(.+?)(-env_step|-train_iter)?")


class _Tag(NamedTuple):
    worker: str
    name: str
    axis: str  # What its step counts: `iter` iterations, `step` env steps, `sec` the reports themselves.
    middleware: bool


@lru_cache(maxsize=4096)
def _parse_tag(tag: str) -> _Tag | None:
    if found := _SERIAL_TAG.fullmatch(tag):
        return _Tag(found[1], found[3], found[2], False)
    if found := _MIDDLEWARE_TAG.fullmatch(tag):
        axis = "iter" if found[3] == "-train_iter" else "step"
        if found[1] == "train":
            return _Tag(LEARNER, found[2], axis, True)
        return _Tag(EVALUATOR, re.sub("^episode_re(turn|ward)", "reward", found[2]), axis, True)
    return None


class _Group(NamedTuple):
    """The scalars of one report, each of which comes once by iteration and once by env steps."""

    record: RunRecord
    steps: dict[str, int]
    tags: set[str]


class EventLog:
    """One event file, followed as it grows."""

    def __init__(self, storage: Storage, path: str) -> None:
        self.file = GrowingEvents(storage, path)
        self._groups: dict[tuple[str, bool], _Group] = {}
        self._taken: list[RunRecord] = []
        self.records: list[RunRecord] = []  # As of the last read that reached the file's end.

    @property
    def problems(self) -> list[Problem]:
        return self.file.problems

    def read(self, progress: Progress) -> None:
        """Read what the last poll of `file` found."""
        if self.file.restarted:
            self._groups, self._taken = {}, []
        for scalar in self.file.scalars():
            progress(self.file.share_read)
            if (tag := _parse_tag(scalar.tag)) and math.isfinite(scalar.wall_time):
                self._add(tag, scalar)
        self.records = self._taken.copy()

    def _add(self, tag: _Tag, scalar: Scalar) -> None:
        key = (tag.worker, tag.axis == "sec")
        group = self._groups.get(key)
        if group is None or scalar.tag in group.tags or group.steps.get(tag.axis, scalar.step) != scalar.step:
            record = RunRecord(tag.worker, scalar.wall_time, middleware=tag.middleware, from_events=True)
            group = self._groups[key] = _Group(record, {}, set())
            self._taken.append(record)
        group.tags.add(scalar.tag)
        group.steps[tag.axis] = scalar.step
        group.record.values[tag.name] = scalar.value
        group.record.iteration, group.record.env_steps = group.steps.get("iter"), group.steps.get("step")
