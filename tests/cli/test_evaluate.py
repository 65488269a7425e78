"""`rltui eval`, as a script would run it."""

import json
import os
import re

import pytest

from rltui.cli.evaluate import command
from rltui.model.errors import NothingQualifies, UsageError, WriteError
from tests.evaluation.support import SCORE_COMMAND, calls, model, rltui_eval
from tests.support import ask, rltui

pytestmark = pytest.mark.slow

# By trial: each checkpoint's logged loss, and the accuracy that its test would give.
RUNS = {"aaa_00000": [(0.1, 50), (0.2, 60), (0.3, 10)], "aaa_00001": [(0.5, 30), (0.4, 90)]}


@pytest.fixture
def experiment(tmp_path):
    for trial, runs in RUNS.items():
        folder, rows = tmp_path / "exp" / f"train_{trial}", []
        for number, (loss, accuracy) in enumerate(runs):
            name = model(folder, f"checkpoint_{number:06}", accuracy).name
            rows.append(
                {
                    "loss": loss,
                    "trial_id": trial,
                    "training_iteration": number + 1,
                    "checkpoint_dir_name": name,
                }
            )
        (folder / "result.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
        for path in (*folder.rglob("*"), folder):
            os.utime(path, (1e9, 1e9))
    return tmp_path / "exp"


def run(*arguments):
    process = rltui_eval(*arguments)
    out, errors = process.communicate()
    assert "Traceback" not in errors
    return process.returncode, out, errors


def scored(*arguments):
    code, out, errors = run(*arguments, "--command", SCORE_COMMAND, "--episodes", 8, "--json")
    assert code == 0, errors
    return json.loads(out)


def checkpoint(experiment, trial, number):
    return experiment / f"train_aaa_{trial:05}" / f"checkpoint_{number:06}"


def test_without_top_the_best_by_training_is_played(experiment):
    answer = scored(experiment, "--seed", 4)
    (result,) = answer["results"]
    assert (answer["best"], answer["decisive"], answer["seed"]) == (
        str(checkpoint(experiment, 0, 0)),
        False,
        4,
    )
    assert (result["trial"], result["training_value"], result["error"]) == ("aaa_00000", 0.1, None)
    assert result["low"] < result["mean"] < result["high"]
    assert result["episodes"] == len(result["returns"]) == 8
    assert calls(checkpoint(experiment, 0, 0)) == list(range(4, 12))


def test_top_takes_the_best_by_training_and_mode_is_the_commands_not_the_losses(experiment):
    answer = scored(experiment, "--top", 3, "--mode", "max")
    expected = [checkpoint(experiment, *which) for which in ((0, 1), (0, 0), (0, 2))]
    assert [result["path"] for result in answer["results"]] == list(map(str, expected))
    assert (answer["decisive"], answer["warnings"]) == (True, [])


def test_mode_min_and_where_narrow_the_race(experiment):
    assert scored(experiment, "--top", "all", "--mode", "min")["best"] == str(checkpoint(experiment, 0, 2))
    answer = scored(experiment, "--top", "all", "--trial", "00000")
    assert answer["best"] == str(checkpoint(experiment, 0, 1))
    assert "--mode min" in answer["warnings"][0]


def test_a_race_that_runs_out_of_time_says_so_and_offers_more(experiment):
    code, out, errors = run(experiment, "--top", "all", "--command", SCORE_COMMAND, "--seconds", 0.001)
    *_, winner, certainty, path = out.splitlines()
    assert (code, path) == (0, str(checkpoint(experiment, 0, 0)))
    assert winner.startswith("aaa_00000/checkpoint_000000 wins: ")
    assert certainty == "Not settled: 4 others could still be better by more than 5%."
    assert "run it again with --seconds" in errors
    assert ask("best", experiment, "-m", "played")["path"] == path


def test_reversing_a_commands_direction_is_warned_of(experiment):
    assert scored(experiment, "--top", "all", "--mode", "min")["warnings"] == []
    again = scored(experiment, "--top", "all")
    assert again["best"] == ask("best", experiment, "-m", "played")["path"]
    assert "used with --mode min before" in again["warnings"][-1]


def test_a_played_score_is_shown_with_the_settings_that_gave_it(experiment):
    scored(experiment, "--top", "all")
    for name in ("best", "checkpoints"):
        assert SCORE_COMMAND in rltui(name, experiment, "-m", "played").stderr


def test_named_checkpoints_race_and_the_winner_is_exported(experiment, tmp_path):
    named = checkpoint(experiment, 0, 2), checkpoint(experiment, 1, 0)
    exports = "--format", "path", "--link", tmp_path / "best", "--copy", tmp_path / "copy"
    code, out, errors = run(*named, "--command", SCORE_COMMAND, "--episodes", 8, *exports)
    assert (code, out) == (0, f"{named[1]}\n")
    assert "It clearly beat aaa_00000/checkpoint_000002" in errors
    assert (tmp_path / "best").resolve() == named[1]
    assert (tmp_path / "copy" / "model.txt").read_text() == "30"


def test_an_experiment_beside_a_loose_checkpoint_enters_its_own_checkpoints(experiment, tmp_path):
    loose = model(tmp_path, "shipped", 70)
    answer = scored(loose, experiment)
    assert [(result["path"], result["trial"]) for result in answer["results"]] == [
        (str(loose), None),
        (str(checkpoint(experiment, 0, 0)), "aaa_00000"),
    ]
    code, _, errors = run(loose, tmp_path / "missing", "--command", SCORE_COMMAND)
    assert (code, "missing" in errors, "shipped" in errors) == (2, True, False)


def test_when_nothing_can_be_played_it_exits_2_with_the_flag_that_helps(experiment):
    code, out, errors = run(experiment, "--top", 2, "--json")
    assert (code, json.loads(out)["best"]) == (2, None)
    assert all("--command" in result["error"] for result in json.loads(out)["results"])
    assert errors.count("not a checkpoint of an RLlib algorithm") == 1


@pytest.mark.parametrize(
    "option",
    [
        ("--top", "0"),
        ("--top", "some"),
        ("--env-config", "{"),
        ("--episodes", "0"),
        ("--record", "a.mp4"),
        ("--seconds", "0"),
        ("--tolerance", "5 points"),
        ("--tolerance", "100%"),
    ],
)
def test_a_bad_option_is_refused_before_anything_plays(experiment, option):
    with pytest.raises(UsageError, match="|".join(map(re.escape, option))):
        command.main([str(experiment), *option], standalone_mode=False)


def test_with_no_scored_checkpoint_the_advice_names_only_options_of_eval(experiment):
    for file in experiment.rglob("result.json"):
        file.write_text(re.sub(r'"loss": [\d.]+', '"loss": NaN', file.read_text()))
    with pytest.raises(NothingQualifies, match="--top all") as raised:
        command.main([str(experiment), "-m", "loss"], standalone_mode=False)
    assert "--latest" not in str(raised.value).replace("rltui best --latest", "")


def test_the_json_fields_that_scripts_depend_on(experiment):
    found = scored(experiment)
    fields = "explore seed score env_from best decisive settled tied results warnings"
    assert found.keys() == set(fields.split())
    fields = "path trial episodes returns mean sd low high training_value error state race_returns policies"
    fields += " scored_policies metrics cut env played"
    assert found["results"][0].keys() == set(fields.split())


def test_recording_into_a_checkpoint_is_refused_before_anything_plays(experiment):
    file = checkpoint(experiment, 0, 0) / "episode.gif"
    with pytest.raises(WriteError, match="within the checkpoint"):
        command.main([str(experiment), "--record", str(file)], standalone_mode=False)
