"""Checkpoints that are still being written, that belong to another trial, or that were evaluated late."""

import os
import shutil
import time

import pytest

from rltui.formats.flatten import Flattener
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.sources.ray_tune.checkpoints.record import read_record
from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, followed, polled
from tests.support import (
    ARCHIVE,
    LONG_AGO,
    ask,
    copy_of,
    lines,
    remove,
    row,
    set_times,
    trial_folder,
    write_checkpoint,
    write_rows,
    write_state,
    write_trial,
)

PARALLEL = ARCHIVE.with_name("parallel.tar.xz")
BRIEF = ALL_SMALL._replace(settle_seconds=0.01)


def scores(path, limits, name="score"):
    (trial,) = Reader(Question((str(path),)), limits=limits).trials(Detail.CHECKPOINTS)
    return [checkpoint.row.get(name) for checkpoint in trial.checkpoints]


@pytest.mark.parametrize("clock_error", [-3600, -5, 0, 5, 3600])
@pytest.mark.parametrize("growing", [True, False])
def test_a_checkpoint_is_offered_once_two_looks_agree(tmp_path, monkeypatch, clock_error, growing):
    weights = write_trial(tmp_path, "a", [1, 9]) / "checkpoint_000001" / "state.json"
    write_state(tmp_path, {"a": "RUNNING"})
    set_times(tmp_path, time.time() + clock_error)
    sleep = time.sleep

    def write_meanwhile(seconds):
        weights.write_text("more weights")
        os.utime(weights, (time.time() + clock_error,) * 2)
        sleep(seconds)

    if growing:
        monkeypatch.setattr(time, "sleep", write_meanwhile)
    assert scores(tmp_path, BRIEF) == ([1] if growing else [1, 9])


def test_a_follower_offers_a_new_checkpoint_at_a_later_poll(tmp_path):
    trial = write_rows(tmp_path / "a", [row(1, score=1)])
    write_state(tmp_path, {"a": "RUNNING"}, live=True)
    sources = followed(tmp_path, BRIEF)
    set_times(write_checkpoint(trial / "checkpoint_000000", 1), time.time() - 5)
    assert polled(sources)["a"].checkpoints == ()
    time.sleep(BRIEF.settle_seconds)
    assert len(polled(sources, thorough=False)["a"].checkpoints) == 1


@pytest.mark.parametrize("status", ["TERMINATED", "ERROR"])
def test_a_finished_experiment_takes_no_pause(tmp_path, monkeypatch, status):
    write_trial(tmp_path, "a", [1, 9])
    write_state(tmp_path, {"a": status})
    set_times(tmp_path, time.time())
    monkeypatch.setattr(time, "sleep", lambda _: 1 / 0)
    assert scores(tmp_path, ALL_SMALL) == [1, 9]


@pytest.mark.parametrize("place", [os.symlink, shutil.copytree])
@pytest.mark.parametrize("name", ["best", "checkpoint_best", "checkpoint_000099"])
@pytest.mark.parametrize("state", ["TERMINATED", "RUNNING", None])
def test_another_trials_checkpoint_is_unscored(tmp_path, place, name, state):
    experiment = copy_of("ppo_cartpole", tmp_path)
    (state_file,) = experiment.glob("experiment_state-*")
    state_file.write_text(
        state_file.read_text().replace("TERMINATED", state)
    ) if state else state_file.unlink()
    set_times(experiment, LONG_AGO)
    best, latest = ask("best", experiment), ask("best", experiment, "--latest")
    own = experiment / os.path.relpath(best["path"], experiment)
    other = next(path for path in experiment.glob(f"*/{own.name}") if path != own)
    place(other, own.parent / name)
    listed = {c["path"]: c["value"] for c in ask("checkpoints", experiment)["checkpoints"]}
    assert listed[str(own.parent / name)] is None
    assert [ask("best", experiment, *flag)["path"] for flag in ([], ["--latest"])] == [
        str(own),
        latest["path"],
    ]


