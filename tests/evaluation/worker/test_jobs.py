"""Real RLlib checkpoints, restored and played."""

import json
import pickle
import shutil
import threading
import venv

import numpy as np
import pytest
from PIL import Image

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from rltui.evaluation.worker.layout import layout_of
from rltui.model import ReadError
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import storage_for
from tests.evaluation import support
from tests.evaluation.support import HERE, TEST_ENVS, store_as_1_0
from tests.support import played

pytestmark = pytest.mark.ray

REFERENCE = json.loads((HERE / "reference_returns.json").read_text())
"""The returns of RLlib's own EnvRunner over seeds 0 to 19, with filters frozen."""
WEIGHTS = "learner_group/learner/rl_module"


def play(evaluator, *paths, **settings):
    return support.play(evaluator, *paths, **{"imports": (TEST_ENVS,), "workers": 1, **settings})


def quirky(quirk):
    return {"env": "quirky", "env_config": {"quirk": quirk}}


def watch(evaluator, path, **settings):
    return evaluator.watch(Candidate(str(path)), EvaluationSettings(imports=(TEST_ENVS,), **settings))


@pytest.mark.parametrize("name", REFERENCE)
def test_greedy_returns_are_rllibs_own(warm, saved, name):
    assert play(warm, saved(name)).best.mean == pytest.approx(REFERENCE[name]["greedy"]["mean"], abs=0.06)


def test_exploring_is_seeded_by_episode_and_scores_as_in_rllib(warm, saved):
    path, reference = saved("good"), REFERENCE["good"]["sampled"]
    result = play(warm, path, explore=True, episodes=12).best
    assert result.low < reference["mean"] < result.high < REFERENCE["good"]["greedy"]["mean"]
    assert play(warm, path, explore=True, episodes=2, seed=5, cache=False).best.returns == result.returns[5:7]


def test_multi_agent_results_are_also_by_policy(warm, saved):
    result = play(warm, saved("multi_agent"), episodes=3).best
    assert sorted(result.by_policy) == ["p0", "p1"]
    assert sum(result.by_policy.values()) == pytest.approx(result.mean)


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize(("name", "low", "high"), [("dqn", 8, 200), ("remote_runners", -1900, -500)])
def test_dqn_and_runs_with_remote_runners_play(warm, saved, name, low, high, explore):
    assert low < play(warm, saved(name), episodes=3, explore=explore).best.mean < high


def test_a_race_picks_the_best_and_changes_no_file(warm, saved, tmp_path):
    paths = [saved(name) for name in ("weak", "good", "best")]
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    standings = play(warm, *paths)
    assert [result.path for result in standings.results] == [str(path) for path in reversed(paths)]
    assert standings.results[2].episodes < 10
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before


def test_a_warm_worker_plays_the_new_content_of_an_overwritten_checkpoint(warm, saved):
    path = saved("weak", "slot")
    assert play(warm, path, episodes=2).best.mean < 30
    shutil.rmtree(path)
    assert play(warm, saved("best", "slot"), episodes=2).best.mean > 300


def test_every_episode_is_played_to_its_end_and_reported(warm, saved):
    seen = []
    result = play(warm, saved("weak"), episodes=40, on_progress=seen.append, **quirky("seed long")).best
    assert result.returns == tuple(range(1, 41))
    assert (seen[0].played, seen[-1].played) == (0, 40)


@pytest.mark.parametrize("quirk", ["global noise", "one copy", "flood"])
def test_an_episode_does_not_depend_on_its_batch(warm, saved, quirk):
    path = saved("weak")
    together = play(warm, path, episodes=4, **quirky(quirk)).best
    alone = play(warm, path, episodes=1, seed=3, cache=False, **quirky(quirk)).best
    assert together.returns[3:] == alone.returns


def test_max_steps_cuts_long_episodes_and_says_so(warm, saved):
    standings = play(warm, saved("lstm"), episodes=1, max_steps=1100, **quirky("endless"))
    assert standings.best.returns == (1100,)
    assert standings.warnings == ("--max-steps cut 1 episode short, at 1100 steps.",)


def test_an_episode_with_no_time_limit_is_cut_far_past_the_longest_in_training(warm, saved):
    seen = []
    standings = play(warm, saved("weak"), episodes=2, env="trial_envs.Endless", on_progress=seen.append)
    assert (standings.best.returns, standings.best.cut) == ((1000, 1000), 2)
    assert "2 of 2 episodes ran for 1,000 steps and were cut" in standings.warnings[0]
    assert any(now.results[0].activity.startswith("step ") for now in seen)


def test_progress_does_not_keep_a_slow_episode_from_its_timeout(evaluator, saved):
    slow = {"env": "trial_envs.Endless", "max_steps": 10**6}
    assert play(evaluator, saved("weak"), episodes=1, timeout=2, **slow).failure.kind == "timeout"


def test_a_batch_that_fails_is_played_one_episode_at_a_time(warm, saved):
    path = saved("weak")
    standings = play(warm, path, episodes=4, **quirky("plays alone"))
    assert standings.best.returns == play(warm, path, episodes=4).best.returns
    assert "one at a time" in standings.warnings[0]


