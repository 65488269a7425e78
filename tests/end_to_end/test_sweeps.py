"""Sweeps as people write them: early stopping, several objectives, no checkpoints, and real search spaces."""

import csv
import io
import json
import shutil

import pytest

import rltui
from tests.support import ask, case, real, refusal, row, run, scenario, write_rows, write_trial
from tests.tui.driving import opened


def table(*arguments):
    done = run("ls", *arguments, "--csv")
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def ids(*arguments):
    return [trial["id"] for trial in ask("ls", *arguments)["trials"]]


@pytest.mark.parametrize(
    ("name", "stopped"), [("asha_optuna", 27), ("sched_only", 11), ("xgb", 8), ("multi", 0)]
)
def test_the_trials_that_asha_stopped_are_counted(name, stopped):
    trials = ask("ls", scenario(name))["trials"]
    assert {trial["status"] for trial in trials} == {"TERMINATED"}
    assert sum(trial["stopped_early"] for trial in trials) == stopped


def test_a_stopped_trial_shows_how_far_it_got_and_can_be_filtered():
    sweep = scenario("asha_optuna")
    done = run("ls", sweep)
    assert "■ stopped 3/27" in done.stdout
    assert "✓ 13 done  ■ 27 stopped" in done.stderr
    assert len(ids(sweep, "--where", 'status == "stopped"')) == 27
    assert len(ids(sweep, "--where", "not stopped_early")) == 13
    assert ids(sweep, "--where", 'status == "done"') == ids(sweep, "--where", "not stopped_early")
    assert len(ids(sweep, "--where", 'status == "TERMINATED"')) == 40
    assert run("tail", sweep).stdout.splitlines()[-1].endswith("40 trials: 13 done, 27 stopped")


def test_compare_ranks_by_how_far_a_trial_got_and_then_by_its_value():
    found = ask("compare", scenario("asha_optuna"))
    assert found["budget"] == {"iteration": 27}
    assert found["groups"][0]["trials"] == ["00f5a233"]
    order = [(-group["reached"][0], group["iqm"]) for group in found["groups"]]
    assert order == sorted(order)
    assert len(order) == 40
    assert next(iter(found["importance"])) == "optimizer/lr"


def test_a_budget_still_compares_all_trials_at_one_rung():
    groups = ask("compare", scenario("asha_optuna"), "--budget", "1")["groups"]
    assert {group["reached"][0] for group in groups} == {1}


def test_both_objectives_and_the_pareto_front_are_shown():
    found = ask("ls", scenario("multi"), "--columns", "+accuracy,latency_ms")
    assert found["objectives"] == [
        {"metric": "accuracy", "mode": "max"},
        {"metric": "latency_ms", "mode": "min"},
    ]
    points = {t["id"]: (t["columns"]["accuracy"], -t["columns"]["latency_ms"]) for t in found["trials"]}
    front = {
        name
        for name, (a, b) in points.items()
        if not any(c >= a and d >= b and (c, d) != (a, b) for c, d in points.values())
    }
    assert 1 < len(front) < len(points)
    assert {trial["id"] for trial in found["trials"] if trial["pareto"]} == front
    assert set(ids(scenario("multi"), "--where", "pareto")) == front
    assert {"accuracy", "latency_ms", "front"} <= table(scenario("multi"))[0].keys()
    assert ask("show", scenario("multi"), "--trial", "51482a5f")["pareto"] is False
    assert ask("ls", real("ppo_cartpole"))["trials"][0]["pareto"] is None


@pytest.mark.parametrize("command", ["ls", "show", "compare", "best", "checkpoints"])
def test_no_command_ranks_by_one_objective_silently(command):
    done = run(command, case("two-objectives/exp"))
    assert "2 objectives (val_loss min, size min)" in done.stderr
    assert "No mode is recorded" not in done.stderr


