import os

import pytest

import rltui
from tests.support import ask, real, row, write_rows, write_trial


@pytest.mark.parametrize("name", ["ppo_cartpole", "pbt", "ray-1.13/function-asha"])
def test_it_answers_as_the_commands_do(name):
    experiment = rltui.load(real(name))
    trials, listed = experiment.trials(scope="all"), ask("ls", real(name), "--scope", "all")
    assert list(trials["id"]) == [trial["id"] for trial in listed["trials"]]
    assert trials.attrs == {key: listed[key] for key in ("metric", "mode", "scope")}
    paths = [checkpoint["path"] for checkpoint in ask("checkpoints", real(name))["checkpoints"]]
    assert list(experiment.checkpoints()["path"]) == paths
    best = experiment.best_checkpoint()
    assert os.fspath(best) == str(best) == paths[0]
    assert list(best.warnings) == ask("best", real(name))["warnings"]


def test_ranking_options_are_keywords(tmp_path):
    write_trial(tmp_path, "a", [9, 1], config={"lr": 1, "id": "x"})
    write_trial(tmp_path, "b", [4, 3], config={"lr": 2, "id": "y"})
    experiment = rltui.load(tmp_path)
    assert experiment.best_checkpoint(metric="score", mode="min").value == 1
    assert experiment.best_checkpoint(trial_scope="last").value == 4
    assert experiment.best_checkpoint(latest=True).value == 3
    assert experiment.trials(where="lr == 1")[["id", "lr", "config/id"]].values.tolist() == [["a", 1, "x"]]


def test_history_has_every_row_and_each_call_looks_again(tmp_path):
    write_rows(tmp_path / "a", [row(1, score=1), row(2, score=9)])
    experiment = rltui.load(tmp_path)
    assert len(experiment.history()) == 2
    write_rows(tmp_path / "a", [row(1, score=1), row(2, score=9), row(2, score=2)])
    history = experiment.history()
    assert (list(history["score"]), list(history["superseded"])) == ([1, 9, 2], [False, True, False])
    assert experiment.checkpoints().empty


@pytest.mark.parametrize("asked", [{"metric": "nope"}, {"mode": "up"}, {"where": "1 +"}, {"trial": "z"}])
def test_errors_derive_from_one_class(tmp_path, asked):
    with pytest.raises(rltui.Error, match="holds no experiment"):
        rltui.load(tmp_path)
    write_trial(tmp_path, "a", [1])
    with pytest.raises(rltui.Error):
        rltui.load(tmp_path).best_checkpoint(**asked)


def test_damage_is_a_python_warning(tmp_path):
    with (write_trial(tmp_path, "a", [1]) / "result.json").open("a") as file:
        file.write("{oops}\n")
    with pytest.warns(UserWarning, match="Line 2"):
        assert len(rltui.load(tmp_path).trials()) == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This score was used")
def test_evaluate_plays_twenty_episodes_of_one_and_races_several(tmp_path):
    trial = write_trial(tmp_path / "exp", "a", [9, 200, 30])
    poor, best, middling = sorted(trial.glob("checkpoint_*"))
    options = {"command": "cat {path}/state.json", "seconds": 10_000}
    alone = rltui.evaluate(poor, **options)
    assert (alone.episodes, alone.mean, alone.settled, alone.rating) == (20, 9, False, None)
    winner = rltui.evaluate([poor, middling], mode="min", **options)
    assert (winner.path, winner.mean, winner.settled) == (str(poor), 9, True)
    assert rltui.evaluate(rltui.load(tmp_path / "exp"), top=2, copy=tmp_path / "copy", **options).path == str(
        best
    )
    assert (tmp_path / "copy" / "state.json").read_text() == "200"
    with pytest.raises(rltui.Error, match="--top does not apply"):
        rltui.evaluate(tmp_path / "exp", top=2, follow=True, **options)
