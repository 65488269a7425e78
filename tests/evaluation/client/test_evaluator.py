"""Whole evaluations through real worker processes, scored by a user's script. These need no Ray."""

import signal
import sys
import threading

import pytest

from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings
from rltui.model.errors import UsageError
from tests.evaluation import support
from tests.evaluation.support import (
    SCORE_COMMAND,
    bare_flags,
    calls,
    eventually,
    hanging_pids,
    model,
    rltui_eval,
    running,
)
from tests.support import played

pytestmark = pytest.mark.slow


def play(evaluator, *paths, **settings):
    return support.play(evaluator, *paths, **{"command": SCORE_COMMAND, **settings})


def test_a_race_finds_the_best_through_noise_that_the_seeds_share(evaluator, tmp_path):
    paths = [model(tmp_path, f"c{mean}", mean) for mean in (10, 30, 20, 0)]
    standings = play(evaluator, *paths, episodes=20)
    assert standings.best.path == str(tmp_path / "c30")
    assert standings.decisive
    assert [calls(path) for path in paths[:2]] == [list(range(5)), list(range(20))]
    assert (len(standings.best.race_returns), standings.best.episodes) == (5, 15)
    assert_same_as_the_picker(standings)


def assert_same_as_the_picker(standings):
    stored = played(result.path for result in standings.results)
    assert {path: (x.score, x.episodes, x.low, x.high) for path, x in stored.items()} == {
        one.path: (one.score, one.episodes, one.low, one.high) for one in standings.results if one.returns
    }
    assert [path for path, result in stored.items() if not result.behind] == [standings.best.path]
    scores = [result.score for result in standings.results if result.returns]
    assert scores == sorted(scores, reverse=standings.settings.mode == "max")
    assert standings.results[0] == standings.best


@pytest.mark.parametrize(("mode", "best"), [("max", 300), ("min", 100)])
def test_a_timed_race_settles_and_is_not_played_again(evaluator, tmp_path, mode, best):
    paths = [model(tmp_path, f"c{mean}", mean) for mean in (200, 300, 100)]
    command = "awk -v seed={seed} '{print $1 + seed / 1e6}' {path}/model.txt"
    standings = play(evaluator, *paths, command=command, mode=mode, seconds=10_000)
    assert (standings.best.path, standings.settled) == (str(tmp_path / f"c{best}"), True)
    assert max(standings.best.race_returns) < best + 1 <= min(standings.best.returns)
    assert_same_as_the_picker(standings)
    again = play(evaluator, *paths, command=command, mode=mode, seconds=10_000)
    assert (again.to_json(), again.reused) == (standings.to_json(), standings.played)
    (warning,) = play(evaluator, *paths, command=command, mode=mode, episodes=8).warnings
    assert "not by this race" in warning
    assert_same_as_the_picker(standings)


def test_with_no_time_the_most_promising_that_can_play_wins(evaluator, tmp_path):
    models = {"poor": (90, 0.0), "likely": (10, 1.0), "broken": ("99 raise", 2.0)}
    candidates = [Candidate(str(model(tmp_path, n, x)), promise=p) for n, (x, p) in models.items()]
    standings = evaluator.evaluate(candidates, EvaluationSettings(command=SCORE_COMMAND, seconds=1e-6))
    assert [(one.candidate.name, one.state, one.episodes) for one in standings.results] == [
        ("likely", "won", 1),
        ("poor", "dropped", 0),
        ("broken", "failed", 0),
    ]
    assert (standings.settled, standings.unsettled) == (False, 1)
    assert "too good" in standings.warnings[-1]
    assert_same_as_the_picker(standings)


def test_a_winner_that_fails_on_its_fresh_seeds_gives_way(evaluator, tmp_path):
    paths = model(tmp_path, "bad", "300 raise 1000001"), model(tmp_path, "good", 200)
    standings = play(evaluator, *paths, seconds=10_000, episodes=12)
    assert [(one.state, one.episodes) for one in standings.results] == [("won", 4), ("failed", 0)]
    assert max(len(calls(path)) for path in paths) == 12


