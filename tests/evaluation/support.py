import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings
from rltui.userdata import evaluations

HERE = Path(__file__).parent
SCORE_COMMAND = f"{shlex.join([sys.executable, '-S', str(HERE / 'score.py')])} {{path}} {{seed}}"
SCRIPTS = HERE / "scripts"
TEST_ENVS = str(HERE / "trial_envs.py")
OLD_RAYS = Path(os.environ.get("RLTUI_OLD_RAYS", HERE.parents[1] / ".venvs"))
VERSIONS = os.environ.get("RLTUI_RAY_VERSIONS", "2.9 2.37").split()


def python_with_ray(version):
    python = sys.executable if version == "installed" else str(OLD_RAYS / f"ray-{version}" / "bin" / "python")
    if not os.path.exists(python):
        pytest.skip(f"run scripts/old-rays {version}")
    return python


def play(evaluator, *paths, on_progress=None, cancel=None, **settings):
    return evaluator.evaluate(
        [Candidate(str(path)) for path in paths], EvaluationSettings(**settings), on_progress, cancel
    )


def store_as_1_0(path, conditions, episodes):
    """Write these episodes, for seeds from 0, in the files and fields that rltui 1.0 wrote."""
    identity = evaluations.identify(str(path))
    fields = {name: getattr(conditions, name) for name in ("key", "group", "label", "mode")}
    listed = [{"seed": n, "steps": 5, "by_policy": {}, "cut": False, **one} for n, one in enumerate(episodes)]
    result = {**fields, "low": None, "high": None, "updated": 1.0, "episodes": listed}
    files = {evaluations._results_file(identity.content, 1): {"results": [result]}}
    for file, content in {**files, evaluations._pointer_file(str(path), 1): identity._asdict()}.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content))


def model(folder, name, behaviour):
    """A checkpoint for `score.py`."""
    path = folder / name
    path.mkdir(parents=True, exist_ok=True)
    (path / "model.txt").write_text(str(behaviour))
    return path


def calls(path):
    """The seeds that `score.py` was run with on this checkpoint."""
    log = path.parent / f"{path.name}.calls"
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def rltui_eval(*arguments, **options):
    command = [sys.executable, "-c", "from rltui.cli.main import main; main()", "eval", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


def hanging_pids(path):
    file = path.parent / f"{path.name}.pids"
    return [int(pid) for pid in eventually(lambda: file.exists() and file.read_text()).split()]


def running(pid):
    try:
        os.kill(pid, 0)
        return not Path("/proc").exists() or ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def contents(folder):
    """Return everything under a folder, with each entry's mode, time of change and bytes."""
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def bare_flags(message):
    """Return the flags that are not quoted with their command, which would mislead in the TUI."""
    return re.findall(r"--[a-z-]+", re.sub(r"`rltui eval [^`]*`", "", str(message)))
