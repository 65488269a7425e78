"""The follower on files that grow, shrink and vanish, with and without help from watchdog."""

import errno
import shutil

import pytest
from watchdog.observers import Observer

from rltui.live.follower import Follower
from rltui.live.pacing import Pacing
from rltui.query.question import Question
from rltui.query.reader import open_sources
from tests.support import LONG_AGO, lines, row, set_times, wait_for, write_state, write_trial

QUICK = Pacing(live_poll=0.02, idle_poll=0.02, thorough_poll=0.1, idle_rest=5, progress_interval=0.02)


@pytest.fixture(params=["working", "out of watches", "cannot start"])
def follow(request, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    def no_thread(*_):
        raise RuntimeError("can't start new thread")

    if request.param == "out of watches":
        monkeypatch.setattr(Observer, "schedule", fail)
    elif request.param == "cannot start":
        monkeypatch.setattr(Observer, "start", no_thread)
    updates = []

    def start(path):
        sources = open_sources(Question((str(path),)), follow=True)
        sources.refresh()
        follower = Follower(sources, updates.append, QUICK)
        request.addfinalizer(follower.stop)
        follower.start()
        wait_for(lambda: updates and updates[-1].loading is None)
        return updates

    return start


def until(updates, condition):
    wait_for(lambda: updates[-1].error or condition({t.id: t for t in updates[-1].snapshot.trials}))
    assert updates[-1].error is None


def scores(trial):
    return list(trial.history.series("score").values)


def test_rows_trials_checkpoints_and_statuses_stay_current(tmp_path, follow):
    trial = write_trial(tmp_path, "a", [1, 2])
    write_state(tmp_path, {"a": "RUNNING"}, live=True)
    updates, results = follow(tmp_path), trial / "result.json"
    grown = results.read_text() + lines([row(3, score=3)])
    results.write_text(grown + '{"half')
    until(updates, lambda trials: scores(trials["a"]) == [1, 2, 3])

    results.write_text("")
    write_trial(tmp_path, "b", [7])
    until(updates, lambda trials: "b" in trials and trials["b"].checkpoints)
    results.write_text(grown + lines([row(4, score=4)]))
    until(updates, lambda trials: scores(trials["a"]) == [1, 2, 3, 4])

    shutil.rmtree(trial / "checkpoint_000000")
    until(updates, lambda trials: [c.iteration for c in trials["a"].checkpoints] == [2])
    write_state(tmp_path, {"a": "TERMINATED", "b": "ERROR"}, live=True)
    until(updates, lambda trials: [t.status.value for t in trials.values()] == ["TERMINATED", "ERROR"])
    assert not updates[-1].snapshot.live
    lengths = [len(update.snapshot.trials[0].history) for update in updates]
    assert lengths == sorted(lengths)


def test_an_empty_folder_waits_for_its_trials(tmp_path, follow):
    updates = follow(tmp_path)
    assert updates[-1].snapshot.trials == ()
    write_trial(tmp_path / "exp", "a", [1, 2])
    until(updates, lambda trials: "a" in trials and scores(trials["a"]) == [1, 2])


def test_a_driver_that_goes_quiet_interrupts_its_trials(tmp_path, follow):
    write_trial(tmp_path, "a", [1])
    write_state(tmp_path, {"a": "RUNNING"}, live=True)
    updates = follow(tmp_path)
    assert updates[-1].snapshot.live
    set_times(tmp_path, LONG_AGO)
    until(updates, lambda trials: trials["a"].status.value == "INTERRUPTED")


def test_progress_rises_within_one_long_trial_in_sight(tmp_path, request):
    write_trial(tmp_path, "a", range(30_000), saved=False)
    sources, updates = open_sources(Question((str(tmp_path),)), follow=True), []
    sources.refresh()
    follower = Follower(sources, updates.append, Pacing(progress_interval=0))
    request.addfinalizer(follower.stop)
    follower.focus(sources.snapshot().trials)
    follower.start()
    wait_for(lambda: updates and updates[-1].loading is None)
    shares = [update.loading for update in updates[:-1]]
    assert shares == sorted(shares)
    assert len({share for share in shares if 0.1 < share < 0.9}) > 1


def test_a_missing_path_is_waited_for(tmp_path, follow):
    updates = follow(tmp_path / "exp")
    assert [problem.path for problem in updates[-1].snapshot.waiting_for] == [str(tmp_path / "exp")]
    assert updates[-1].snapshot.problems == ()
    write_trial(tmp_path / "exp", "a", [1, 2])
    until(updates, lambda trials: "a" in trials and len(trials["a"].checkpoints or ()) == 2)
    assert updates[-1].snapshot.waiting_for == ()


def test_a_fault_in_the_thread_is_shown_and_logged(tmp_path, own_home, monkeypatch):
    write_trial(tmp_path, "a", [1])
    sources, updates = open_sources(Question((str(tmp_path),)), follow=True), []
    sources.refresh()
    monkeypatch.setattr(sources, "load", lambda *_, **__: 1 / 0)
    Follower(sources, updates.append).start()
    wait_for(lambda: updates and updates[-1].error)
    assert updates[-1].loading is not None
    assert "ZeroDivisionError" in updates[-1].error.cause
    assert "Traceback" in (own_home / "faults.log").read_text()
