"""Write a bundled run to disk as Tune would have: all at once, up to some point, or live."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rltui.demo.recording import RL, Demo, RecordedTrial, recording
from rltui.export.destination import check_destination
from rltui.model import WriteError

_TICK_SECONDS = 0.1
_STATE_INTERVAL_SECONDS = 10.0
_DATE = re.compile(rb"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def unpack(folder: str | os.PathLike[str], share: float = 1.0, demo: Demo = RL) -> str:
    """Write the run up to this share of its duration, dated as if that moment were now. Return its path.

    An unfinished run counts as live for a minute or so, like any run whose driver has just written.
    """
    return str(RunWriter(folder, share, demo).path)


@contextmanager
def replaying(folder: str | os.PathLike[str], share: float | None = None, demo: Demo = RL) -> Iterator[str]:
    """Yield the run's path, while a thread writes the rest of it in real time."""
    replay = RunWriter(folder, demo.opening_share if share is None else share, demo)
    stopped = threading.Event()

    def play() -> None:
        with suppress(OSError):  # with the folder gone or the disk full, the run shows as interrupted
            while not replay.finished and not stopped.wait(_TICK_SECONDS):
                replay.advance_to(time.time() - replay.began)

    thread = threading.Thread(target=play, name="demo replay", daemon=True)
    thread.start()
    try:
        yield str(replay.path)
    finally:
        stopped.set()
        thread.join()


@contextmanager
def new_experiment(folder: str | os.PathLike[str], demo: Demo) -> Iterator[Path]:
    """Create the demo's experiment folder inside `folder`, and turn write failures into `WriteError`."""
    path = Path(check_destination(Path(folder, demo.name)))
    try:
        path.mkdir(parents=True)
        yield path
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.", "Name another folder.") from None


class RunWriter:
    """Writes the recorded run's files up to a given time."""

    def __init__(self, folder: str | os.PathLike[str], share: float, demo: Demo = RL) -> None:
        self._run, self._queues_all = recording(demo), demo.queues_all
        self._written = {trial.state["trial_id"]: 0 for trial in self._run.trials}
        self._statuses = ["PENDING"] * len(self._run.trials)
        self._state_written_at = -_STATE_INTERVAL_SECONDS
        self.finished = False
        seconds = self._run.duration * min(max(share, 0.0), 1.0)
        self.began = time.time() - seconds
        with new_experiment(folder, demo) as self.path:
            self._write(self.path / "tuner.pkl", self._run.tuner, 0)
            self._write(self.path / f"basic-variant-state-{self._date(0)}.json", self._run.search, 0)
            for trial in self._run.trials if demo.queues_all else ():
                (self.path / trial.state["relative_logdir"]).mkdir()
            self.advance_to(seconds)

    def advance_to(self, seconds: float) -> None:
        statuses = [_status(trial, seconds) for trial in self._run.trials]
        for trial, before, status in zip(self._run.trials, self._statuses, statuses, strict=True):
            folder = self.path / trial.state["relative_logdir"]
            if before == "PENDING" and status != "PENDING":
                self._write(folder / "params.json", trial.files["params.json"], trial.start)
            self._write_results(trial, folder, seconds)
            if before != "ERROR" and status == "ERROR":
                error = _DATE.sub(self._date(trial.end).encode(), trial.files["error.txt"], count=1)
                self._write(folder / "error.txt", error, trial.end)
        if statuses != self._statuses or seconds - self._state_written_at >= _STATE_INTERVAL_SECONDS:
            self._statuses, self._state_written_at = statuses, seconds
            self._write_state(seconds)
        self.finished = seconds >= self._run.duration

    def _write_results(self, trial: RecordedTrial, folder: Path, seconds: float) -> None:
        for result in trial.results[self._written[trial.state["trial_id"]] :]:
            if (at := trial.time_of(result)) > seconds:
                return
            line = json.dumps({**result, "date": self._date(at), "timestamp": int(self.began + at)}) + "\n"
            self._write(folder / "result.json", line.encode(), at, append=True)
            self._written[trial.state["trial_id"]] += 1
            saved = trial.saved_with(result)
            for name, data in saved.items():
                self._write(folder / name, data, at)
            for checkpoint in {name.partition("/")[0] for name in saved}:
                os.utime(folder / checkpoint, (self.began + at,) * 2)

    def _write_state(self, seconds: float) -> None:
        entries = [
            [json.dumps({**trial.state, "status": now}), json.dumps({"num_failures": int(now == "ERROR")})]
            for trial, now in zip(self._run.trials, self._statuses, strict=True)
            if self._queues_all or now != "PENDING"
        ]
        runner = {**self._run.runner_data, "_start_time": self.began, "_session_str": self._date(0)}
        state = {"trial_data": entries, "runner_data": runner, "stats": {"start_time": self.began}}
        self._write(self.path / ".state", json.dumps(state).encode(), seconds)
        os.replace(self.path / ".state", self.path / f"experiment_state-{self._date(0)}.json")

    def _write(self, path: Path, data: bytes, seconds: float, *, append: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if append else "wb") as file:
            file.write(data)
        os.utime(path, (self.began + seconds,) * 2)

    def _date(self, seconds: float) -> str:
        return time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(self.began + seconds))


def _status(trial: RecordedTrial, seconds: float) -> str:
    if seconds < trial.start:
        return "PENDING"
    return "RUNNING" if seconds < trial.end else str(trial.state["status"])
