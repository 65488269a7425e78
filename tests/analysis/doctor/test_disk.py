import re
import shlex
import shutil
import socket
from dataclasses import replace

import pytest

from rltui.analysis.doctor.finding import Disk
from rltui.analysis.doctor.rules import diagnose
from rltui.model import Checkpoint, Status
from tests.analysis.doctor.cases import EXPERIMENT, context_at, snapshot, trial
from tests.support import ask, case, row, run, set_times, store_episodes, write_rows, write_state

GIB = 2**30


def disk_finding(*arguments):
    return next((f for f in ask("doctor", *arguments)["findings"] if f["code"] == "disk-space"), None)


@pytest.mark.parametrize("options", [[], ["-m", "loss", "--mode", "max"]])
def test_a_full_disk_names_a_command_that_lists_as_many_as_it_says(options, tmp_path):
    folder = shutil.copytree(case("disk-full") / "exp", tmp_path / "my exp")
    store_episodes(next(folder.glob("*/checkpoint_000010")), [1, 2, 3])
    finding = disk_finding(folder, *options)
    assert "The disk is full" in finding["message"]
    assert "30 checkpoints, with 2.93 KiB" in finding["message"]
    assert "num_to_keep=3" in finding["advice"]
    command, count = re.search(r"`rltui (.*?)` lists (\d+)", finding["advice"]).groups()
    listed = run(*shlex.split(command)).stdout.splitlines()
    assert len(listed) == int(count) == (25 if options else 26)
    assert finding["evidence"]["spare_bytes"] == 100 * len(listed)


def forecast(free_gib, *, stop=None, error=None, **facts):
    """Examine a trial that has saved 1 GiB each minute for ten minutes."""
    experiment = replace(EXPERIMENT, live=True, **facts)
    columns = {"score": range(10), "time_total_s": range(60, 660, 60)}
    one = trial(columns, experiment=experiment, status=Status.ERROR if error else Status.RUNNING, error=error)
    saved = [Checkpoint(f"/c{at}", at + 1, "row", result) for at, result in enumerate(one.history)]
    stops = {"training_iteration": stop} if stop else {}
    one = replace(one, stop=stops, checkpoints=tuple(saved[-(experiment.num_to_keep or 10) :]))
    disk = Disk(lambda *_: free_gib * GIB, lambda _: GIB, lambda _: {})
    findings = diagnose(snapshot(one), replace(context_at(0), disk=disk))
    return next((finding for finding in findings if finding.code == "disk-space"), None)


def test_the_forecast_follows_the_pace_of_the_checkpoints():
    finding = forecast(30, stop=100)
    assert finding.message.startswith("The disk will be full in about 30m: 30 GiB is free")
    assert "60 GiB an hour" in finding.message


@pytest.mark.parametrize(
    ("free", "facts", "warned"),
    [
        (30, {"stop": 35}, False),
        (30, {"stop": 35, "planned_trials": 2}, True),
        (30, {}, True),
        (5000, {}, False),
        (30, {"num_to_keep": 4}, False),
        (0.5, {"num_to_keep": 4}, True),
        (30, {"num_to_keep": 4, "stop": 100, "planned_trials": 20}, True),
        (5000, {"error": "OSError: [Errno 122] Disk quota exceeded"}, True),
        (5000, {"error": "RuntimeError: unable to write to file </torch_1>: No space left on device"}, False),
        (5000, {"driver_error": "OSError: [Errno 28] No space left on device"}, True),
    ],
)
def test_only_a_disk_in_danger_is_reported(free, facts, warned):
    assert (forecast(free, **facts) is not None) == warned


@pytest.mark.parametrize(
    ("live", "host", "warned"),
    [(True, socket.gethostname(), True), (True, "elsewhere", False), (False, socket.gethostname(), False)],
)
def test_this_disk_counts_only_for_a_run_that_is_writing_to_it(live, host, warned, tmp_path):
    rows = [
        row(n + 1, score=n, time_total_s=n + 1, hostname=host, checkpoint_dir_name=f"checkpoint_{n:06}")
        for n in range(5)
    ]
    folder = write_rows(tmp_path / "a", rows, range(5))
    for weights in folder.glob("*/weights"):
        with weights.open("r+b") as file:
            file.truncate(shutil.disk_usage(tmp_path).free // 10_000)  # a hole, where the disk has them
    set_times(folder, 1_700_000_000)
    write_state(tmp_path, {"a": "RUNNING"}, live=live)
    assert (disk_finding(tmp_path) is not None) == warned
