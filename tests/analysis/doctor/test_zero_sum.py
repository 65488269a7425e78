import json
from dataclasses import replace
from math import nan

import pytest

from tests.analysis.doctor.cases import EXPERIMENT, RETURN, found, trial
from tests.support import ask, lines, write_trial

OLD = "episode_reward_mean"
MODULES, AGENTS = (f"env_runners/{kind}_episode_returns_mean/" for kind in ("module", "agent"))
WINS = [0.1, 0.8, 0.4, -0.5] * 10
LOSSES = [-won for won in WINS]
ZEROS = [0.0] * 40


@pytest.mark.parametrize(
    ("columns", "metric"),
    [
        (
            {OLD: ZEROS, "policy_reward_mean/a": LOSSES, "policy_reward_mean/main": WINS},
            "policy_reward_mean/main",
        ),
        ({RETURN: [nan, 1e-9] * 20, MODULES + "x": WINS, MODULES + "y": LOSSES}, MODULES + "x"),
        ({RETURN: ZEROS, MODULES + "shared": ZEROS, AGENTS + "0": WINS, AGENTS + "1": LOSSES}, None),
        ({OLD: ZEROS, "policy_reward_min/shared": [-1] * 40, "policy_reward_max/shared": [1] * 40}, None),
        ({RETURN: [1, 1], AGENTS + "0": [0.25, 0.5], AGENTS + "1": [0.75, 0.5]}, None),
    ],
)
def test_a_game_with_a_fixed_sum_is_found_and_is_no_plateau(columns, metric):
    (finding,) = found(trial(columns)).values()
    assert finding.code == "zero-sum"
    assert "`rltui eval --versus`" in finding.advice
    assert f"`-m {metric}`" in finding.advice if metric else "`-m" not in finding.advice


@pytest.mark.parametrize(
    "columns",
    [
        {RETURN: ZEROS},
        {RETURN: ZEROS, AGENTS + "0": ZEROS, AGENTS + "1": ZEROS},
        {RETURN: [-200] * 3, AGENTS + "0": [-100] * 3, AGENTS + "1": [-100] * 3},
        {RETURN: [3] * 3, AGENTS + "0": [5] * 3, AGENTS + "1": [-2] * 3},
        {RETURN: [0, 0, 0.5], AGENTS + "0": [1, 2, 3], AGENTS + "1": [-1, -2, -2.5]},
        {RETURN: [0], "env_runners/episode_return_max": [4], AGENTS + "0": [1], AGENTS + "1": [-1]},
    ],
)
def test_a_return_that_is_stuck_or_that_varies_is_no_zero_sum_game(columns):
    assert "zero-sum" not in found(trial(columns))


def test_the_advice_names_the_trained_policy_and_is_not_given_once_it_is_followed():
    columns = {RETURN: ZEROS, MODULES + "dice": LOSSES, MODULES + "my learner": WINS}
    advice = found(trial(columns, config={"policies_to_train": ["my learner"]}))["zero-sum"].advice
    assert f"-m '{MODULES}my learner'" in advice
    assert not found(trial(columns, experiment=replace(EXPERIMENT, metric="win_rate", mode="max")))


def test_best_warns_and_its_advice_picks_the_right_checkpoint(tmp_path):
    folder = write_trial(tmp_path, "a", WINS[:4], metric=OLD)
    rows = map(json.loads, (folder / "result.json").read_text().splitlines())
    games = [one | {OLD: 0.0, "policy_reward_mean": {"main": one[OLD], "rival": -one[OLD]}} for one in rows]
    (folder / "result.json").write_text(lines(games))
    (warning,) = ask("best", tmp_path)["warnings"]
    assert "zero-sum" in warning
    assert "`-m policy_reward_mean/main`" in warning
    advised = ask("best", tmp_path, "-m", "policy_reward_mean/main")
    assert advised["path"] == str(folder / "checkpoint_000001")
    assert not any("zero-sum" in text for text in advised["warnings"])