def test_mode_min_prefers_the_lower_score(evaluator, tmp_path):
    standings = play(
        evaluator, model(tmp_path, "high", 30), model(tmp_path, "low", 0), mode="min", episodes=8
    )
    assert standings.best.path.endswith("low")


def test_results_are_the_same_whatever_the_workers_and_the_store(evaluator, tmp_path):
    paths = [model(tmp_path, f"c{mean}", mean) for mean in (1, 1.5, 2)]
    first = play(evaluator, *paths, episodes=8, seed=7)
    assert play(evaluator, *paths, episodes=8, seed=7).to_json() == first.to_json()
    assert play(evaluator, *paths, episodes=8, seed=7, workers=7, cache=False).to_json() == first.to_json()


def test_more_episodes_extend_a_result_and_no_cache_replays_it(evaluator, tmp_path):
    path = model(tmp_path, "c", 5)
    short, longer = (play(evaluator, path, episodes=count).best for count in (2, 4))
    assert longer.returns[:2] == short.returns
    assert calls(path) == [0, 1, 2, 3]
    play(evaluator, path, episodes=1, cache=False)
    assert calls(path) == [0, 1, 2, 3, 0]
    assert played([str(path)])[str(path)].episodes == 4


def test_an_edited_script_or_checkpoint_is_played_afresh(evaluator, tmp_path):
    path, script = model(tmp_path, "c", 5), tmp_path / "test.py"
    for score in (1, 2):
        script.write_text(f"print({score})")
        assert (
            play(evaluator, path, episodes=1, command=f"{sys.executable} {script} {{path}}").best.mean
            == score
        )
    before = play(evaluator, path, episodes=1).best.mean
    model(tmp_path, "c", 905)
    assert played([str(path)]) == {}
    assert play(evaluator, path, episodes=1).best.mean > before + 800


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        ("raise", "command", "exited with code 1: no licence"),
        ("killed", "command", "out of memory"),
        ("nan", "command", "printed 'nan' last"),
        ("accuracy=3", "command", "printed 'accuracy=3' last"),
        ("vanish", "checkpoint", "is gone"),
        ("overwrite", "checkpoint", "changed while it was played"),
    ],
)
def test_a_failing_leader_is_named_and_the_race_goes_on(evaluator, tmp_path, fault, kind, cause):
    paths = model(tmp_path, "bad", f"99 {fault} 3"), model(tmp_path, "good", 20), model(tmp_path, "poor", 0)
    standings = play(evaluator, *paths, episodes=8)
    failed = standings.results[-1]
    assert (failed.path, failed.failure.kind, failed.mean) == (str(paths[0]), kind, None)
    assert cause in failed.failure.cause
    assert standings.best.path == str(paths[1])
    assert "1 of 3 checkpoints could not be played" in standings.warnings[0]


@pytest.mark.parametrize("quirk", ["flood", "log"])
def test_chatter_and_log_files_do_no_harm(evaluator, tmp_path, quirk):
    quiet, noisy = (play(evaluator, model(tmp_path, x, x), episodes=2).best for x in ("5", f"5 {quirk}"))
    assert noisy.returns == quiet.returns


def test_a_path_reaches_the_command_as_one_plain_word(evaluator, tmp_path):
    path = model(tmp_path, "a b; touch x $(touch y) {seed} '\"", 5)
    assert play(evaluator, path, episodes=1).best.episodes == 1
    assert calls(path) == [0]


