"""The TUI on a real, live Tune run."""

import itertools
import json
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from benchmarks.speed.inputs import REPOSITORY, Data, module_command
from benchmarks.speed.interface import spread
from benchmarks.speed.processes import Figures
from benchmarks.speed.terminal import Terminal

_TRIALS = 2
_LATENCY_ROWS = 80
_LATENCY_PAUSE = 0.5
_SOAK_PAUSE = 1.0
_SOAK_SAMPLES = 20
_SOAK_KEYS = "23451jk"
_KEY_PAUSE = 1.0


def latency(_: Data) -> Figures:
    shown: dict[int, float] = {}
    stored: dict[int, float] = {}

    def note_screen() -> None:
        for row in screen.rows:
            if row.get("value", "").isdigit():
                shown.setdefault(int(row["value"]), time.time())

    def note_storage() -> None:
        for file in (folder / "live").glob("*/result.json"):
            for line in file.read_bytes().split(b"\n")[-2:-1]:
                stored.setdefault(json.loads(line)["score"], time.time())

    with _tune_run(_LATENCY_ROWS, _LATENCY_PAUSE) as (folder, driver, screen):
        while driver.poll() is None:
            screen.idle(0.05, note_screen)
            note_storage()
        screen.idle(2, note_screen)
        note_storage()
        reported = {
            int(s): float(at) for s, at in map(str.split, (folder / "reports.txt").read_text().splitlines())
        }
    return {"screen": spread(_lags(reported, shown)), "storage": spread(_lags(reported, stored))}


def soak(_: Data, minutes: float) -> Figures:
    samples = []
    # The run outlasts the soak, but it has an end.
    with _tune_run(math.ceil(2 * minutes * 60 / _SOAK_PAUSE) + 60, _SOAK_PAUSE) as (folder, driver, screen):
        screen.wait(lambda: any(row.get("value", "").isdigit() for row in screen.rows))
        keys, started = itertools.cycle(_SOAK_KEYS), time.perf_counter()
        for number in range(1, _SOAK_SAMPLES + 1):
            while time.perf_counter() < started + minutes * 60 * number / _SOAK_SAMPLES:
                screen.send(next(keys))
                screen.idle(_KEY_PAUSE)
            rows = len((folder / "reports.txt").read_text().splitlines())
            samples.append({"seconds": time.perf_counter() - started, "rows": rows} | asdict(screen.usage))
            if driver.poll() is not None:
                raise RuntimeError("The Tune run ended before the soak did.")
        screen.send("1")
        screen.wait(lambda: sum(_whole(row.get("iter", "")) for row in screen.rows) >= rows)
    quarter = _SOAK_SAMPLES // 4
    early, late = (
        {name: statistics.median(sample[name] for sample in part) for name in samples[0]}
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    return {"minutes": minutes, "early": early, "late": late, "samples": samples}


def _whole(cell: str) -> int:
    digits = cell.replace(",", "")
    return int(digits) if digits.isdigit() else 0


def _lags(reported: dict[int, float], seen: dict[int, float]) -> list[float]:
    """A report counts as seen once it, or a later one of its trial, is. Each trial's scores only rise."""
    lags = []
    for score, at in reported.items():
        times = [when for other, when in seen.items() if other >= score and (other - score) % _TRIALS == 0]
        if not times:
            raise RuntimeError(f"The score {score} was reported, but never seen.")
        lags.append(min(times) - at)
    return lags


@contextmanager
def _tune_run(rows: int, pause: float) -> Iterator[tuple[Path, subprocess.Popen[bytes], Terminal]]:
    # Not in the data folder: Ray's sockets need a short path.
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("wb") as log:
        folder = Path(scratch)
        driver = subprocess.Popen(
            module_command("ray_runs", "live", folder, _TRIALS, rows, pause),
            cwd=REPOSITORY,
            env=os.environ | {"RAY_TMPDIR": scratch},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while not (folder / "live" / "tuner.pkl").exists():
                if driver.poll() is not None:
                    raise RuntimeError(f"Tune did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.1)
            with Terminal(folder / "live", RAY_TMPDIR=scratch) as screen:
                yield folder, driver, screen
        finally:
            driver.terminate()
            with suppress(subprocess.TimeoutExpired):
                driver.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)
            driver.wait()
