import shutil
import time

import pytest

from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import Detail
from tests.support import lines, real, row, set_times, write_state


def test_a_large_state_is_read_again_only_once_a_trial_falls_silent(tmp_path, monkeypatch):
    monkeypatch.setattr("rltui.sources.ray_tune.source.SMALL", 0)
    experiment = tmp_path / "exp"
    staged = tmp_path / "ray" / "session_1" / "artifacts" / "then" / "exp" / "driver_artifacts"
    for folder in (experiment / "a", staged / "a"):
        folder.mkdir(parents=True)
    (staged / "a" / "result.json").write_text(lines([row(1, score=1, timestamp=time.time())]))
    shutil.copy(write_state(experiment, {"a": "RUNNING"}, live=True), staged)
    sources = open_sources(Question((str(experiment),), str(tmp_path / "ray")), follow=True)

    def status():
        sources.refresh()
        return sources.snapshot().trials[0].status

    assert status() == "RUNNING"
    sources.load(Detail.ALL)
    monkeypatch.setattr("rltui.sources.ray_tune.source._REPORTING", 3600)
    write_state(experiment, {"a": "PAUSED"}, live=True)
    set_times(experiment, time.time() + 2)
    assert status() == "RUNNING"
    monkeypatch.setattr("rltui.sources.ray_tune.source._REPORTING", -1)
    assert status() == "PAUSED"


@pytest.mark.parametrize("name", ["ppo_cartpole", "custom_env", "pbt", "resumed"])
def test_glancing_at_finished_trials_first_ends_with_the_same_trials(name, monkeypatch):
    def loaded():
        sources = open_sources(Question((str(real(name)),)), follow=True)
        sources.refresh()
        sources.refresh(thorough=False)
        sources.load(Detail.ALL)
        return [(t.id, t.status, t.error, len(t.history), t.checkpoints) for t in sources.snapshot().trials]

    plain = loaded()
    monkeypatch.setattr("rltui.sources.ray_tune.source.SMALL", 0)
    assert repr(loaded()) == repr(plain)