def test_a_pick_by_one_objective_says_how_it_does_on_the_other():
    sweep = case("two-objectives/exp")
    (warning,) = ask("best", sweep)["warnings"]
    assert "On size the pick is the worst of 3 trials, with 9 against 1." in warning
    chosen = ask("best", sweep, "-m", "size", "--strict")
    assert (chosen["trial"], chosen["mode"]) == ("ab12c_00000", "min")


def test_a_tie_on_one_objective_goes_to_the_trial_that_is_better_on_the_other(tmp_path):
    shutil.copy(case("two-objectives/exp/tuner.pkl"), tmp_path)
    for name, size in (("a", 9), ("b", 2)):
        result = row(1, name, val_loss=0.5, size=size, checkpoint_dir_name="checkpoint_000000")
        write_rows(tmp_path / name, [result], [0])
    assert ids(tmp_path) == ["b", "a"]
    assert ask("best", tmp_path)["trial"] == "b"


def test_the_users_metrics_show_although_none_ranks():
    sweep = case("loss-and-accuracy/exp")
    assert {"val_loss", "val_accuracy"} <= table(sweep)[0].keys()
    assert "such as ptl/val_accuracy, ptl/val_loss," in run("ls", sweep).stderr


def test_without_checkpoints_best_names_the_winner_and_its_config():
    sweep = case("best-without-checkpoints/exp")
    message = refusal(1, "best", sweep)
    assert "Trial ab12c_00001 leads" in message
    assert "`rltui best --config`" in message
    assert "checkpoint_frequency" not in message  # Tune refuses it for a function
    assert json.loads(run("best", sweep, "--config").stdout) == {"lr": 0.07}
    assert ask("best", sweep, "--config")["config"] == rltui.load(sweep).best_config() == {"lr": 0.07}
    assert "--link" in refusal(2, "best", sweep, "--config", "--link", "best")


def test_the_best_config_follows_the_ranking_and_the_filter(tmp_path):
    for name, scores in (("a", [9, 1]), ("b", [2, 3]), ("c", [0, 2])):
        write_trial(tmp_path, name, scores, saved=False, config={"net": {"kind": name}})

    def kind(*options):
        return ask("best", tmp_path, "--config", *options)["config"]["net"]["kind"]

    assert (kind(), kind("--mode", "min"), kind("--scope", "all")) == ("b", "a", "a")
    assert (kind("--where", 'kind != "b"'), kind("--trial", "a")) == ("c", "a")


def test_the_best_config_warns_of_what_is_not_final_or_exact(tmp_path):
    (stopped,) = ask("best", scenario("sched_only"), "--config", "--trial", "adam_07")["warnings"]
    assert stopped == "The scheduler stopped 4e1c2_00007 at 3/9."
    assert "rounds numbers" in ask("best", case("asha-log-compare/run.log"), "--config")["warnings"][0]
    configs = [{"collate": f"<function f at 0x7f{n}>", "clip": float("inf")} for n in (1, 2)]
    write_rows(tmp_path / "a", [row(n, score=n, config=config) for n, config in enumerate(configs, 1)])
    done = run("best", tmp_path, "--config", "--strict")
    assert (done.returncode, done.stderr) == (0, "JSON cannot hold clip=inf, so null stands there.\n")


def test_the_best_config_of_pbt_comes_with_a_warning():
    assert "changed during training" in refusal(
        1, "best", real("pbt"), "--config", "--strict", "--mode", "min"
    )


async def test_the_tui_copies_the_winners_config(monkeypatch):
    monkeypatch.setenv("SSH_TTY", "1")
    monkeypatch.delenv("TMUX", raising=False)
    async with opened(case("best-without-checkpoints/exp")) as tui:
        await tui.sees("copy config")
        await tui.press("b")
        await tui.sees("Press C")
        await tui.press("C")
        assert json.loads(await tui.until(lambda: tui.app.clipboard)) == {"lr": 0.07}


