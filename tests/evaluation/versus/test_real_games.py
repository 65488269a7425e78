"""Cross-play between checkpoints that Ray trains here, on both API stacks."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys

import pytest

from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus import cross_play
from rltui.userdata.evaluations import any_stored
from tests.evaluation.support import SCRIPTS, bare_flags, contents, play
from tests.support import ask

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    command = [
        sys.executable,
        SCRIPTS / "games.py",
        folder / "nim",
        "--iterations=3",
        "--batch=100",
        "--lr=0.01",
    ]
    env = {**os.environ, "OMP_NUM_THREADS": "1", "HOME": str(folder)}
    trained = subprocess.run(command, capture_output=True, text=True, env=env)
    assert trained.returncode == 0, trained.stderr[-3000:]
    return folder


def both(runs, name):
    return sorted(map(str, (runs / name).iterdir()))


def versus(evaluator, paths, **settings):
    return cross_play(evaluator, [Candidate(str(path)) for path in paths], EvaluationSettings(**settings))


def test_the_matrix_of_nim_is_the_exact_one_for_the_piles_drawn(runs):
    spec = importlib.util.spec_from_file_location("nim", SCRIPTS / "nim.py")
    spec.loader.exec_module(nim := importlib.util.module_from_spec(spec))
    chances, before = json.loads((runs / "nim" / "policies.json").read_text()), contents(runs / "nim")
    options = "--versus", "--episodes", 24, "--seed", 5, "--script", f"{SCRIPTS / 'nim.py'} {runs / 'nim'}"
    answer = ask("eval", runs / "nim", *options)
    policies = [nim.greedy(chances[result["path"]]) for result in answer["results"]]
    piles = [nim.pile_of(seed) for seed in range(5, 29)]
    exact = [[nim.exact_result(own, other, piles) for other in policies] for own in policies]
    assert any(map(any, exact)), "the checkpoints must differ"
    for at, (row, truth) in enumerate(zip(answer["matrix"], exact, strict=True)):
        assert row == pytest.approx([*truth[:at], None, *truth[at + 1 :]])
    ratings = [result["rating"] for result in answer["results"]]
    assert ratings == pytest.approx(sorted((sum(row) / 3 for row in exact), reverse=True))
    assert answer["best"] == answer["results"][0]["path"]
    assert (answer["zero_sum"], answer["repeated"], answer["warnings"]) == (True, False, [])
    assert contents(runs / "nim") == before
    assert not any_stored()


def test_best_and_the_doctor_see_that_nim_is_zero_sum(runs):
    assert any("zero-sum" in text and "--versus" in text for text in ask("best", runs / "nim")["warnings"])
    assert "zero-sum" in [finding["code"] for finding in ask("doctor", runs / "nim")["findings"]]


@pytest.mark.parametrize("name", ["memory", "old-turns"])
def test_each_seat_is_played_by_that_checkpoints_policy_with_its_filter_and_memory(warm, runs, name):
    paths = both(runs, name)
    standings = versus(warm, paths, episodes=3)
    alone = {path: play(warm, path, episodes=1).results[0].by_policy for path in paths}
    assert alone[paths[0]]["for_a"] != pytest.approx(alone[paths[1]]["for_a"], rel=1e-3)
    assert len(standings.games) == 2
    for (first, second), games in standings.games.items():
        expected = pytest.approx((alone[first]["for_a"], alone[second]["for_b"]), rel=1e-4)
        assert [game.returns for game in games] == [expected] * 3
    assert standings.best.path == max(paths, key=lambda path: sum(alone[path].values()))
    assert not standings.zero_sum


def test_a_policy_takes_its_connectors_to_a_seat_that_it_never_had(warm, runs):
    paths = both(runs, "one-seat")
    alone = {path: play(warm, path, episodes=1).results[0].by_policy["main"] for path in paths}
    standings = versus(warm, paths, episodes=1)
    returns = {pair: games[0].returns for pair, games in standings.games.items()}
    assert returns == {(a, b): pytest.approx((alone[a], alone[b])) for a, b in (paths, paths[::-1])}
    assert standings.warnings == ("In training, main never had the seat c, but it plays it here.",)


def test_a_chosen_policy_keeps_out_of_a_seat_with_other_spaces(warm, runs):
    standings = versus(warm, both(runs, "memory"), episodes=1, policy="for_a")
    assert standings.best.scored == ("for_a", "for_b")
    assert "The spaces of for_a do not fit the seat b, so for_b plays it." in standings.warnings
    assert "has no policy 'nobody'" in str(versus(warm, both(runs, "memory"), policy="nobody").failure)


@pytest.mark.parametrize("name", ["opponents", "old-one-seat"])
def test_fixed_opponents_sit_out_and_a_repeated_game_settles_nothing(warm, runs, name):
    paths = both(runs, name)
    before = play(warm, paths[0], episodes=6, cache=False).results[0]
    greedy = versus(warm, paths)
    assert greedy.best.scored == ("learner",)
    assert (greedy.repeated, greedy.settled, greedy.seeds) == (True, False, 16)
    assert "--explore" in greedy.warnings[0]
    assert any("never had the seat 1" in text for text in greedy.warnings) == (name == "old-one-seat")
    varied, again = (versus(warm, paths, episodes=6, explore=True) for _ in range(2))
    assert len(set(varied.best.returns)) > 1
    assert varied.matrix == again.matrix
    # The worker keeps what it restored, and must still give the opponents their seats in a race.
    assert play(warm, paths[0], episodes=6, cache=False).results[0].returns == before.returns


@pytest.mark.parametrize(("name", "cause"), [("alone", "a single agent"), ("three", "3 agents (a, b, c)")])
def test_a_game_that_is_not_for_two_is_refused(warm, runs, name, cause):
    standings = versus(warm, both(runs, name))
    assert standings.best is None
    assert cause in standings.failure.cause
    assert not bare_flags(standings.failure)


def test_a_damaged_checkpoint_and_one_of_another_game_fail_alone(warm, runs, tmp_path):
    sound = both(runs, "opponents")
    damaged = shutil.copytree(sound[0], tmp_path / "checkpoint_000000")
    shutil.rmtree(damaged / "learner_group" / "learner" / "rl_module" / "learner")
    standings = versus(warm, [damaged, both(runs, "memory")[0], *sound], episodes=2)
    assert {result.path for result in standings.results if not result.failure} == set(sound)
    assert standings.best is not None
    assert "other seats or spaces" in standings.results[-1].failure.cause
    assert standings.matrix[2:] == ((None,) * 4,) * 2