def test_a_checkpoint_that_fails_part_of_the_way_is_recorded_as_failed_until_it_gets_past(
    warm, saved, tmp_path
):
    path, fault = saved("weak"), tmp_path / "fault"
    settings = {"env": "quirky", "env_config": {"quirk": "fails at seed 2", "while": str(fault)}}
    fault.touch()
    assert "seed 2" in play(warm, path, episodes=4, **settings).failure.cause
    stored = played([str(path)])[str(path)]
    assert (stored.fault, stored.episodes) == ("failed", 2)
    assert "failed earlier, at seed 2" in play(warm, path, episodes=2, **settings).warnings[0]
    assert played([str(path)])[str(path)].fault == "failed"
    fault.unlink()
    assert play(warm, path, episodes=4, **settings).best.reused == 2
    assert played([str(path)])[str(path)].fault is None


def test_a_result_of_1_0_that_is_still_right_is_reused(warm, saved):
    path, settings = saved("weak"), EvaluationSettings(imports=(TEST_ENVS,))
    store_as_1_0(path, conditions_of(settings, WorkerSetup.of(settings)), [{"score": 77.0}])
    assert played([str(path)])[str(path)].fault is None
    assert play(warm, path, episodes=2).best.returns[0] == 77


def test_a_result_of_1_0_ranks_nothing_while_its_pickles_cannot_be_read(saved, monkeypatch):
    def fail(*_):
        raise ReadError("The connection timed out.")

    path, settings = str(saved("weak")), EvaluationSettings(imports=(TEST_ENVS,))
    store_as_1_0(path, conditions_of(settings, WorkerSetup.of(settings)), [{"score": 77.0}])
    with monkeypatch.context() as patch:
        patch.setattr(type(storage_for(path)), "read", fail)
        assert played([path])[path].fault == "outdated"
    assert played([path])[path].fault is None


def test_the_pickles_behind_a_result_of_1_0_are_read_only_once(saved, monkeypatch):
    path, settings = saved("weak"), EvaluationSettings(imports=(TEST_ENVS,))
    store_as_1_0(path, conditions_of(settings, WorkerSetup.of(settings)), [{"score": 77.0}])
    first = played([str(path)])
    monkeypatch.setattr(Training, "__init__", lambda *_: pytest.fail("They were read again."))
    assert played([str(path)]) == first


@pytest.mark.parametrize(
    ("env", "route"),
    [
        (None, "CartPole-v1 (a gymnasium id)"),
        ("quirky", "quirky (registered with Tune)"),
        ("trial_envs.Quirky", "trial_envs.Quirky (a class path)"),
        ("gymnasium:CartPole-v1", "gymnasium:CartPole-v1 (a gymnasium id)"),
    ],
)
def test_each_route_to_an_environment_is_shown(warm, saved, env, route):
    result = play(warm, saved("weak"), env=env).best
    assert (result.route, round(result.mean)) == (route, 15)


def test_a_checkpoint_that_asks_for_gpus_plays_on_the_cpu(warm, saved):
    path = saved("weak")
    file = path / "class_and_ctor_args.pkl"
    import ray.cloudpickle

    constructor = pickle.loads(file.read_bytes())
    config = constructor["ctor_args_and_kwargs"][0][0]
    config.update(num_gpus=1, num_gpus_per_learner=1, num_gpus_per_env_runner=1, num_learners=2)
    file.write_bytes(ray.cloudpickle.dumps(constructor))
    assert round(play(warm, path).best.mean) == 15


@pytest.mark.parametrize(
    ("name", "part", "cut"),
    [
        ("good", "algorithm_state.pkl", False),
        ("good", "class_and_ctor_args.pkl", True),
        ("good", f"{WEIGHTS}/default_policy/module_state.pkl", True),
        ("good", f"{WEIGHTS}/default_policy", False),
        ("multi_agent", f"{WEIGHTS}/p1", False),
        ("filter", "env_runner/env_to_module_connector/MeanStdFilter", False),
        ("filter", "env_runner/env_to_module_connector/MeanStdFilter/state.pkl", True),
        ("filter", "env_runner", False),
    ],
)
def test_a_half_written_checkpoint_fails_rather_than_scoring_wrongly(warm, saved, name, part, cut):
    path = saved(name)
    spoilt = path / part
    if cut:
        spoilt.write_bytes(spoilt.read_bytes()[:200])
    else:
        shutil.rmtree(spoilt) if spoilt.is_dir() else spoilt.unlink()
    assert play(warm, path, episodes=1).failure.kind == "checkpoint"


def test_nan_weights_fail_and_the_race_goes_on(warm, saved):
    diverged, weak = saved("best"), saved("weak")
    file = diverged / WEIGHTS / "default_policy" / "module_state.pkl"
    file.write_bytes(pickle.dumps({name: x * np.nan for name, x in pickle.loads(file.read_bytes()).items()}))
    standings = play(warm, diverged, weak, episodes=4)
    assert (standings.best.path, standings.decisive) == (str(weak), False)
    assert "NaN" in standings.results[1].failure.cause


