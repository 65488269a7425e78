"""Which row a checkpoint belongs to, and which checkpoints are offered."""

import math
import pickle
import shutil

import pytest

from rltui.model.errors import NothingQualifies
from rltui.query.best import candidates_of, confirm, pick_best
from rltui.query.question import Question
from rltui.query.reader import Reader, open_sources
from rltui.sources.base import Detail
from tests.support import (
    LONG_AGO,
    ask,
    copy_of,
    lines,
    real,
    remove,
    row,
    run,
    set_times,
    write_checkpoint,
    write_rows,
    write_state,
    write_trial,
)


def scores(*arguments):
    listed = ask("checkpoints", *arguments)["checkpoints"]
    return [c["value"] for c in sorted(listed, key=lambda c: c["path"])]


def saving(iteration, score, number):
    name = None if number is None else f"checkpoint_{number:06}"
    return row(iteration, score=score, checkpoint_dir_name=name)


def following(path):
    """A function that looks again, and gives the score of each checkpoint."""
    sources = open_sources(Question((str(path),)), follow=True)

    def look():
        sources.refresh()
        sources.load(Detail.ALL)
        return [c.row.get("score") if c.row else None for c in sources.snapshot().trials[0].checkpoints]

    return look


def test_an_overwritten_folder_has_the_last_row_that_names_it(tmp_path):
    write_rows(tmp_path / "a", [saving(1, 1, 0), saving(2, 99, 1), saving(2, 2, 1)], [0, 1])
    assert scores(tmp_path) == [1, 2]


def test_a_row_that_left_the_curve_still_scores_its_checkpoint(tmp_path):
    write_rows(tmp_path / "a", [saving(1, 1, 0), saving(2, 99, 1), saving(2, 2, 2)], [0, 1, 2])
    assert scores(tmp_path) == [1, 99, 2]


def test_a_folder_that_no_row_names_borrows_nothing(tmp_path):
    trial = write_rows(tmp_path / "a", [saving(1, 1, 0), saving(2, 99, None), saving(3, 3, 2)], [0, 1, 2])
    write_checkpoint(trial / "checkpoint_000003", 3)
    assert scores(tmp_path) == [1, None, 3, None]


def test_an_iteration_with_two_values_scores_nothing(tmp_path):
    trial = write_rows(tmp_path / "a", [row(1, score=1), row(2, score=5), row(2, score=6)])
    write_checkpoint(trial / "checkpoint_000000", 1)
    write_checkpoint(trial / "checkpoint_000001", 2)
    assert scores(tmp_path) == [1, None]


@pytest.mark.parametrize("config", [{"evaluation_interval": 3}, {}])
def test_a_repeated_evaluation_is_not_the_checkpoints(tmp_path, config):
    logged = {3: (30, 3), 4: (30, 3), 5: (math.nan, math.nan), 6: (60, 6)}
    rows = [
        row(i, evaluation={"env_runners": {"episode_return_mean": v, "weights_seq_no": n}}, config=config)
        for i, (v, n) in logged.items()
    ]
    for iteration in logged:
        write_checkpoint(write_rows(tmp_path / "a", rows) / f"checkpoint_{iteration:06}", iteration)
    assert scores(tmp_path, "-m", "eval_return") == [30, None, None, 60]


@pytest.mark.parametrize(
    "files", [[], [".is_checkpoint", ".tune_metadata"], ["rllib_checkpoint.json", "x"], [".null_marker", "x"]]
)
def test_an_incomplete_folder_is_not_offered(tmp_path, files):
    folder = write_trial(tmp_path, "a", [1, 9]) / "checkpoint_000001"
    remove(folder, "state.json")
    for name in files:
        (folder / name).write_text("{}")
    best = ask("best", tmp_path)
    assert best["value"] == 1
    assert any("gone or incomplete" in warning for warning in best["warnings"])


def test_file_sizes_are_not_judged(tmp_path):
    (write_trial(tmp_path, "a", [1, 9]) / "checkpoint_000001" / "state.json").write_text("")
    assert scores(tmp_path) == [1, 9]


def test_rows_rewritten_between_two_looks_rescore_their_checkpoints(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 99])
    look = following(tmp_path)
    assert look() == [1, 99]
    write_rows(trial, [saving(1, 1, 0), saving(2, 2, 1), saving(3, 3, None)])
    assert look() == [1, 2]


def test_an_iteration_repeated_some_rows_after_a_restart_loses_its_score(tmp_path):
    trial = write_rows(tmp_path / "a", [row(1, score=1), row(2, score=2), row(3, score=99), row(2, score=2)])
    write_checkpoint(trial / "checkpoint_000000", 3)
    look = following(tmp_path)
    assert look() == [99]
    with (trial / "result.json").open("a") as file:
        file.write(lines([row(3, score=3)]))
    assert look() == [None]


@pytest.mark.parametrize("again", [saving(3, 0, 1), {**saving(2, 0, 1), "timestamp": LONG_AGO + 50}])
def test_confirm_refuses_an_overwritten_folder(tmp_path, again):
    trial = write_rows(tmp_path / "a", [saving(1, 1, 0), saving(2, 9, 1)], [0, 1])
    picked = pick_best(Reader(Question((str(tmp_path),)))).entry
    write_rows(trial, [saving(1, 1, 0), saving(2, 9, 1), again])
    with pytest.raises(NothingQualifies, match="overwritten"):
        confirm(picked)


def test_confirm_refuses_a_folder_whose_iteration_was_run_again(tmp_path):
    trial = write_rows(tmp_path / "a", [row(1, score=9)])
    write_checkpoint(trial / "checkpoint_000000", 1)
    picked = pick_best(Reader(Question((str(tmp_path),)))).entry
    write_rows(trial, [row(1, score=9), row(1, score=0, timestamp=LONG_AGO + 50)])
    with pytest.raises(NothingQualifies, match="overwritten"):
        confirm(picked)