def test_a_conditional_parameter_is_judged_only_where_it_exists():
    shares = ask("compare", scenario("searcher_only"))["importance"]
    assert list(shares)[:2] == ["optimizer", "lr"]
    assert shares["beta2"] < 0.02
    assert "in the 17 trials that use it" in run("compare", scenario("searcher_only")).stdout


def test_sampled_parameters_and_custom_names_are_shown_and_usable():
    sweep = scenario("sched_only")
    shown = ask("show", sweep, "--trial", "sgd_00")
    assert (shown["id"], shown["name"]) == ("4e1c2_00000", "sgd_00")
    assert shown["params"]["momentum"] == pytest.approx(0.9585, abs=1e-4)
    assert table(sweep)[0]["name"] == "adam_11"
    assert ids(sweep, "--where", 'name == "adam_06"') == ["4e1c2_00006"]


def test_a_parameter_called_name_keeps_its_column_in_the_api(tmp_path):
    for name, score in (("a", 1), ("b", 2)):
        write_trial(tmp_path, name, [score], config={"name": name.upper()})
    assert rltui.load(tmp_path).trials()["name"].tolist() == ["B", "A"]


def test_a_lambda_in_the_config_does_not_split_seeds():
    groups = ask("compare", scenario("reach/reach_w1"), scenario("reach/reach_w2"))["groups"]
    assert len(groups) == 5
    assert groups[0]["params"].keys() == {"lr", "gamma", "entropy_coeff"}


def test_experiments_that_differ_only_in_a_class_are_not_seeds_of_each_other(tmp_path):
    for name in ("Deep", "Wide"):
        for seed in (1, 2):
            config = {"net": f"<class 'nets.{name}'>", "seed": seed, "f": f"<function f at 0x7f{seed}>"}
            write_trial(tmp_path / name, f"{name}{seed}", [seed], config=config)
    groups = ask("compare", tmp_path / "Deep", tmp_path / "Wide")["groups"]
    assert [group["params"] for group in groups] == [{"experiment": "Deep"}, {"experiment": "Wide"}]


def test_a_class_that_differs_is_no_parameter_but_keeps_seeds_apart(tmp_path):
    for name in ("Deep", "Wide"):
        for seed in (1, 2):
            write_trial(
                tmp_path, f"{name}{seed}", [seed], config={"net": f"<class 'a.{name}'>", "seed": seed}
            )
    assert ask("ls", tmp_path)["trials"][0]["params"] == {"seed": 2}
    assert [group["n"] for group in ask("compare", tmp_path)["groups"]] == [2, 2]
    assert "net" in rltui.load(tmp_path).trials()


@pytest.mark.parametrize("version", ["1.13", "2.9"])
def test_asha_is_recognised_under_older_rays(version):
    trials = ask("ls", real(f"ray-{version}/function-asha"))["trials"]
    assert {trial["params"]["shape"] for trial in trials if trial["stopped_early"]} == {"e_slow", "f_flat"}


def test_whatever_differs_between_experiments_is_a_column():
    rows = {one["experiment"]: one for one in table(scenario("reach"))}
    assert rows["reach_w1_cont"]["lr"] == "0.003"
    assert [rows[name]["gamma"] for name in sorted(rows)] == ["0.99", "0.99", "0.95"]


def test_a_trial_that_a_restart_replaced_does_not_lead():
    first, second = ask("ls", scenario("restart"))["trials"]
    assert (first["id"], second["replaced_by"]) == ("711018dc", "711018dc")
    assert "↺ replaced" in run("ls", scenario("restart")).stdout
    assert ask("best", scenario("restart"))["warnings"] == []
    assert "started again as 711018dc" in run("best", scenario("restart"), "--trial", "cf261_00000").stderr
    assert ask("compare", scenario("restart"))["groups"][0]["trials"] == ["711018dc"]


