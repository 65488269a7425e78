import json
import os
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

from rltui.evaluation.follow import backlog, lookout
from rltui.evaluation.follow.copies import PrivateCopies
from rltui.evaluation.follow.following import follow
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import WriteError
from rltui.query.question import Question
from tests.evaluation.follow.runs import COMMAND, SETTINGS, LiveRun, following, held, private_copies
from tests.evaluation.support import contents, rltui_eval
from tests.support import ask, lines, played, refusal, row, run, wait_for, write_trial

pytestmark = pytest.mark.slow
DI_ENGINE_RUN = Path(__file__).parents[2] / "fixtures" / "di_engine" / "serial-rerun"
FOLLOW = ("--follow", "--command", COMMAND, "--episodes", 2)


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """No episode ends while this file exists."""
    monkeypatch.setenv("HOLD", str(tmp_path / "hold"))
    return tmp_path / "hold"


@pytest.fixture
def ended(tmp_path):
    write_trial(tmp_path / "exp", "a", [3, 9, 1, 2, 4, 5, 6], config={"lr": 0.1})
    write_trial(tmp_path / "exp", "b", [7, 8], config={"lr": 0.2})
    return tmp_path / "exp"


def test_an_ended_run_is_played_once_and_left_as_it_was(ended, tmp_path, own_home):
    before, winner = contents(ended), str(ended / "a" / "checkpoint_000001")
    done = run("eval", ended, *FOLLOW, "--copy", tmp_path / "best", "--link", tmp_path / "link", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["best"]) == (0, winner)
    assert [result["mean"] for result in answer["results"]] == [9, 8, 7, 6, 5, 4, 3, 2, 1]
    assert done.stderr.count(" scores ") == 9
    assert (held(tmp_path / "best"), os.readlink(tmp_path / "link")) == ("9", winner)
    assert played([winner])[winner].mean == 9
    assert contents(ended) == before
    assert os.listdir(own_home / "following") == []


@pytest.mark.parametrize(
    ("options", "winner"),
    [
        (["--trial", "b"], "b/checkpoint_000001"),
        (["--where", "lr > 0.15", "--mode", "min"], "b/checkpoint_000000"),
    ],
)
def test_the_question_chooses_the_trials(ended, options, winner):
    assert run("eval", ended, *FOLLOW, *options, "--format", "path").stdout == f"{ended / winner}\n"


def test_every_checkpoint_plays_however_short_the_time(ended):
    answer = ask("eval", ended, "--follow", "--command", COMMAND, "--seconds", 0.001)
    assert [result["mean"] for result in answer["results"]] == [9, 8, 7, 6, 5, 4, 3, 2, 1]


def test_a_checkpoint_that_is_one_file_is_kept_across_a_restart(tmp_path):
    experiment = shutil.copytree(DI_ENGINE_RUN, tmp_path / "exp")
    (experiment / "ckpt").mkdir(exist_ok=True)
    for file in [*experiment.rglob("*.pth.tar"), experiment / "ckpt" / "iteration_0.pth.tar"]:
        file.write_text("7" if file == experiment / "ckpt" / "iteration_0.pth.tar" else "1")
    options = "--follow", "--command", "cat {path}", "--episodes", 1, "--copy", tmp_path / "best"
    os.unlink(ask("eval", experiment, *options)["best"])
    assert ask("eval", experiment, *options)["best"] == str(tmp_path / "best" / "iteration_0.pth.tar")


def test_it_says_why_there_is_nothing_to_play(ended, tmp_path, monkeypatch):
    write_trial(tmp_path / "unsaved", "a", [1], saved=False)
    assert "no complete checkpoint" in refusal(
        1, "eval", tmp_path / "unsaved", *FOLLOW, "--copy", tmp_path / "best"
    )
    assert sorted(os.listdir(tmp_path)) == ["exp", "unsaved"]
    assert "No trial is called" in refusal(1, "eval", ended, *FOLLOW, "--trial", "c")
    assert "not a checkpoint of an RLlib" in refusal(2, "eval", ended, "--follow")
    assert "cannot start" in refusal(2, "eval", ended, "--follow", "--command", "no-such-program {path}")
    monkeypatch.setattr(lookout, "START_SECONDS", 0)
    assert "does not exist" in refusal(2, "eval", tmp_path / "typo", *FOLLOW)


def test_it_waits_for_the_run_passes_over_a_bad_checkpoint_and_ends_when_the_run_is_killed(tmp_path):
    best = tmp_path / "best"
    with following(tmp_path / "exp", best) as seen:
        seen.until(lambda: seen.notes)
        training = LiveRun(tmp_path / "starting", ["a", "b"])
        training.path = training.path.rename(tmp_path / "exp")
        training.save("broken")
        training.save(5, "b")
        seen.until_played(2)
        assert held(best) == "5"
        training.save(4, "b")
        training.save(3)
        training.end(killed=True)
        final = seen.final()
    assert [result.mean for result in final.results] == [5, 4, 3, None]
    assert (final.best.path, held(best)) == (str(best), "5")
    assert "1 of 4 checkpoints could not be played, and may be better." in final.warnings


def test_the_checkpoint_that_follows_the_last_row_is_played(tmp_path):
    training = LiveRun(tmp_path / "exp")
    training.save(1)
    with (training.path / "a" / "result.json").open("a") as results:
        results.write(lines([row(2, done=True, timestamp=time.time())]))
    with following(training.path) as seen:
        seen.until_played(1)
        last = shutil.copytree(training.path / "a" / "checkpoint_000000", tmp_path / "checkpoint_000001")
        (last / "state.json").write_text("2")
        last.rename(training.path / "a" / last.name)
        training.end()
        assert seen.final().best.mean == 2


