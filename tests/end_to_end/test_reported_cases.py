"""What Tune and RLlib users report about reading and ranking, each as a small input."""

import json
import math
import re
import shlex
import shutil
import time

import pytest

from rltui.analysis.activity.progress import is_stalled
from rltui.model.errors import NothingQualifies
from rltui.query.best import confirm, pick_best
from rltui.query.question import Question
from rltui.query.reader import Reader, open_sources
from rltui.sources.base import Detail
from tests.support import (
    ask,
    copy_of,
    lines,
    real,
    refusal,
    remove,
    row,
    run,
    trial_folder,
    write_checkpoint,
    write_rows,
    write_state,
    write_trial,
)


def values(*arguments):
    return [(trial["id"], trial["value"]) for trial in ask("ls", *arguments)["trials"]]


def only_trial(path):
    (trial,) = Reader(Question((str(path),))).trials(Detail.ALL)
    return trial


@pytest.mark.parametrize(("mode", "order"), [("max", [5, 3]), ("min", [3, 5])])
def test_nan_never_wins(tmp_path, mode, order):
    write_trial(tmp_path, "a", [math.nan, 5, 3])
    hopeless = write_trial(tmp_path, "b", [math.nan] * 3)
    listed = ask("checkpoints", tmp_path, "--mode", mode)["checkpoints"]
    assert [checkpoint["value"] for checkpoint in listed] == [*order, None, None, None, None]
    assert ask("best", tmp_path, "--mode", mode)["value"] == order[0]
    assert values(tmp_path, "--mode", mode) == [("a", 3), ("b", None)]
    assert "no scored checkpoint" in refusal(1, "best", hopeless, "--mode", mode)


def test_nested_names_work_and_a_wrong_one_gets_the_near_ones(tmp_path):
    write_rows(tmp_path / "a", [row(1, env_runners={"episode_return_mean": 7})])
    assert values(tmp_path, "-m", "env_runners/episode_return_mean") == [("a", 7)]
    message = refusal(2, "ls", tmp_path, "-m", "env_runners/episode_retrun_mean")
    assert "Did you mean env_runners/episode_return_mean" in message


def test_last_and_best_ever_are_both_offered_and_named(tmp_path):
    write_trial(tmp_path, "a", [1, 9, 2])
    write_trial(tmp_path, "b", [3, 4, 5])
    assert values(tmp_path) == [("b", 5), ("a", 2)]
    assert values(tmp_path, "--scope", "all") == [("a", 9), ("b", 5)]
    best = ask("best", tmp_path)
    assert (best["trial"], best["iteration"], best["value"]) == ("a", 2, 9)
    assert "b leads by its last value" in run("best", tmp_path).stderr
    assert ask("best", tmp_path, "--trial-scope", "last")["value"] == 5
    assert re.search("Ranked by.*score.*max.*last", run("ls", tmp_path).stderr)


def test_the_number_in_a_name_is_not_the_iteration(tmp_path):
    trial = write_rows(tmp_path / "a", [row(i, score=i, done=i == 10) for i in range(1, 11)], [0, 1])

    def links():
        return [(c["iteration"], c["value"], c["evidence"]) for c in ask("checkpoints", trial)["checkpoints"]]

    assert links() == [(10, 10, "guess"), (None, None, "guess")]
    assert "guess" in ask("best", trial)["warnings"][0]
    write_checkpoint(trial / "checkpoint_000000", 5)
    write_checkpoint(trial / "checkpoint_000001", 10)
    assert links() == [(10, 10, "metadata"), (5, 5, "metadata")]


def test_a_pruned_checkpoint_is_not_offered_or_exported(tmp_path):
    write_trial(tmp_path, "a", [1, 9, 2])
    picked = pick_best(Reader(Question((str(tmp_path),)))).entry
    confirm(picked)
    shutil.rmtree(picked.path)
    with pytest.raises(NothingQualifies, match="gone"):
        confirm(picked)
    best = ask("best", tmp_path)
    assert best["value"] == 2
    assert "checkpoint_000001 of a scored 9" in best["warnings"][0]


@pytest.mark.parametrize("name", ["ray-1.13/ppo-cartpole", "ray-2.6/ppo-cartpole", "ppo_cartpole"])
def test_paths_come_from_where_the_folder_is_now(tmp_path, name):
    before, moved = ask("best", real(name)), copy_of(name, tmp_path)
    assert ask("best", moved)["path"] == before["path"].replace(str(real(name)), str(moved))


def test_a_renamed_folder_gives_the_same_answer(tmp_path):
    renamed = copy_of("pbt", tmp_path).rename(tmp_path / "another name")
    assert values(renamed) == values(real("pbt"))
    assert ask("best", renamed)["experiment"] == "another name"


def test_a_damaged_blob_costs_only_its_fact(tmp_path):
    experiment = copy_of("ppo_cartpole", tmp_path)
    before = ask("best", experiment)
    (state,) = experiment.glob("experiment_state-*")
    state.write_text(re.sub("8005[0-9a-f]{40,}", "8005garbage", state.read_text()))
    after = ask("best", experiment)
    assert (after["path"], after["value"], after["evidence"]) == (before["path"], before["value"], "metadata")
    assert {trial["status"] for trial in ask("ls", experiment)["trials"]} == {"TERMINATED"}


