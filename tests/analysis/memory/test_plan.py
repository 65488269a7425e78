import os
import pickle
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.analysis.cluster import Supply
from rltui.analysis.memory.buffer import buffer_bytes, buffer_of
from rltui.analysis.memory.plan import Observation, fitting_at_once
from rltui.model.experiment import Status
from rltui.query.memory import observation_in, plan_memory
from rltui.views.palette import DARK
from rltui.views.tables.memory import summary_line
from tests.analysis.doctor.cases import RUNS, found, snapshot, trial
from tests.support import answer, rltui

GIB = 1 << 30
SPACES = "learner_group/learner/rl_module/default_policy/class_and_ctor_args.pkl"


def dqn(capacity, ram=(), id="a", **fields):
    columns = {"timesteps_total": [100 * (at + 1) for at in range(len(ram))], "perf/ram_util_percent": ram}
    config = {"env": "E", "replay_buffer_config": {"type": "EpisodeReplayBuffer", "capacity": capacity}}
    return trial(columns, id, config=config, **fields)


def verdicts(*trials):
    return [need.trend.verdict for need in plan_memory(snapshot(*trials)).needs]


@pytest.mark.parametrize(
    ("kind", "capacity", "observation", "length", "measured"),
    [  # from benchmarks/buffer_memory.py
        ("EpisodeReplayBuffer", 24_000, 16, 13.6, 17.45e6),
        ("PrioritizedEpisodeReplayBuffer", 24_000, 12, 200, 15.93e6),
        ("PrioritizedEpisodeReplayBuffer", 10_000, 28_224, 100, 350.2e6),
        ("MultiAgentPrioritizedReplayBuffer", 24_000, 16, 11.8, 85.78e6),
        ("MultiAgentReplayBuffer", 10_000, 7056, 100, 179.5e6),
    ],
)
def test_estimates_match_measured_buffers(kind, capacity, observation, length, measured):
    buffer = buffer_of({"replay_buffer_config": {"type": kind, "capacity": capacity}})
    assert buffer_bytes(buffer, observation, length) == pytest.approx(measured, rel=0.25)


def test_which_configs_have_a_buffer():
    assert buffer_of({"env": "E", "buffer_size": -1}, "PPO") is None
    assert buffer_of({"buffer_size": 100}) is None
    assert buffer_of({"env": "E", "buffer_size": 100}).setting == "buffer_size"
    default = buffer_of({"env": "E"}, "SACWithMemory")
    assert (default.capacity, "default" in default.caveats[0]) == (1_000_000, True)


@given(st.lists(st.integers(1, 100), min_size=1, max_size=8), st.integers(0, 500))
def test_any_choice_of_that_many_trials_fits_and_no_more(needs, available):
    fitting = fitting_at_once(needs, available)
    worst = sorted(needs, reverse=True) + [max(needs)] * 501
    assert sum(worst[:fitting]) <= available < sum(worst[: fitting + 1])


def test_a_filling_buffer_is_told_from_a_leak():
    rising = [20 + at for at in range(40)]
    assert verdicts(dqn(100_000, rising)) == ["filling"]
    assert verdicts(dqn(2000, rising)) == ["leak"]
    assert verdicts(dqn(2000, [min(value, 40) for value in rising])) == ["level"]
    assert verdicts(dqn(2000, [min(value, 30 + value / 4) for value in rising])) == ["slowed"]
    assert verdicts(dqn(500, [20] * 25 + [50] * 15)) == ["level"]
    assert verdicts(dqn(500, rising), dqn(100_000, rising, "b")) == ["shared", "filling"]
    assert "whole node" in found(dqn(2000, rising))["replay-memory"].message


def test_the_doctor_warns_before_memory_runs_out():
    rising = [20 + at for at in range(40)]
    assert "runs out before" in found(dqn(100_000, rising, status=Status.RUNNING))["replay-memory"].message
    assert found(dqn(5000, rising, status=Status.RUNNING)) == {}
    trials = [dqn(1_000_000, id=id, status=Status.RUNNING) for id in "abc"]
    images = {each.key: Observation(28_224, "a test") for each in trials}
    finding = found(*trials, cluster={"memory": Supply(64 * GIB, "flag")}, observations=images)
    assert "max_concurrent_trials=2" in finding["replay-memory"].advice


@pytest.mark.slow
def test_a_real_leaking_run():
    plan = answer("memory", RUNS / "leak", "--memory", "2GiB")
    (need,) = plan["trials"]
    assert (need["observation_bytes"], need["stored_steps"], need["ram_trend"]) == (16, 300, "leak")
    assert "checkpoint_000000" in need["basis"]
    assert plan["available_bytes"] == 2 * GIB
    assert plan["max_concurrent_trials"] == 2 * GIB // need["total_bytes"]
    assert (
        "max_concurrent_trials=2\n" in rltui("memory", RUNS / "leak", "--memory", "64GiB", "--cpus", 2).stdout
    )


def test_an_unknown_observation_is_never_guessed():
    plan = answer("memory", RUNS / "diverged", "--memory", "64GiB")
    assert [need["buffer_bytes"] for need in plan["trials"]] == [None, None]
    assert plan["max_concurrent_trials"] is None
    assert "--observation-bytes" in plan["warnings"][0]
    assert "size unknown" in summary_line(plan_memory(snapshot(dqn(10))).needs[0], DARK).plain


def test_zero_is_never_offered_to_paste():
    done = rltui("memory", RUNS / "diverged", "--memory", "1GiB", "--observation-bytes", "10MB")
    assert "max_concurrent_trials" not in done.stdout
    assert "does not fit even by itself" in done.stderr


def test_a_checkpoint_is_not_run_and_may_be_damaged(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    checkpoint = shutil.copytree(next(RUNS.glob("leak/*/checkpoint_*")), tmp_path / "checkpoint")
    whole = (checkpoint / SPACES).read_bytes()
    assert observation_in(str(checkpoint)).size == 16
    for content in [pickle.dumps(MakesAFolder()), *(whole[:end] for end in range(0, len(whole), 97))]:
        (checkpoint / SPACES).write_bytes(content)
        assert observation_in(str(checkpoint)) is None
    assert not (tmp_path / "ran").exists()


def test_a_waiting_trial_with_a_plain_dict_config_is_sized_like_its_neighbour():
    folder = next(RUNS.glob("leak/*/checkpoint_*")).parent
    started = dqn(1000, [5], checkpoint_count=1, path=str(folder))
    started.config.update(env_config={}, model={"dim": 84})
    given = {"env": "E", "replay_buffer_config": {"capacity": 1000}}
    waiting = trial(id="b", status=Status.PENDING, config=given)
    elsewhere = trial(id="c", status=Status.PENDING, config={**given, "env_config": {"size": 9}})
    sizes = [need.buffer_bytes for need in plan_memory(snapshot(started, waiting, elsewhere)).needs]
    assert sizes[0] is not None
    assert sizes == [sizes[0], sizes[0], None]


def test_the_old_stack_is_known_by_its_switch():
    config = {"num_env_runners": 0, "enable_rl_module_and_learner": False}
    assert not buffer_of(config, "DQN").episodic
