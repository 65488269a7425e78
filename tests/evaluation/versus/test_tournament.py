"""The rounds, failures and output of cross-play, with made-up games in place of the workers."""

import itertools
import os
import shutil
import signal
import threading
from types import SimpleNamespace

import pytest

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus import cross_play, tournament
from rltui.model import UsageError
from tests.evaluation.support import model
from tests.evaluation.versus.made_up import in_place_of_workers, noisy
from tests.support import ask, run, write_trial


@pytest.fixture
def versus(evaluator, tmp_path):
    def play(*strengths, cancel=None, earlier=None, **settings):
        paths = [tmp_path / str(one) for one in strengths]
        candidates = [Candidate(str(p if p.exists() else model(tmp_path, p.name, p.name))) for p in paths]
        settings = EvaluationSettings(workers=1, **settings)
        return cross_play(evaluator, candidates, settings, cancel=cancel, earlier=earlier)

    return play


def states(standings):
    return {result.candidate.name: result.state for result in standings.results}


def test_every_pair_plays_both_seats_on_the_same_seeds(versus, monkeypatch):
    asked = in_place_of_workers(monkeypatch, noisy)
    standings = versus(0, 5, 9, episodes=40, seed=7)
    expected = [(a, b, seed) for a, b in itertools.permutations("059", 2) for seed in range(7, 47)]
    assert sorted(game for game in asked if game[0] != game[1]) == expected
    assert (standings.played, standings.seeds, standings.best.candidate.name) == (240, 40, "9")


def test_it_stops_once_the_leader_is_clear(versus, monkeypatch):
    in_place_of_workers(monkeypatch, noisy)
    standings = versus(0, 5, 9, seconds=1e6)
    assert standings.settled
    assert standings.seeds == 96


@pytest.mark.parametrize(("seconds", "seeds"), [(1, 1), (101, 50)])
def test_it_stops_when_the_time_is_up_but_plays_one_seed(versus, monkeypatch, seconds, seeds):
    asked = in_place_of_workers(monkeypatch, noisy)
    monkeypatch.setattr(tournament, "time", SimpleNamespace(monotonic=lambda: len(asked)))  # a second a game
    standings = versus(0, 0.001, seconds=seconds)
    assert (standings.seeds, standings.settled, standings.best is None) == (seeds, False, False)


def test_more_games_build_on_the_earlier_ones_of_the_same_checkpoints(versus, monkeypatch, tmp_path):
    asked = in_place_of_workers(monkeypatch, noisy)
    earlier, afresh = versus(0, 1, episodes=5), versus(0, 1, episodes=10)
    asked.clear()
    assert versus(0, 1, episodes=10, earlier=earlier).matrix == afresh.matrix
    assert {seed for a, b, seed in asked if a != b} == set(range(5, 10))
    model(tmp_path, "0", "100")
    assert versus(0, 1, episodes=5, earlier=earlier).best.candidate.name == "0"


@pytest.mark.parametrize("how", ["named", "also against itself", "deleted"])
def test_one_that_fails_midway_fails_alone_and_its_games_do_not_count(versus, monkeypatch, tmp_path, how):
    def game(first, second, seed):
        if "9" in (first, second) and seed == 6:
            failure = PlayFailure("episode", "It moved off the board.")
            if how == "named":
                failure.seat = (first, second).index("9")
            elif how == "deleted":
                shutil.rmtree(tmp_path / "9")
            raise failure
        return noisy(first, second, seed)

    in_place_of_workers(monkeypatch, game)
    standings = versus(9, 0, 5, episodes=20)
    assert states(standings) == {"5": "won", "0": "done", "9": "failed"}
    assert ("gone" if how == "deleted" else "off the board") in standings.results[2].failure.cause
    assert standings.matrix[0][:2] == versus(0, 5, episodes=20).matrix[0]
    assert "1 of 3 checkpoints could not be played, and may be better." in standings.warnings


def test_with_one_left_there_is_no_winner(versus, monkeypatch):
    def game(first, second, seed):
        raise PlayFailure("crash", "The worker died.")

    in_place_of_workers(monkeypatch, lambda a, b, seed: (0, 0) if a == b else game(a, b, seed))
    standings = versus(1, 2)
    assert (standings.best, standings.failure.cause) == (None, "Against 1: The worker died.")


def test_cancelling_keeps_the_games_and_names_no_winner(versus, monkeypatch):
    cancel = threading.Event()

    def game(first, second, seed):
        if seed == 4:
            cancel.set()
        return noisy(first, second, seed)

    in_place_of_workers(monkeypatch, game)
    standings = versus(0, 5, episodes=1000, cancel=cancel)
    assert (standings.cancelled, standings.best, standings.settled) == (True, None, False)
    assert standings.matrix[0][1] == pytest.approx(5, abs=1.5)


@pytest.mark.parametrize(
    ("strengths", "settings", "cause"),
    [
        ((1,), {}, "two or more checkpoints"),
        ((1, 2), {"command": "score {path}"}, "A command"),
        ((1, 2), {"address": "auto"}, "this machine only"),
        ((1, 2), {"score": "length"}, "by their return"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_plays(versus, monkeypatch, strengths, settings, cause):
    asked = in_place_of_workers(monkeypatch, noisy)
    with pytest.raises(UsageError, match=cause):
        versus(*strengths, **settings)
    assert not asked


def test_the_command_prints_the_heat_map_or_json_or_the_path(tmp_path, monkeypatch):
    in_place_of_workers(monkeypatch, noisy)
    winner = str(write_trial(tmp_path, "a", [0, 9, 5]) / "checkpoint_000001")
    answer = ask("eval", tmp_path, "--versus")
    assert (answer["best"], answer["settled"]) == (winner, True)
    assert answer["matrix"][0] == pytest.approx([None, 4, 9], abs=0.5)
    assert [one["rating"] for one in answer["results"]] == pytest.approx([4.33, 0.33, -4.67], abs=0.5)
    table = run("eval", tmp_path, "--versus").stdout.splitlines()
    assert (table[1].split()[:3], table[-1]) == (["★", "1", "a/000001"], winner)
    only_path = run("eval", tmp_path, "--versus", "--format", "path")
    assert (only_path.stdout, "★ 1" in only_path.stderr) == (winner + "\n", True)


def test_ctrl_c_prints_what_was_played(tmp_path, monkeypatch):
    def game(first, second, seed):
        if (first, seed) == ("0", 4):
            os.kill(os.getpid(), signal.SIGINT)
        return noisy(first, second, seed)

    in_place_of_workers(monkeypatch, game)
    write_trial(tmp_path, "a", [0, 9])
    done = run("eval", tmp_path, "--versus", "--episodes", 10**6)
    assert done.returncode == 130
    assert "Stopped with" in done.stdout
    assert "mean return against the column" in done.stdout