@pytest.mark.parametrize(
    "condition", ["test-error<0.1", "0.1>test-error", "1-test-error > 0.9", "`test-error`<.1"]
)
def test_a_metric_with_a_hyphen_filters(condition):
    assert ids(scenario("xgb"), "--where", condition) == ["8e403_00003", "8e403_00002"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("val-loss-train-loss", 5),
        ("val-loss/train-loss", 3.5),
        ("val-train", 90),
        ("abs(metrics/mAP50-95(B))*2", 1),
        ("mAP50-95(B) + recall@10", 0.75),
        ("top.1-1e-1", 0.9),
    ],
)
def test_odd_names_need_no_quotes_in_an_expression(tmp_path, expression, value):
    values = {"val-loss": 7, "train-loss": 2, "val": 100, "train": 10, "metrics/mAP50-95(B)": 0.5}
    write_rows(tmp_path / "a", [row(1, **values, **{"recall@10": 0.25, "top.1": 1})])
    assert ask("ls", tmp_path, "-m", expression, "--mode", "max")["trials"][0]["value"] == value


def test_a_leader_that_saved_its_last_value_gets_a_note_and_no_warning(tmp_path):
    write_trial(tmp_path, "a", [9, 1])
    write_trial(tmp_path, "b", [2, 3])
    done = run("best", tmp_path, "--strict")
    assert done.returncode == 0
    assert "b leads by its last value, 3, but a peaked at 9" in done.stderr
    assert "as good" not in run("best", scenario("asha_optuna"), "-m", "val_acc").stderr


@pytest.mark.parametrize(
    ("config", "so_far", "episodes"),
    [
        ({}, 42, 42),
        ({}, 400, 100),
        ({"callbacks_on_train_result": None}, 400, 50),
        ({"callbacks_on_train_result": None, "stats_cls_lookup": {}}, 400, 10),
    ],
    ids=["filling", "Ray 2.40", "Ray 2.43 to 2.52", "Ray 2.53"],
)
def test_the_episodes_behind_a_mean_are_those_of_its_window(tmp_path, config, so_far, episodes):
    config = {"metrics_num_episodes_for_smoothing": 100, "num_env_runners": 2, **config}
    sampled = {"episode_return_mean": 5, "num_episodes": 10, "num_episodes_lifetime": so_far}
    result = row(1, env_runners=sampled, config=config, checkpoint_dir_name="checkpoint_000000")
    write_rows(tmp_path / "a", [result], [0])
    assert f"over {episodes} episodes" in run("best", tmp_path).stderr


def test_a_whole_segment_of_a_name_is_suggested_first():
    message = refusal(2, "best", case("estimator-is/exp"), "-m", "is")
    assert "Did you mean evaluation/off_policy_estimator/is/v_target," in message
    assert "episode_reward_mean" not in message


async def test_long_experiment_names_are_told_apart():
    root = case("experiment-names-cut/results")
    assert "my_training_function_2025-06-11_15-06-40" in run("ls", root).stdout
    async with opened(*sorted(root.iterdir()), size=(80, 24)) as tui:
        await tui.sees("2025-06-10")
        await tui.sees("2025-06-11")


async def test_the_tui_opens_train_inside_tune_as_one_experiment():
    async with opened(scenario("v2")) as tui:
        assert len(tui.ids) == 3


def test_a_stray_checkpoint_is_not_blamed_on_a_killed_driver():
    said = run("best", case("stray-checkpoint-in-root/results")).stderr
    assert "saved outside a Tune trial has no score: by_hand" in said
    assert "no results here" not in said
    assert "killed" not in said


def test_show_says_why_no_trial_is_ranked():
    said = run("show", case("garbled-unranked-line/exp")).stderr
    assert said.startswith("This is the first of 2 trials. No metric is recorded")


def test_a_zero_sum_game_points_to_one_policys_return():
    game = case("zero-sum/exp")
    assert all(
        "policy_reward_mean/main" in run(command, game).stderr + run(command, game).stdout
        for command in ("best", "doctor")
    )
    best = ask("best", game, "-m", "policy_reward_mean/main")
    assert (best["trial"], best["value"]) == ("ab12c_00000", 0.8)
