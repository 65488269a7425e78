"""The size of a file changes no answer. Each test runs with the limits at zero and at infinity."""

import json
import os
import random
import shutil

import pytest

from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, followed, run_with
from tests.support import LONG_AGO, copy_of, lines, real, remove, row, run, set_times, truths, write_trial

QUESTIONS = [
    ["ls"],
    ["best"],
    ["checkpoints"],
    ["show"],
    ["best", "--latest"],
    ["best", "--trial-scope", "last"],
    ["best", "--trial-scope", "all"],
    ["best", "--strict"],
    ["best", "--strict", "--trial-scope", "last"],
    ["ls", "--where", "best > 5 or ckpts > 2"],
    ["ls", "--where", "status == 'TERMINATED'"],
]
FOR_RLLIB = [
    ["ls", "--scope", "last-5-avg", "--where", "return > 20"],
    ["ls", "-m", "eval_return", "--columns", "length,env_steps"],
    ["checkpoints", "-m", "eval_return"],
    ["best", "-m", "return - 0.1 * length", "--mode", "min"],
]
BAD_LINE = "was skipped"


def cut(path, rng):
    os.truncate(path, rng.randrange(path.stat().st_size + 1))


def garble(path, rng):
    content = path.read_bytes()
    at = rng.randrange(len(content) + 1)
    path.write_bytes(content[:at] + b'"\\{' + content[at + 3 :])


def delete(path, rng):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def widen(path, rng):
    path.write_bytes(path.read_bytes().decode(errors="replace").encode("utf-16"))


def interrupt(path, rng):
    path.write_bytes(path.read_bytes().replace(b"TERMINATED", b"RUNNING"))


DAMAGE = [
    *(("experiment_state-*", harm) for harm in (cut, garble, delete, widen, interrupt)),
    *(("*/result.json", harm) for harm in (cut, garble, delete, widen)),
    *(("tuner.pkl", harm) for harm in (cut, delete)),
    ("*/checkpoint_*", delete),
    ("*/checkpoint_*/*", delete),
    ("*/", delete),
]


def outcome(limits, question, experiment):
    """The exit code and the answer, without the warnings about lines that may be left unread."""
    done = run_with(limits, *question, experiment, "--json")
    if "--strict" in question:
        return done.returncode, done.stdout, done.stderr
    answer = json.loads(done.stdout or "{}")
    answer["warnings"] = [warning for warning in answer.get("warnings", ()) if BAD_LINE not in warning]
    return done.returncode, answer


def questions_for(name):
    return QUESTIONS + (FOR_RLLIB if "ppo" in name or "dqn" in name else [])


@pytest.mark.slow
@pytest.mark.parametrize("name", truths())
def test_an_intact_experiment_gives_the_same_output_at_every_size(name):
    for question in questions_for(name):
        large, small = (
            run_with(limits, *question, real(name), "--json") for limits in (ALL_LARGE, ALL_SMALL)
        )
        assert vars(large) == vars(small)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("RLTUI_SIZE_SEEDS", "60"))))
def test_a_damaged_experiment_gives_the_same_answers_at_every_size(tmp_path, seed):
    rng = random.Random(seed)
    name = rng.choice(truths())
    experiment = copy_of(name, tmp_path)
    for pattern, harm in rng.sample(DAMAGE, rng.randint(1, 3)):
        if paths := sorted(experiment.glob(pattern)):
            harm(rng.choice(paths), rng)
    set_times(experiment, LONG_AGO)
    for question in rng.sample(questions_for(name), 4):
        large, small = (outcome(limits, question, experiment) for limits in (ALL_LARGE, ALL_SMALL))
        assert large == small, (name, question)


@pytest.mark.parametrize("name", ["ppo_cartpole", "custom_env", "pbt", "resumed", "ray-1.2/function-asha"])
def test_a_follower_ends_with_the_same_trials_at_every_size(name):
    def loaded(limits):
        snapshot = followed(real(name), limits).snapshot()
        trials = [(t.id, t.status, t.error, t.params, len(t.history), t.checkpoints) for t in snapshot.trials]
        return repr((snapshot.experiments, snapshot.problems, trials))

    assert loaded(ALL_LARGE) == loaded(ALL_SMALL)


def test_the_record_links_checkpoints_without_reading_every_row():
    trials = Reader(Question((str(real("ppo_cartpole")),)), limits=ALL_LARGE).trials(Detail.CHECKPOINTS)
    assert {checkpoint.evidence for trial in trials for checkpoint in trial.checkpoints} == {"record"}
    assert not any(trial.history.complete for trial in trials)


@pytest.mark.parametrize("padding", [0, 17 << 20])
def test_strict_finds_a_damaged_line_in_a_file_of_any_size(tmp_path, padding):
    write_trial(tmp_path, "a", [5, 9])
    rows = [row(i, "b", score=1, note="x" * (padding // 2)) for i in (1, 2)]
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "result.json").write_text(lines(rows[:1]) + "{oops\n" + lines(rows[1:]))
    done = run("best", tmp_path, "-m", "score", "--strict")
    assert done.returncode == 1
    assert "result.json: Line 2 was skipped" in done.stderr


def test_only_a_large_experiment_leaves_a_damaged_line_unread(tmp_path):
    results = write_trial(tmp_path, "a", [1], saved=False) / "result.json"
    results.write_text("{oops\n" + lines([row(1, episode_reward_mean=1)]))
    warned = [BAD_LINE in run_with(limits, "ls", tmp_path).stderr for limits in (ALL_LARGE, ALL_SMALL)]
    assert warned == [False, True]


def test_a_restored_trials_checkpoints_keep_their_own_configs_at_every_size(tmp_path):
    experiment = copy_of("ppo_cartpole", tmp_path)
    for results in experiment.glob("*/result.json"):
        *earlier, last = map(json.loads, results.read_text().splitlines())
        last["config"]["gamma"], last["iterations_since_restore"] = 0.5, 1
        results.write_text(lines([*earlier, last]))
    for limits in (ALL_LARGE, ALL_SMALL):
        trial = Reader(Question((str(experiment),)), limits=limits).trials(Detail.CHECKPOINTS)[0]
        assert [trial.config_at(trial.checkpoints[at])["gamma"] for at in (0, -1)] == [0.99, 0.5]


def test_checkpoints_that_are_all_gone_are_missed_at_every_size(tmp_path):
    remove(write_trial(tmp_path, "a", [1, 9, 2]), "checkpoint_*")
    for limits in (ALL_LARGE, ALL_SMALL):
        assert "3 checkpoints" in run_with(limits, "best", tmp_path).stderr
