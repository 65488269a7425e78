"""The TUI on a live sweep, whose files are written as a Ray driver writes them.

Fifty real RLlib trials would need fifty cores, and leave none to measure on.
"""

import json
import os
import random
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed import shapes
from benchmarks.speed.inputs import Data
from benchmarks.speed.interface import SETTLE
from benchmarks.speed.processes import Figures
from benchmarks.speed.rows import next_row
from benchmarks.speed.shapes import Shape
from benchmarks.speed.terminal import Terminal

_SECONDS = 20
_REPORTS_PER_SECOND = 2
_SNAPSHOT_PERIOD = 10.0


class Driver:
    """Appends to a staging folder, and copies all of that over storage at each snapshot."""

    def __init__(self, experiment: Path, scratch: Path) -> None:
        self.storage = scratch / experiment.name
        session = scratch / "ray" / f"session_2000-01-01_00-00-00_000000_{os.getpid()}"
        self._staging = session / "artifacts" / "2000-01-01_00-00-00" / experiment.name / "driver_artifacts"
        shutil.copytree(experiment, self.storage)
        shutil.copytree(experiment, self._staging, ignore=shutil.ignore_patterns("checkpoint_*", "tuner.pkl"))
        (session / "logs").mkdir()
        (session / "logs" / f"python-core-driver-01000000_{os.getpid()}.log").touch()
        self._state = next(self._staging.glob("experiment_state-*.json"))
        self._results = sorted(self._staging.glob("*/result.json"))

    def snapshot(self) -> None:
        self._state.write_bytes(self._state.read_bytes())
        for file in self._staging.rglob("*.json"):
            shutil.copyfile(file, self.storage / file.relative_to(self._staging))  # truncates, in place

    @contextmanager
    def snapshots(self) -> Iterator[None]:
        def repeat() -> None:
            due = time.monotonic() + _SNAPSHOT_PERIOD / 2
            while not stopped.wait(due - time.monotonic()):
                self.snapshot()
                due += _SNAPSHOT_PERIOD

        stopped = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            copying = pool.submit(repeat)
            try:
                yield
            finally:
                stopped.set()
            copying.result()

    def reports(self, rounds: int) -> list[tuple[Path, bytes]]:
        """Each trial's next rows, in turn."""
        rng, reports = random.Random(0), []
        lasts = {file: json.loads(file.read_bytes().rsplit(b"\n", 2)[1]) for file in self._results}
        for number in range(1, rounds + 1):
            for file, last in lasts.items():
                now = time.time() + number / _REPORTS_PER_SECOND
                row = next_row(last, last["training_iteration"] + number, 1.0, now, rng)
                reports.append((file, json.dumps(row).encode() + b"\n"))
        return reports


def follow(data: Data) -> Figures:
    return {shape.name: _follow(data, shape) for shape in shapes.FOLLOWED}


def _follow(data: Data, shape: Shape) -> Figures:
    rounds = _SECONDS * _REPORTS_PER_SECOND
    with tempfile.TemporaryDirectory(dir=data.folder) as scratch:
        driver = Driver(data.experiment(shape), Path(scratch))
        driver.snapshot()
        with Terminal(driver.storage, RAY_TMPDIR=scratch) as screen:
            screen.wait_until_loaded()
            reports = driver.reports(rounds)
            screen.idle(SETTLE)
            before, started = screen.usage, time.perf_counter()
            with driver.snapshots():
                for number, (path, line) in enumerate(reports, 1):
                    with path.open("ab") as file:
                        file.write(line)
                    screen.idle(started + _SECONDS * number / len(reports) - time.perf_counter())
            # The last rows are in staging alone, so this also proves that rltui follows that.
            screen.wait(lambda: {row["iter"] for row in screen.rows} == {str(shape.rows + rounds)})
            after, seconds = screen.usage, time.perf_counter() - started
    return {
        "share": (after.cpu - before.cpu) / seconds,
        "read_mb": after.read_mb - before.read_mb,
        "new_mb": sum(len(line) for _, line in reports) / 1e6,
    }
