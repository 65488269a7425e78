"""Logs and the cluster's size on a running Ray, since the formats of its session folder are internal."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest

from rltui.analysis.doctor.finding import Context
from rltui.analysis.doctor.rules import diagnose
from rltui.query.cluster import clusters_of
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.userdata.debug_log import report_fault
from tests.evaluation.support import VERSIONS, python_with_ray
from tests.support import ask, run, wait_for


def pending_finding(experiment):
    reader = Reader(Question((str(experiment),)))
    reader.read(Detail.ALL)
    later = Context(time.time() + 60, report_fault, partial(clusters_of, reader.snapshot, {}), dict)
    return next((one for one in diagnose(reader.snapshot, later) if one.code == "pending"), None)


@pytest.mark.ray
@pytest.mark.parametrize("version", ["installed", *VERSIONS])
def test_a_running_sweep_shows_its_output_and_its_cluster(tmp_path, monkeypatch, version):
    python = python_with_ray(version)
    experiment, script = tmp_path / "sweep", Path(__file__).with_name("live_sweep.py")

    def logs(trial):
        time.sleep(0.3)
        return run("logs", experiment, "--trial", trial).stdout

    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path has at most 107 bytes
        monkeypatch.setenv("RAY_TMPDIR", short)
        if version == "2.9":  # it would stage in the home folder
            monkeypatch.setenv("RAY_AIR_LOCAL_CACHE_DIR", str(tmp_path))
        with subprocess.Popen([python, script, tmp_path], stdout=subprocess.DEVNULL) as driver:
            try:
                wait_for(lambda: driver.poll() or "the runner is up" in logs("00000"), 240)
                assert "trial 0 is up" in logs("00000")
                wait_for(lambda: "trial 1 is up" in logs("00001"))
                assert "trial 0" not in logs("00001")
                assert "not started" in run("logs", experiment, "--trial", "00002").stderr
                words = [sys.executable, "-m", "rltui", "logs", experiment, "--trial", "00000", "-f"]
                follower = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
                assert "trial stdout" in follower.stdout.readline()
                wait_for(
                    lambda: (
                        logs("00000") and "In use: 4" in getattr(pending_finding(experiment), "message", "")
                    )
                )
                finding = pending_finding(experiment)
            finally:
                (tmp_path / "release").touch()
        followed = follower.stdout.read()
        assert (driver.returncode, follower.wait(60)) == (0, 0)
        assert [followed.count(f"trial 0 is {state}") for state in ("up", "released")] == [1, 1]
        assert "trial 1 is released" in logs("00001")  # it failed before its first result
        assert ask("memory", experiment)["available_from"] == "Ray's monitor.log"
    assert "has 5 CPUs (from Ray's monitor.log), enough for 2 at a time" in finding.message
    assert finding.evidence["pending_demand"] == {"CPU": 2}
