"""The ranking rules of docs/ranking.md, through the commands."""

import math

import pytest

from rltui.analysis.ranking.metric import implied_mode
from tests.support import ask, real, refusal, row, run, write_rows, write_state, write_trial

RETURN = "env_runners/episode_return_mean"


def values(*arguments):
    return [(trial["id"], trial["value"]) for trial in ask("ls", *arguments)["trials"]]


@pytest.mark.parametrize(
    ("scope", "value"), [("last", 12), ("all", 1), ("avg", 6.5), ("last-5-avg", 10), ("last-10-avg", 7.5)]
)
def test_scopes(tmp_path, scope, value):
    write_trial(tmp_path, "a", range(1, 13), saved=False, metric="loss")
    assert values(tmp_path, "--scope", scope) == [("a", pytest.approx(value))]


@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize("last", [math.nan, math.inf, -math.inf, "null"])
def test_a_diverged_last_value_leaves_the_trial_unranked(tmp_path, mode, last):
    write_trial(tmp_path, "a", [5, last])
    write_trial(tmp_path, "b", [5])
    assert values(tmp_path, "--mode", mode) == [("b", 5), ("a", None)]
    assert values(tmp_path, "--mode", mode, "--scope", "all") == [("a", 5), ("b", 5)]


def test_nan_in_an_episode_statistic_is_skipped(tmp_path):
    write_trial(tmp_path, "a", [4, 6, math.nan], metric=RETURN)
    assert (values(tmp_path), values(tmp_path, "--scope", "avg")) == ([("a", 6)], [("a", 5)])


def test_ties_go_to_the_later_iteration_then_the_smaller_id(tmp_path):
    for name, scores in {"a": [5], "c": [1, 5], "b": [1, 5]}.items():
        write_trial(tmp_path, name, scores)
    assert [name for name, _ in values(tmp_path)] == ["b", "c", "a"]
    done = run("best", tmp_path)
    assert done.stdout == f"{tmp_path}/b/checkpoint_000001\n"
    assert "tied with 2 others" in done.stderr


@pytest.mark.parametrize(
    ("name", "mode"),
    [("val_loss", "min"), ("meanAccuracy", "max"), (RETURN, "max"), ("reward_std", None), ("neg_loss", None)],
)
def test_what_a_name_implies(name, mode):
    assert implied_mode(name) == mode


def test_an_exact_name_wins_and_an_ambiguous_ending_is_refused(tmp_path):
    write_rows(tmp_path / "a", [row(1, loss=1, x={"loss": 2, "err": 3}, y={"err": 4}, **{"return": 5})])
    assert (values(tmp_path, "-m", "loss"), values(tmp_path, "-m", "return")) == ([("a", 1)], [("a", 5)])
    assert "x/err, y/err" in refusal(2, "ls", tmp_path, "-m", "err")


def test_where_the_default_is_unclear_best_names_the_flag_and_tables_open(tmp_path):
    write_trial(tmp_path, "a", [1, 2], metric="height")
    assert "--metric" in refusal(2, "best", tmp_path)
    assert "--mode" in refusal(2, "best", tmp_path, "-m", "height")
    assert values(tmp_path, "-m", "height") == [("a", 2)]
    assert len(ask("checkpoints", tmp_path)["checkpoints"]) == 2
    assert "--mode" in refusal(2, "checkpoints", tmp_path, "-m", "height", "--beyond", 0)


def test_an_implied_mode_gets_a_note_and_a_recorded_one_none(tmp_path):
    write_trial(tmp_path, "a", [1, 2], metric="loss")
    assert "implies --mode min" in run("best", tmp_path).stderr
    assert "implies" not in run("best", real("pbt")).stderr


def test_an_expression_needs_a_mode(tmp_path):
    write_rows(tmp_path / "a", [row(1, env_runners={"episode_return_mean": 7, "episode_len_mean": 20})])
    assert values(tmp_path, "-m", "return - 0.1 * length", "--mode", "max") == [("a", 5)]
    assert values(tmp_path, "-m", "return/length", "--mode", "max") == [("a", 0.35)]
    assert "--mode" in refusal(2, "ls", tmp_path, "-m", "return - length")


@pytest.fixture
def sweep(tmp_path):
    write_trial(tmp_path, "run_01", [9, 1], config={"lr": 0.1, "net": {"a-b": "tanh"}})
    write_trial(tmp_path, "run_02", [2, 4, 3], config={"lr": 0.001, "net": {"a-b": "relu"}})
    write_state(tmp_path, {"run_01": "TERMINATED", "run_02": "RUNNING"}, live=True)
    return tmp_path


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ('lr < 0.01 and status == "RUNNING"', "run_02"),
        ("not 0 < lr < 1e-2", "run_01"),
        ('`net/a-b` in ["tanh", "elu"]', "run_01"),
        ("score * 2 >= 6 or iteration > 9", "run_02"),
        ('"01" in id', "run_01"),
    ],
)
def test_where(sweep, where, wanted):
    assert [name for name, _ in values(sweep, "--where", where)] == [wanted]
    assert ask("best", sweep, "--where", where)["trial"] == wanted


@pytest.mark.parametrize(
    ("where", "code", "said"),
    [
        ("lr = 1", 2, "=="),
        ("lrr < 1", 2, "Did you mean"),
        ("status == RUNNING", 2, "quotes"),
        ("lr.real > 0", 2, "not a valid"),
        ("open('x')", 2, "not a valid"),
        ("(" * 900 + "1" + ")" * 900, 2, "not a valid"),
        ("", 2, "not a valid"),
        ("lr > 9 ** 9 ** 9", 1, "No trial matches"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_or_empty_filter(sweep, where, code, said):
    assert said in refusal(code, "ls", sweep, "--where", where)


def test_trial_takes_an_id_or_a_unique_ending(sweep):
    assert values(sweep, "--trial", "run_01") == values(sweep, "--trial", "1") == [("run_01", 1)]
    assert "run_01, run_02" in refusal(1, "ls", sweep, "--trial", "7")


def test_two_steps_and_latest(sweep):
    assert ask("best", sweep)["value"] == 9
    assert ask("best", sweep, "--trial-scope", "last")["value"] == 4
    assert ask("best", sweep, "--trial-mode", "min")["value"] == 9
    assert ask("best", sweep, "--trial-metric", "score", "--mode", "min")["value"] == 2
    assert ask("best", sweep, "--latest")["value"] == 3
    assert "--trial-scope all" in refusal(2, "best", sweep, "--scope", "all")


def test_two_steps_never_fall_back_to_another_trial(sweep):
    write_trial(sweep, "run_03", [50], saved=False)
    assert "run_03" in refusal(1, "best", sweep, "--trial-scope", "last")
    assert "run_03 (50), has no checkpoint" in ask("best", sweep)["warnings"][0]


def test_different_environments_are_warned_of(tmp_path):
    for name in ("Pong", "Breakout"):
        write_trial(tmp_path, name, [1], metric=RETURN, config={"env": name})
    assert "different environments" in ask("best", tmp_path)["warnings"][0]
    assert ask("best", tmp_path, "--where", 'env == "Pong"')["warnings"] == []


def test_best_says_how_far_to_trust_it():
    said = run("best", real("ppo_cartpole")).stderr
    assert "over 4 episodes; 36 of 36 checkpoints scored" in said
    assert "Logged evaluation prefers" in said


def test_a_metric_reported_as_text_says_so(tmp_path):
    write_trial(tmp_path, "a", ["tensor(0.5312)"], metric="loss")
    assert "reported as text: tensor(0.5312)" in refusal(2, "best", tmp_path, "-m", "loss")
