import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from rltui.demo import training
from rltui.demo.recording import DEMOS
from rltui.demo.replay import unpack
from rltui.model.errors import UsageError
from tests.support import answer, wait_for


def processes_of(session):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            state, _, _, its_session = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:4]
            found += [int(pid)] if state != "Z" and int(its_session) == session else []
    return found


@pytest.mark.ray
@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
@pytest.mark.parametrize("demo", DEMOS.values(), ids=DEMOS)
def test_a_real_sweep_reports_and_leaves_no_process(tmp_path, monkeypatch, demo):
    children, start = [], training.subprocess.Popen
    monkeypatch.setattr(
        training.subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1]
    )
    with training.training(tmp_path, demo) as path:
        session = children[0].pid
        wait_for(lambda: any(trial["iteration"] for trial in answer("ls", path)["trials"]), 400)
        assert len(processes_of(session)) > 3
    wait_for(lambda: not processes_of(session), 30)


@pytest.mark.ray
def test_a_bundled_checkpoint_restores_and_plays_well(tmp_path):
    (result,) = answer("eval", unpack(tmp_path), "--episodes", 3)["results"]
    assert result["mean"] > 150  # random play scores about 20


@pytest.mark.ray
def test_a_sweep_that_cannot_start_says_why(tmp_path, monkeypatch):
    (tmp_path / "ray.py").write_text("raise ImportError('this Ray is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(UsageError, match="this Ray is broken"), training.training(tmp_path):
        pass


def test_without_ray_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UsageError, match=r"rltui\[ray\]"), training.training(tmp_path):
        pass
    assert os.listdir(tmp_path) == []