@pytest.mark.parametrize(
    ("settings", "kind", "cause"),
    [
        ({"env": "trial_envs.Blind", "env_config": {"poisoned": True}}, "episode", "NaN"),
        (quirky("nan reward"), "episode", "NaN or infinite reward"),
        ({"env": "Acrobot-v1"}, "setting", "do not fit this env: its observation space is Box"),
        (quirky("memory"), "crash", "out of memory. See " + str(HERE / "trial_envs.py:")),
        (quirky("segfault"), "crash", "killed by SIGSEGV"),
    ],
)
def test_what_goes_wrong_in_play_is_named(warm, saved, settings, kind, cause):
    failure = play(warm, saved("weak"), episodes=2, **settings).failure
    assert failure.kind == kind
    assert cause in failure.cause


def test_watching_draws_the_episode_that_was_scored(warm, saved, tmp_path):
    pytest.importorskip("pygame")
    path = saved("weak")
    recording = watch(warm, path, seed=3)
    assert recording.complete
    assert (recording.frames[-1].score,) == play(warm, path, seed=3, episodes=1).best.returns
    recording.save_gif(tmp_path / "episode.gif")
    with Image.open(tmp_path / "episode.gif") as gif:
        assert gif.size == (600, 400)
        assert gif.n_frames > 5


def test_the_copies_in_a_multi_agent_environment_are_drawn_together(warm, saved):
    pytest.importorskip("pygame")
    assert watch(warm, saved("multi_agent"), max_steps=1).frames[0].size == (600, 800)


def test_text_can_be_watched_and_an_env_that_cannot_render_says_so(warm, saved, tmp_path):
    path = saved("weak")
    recording = watch(warm, path, env="trial_envs.Printing")
    assert [frame.text.count(".") for frame in recording.frames] == [0, 1, 2, 3]
    recording.save_gif(tmp_path / "text.gif")
    with Image.open(tmp_path / "text.gif") as gif:
        assert gif.n_frames == 4
    with pytest.raises(PlayFailure, match="cannot render") as raised:
        watch(warm, path, env="trial_envs.Blind")
    assert raised.value.kind == "render"


def test_the_first_of_a_cancelled_batch_to_end_are_not_counted(warm, saved):
    path, cancel = saved("weak"), threading.Event()
    standings = play(
        warm, path, cancel=cancel, on_progress=lambda now: now.played and cancel.set(), **quirky("first ends")
    )
    assert (standings.cancelled, standings.played, standings.results[0].mean) == (True, 1, None)
    assert played([str(path)]) == {}


def test_a_missing_environment_is_named_and_an_import_fixes_it(evaluator, saved, tmp_path):
    paths = saved("registered_env"), saved("env_class")
    by_name, by_class = (result.failure for result in support.play(evaluator, *paths, workers=1).results)
    assert (by_name.kind, by_class.kind) == ("module", "module")
    assert all(
        part in str(by_name) for part in ("'corridor'", "registered with Tune", "gymnasium id", "--import")
    )
    assert "'corpus_envs'" in str(by_class)

    shutil.copy(HERE / "corpus_envs.py", tmp_path)
    script = tmp_path / "register.py"
    script.write_text("import corpus_envs, ray.tune\nray.tune.register_env('corridor', corpus_envs.Corridor)")
    for path in paths:
        assert play(evaluator, path, imports=(str(script),), episodes=1).best.mean == pytest.approx(0.3)
    shorter = play(evaluator, paths[1], imports=(str(script),), episodes=1, env_config={"length": 3}).best
    assert (shorter.mean, shorter.route) == (
        pytest.approx(0.8),
        "Corridor (the class saved in the checkpoint)",
    )
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.parametrize(("name", "version"), [("ray-2.9", "2.9.3"), ("ray-1.13", "1.13.0")])
def test_another_rays_checkpoint_is_refused_by_both_versions(evaluator, saved, name, version):
    failure = play(evaluator, saved(name)).failure
    assert failure.kind == "python"
    assert all(part in str(failure) for part in (f"Ray {version} wrote", "has Ray 2.61", "--python"))


def test_a_damaged_manifest_does_not_hide_the_version(saved):
    path = saved("ray-2.9")
    (path / "rllib_checkpoint.json").write_text("")
    assert layout_of(str(path)).ray_version == "2.9.3"


def test_a_version_can_be_ignored(warm, saved):
    path = saved("weak")
    (path / "rllib_checkpoint.json").write_text('{"ray_version": "2.4.0"}')
    assert "Ray 2.4.0 wrote" in play(warm, path).failure.cause
    assert round(play(warm, path, ignore_version=True).best.mean) == 15


def test_an_interpreter_without_ray_says_so(evaluator, saved, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    failure = play(evaluator, saved("weak"), python=str(tmp_path / "bare")).failure
    assert (failure.kind, failure.cause) == ("python", f"Ray is not installed in {tmp_path}/bare/bin/python.")


def test_an_imported_file_may_share_its_name_with_a_loaded_module(evaluator, saved, tmp_path):
    script = shutil.copy(TEST_ENVS, tmp_path / "random.py")
    assert round(play(evaluator, saved("weak"), imports=(str(script),), env="quirky").best.mean) == 15
