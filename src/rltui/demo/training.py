"""Run a demo's real sweep in a child process, while the TUI is open."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from rltui.demo.recording import RL, Demo
from rltui.demo.replay import new_experiment
from rltui.evaluation.client.process import kill_group
from rltui.model import UsageError
from rltui.model.text import printable_lines

LOG = "sweep.log"

_INSTALL = "Install it with: pip install 'rltui[ray]'. Without --train, the demo needs nothing more."
_SHUTDOWN_TIMEOUT_SECONDS = 15
_LOG_LINES_SHOWN = 6


@contextmanager
def training(folder: str | os.PathLike[str], demo: Demo = RL) -> Iterator[str]:
    """Yield the experiment's path once Tune has started it. Leaving the block stops Ray."""
    for package in demo.needs:
        if find_spec(package) is None:
            raise UsageError(f"Training needs {package}, which is not installed.", _INSTALL)
    with new_experiment(folder, demo) as path, (path / LOG).open("wb") as log:
        child = subprocess.Popen(
            [sys.executable, "-m", "rltui.demo.sweep", "--until-input-ends", demo.name, str(path)],
            stdin=subprocess.PIPE,  # closes even if rltui is killed, which stops the sweep
            stdout=log,
            stderr=log,
            cwd=path,
            env={**os.environ, "RAY_USAGE_STATS_ENABLED": "0"},
            start_new_session=True,  # detached from the terminal, in one process group with Ray's processes
        )
    try:
        _wait_for_tune(child, path)
        yield str(path)
    finally:
        _stop(child)


def _wait_for_tune(child: subprocess.Popen[bytes], path: Path) -> None:
    while not (path / "tuner.pkl").exists():
        if child.poll() is not None:
            lines = printable_lines((path / LOG).read_text(errors="replace")).strip().splitlines()
            ending = "".join(f"\n  {line}" for line in lines[-_LOG_LINES_SHOWN:])
            advice = "Check that Ray 2.61 or later works here."
            raise UsageError(f"The sweep did not start:{ending}\n", advice)
        time.sleep(0.1)


def _stop(child: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(subprocess.TimeoutExpired):
            child.communicate(timeout=_SHUTDOWN_TIMEOUT_SECONDS)  # closes its input
    finally:
        kill_group(child)