@pytest.mark.parametrize(("of_other_trial", "values"), [(True, [1, None]), (False, [9, 1])])
def test_a_link_in_place_of_a_checkpoint_is_scored_unless_it_is_another_trials(
    tmp_path, of_other_trial, values
):
    replaced = write_trial(tmp_path / "exp", "a", [1, 9]) / "checkpoint_000001"
    target = write_trial(tmp_path / "elsewhere", "b", [0]) / "checkpoint_000000"
    if not of_other_trial:
        remove(target.parent, "result.json")
    shutil.rmtree(replaced)
    replaced.symlink_to(target)
    assert [c["value"] for c in ask("checkpoints", tmp_path / "exp")["checkpoints"]] == values


def test_a_folder_that_was_overwritten_since_the_state_loses_the_recorded_score(tmp_path):
    experiment = copy_of("ppo_cartpole", tmp_path)
    (state,) = experiment.glob("experiment_state-*")
    state.write_text(state.read_text().replace("TERMINATED", "RUNNING"))
    newest = write_checkpoint(max(trial_folder(experiment, "00000").glob("checkpoint_*")), 999)
    set_times(experiment, LONG_AGO)
    listed = {c["path"]: (c["iteration"], c["value"]) for c in ask("checkpoints", experiment)["checkpoints"]}
    assert listed[str(newest)] == (999, None)


@pytest.mark.parametrize(("iteration", "value"), [(None, 2), (2, None)])
def test_a_trials_only_folder_may_be_a_renamed_final_save_but_only_as_a_guess(tmp_path, iteration, value):
    trial = write_rows(tmp_path / "a", [row(1, score=1), row(2, score=2, done=True)])
    write_checkpoint(trial / "checkpoint", iteration)
    (listed,) = ask("checkpoints", tmp_path)["checkpoints"]
    assert (listed["evidence"], listed["value"]) == ("guess", value)


def test_a_donors_checkpoint_in_the_record_scores_none_of_the_trials_own():
    def entry(folder, **metrics):
        return {"checkpoint": {"path": f"/exp/{folder}/checkpoint_000001"}, "metrics": metrics}

    manager = {
        "_checkpoint_results": [entry("own", score=1, timestamp=1)],
        "_latest_checkpoint_result": entry("donor", score=9, timestamp=2),
    }
    record = read_record(manager, "own", Flattener())
    assert record.rows["checkpoint_000001"]["score"] == 1
    assert (record.donor, record.latest) == ("donor", "checkpoint_000001")


EVALUATION = "evaluation/env_runners/episode_return_mean"


@pytest.mark.parametrize("limits", [ALL_LARGE, ALL_SMALL])
@pytest.mark.parametrize("with_state", [True, False])
def test_a_parallel_evaluation_scores_the_checkpoint_before(tmp_path, limits, with_state):
    shutil.unpack_archive(PARALLEL, tmp_path)
    if not with_state:
        remove(tmp_path, "experiment_state-*")
    set_times(tmp_path, LONG_AGO)
    found = scores(tmp_path, limits, EVALUATION)
    assert found == [*(pytest.approx(v, abs=0.01) for v in (-51.88, -54.70, -75.66, -94.85, -99.74)), None]
    assert scores(tmp_path, limits, "training_iteration") == [1, 2, 3, 4, 5, 6]


def evaluated(iteration, **fields):
    config = {"evaluation_interval": 2, "evaluation_parallel_to_training": True}
    evaluation = {"env_runners": {"episode_return_mean": iteration // 2 * 20}}
    return row(iteration, evaluation=evaluation, config=config, **fields)


@pytest.mark.parametrize(("since_restore", "value"), [(4, 40), (1, None)])
def test_a_parallel_evaluation_counts_when_its_row_comes_from_the_same_run(tmp_path, since_restore, value):
    trial = write_rows(tmp_path / "a", map(evaluated, (1, 2, 3)))
    for number in range(3):
        write_checkpoint(trial / f"checkpoint_{number:06}", number + 1)
    sources = followed(tmp_path)
    assert [c.row.get(EVALUATION) for c in polled(sources)["a"].checkpoints] == [20, None, None]
    with (trial / "result.json").open("a") as file:
        file.write(lines([evaluated(4, iterations_since_restore=since_restore)]))
    assert [c.row.get(EVALUATION) for c in polled(sources)["a"].checkpoints] == [20, None, value]