def test_any_level_of_folder_opens(tmp_path):
    experiment = copy_of("pbt", tmp_path / "results" / "nested")
    everything = values(experiment)
    assert len(everything) == 4
    assert values(tmp_path) == values(next(experiment.glob("experiment_state-*"))) == everything
    trial = trial_folder(experiment, "00001")
    for path in (trial, trial / "result.json", trial / "checkpoint_000000"):
        assert values(path) == [pair for pair in everything if pair[0].endswith("00001")]


def test_the_panel_is_short_and_the_rest_is_one_flag_away():
    panel = run("show", real("ppo_cartpole")).stdout
    assert "return" in panel
    assert len(panel.splitlines()) <= 16
    assert len(run("show", real("ppo_cartpole"), "--all").stdout.splitlines()) > 80


def test_the_return_is_found_under_every_name(tmp_path):
    write_rows(tmp_path / "a", [row(1, "a", episode_reward_mean=1, num_healthy_workers=9)])
    write_rows(tmp_path / "b", [row(1, "b", env_runners={"episode_reward_mean": 2})])
    write_rows(tmp_path / "c", [row(1, "c", env_runners={"episode_return_mean": 3})])
    assert values(tmp_path) == values(tmp_path, "-m", "return") == [("c", 3), ("b", 2), ("a", 1)]
    pinned = ask("ls", tmp_path, "--columns", "num_healthy_workers")["trials"]
    assert pinned[-1]["columns"] == {"num_healthy_workers": 9}


def test_a_metric_that_starts_late_is_found_with_its_iteration(tmp_path):
    trial = write_rows(tmp_path / "a", [row(1, score=1), row(2, score=2, late_loss=0.5), row(3, score=3)])
    (trial / "progress.csv").write_text("training_iteration,score\n1,1\n2,2\n3,3\n")
    assert values(trial, "-m", "late_loss") == [("a", 0.5)]
    assert "late_loss  (iteration 2)" in run("show", trial, "--all").stdout


def test_a_csv_without_its_header_is_never_read_as_names(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 2])
    (trial / "progress.csv").write_text("1,1,False\n2,2,False\n")
    assert (values(trial), ask("ls", trial)["warnings"]) == ([("a", 2)], [])
    remove(trial, "result.json")
    listed = ask("ls", trial)
    assert listed["trials"][0]["value"] is None
    assert "no header" in listed["warnings"][0]


def test_abandoned_rows_leave_the_curve(tmp_path):
    scores = [(1, 1), (2, 50), (3, 99), (2, 2), (3, 3), (4, 4)]
    write_rows(tmp_path / "a", [row(iteration, score=score) for iteration, score in scores])
    history = only_trial(tmp_path).history
    assert (list(history.series("score").values), history.restarts) == ([1, 2, 3, 4], (3,))
    assert values(tmp_path, "--scope", "all") == [("a", 4)]


def test_infinity_is_read_and_exported_as_valid_json(tmp_path):
    write_trial(tmp_path / "exp", "a", [2, math.inf, -math.inf, math.nan], metric="loss")
    assert ask("best", tmp_path / "exp")["value"] == 2
    assert run("export", tmp_path / "exp", "-o", tmp_path / "rows.jsonl").returncode == 0
    exported = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert [json.loads(line).get("loss") for line in exported] == [2, None, None, None]


def test_terminated_comes_with_the_iteration_reached(tmp_path):
    write_trial(tmp_path, "a", range(100), saved=False)
    (tmp_path / "b").mkdir()
    write_state(tmp_path, {"a": "TERMINATED", "b": "TERMINATED"})
    found = [(trial["status"], trial["iteration"]) for trial in ask("ls", tmp_path)["trials"]]
    assert found == [("TERMINATED", 100), ("TERMINATED", None)]


def test_a_silent_trial_is_stale_and_an_error_overrides_running(tmp_path):
    quiet = write_rows(tmp_path / "a", [row(i, score=i, time_this_iter_s=1) for i in range(1, 9)])
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "error.txt").write_text("ValueError: no such env\n")
    write_state(tmp_path, {"a": "RUNNING", "b": "RUNNING"}, live=True)
    found = [(trial["status"], trial["error"]) for trial in ask("ls", tmp_path)["trials"]]
    assert found == [("RUNNING", None), ("ERROR", "ValueError: no such env")]
    assert is_stalled(only_trial(quiet), time.time())


def test_a_file_replaced_by_a_longer_copy_that_ends_mid_line(tmp_path):
    rows = [row(i, score=i) for i in range(1, 5)]
    trial = write_rows(tmp_path / "a", rows[:2])
    sources = open_sources(Question((str(tmp_path),)), follow=True)
    sources.refresh()
    sources.load(Detail.ALL)
    for text, scores in [(lines(rows)[:-9], [1, 2, 3]), ("", [1, 2, 3]), (lines(rows), [1, 2, 3, 4])]:
        (tmp_path / "copy").write_text(text)
        (tmp_path / "copy").replace(trial / "result.json")
        sources.refresh()
        (found,) = sources.snapshot().trials
        assert (list(found.history.series("score").values), found.problems) == (scores, ())


def test_long_odd_paths_are_quoted_and_missing_files_tolerated(tmp_path):
    trial = write_trial(tmp_path / ("my runs " * 15), "PPO_lr=0.1,env=it's $HOME " * 6, [1, 2])
    wanted = str(trial / "checkpoint_000001")
    assert len(wanted) > 270
    assert run("best", tmp_path).stdout == wanted + "\n"
    assert shlex.split(run("best", tmp_path, "--format", "shell").stdout)[-1].endswith(wanted)
