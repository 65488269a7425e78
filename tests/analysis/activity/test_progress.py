import pytest

from rltui.analysis.activity.progress import overall_progress, trials_started
from rltui.model.experiment import Experiment, Snapshot, Status, Trial
from rltui.model.history import history_of
from rltui.model.row import Row

ASHA = Experiment("e", "/e", live=True, planned_trials=10, max_t=("training_iteration", 10))


def trial(status, iterations, ended, experiment=ASHA, **facts):
    rows = [Row.of({"training_iteration": iterations, "time_total_s": 10.0 * iterations})] * bool(iterations)
    return Trial(str(ended), experiment, status=status, history=history_of(rows), updated=ended, **facts)


def snapshot(*trials):
    return Snapshot((trials[0].experiment,), trials)


def test_before_any_trial_is_stopped_each_is_expected_to_run_its_full_length():
    found = snapshot(trial(Status.RUNNING, 5, 1050), trial(Status.PENDING, 0, None))
    assert overall_progress(found) == pytest.approx((0.05, 950))
    assert trials_started(found) == (1, 10)


def test_under_early_stopping_the_time_left_comes_from_how_fast_trials_end():
    stopped = [trial(Status.TERMINATED, 1, 1000 + 20 * at, stopped_before=10) for at in range(1, 5)]
    share, seconds = overall_progress(snapshot(*stopped, trial(Status.RUNNING, 1, 1090)))
    assert (share, seconds) == pytest.approx((0.41, 5.9 * 20))


def test_a_search_without_an_end_has_no_estimate():
    endless = Experiment("e", "/e", live=True)
    found = snapshot(*(trial(status, 1, 1000, endless) for status in (Status.TERMINATED, Status.RUNNING)))
    assert overall_progress(found) is None
    assert trials_started(found) == (2, None)


def test_the_last_trial_cannot_use_two_slots():
    three = Experiment("e", "/e", live=True, planned_trials=3, max_t=("training_iteration", 10))
    running = [trial(Status.RUNNING, 5, 1050 + at, three) for at in range(2)]
    assert overall_progress(snapshot(*running))[1] == pytest.approx(50 + 100)