def test_a_backlog_keeps_the_most_promising_and_counts_the_rest(tmp_path, own_home, hold, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_COPIES", 2)
    training = LiveRun(tmp_path / "exp")
    hold.touch()
    with following(training.path) as seen:
        training.save(1)
        seen.until(lambda: seen.status and seen.status.playing)
        for score in [8, 2, 9, 3]:
            saved = training.save(score, trains=score)
            if score != 3:
                wait_for(lambda saved=saved: saved.name in [path.name for path in private_copies(own_home)])
        assert [held(path) for path in private_copies(own_home)] == ["1", "8", "9"]
        training.end()
        hold.unlink()
        final = seen.final()
    assert [result.mean for result in final.results] == [9, 8, 3, 1]
    assert "a/checkpoint_000002 is not played: it was deleted before it could be copied." in seen.notes
    assert any("1 checkpoint could not be copied" in warning for warning in final.warnings)
    assert any("has been deleted" in warning for warning in final.warnings)


def test_a_half_written_checkpoint_does_not_stay_in_the_folder(tmp_path):
    training, best = LiveRun(tmp_path / "exp"), tmp_path / "best"
    with following(training.path, best) as seen:
        stalled = training.save(5, files=["state.json"])  # nothing shows yet that it lacks a file
        seen.until_played(1)
        (stalled / "extra").write_text("5")
        seen.until_played(2)
        assert sorted(os.listdir(best)) == ["extra", "state.json"]
        training.save(9, files=["state.json"])
        training.end(killed=True)
        final = seen.final()
    assert ([result.mean for result in final.results], held(best)) == ([5], "5")
    assert any("its saving was cut short" in note for note in seen.notes)


def test_a_champion_that_fails_later_is_not_replaced_by_a_worse_one(tmp_path, own_home):
    training, best = LiveRun(tmp_path / "exp"), tmp_path / "best"
    training.save(5)
    with following(training.path, best, replace(SETTINGS, cache=False)) as seen:
        seen.until_played(1)
        (private_copies(own_home)[0] / "state.json").write_text("crash")
        training.save(4)
        seen.until_played(2)
        assert (held(best), seen.status.best.mean) == ("5", 5)
        training.save(6)
        training.end()
        assert [result.mean for result in seen.final().results] == [6, 4, None]
    assert held(best) == "6"


def test_after_a_restart_the_copy_defends_its_title(ended, tmp_path):
    best = tmp_path / "best"
    ask("eval", ended, *FOLLOW, "--copy", best)
    shutil.rmtree(ended / "a" / "checkpoint_000001")
    assert run("eval", ended, *FOLLOW, "--copy", best, "--format", "shell").stdout == f"CHECKPOINT={best}\n"
    fails_on_it = "sh -c 'grep -v 9 $0/state.json' {path}"
    assert "a/checkpoint_000001" in refusal(
        2, "eval", ended, "--follow", "--command", fails_on_it, "--copy", best
    )
    write_trial(tmp_path / "other", "c", [100])
    assert "the best of another run" in refusal(2, "eval", tmp_path / "other", *FOLLOW, "--copy", best)
    assert held(best) == "9"


def test_a_file_of_the_users_stops_the_copying_until_it_is_taken_out(tmp_path):
    training, best = LiveRun(tmp_path / "exp"), tmp_path / "best"
    training.save(1)
    with following(training.path, best) as seen:
        seen.until_played(1)
        (best / "notes.txt").write_text("mine")
        training.save(2)
        seen.until_played(2)
        assert (held(best), "not copied yet" in seen.notes[-1]) == ("1", True)
        (best / "notes.txt").unlink()
        training.end()
        seen.final()
    assert held(best) == "2"


@pytest.mark.parametrize("scores", [[], [4]])
def test_ctrl_c_prints_the_results_so_far_and_cleans_up(tmp_path, own_home, scores):
    training = LiveRun(tmp_path / "exp")
    for score in scores:
        training.save(score)
    process = rltui_eval(training.path, *FOLLOW, "--copy", tmp_path / "best", "--json")
    wait_for(lambda: (tmp_path / "best").exists() if scores else list(own_home.glob("following/*/")))
    process.send_signal(signal.SIGINT)
    answer = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, answer["best"], [one["mean"] for one in answer["results"]]) == (
        130,
        None,
        scores,
    )
    assert os.listdir(own_home / "following") == []


def test_a_running_followers_copies_are_not_taken_for_leftovers(ended):
    original = str(ended / "a" / "checkpoint_000000")
    with PrivateCopies() as first:
        copy = first.add(original, original)
        with PrivateCopies():
            assert os.stat(f"{copy}/state.json").st_nlink == 1


def test_it_does_not_fill_the_disk(ended, monkeypatch):
    usage = shutil.disk_usage(ended)._replace(free=1 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(WriteError, match="too little space"):
        follow(Question((str(ended),)), SETTINGS)


@pytest.mark.ray
def test_a_missing_env_stops_it_at_once(saved, tmp_path):
    training = LiveRun(tmp_path / "exp")
    saved("registered_env", "exp/a/checkpoint_000000")
    final = follow(Question((str(training.path),)), EvaluationSettings(episodes=1))
    assert (final.best, final.failure.kind) == (None, "module")
    assert final.results[0].path == str(training.path / "a" / "checkpoint_000000")


def test_a_copy_gets_the_trial_and_the_protection_of_its_deleted_original(ended, evaluator):
    original = str(ended / "b" / "checkpoint_000000")
    with PrivateCopies() as copies:
        copy = copies.add(original, original)
        shutil.rmtree(original)
        context = evaluator.context_for([copy], EvaluationSettings(), originals={copy: original})
    assert (context.trials[copy].id, str(ended / "b") in context.protected) == ("b", True)