@pytest.mark.parametrize("name", ["ppo_cartpole", "pbt", "train_v2", "algo_loop", "ray-1.2/ppo-cartpole"])
def test_confirm_passes_what_is_unchanged(name):
    ranked = candidates_of(Reader(Question((str(real(name)),)))).ranked
    assert [confirm(entry) for entry in (ranked[0], ranked[-1])] == [None, None]


def test_a_checkpoints_path_stands_for_it_alone_beside_other_paths(tmp_path):
    named = write_trial(tmp_path / "one", "a", [1, 99]) / "checkpoint_000000"
    write_trial(tmp_path / "two", "b", [2])
    assert scores(named) == [1]
    assert scores(named, tmp_path / "two") == [1, 2]
    assert scores(named, tmp_path / "one") == [1, 99]


def test_the_latest_of_freely_named_checkpoints_goes_by_iteration(tmp_path):
    for name, iteration in {"final": 30, "warm": 5, "mid": 10}.items():
        write_checkpoint(tmp_path / name, iteration)
    assert ask("best", tmp_path, "--latest")["path"] == str(tmp_path / "final")


def test_exports_inside_the_experiment_add_no_trial_or_checkpoint(tmp_path):
    trial = write_rows(tmp_path / "a", [row(1, score=1), row(2, score=9), row(3, score=3)])
    for number in range(3):
        write_checkpoint(trial / f"checkpoint_{number:06}", number + 1)
    write_checkpoint(trial / "checkpoint_000001" / "policies" / "default_policy", 2)
    write_state(tmp_path, {"a": "TERMINATED"})
    before = ask("ls", tmp_path), ask("checkpoints", tmp_path)
    assert run("best", tmp_path, "--link", trial / "best", "--copy", tmp_path / "shipped").returncode == 0
    (tmp_path / "winner").symlink_to(trial)
    assert (ask("ls", tmp_path), ask("checkpoints", tmp_path)) == before


def test_a_killed_driver_is_warned_of_and_staging_has_the_rest():
    without = ask("best", real("killed"))
    assert without["value"] < 60
    assert any("no rows" in warning and "--staging" in warning for warning in without["warnings"])
    assert run("best", real("killed"), "--strict").returncode == 1
    staged = ask("best", real("killed"), "--staging", real("killed.staging"))
    assert staged["value"] == 60
    assert staged["path"].startswith(f"{real('killed')}/")


def test_staging_is_found_unasked(tmp_path, monkeypatch):
    shutil.copytree(real("killed.staging"), tmp_path / "ray")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    assert ask("best", real("killed"))["value"] == 60


@pytest.mark.parametrize("name", ["ppo_cartpole", "dqn_buffers", "pbt", "ray-2.9/class-every-third"])
@pytest.mark.parametrize(
    "gone",
    [
        ["experiment_state-*"],
        ["result.json"],
        ["result.json", "experiment_state-*", "tuner.pkl"],
        ["result.json", "progress.csv", "experiment_state-*"],
        ["result.json", "progress.csv", "events.out.*"],
    ],
)
def test_with_less_evidence_a_checkpoint_is_unscored_or_right(tmp_path, name, gone):
    experiment = copy_of(name, tmp_path)
    full = ask("checkpoints", experiment)
    right = {c["path"]: c["value"] for c in full["checkpoints"]}
    remove(experiment, *gone)
    poorer = ask("checkpoints", experiment, "-m", full["metric"], "--mode", full["mode"])["checkpoints"]
    assert {c["path"] for c in poorer} == right.keys()
    for checkpoint in poorer:
        assert checkpoint["value"] in (None, pytest.approx(right[checkpoint["path"]])), checkpoint


def test_a_custom_evaluation_that_is_repeated_is_not_the_checkpoints(tmp_path):
    config = {"evaluation_interval": 2, "evaluation_config": None}
    trial = write_rows(tmp_path / "a", [row(i, evaluation={"wins": 7}, config=config) for i in (2, 3)])
    for iteration in (2, 3):
        write_checkpoint(trial / f"checkpoint_{iteration:06}", iteration)
    assert scores(tmp_path, "-m", "wins", "--mode", "max") == [7, None]


@pytest.mark.parametrize("live", [True, False])
def test_num_to_keep_is_warned_of_while_the_trial_runs(tmp_path, live):
    write_trial(tmp_path, "a", [1, 9])
    write_state(tmp_path, {"a": "RUNNING"}, live=live)
    tuner = {
        "_tune_config": {"metric": "score", "mode": "min"},
        "_run_config": {"checkpoint_config": {"num_to_keep": 2}},
    }
    (tmp_path / "tuner.pkl").write_bytes(pickle.dumps(tuner))
    best = ask("best", tmp_path)
    assert (best["mode"], best["value"]) == ("min", 1)
    assert any("num_to_keep=2" in warning for warning in best["warnings"]) == live


def test_a_wrapped_algorithms_own_count_is_not_taken_for_tunes(tmp_path):
    experiment = copy_of("ppo_cartpole", tmp_path)
    state = next(experiment.glob("experiment_state-*.json"))
    state.write_text(state.read_text().replace("TERMINATED", "RUNNING"))
    for folder in experiment.glob("*/checkpoint_*"):
        write_checkpoint(folder, 2 * (int(folder.name[-6:]) + 1))
    set_times(experiment, LONG_AGO)
    best = ask("best", experiment)
    assert (best["path"][-6:], best["iteration"], best["value"]) == ("000011", 12, 282.25)
