"""Loads a bundled run, which scripts/make_demo.py packs, and gives each trial a start time."""

import json
import pickle
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rltui.model import ReadError
from rltui.model.metrics import ITERATION, TIME_TOTAL

STATE = "state.json"
SEARCH = "search.pkl"
CONCURRENT_TRIALS = 4

_END_DELAY_SECONDS = 1.0  # The time between a trial's last result and its end.


@dataclass(frozen=True)
class Demo:
    """One of the bundled sweeps."""

    name: str
    archive: Path
    module: str
    """The module whose `train` runs the sweep."""
    needs: tuple[str, ...]
    """The packages that training needs."""
    checkpoint_every: int
    opening_share: float
    """Where a replay opens: with finished and running trials, shortly before one fails."""
    queues_all: bool
    """Whether Tune created every trial at the start, and not each when a slot was free."""


RL = Demo(
    name="ppo_cartpole",
    archive=Path(__file__).with_name("run.tar.xz"),
    module="rltui.demo.cartpole",
    needs=("ray", "torch", "gymnasium"),
    checkpoint_every=4,
    opening_share=0.42,
    queues_all=True,
)
SUPERVISED = Demo(
    name="asha_spirals",
    archive=Path(__file__).with_name("spirals.tar.xz"),
    module="rltui.demo.spirals",
    needs=("ray",),
    checkpoint_every=3,
    opening_share=0.25,
    queues_all=False,
)
DEMOS = {demo.name: demo for demo in (RL, SUPERVISED)}


@dataclass(frozen=True)
class RecordedTrial:
    state: Mapping[str, Any]
    """Its entry in Tune's state file, when the run ended."""
    files: Mapping[str, bytes]
    results: list[dict[str, Any]]
    checkpoint_every: int
    start: float
    """In seconds from the start of the run, like all times in this module."""

    @property
    def end(self) -> float:
        return self.time_of(self.results[-1]) + _END_DELAY_SECONDS

    def time_of(self, result: Mapping[str, Any]) -> float:
        return self.start + float(result[TIME_TOTAL])

    def saved_with(self, result: Mapping[str, Any]) -> dict[str, bytes]:
        """Return the files of the checkpoint that was saved with this result, if there is one."""
        saves, since = divmod(result[ITERATION], self.checkpoint_every)
        folder = f"checkpoint_{saves - 1:06d}/"
        return {} if since else {name: data for name, data in self.files.items() if name.startswith(folder)}


@dataclass(frozen=True)
class RecordedRun:
    trials: tuple[RecordedTrial, ...]
    runner_data: Mapping[str, Any]
    tuner: bytes
    search: bytes
    """The state of the search, which says how many trials are planned."""

    @property
    def duration(self) -> float:
        return max(trial.end for trial in self.trials)


@cache
def recording(demo: Demo = RL) -> RecordedRun:
    """Load the run. Each trial keeps its real pace, and starts when one of four slots is free."""
    files = _read_archive(demo.archive)
    state = json.loads(files[STATE])
    free_from = [0.0] * CONCURRENT_TRIALS
    trials = []
    for entry in state["trials"]:
        folder = entry["relative_logdir"] + "/"
        own = {name.removeprefix(folder): data for name, data in files.items() if name.startswith(folder)}
        results = [json.loads(line) for line in own["result.json"].splitlines()]
        slot = free_from.index(min(free_from))
        trials.append(RecordedTrial(entry, own, results, demo.checkpoint_every, free_from[slot]))
        free_from[slot] = trials[-1].end
    # A grid has no ranges to record, so the number of its trials is all that its search's state holds.
    search = files.get(SEARCH) or pickle.dumps({"_total_samples": len(trials)})
    return RecordedRun(tuple(trials), state["runner_data"], files["tuner.pkl"], search)


def _read_archive(path: Path) -> dict[str, bytes]:
    try:
        with tarfile.open(path, "r:xz") as archive:
            return {entry.name: file.read() for entry in archive if (file := archive.extractfile(entry))}
    except (OSError, EOFError, tarfile.TarError) as error:
        advice = "Reinstall rltui, under a Python that has lzma."
        raise ReadError(f"Cannot read the demo, {path}: {error}.", advice) from None
