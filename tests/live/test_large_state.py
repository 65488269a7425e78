import shutil
import time

from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import Detail
from tests.support import lines, row, set_times, write_state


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
    list(sources.deepen(Detail.ALL))
    monkeypatch.setattr("rltui.sources.ray_tune.source._REPORTING", 3600)
    write_state(experiment, {"a": "PAUSED"}, live=True)
    set_times(experiment, time.time() + 2)
    assert status() == "RUNNING"
    monkeypatch.setattr("rltui.sources.ray_tune.source._REPORTING", -1)
    assert status() == "PAUSED"
