"""Time whole processes, and read what a running one has used. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.speed.inputs import REPOSITORY

RLTUI = str(Path(sys.executable).with_name("rltui"))

_QUICK_RUNS = 7
_SLOW_RUNS = 3
_SLOW_SECONDS = 3.0

Figures = dict[str, Any]

# A child's peak memory starts at its parent's, so the parent is a bare interpreter of about 8 MB.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
with open(sys.argv[1], "w") as file:
    print([wall, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6], file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def timed(command: list[str]) -> tuple[Figures, str]:
    """Its wall and CPU seconds and peak megabytes, and its output. rltui's home is empty."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report")
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, str(report), *command],
            env=os.environ | {"RLTUI_HOME": os.path.join(scratch, "home")},
            cwd=REPOSITORY,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
        return dict(zip(("wall", "cpu", "mb"), json.loads(report.read_text()), strict=True)), done.stdout


def middle(measure: Callable[[], Figures]) -> Figures:
    """Return the run with the median wall time. A slow task is repeated less often."""
    runs = [measure()]
    wanted = _QUICK_RUNS if runs[0]["wall"] < _SLOW_SECONDS else _SLOW_RUNS
    runs += [measure() for _ in range(wanted - 1)]
    return sorted(runs, key=lambda run: run["wall"])[len(runs) // 2]


@dataclass(frozen=True)
class Usage:
    cpu: float
    mb: float
    peak_mb: float
    read_mb: float
    threads: int
    files: int


def usage(pid: int) -> Usage:
    proc = Path("/proc", str(pid))
    ticks = (proc / "stat").read_text().rpartition(")")[2].split()[11:15]
    lines = ((proc / "status").read_text() + (proc / "io").read_text()).splitlines()
    fields = dict(line.split()[:2] for line in lines if len(line.split()) > 1)
    return Usage(
        cpu=sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
        mb=int(fields["VmRSS:"]) * 1024 / 1e6,
        peak_mb=int(fields["VmHWM:"]) * 1024 / 1e6,
        read_mb=int(fields["rchar:"]) / 1e6,
        threads=int(fields["Threads:"]),
        files=len(os.listdir(proc / "fd")),
    )