def test_a_hang_times_out_and_leaves_no_process(evaluator, tmp_path):
    path = model(tmp_path, "stuck", "0 hang")
    standings = play(evaluator, path, model(tmp_path, "fine", 1), episodes=2, timeout=3)
    assert (standings.best.path, standings.results[1].failure.kind) == (str(tmp_path / "fine"), "timeout")
    assert not bare_flags(standings.results[1].failure)
    assert eventually(lambda: not any(map(running, hanging_pids(path))))


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_cancelled_evaluation_keeps_what_it_played(tmp_path, how):
    path, cancel, evaluator = model(tmp_path, "c", "0 hang 2"), threading.Event(), Evaluator()
    seen = []

    def stop_once_it_hangs():
        hanging_pids(path)
        eventually(lambda: seen and seen[-1].played == 2)
        cancel.set() if how == "cancel" else evaluator.close()

    threading.Thread(target=stop_once_it_hangs).start()
    standings = play(evaluator, path, on_progress=seen.append, cancel=cancel)
    assert (standings.cancelled, standings.best, standings.results[0].episodes) == (True, None, 2)
    assert seen[-1] == standings
    assert played([str(path)])[str(path)].episodes == 2
    assert eventually(lambda: not any(map(running, hanging_pids(path))))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_rltui(tmp_path, how):
    path = model(tmp_path, "stuck", "0 hang")
    process = rltui_eval(path, "--command", SCORE_COMMAND)
    pids = hanging_pids(path)
    process.send_signal(how)
    process.communicate()
    assert process.returncode == (-how if how == signal.SIGKILL else 128 + how)
    assert eventually(lambda: not any(map(running, pids)))


def test_an_unwritable_store_costs_only_a_warning(evaluator, tmp_path, own_home):
    (own_home / "evaluations").write_text("in the way")
    standings = play(evaluator, model(tmp_path, "c", 1), episodes=2)
    assert standings.best.episodes == 2
    assert "not kept" in standings.warnings[0]


def test_a_cancelled_evaluation_says_if_its_episodes_are_not_kept(evaluator, tmp_path, own_home):
    (own_home / "evaluations").write_text("in the way")
    cancel = threading.Event()

    def stop_after_two(standings):
        if standings.results[0].episodes == 2:
            cancel.set()

    standings = play(evaluator, model(tmp_path, "c", "0 hang 2"), on_progress=stop_after_two, cancel=cancel)
    assert standings.cancelled
    assert "not kept" in standings.warnings[0]


def test_a_checkpoint_at_a_url_is_downloaded(evaluator):
    fsspec = pytest.importorskip("fsspec")
    fsspec.filesystem("memory").pipe("/evaluated/trial/checkpoint_000000/model.txt", b"1000")
    url = "memory://evaluated/trial/checkpoint_000000"
    assert play(evaluator, url, episodes=2).best.mean > 900
    assert played([url])[url].episodes == 2


@pytest.mark.parametrize(
    ("settings", "kind", "cause"),
    [
        ({"command": None}, "command", "not a checkpoint of an RLlib algorithm"),
        ({"command": "no-such-program {path}"}, "command", "cannot start 'no-such-program'"),
        ({"python": "/no/such/python"}, "python", "Cannot run /no/such/python"),
        ({"python": "false"}, "python", "did not run the worker"),
    ],
)
def test_a_failure_says_which_setting_would_fix_it(evaluator, tmp_path, settings, kind, cause):
    failure = play(evaluator, model(tmp_path, "c", 1), **settings).failure
    assert failure.kind == kind
    assert cause in failure.cause
    assert not bare_flags(failure)


def test_a_race_of_one_episode_warns_that_the_score_is_biased(evaluator, tmp_path):
    (warning,) = play(evaluator, model(tmp_path, "a", 1), model(tmp_path, "b", 9), episodes=1).warnings
    assert "too good" in warning
    assert not bare_flags(warning)


def test_a_command_cannot_be_watched(evaluator, tmp_path):
    with pytest.raises(UsageError, match="nothing to watch"):
        evaluator.watch(Candidate(str(tmp_path)), EvaluationSettings(command=SCORE_COMMAND))


def test_a_trial_given_as_a_checkpoint_is_called_one(evaluator, tmp_path):
    trial = model(tmp_path / "trial", "checkpoint_000000", 1).parent
    (result,) = evaluator.evaluate([Candidate(str(trial))]).results
    assert "best_checkpoint()" in str(result.failure)


def test_the_workers_traceback_reaches_the_debug_log(evaluator, tmp_path, caplog):
    with caplog.at_level("DEBUG", "rltui"):
        play(evaluator, model(tmp_path, "c", "1 raise"), episodes=1)
    assert "Traceback (most recent call last)" in caplog.text
    assert "worker/command.py" in caplog.text
