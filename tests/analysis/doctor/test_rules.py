import json
import random
import socket
from dataclasses import replace
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.analysis.activity.progress import is_stalled
from rltui.analysis.cluster import Supply
from rltui.analysis.doctor import rules
from rltui.analysis.pick.warnings import mixed_environments
from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking
from rltui.evaluation.race.candidates import warning_of_mixed_envs
from rltui.evaluation.settings import EvaluationSettings
from rltui.export.tables import strict_json
from rltui.model.experiment import Checkpoint, Status
from rltui.query.cluster import clusters_of
from rltui.views.palette import DARK
from rltui.views.panels.comparison import compare
from rltui.views.panels.findings import findings_lines
from tests.analysis.doctor.cases import EXPERIMENT, RETURN, found, snapshot, trial

LIVE = replace(EXPERIMENT, live=True, started=1000.0)
LOSS = "learners/p/total_loss"


def cpus(amount, origin="flag"):
    return {"CPU": Supply(amount, origin)}


def pending(config, bundles, experiment=LIVE, **fields):
    config = {"env": "E", **config}
    return trial(experiment=experiment, status=Status.PENDING, config=config, resources=bundles, **fields)


@pytest.mark.parametrize(
    ("version", "key", "advice"),
    [
        ("1.13.0", "num_workers", '"num_workers": 3'),
        (None, "num_workers", '"num_workers": 3'),
        ("2.9.3", "num_workers", "config.rollouts(num_rollout_workers=3)"),
        (None, "num_env_runners", "config.env_runners(num_env_runners=3)"),
    ],
)
def test_advice_is_spelt_for_that_ray(version, key, advice):
    waiting = pending({key: 8}, ({"CPU": 1},) * 9, replace(LIVE, version=version))
    assert advice in found(waiting, cluster=cpus(4))["unschedulable"].advice


def test_an_unknown_cluster_shows_the_wait_and_the_request_only():
    waiting = pending({"num_workers": 8}, ({"CPU": 1},) * 9)
    assert found(waiting, now=1005) == {}
    (finding,) = found(waiting, now=1600).values()
    assert (finding.code, finding.evidence) == ("pending", {"asked": {"CPU": 9}, "waited_seconds": 600})
    assert "--cpus" in finding.advice


def test_a_gpu_that_is_not_there():
    config = {"enable_rl_module_and_learner": True, "num_gpus_per_learner": 1}
    finding = found(pending(config, ({"CPU": 1, "GPU": 1},)), cluster={"GPU": Supply(0, "flag")})
    assert "config.learners(num_gpus_per_learner=0)" in finding["unschedulable"].advice


@pytest.mark.parametrize("status", [Status.RUNNING, Status.ERROR])
def test_an_equal_trial_that_started_proves_that_the_request_fits(status):
    waiting = pending({}, ({"CPU": 8},))
    started = trial(id="b", experiment=LIVE, status=status, resources=waiting.resources)
    assert "unschedulable" in found(waiting, cluster=cpus(2, "this machine"))
    assert "unschedulable" not in found(waiting, started, cluster=cpus(2, "this machine"))


def test_this_machine_stands_only_for_runs_made_on_it():
    here, there = (snapshot(trial({"hostname": [host]})) for host in (socket.gethostname(), "there"))
    assert clusters_of(here, {})[EXPERIMENT.path]["CPU"].origin == "this machine"
    assert clusters_of(there, {"GPU": 1})[EXPERIMENT.path] == {"GPU": Supply(1, "flag")}


def test_insufficient_cluster_resources_is_explained():
    error = "ray.tune.error.TuneError: Insufficient cluster resources to launch trial: trial requested 9 CPUs"
    failed = trial(status=Status.ERROR, error=error, resources=({"CPU": 9},))
    assert list(found(failed)) == ["unschedulable"]
    assert "the cluster has 4" in found(failed, cluster=cpus(4, "console log"))["unschedulable"].message


@pytest.mark.parametrize(
    ("seconds", "silence", "stalled"), [(2, 60, False), (2, 200, True), (300, 900, False)]
)
def test_silence_is_judged_by_the_trials_own_pace(seconds, silence, stalled):
    running = trial({"time_this_iter_s": [seconds] * 3}, experiment=LIVE, status=Status.RUNNING, updated=2000)
    assert ("stalled" in found(running, now=2000 + silence)) == stalled


def test_a_trial_that_pbt_had_paused_is_not_stalled():
    fields = {"experiment": replace(LIVE, scheduler="PopulationBasedTraining"), "status": Status.RUNNING}
    resumed, other = (trial({"time_this_iter_s": [1]}, str(at), updated=at, **fields) for at in (2000, 2990))
    assert found(resumed, other, now=3000) == {}
    assert not is_stalled(resumed, 3000)


@pytest.mark.parametrize(
    ("envs", "mixed"),
    [
        (["corridor", "<class 'envs.Corridor'>"], False),
        (["GridWorld-v0", "<class '__main__.GridWorldEnv'>"], False),
        (["grid_world_env", "envs.GridWorld", "<class 'envs.GridWorld'>"], False),
        (["Pendulum-v1", "<class 'envs.Corridor'>"], True),
        (["CartPole-v0", "CartPole-v1"], True),
        (["<class 'easy.Maze'>", "<class 'hard.Maze'>", "maze"], True),
    ],
)
def test_a_name_and_its_class_are_one_env(envs, mixed):
    trials = [trial({RETURN: [1]}, env, config={"env": env}) for env in envs]
    ranking = Ranking(named(RETURN), "max")
    assert ("mixed-envs" in found(*trials)) == mixed
    assert bool(mixed_environments(trials, ranking)) == mixed
    assert any("different environments" in warning for warning in compare(trials, ranking).warnings) == mixed
    entrants = [RankedCheckpoint(t, Checkpoint(f"/{t.id}/checkpoint_0", 1, "row"), 1) for t in trials]
    assert bool(warning_of_mixed_envs(entrants, EvaluationSettings())) == mixed


@pytest.mark.parametrize(
    ("columns", "diverged"),
    [
        ({"loss": [1, 2, nan]}, True),
        ({"loss": [nan, nan]}, True),
        ({"loss": [1, nan, 1]}, False),
        ({"loss": [nan, nan, nan, 3, 2, 1, nan, nan]}, True),
        ({"loss": [3, 2, 1], "val_loss": [nan, nan, nan]}, False),
        ({"loss": [3, 2, 1, 1], "val_loss": [nan, nan, 1, nan]}, False),
        ({LOSS: [1, nan], "learners/p/num_module_steps_trained": [32, 0]}, False),
        ({LOSS: [1, nan], "learners/p/num_module_steps_trained": [32, 32]}, True),
        ({LOSS: [1, 1], RETURN: [1, nan], "learners/p/num_trainable_parameters": [5, nan]}, False),
    ],
)
def test_only_a_loss_that_was_measured_diverges(columns, diverged):
    assert ("diverged" in found(trial(columns))) == diverged


def test_noise_and_single_dips_are_no_collapse():
    noise = random.Random(0)
    for level in [0, 20, -200] * 50:
        assert "collapsed" not in found(trial({RETURN: [noise.gauss(level, 5) for _ in range(60)]}))
    assert "collapsed" not in found(trial({RETURN: [*range(0, 200, 10), 5]}))
    assert "collapsed" in found(trial({RETURN: [*range(-900, -100, 50), -800, -850, -820]}))


def test_a_fine_tuned_policy_can_collapse_without_having_gained():
    assert "collapsed" in found(trial({RETURN: [500, 495, 500, 490, 500, 498, 300, 40, 12, 10, 11, 9]}))
    short_episodes_end_first = [-20, -60, -110, -150, -180, -195, -200, -198, -199, -197]
    assert "collapsed" not in found(trial({RETURN: short_episodes_end_first}))


def failing(exception):
    error = f'Traceback (most recent call last):\n  File "train.py", line 3, in step\n    go()\n{exception}\n'
    (finding,) = found(trial(status=Status.ERROR, error=error)).values()
    return finding


@pytest.mark.parametrize(
    "exception",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
        "torch.OutOfMemoryError: Allocation on device",
        "RuntimeError: CUDA error: out of memory",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: MPS backend out of memory (MPS allocated: 9 GB)",
        "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:\n\n"
        "Node: 'conv'\nOOM when allocating tensor with shape[4096,32] on /job:localhost/device:GPU:0",
    ],
)
def test_a_gpu_out_of_memory(exception):
    finding = failing(exception)
    assert finding.code == "out-of-memory"
    assert finding.message.startswith("GPU memory ran out.")


@pytest.mark.parametrize(
    ("exception", "code"),
    [
        (
            "RuntimeError: DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes",
            "out-of-memory",
        ),
        ("RuntimeError: std::bad_alloc", "out-of-memory"),
        ("RuntimeError: CUDA error: an illegal memory access was encountered", "trial-error"),
    ],
)
def test_other_failures_do_not_blame_the_gpus_memory(exception, code):
    finding = failing(exception)
    assert (finding.code, "GPU" in finding.message) == (code, False)


def test_an_unscored_checkpoint_may_hold_the_peak():
    run = trial({RETURN: [1, 9, 2]})
    last = Checkpoint("c3", 3, "row", run.history.row(2))
    assert "best-not-saved" in found(replace(run, checkpoints=(last,)))
    assert found(replace(run, checkpoints=(Checkpoint("c", None, "guess"), last))) == {}


@pytest.mark.parametrize(
    ("config", "version", "codes"),
    [
        ({"framework": "tf2", "eager_tracing": False}, None, ["eager-tracing"]),
        ({"framework": "tf2"}, "2.2.0", ["eager-tracing"]),
        ({"framework": "tf2"}, "2.9.3", []),
        ({"framework": "torch", "eager_tracing": False}, "2.2.0", []),
        ({"framework": "tf"}, "2.2.0", ["static-graph"]),
    ],
)
def test_tensorflow_settings(config, version, codes):
    assert (
        list(found(trial(experiment=replace(EXPERIMENT, version=version), config={"env": "E", **config})))
        == codes
    )


@pytest.mark.parametrize(
    ("asked", "load", "idle"),
    [(1, 0.02, True), (1, 0.6, False), (0, 0, True), (0, 0.6, False), (1, 1e308, False)],
)
def test_idle_gpus(asked, load, idle):
    run = trial({"perf/gpu_util_percent0": [load] * 5}, config={"env": "E", "num_gpus": asked})
    assert ("idle-gpu" in found(run)) == idle


@pytest.mark.parametrize(
    ("columns", "diverged"),
    [
        ({"accuracy": [0.2] * 3, "loss": [nan] * 3}, True),
        ({"accuracy": [0.2, 0.3, 0.2], "loss": [nan] * 3, "val_loss": [nan] * 3}, True),
        ({"accuracy": [0.2, 0.5, 0.7], "val_loss": [nan] * 3}, False),
        ({"accuracy": [0.2] * 3, "test-logloss": [1, 2, inf]}, True),
    ],
)
def test_a_finite_accuracy_does_not_hide_losses_that_are_nan(columns, diverged):
    experiment = replace(EXPERIMENT, metric="accuracy", mode="max")
    assert ("diverged" in found(trial(columns, experiment=experiment))) == diverged


NEVER = {"episode_reward_mean": [nan] * 12, "timesteps_total": range(1000, 13_000, 1000)}


@pytest.mark.parametrize(
    ("columns", "config", "status", "warned"),
    [
        (NEVER, {}, Status.RUNNING, True),
        (NEVER, {"num_workers": 4, "num_envs_per_worker": 8}, Status.RUNNING, False),
        (NEVER, {"num_workers": 4, "num_envs_per_worker": 8}, Status.TERMINATED, True),
        (NEVER, {"input": "/data", "evaluation_interval": 1}, Status.TERMINATED, False),
        ({**NEVER, "episode_reward_mean": [1] + [nan] * 11}, {}, Status.TERMINATED, False),
        ({**NEVER, "episodes_total": [3] * 12}, {}, Status.TERMINATED, False),
        ({"timesteps_total": NEVER["timesteps_total"]}, {}, Status.TERMINATED, False),
        (
            {"env_runners/num_env_steps_sampled": [9] * 3, "num_env_steps_sampled_lifetime": [9, 18, 27]},
            {},
            Status.TERMINATED,
            True,
        ),
    ],
)
def test_no_episode_ends(columns, config, status, warned):
    assert ("no-episodes" in found(trial(columns, status=status, config={"env": "E", **config}))) == warned


@pytest.mark.parametrize(("algorithm", "advised"), [("PPO", True), ("train_ppo", False), (None, False)])
def test_a_checkpoint_frequency_is_advised_only_for_a_class(algorithm, advised):
    run = trial({RETURN: [1, 9, 2]}, config={"env": "E"}, algorithm=algorithm)
    run = replace(run, checkpoints=(Checkpoint("c3", 3, "row", run.history.row(2)),))
    assert ("checkpoint_frequency" in found(run)["best-not-saved"].advice) == advised


def test_notes_that_fit_most_trials_are_said_once_of_the_best():
    def runs(seconds, slope):
        same = {"timers/sample_time_ms": 95, "timers/learn_time_ms": 5, "time_total_s": seconds}
        same |= {"env_runners/num_episodes": 2, "learners/p/vf_explained_var": 0}
        columns = {name: [value] * 12 for name, value in same.items()}
        returns = [[top + at % 2 + slope * at for at in range(12)] for top in (100, 102, 101)]
        return [trial({**columns, RETURN: own}, id) for id, own in zip("abc", returns, strict=True)]

    notes = {code: finding.trials for code, finding in found(*runs(3600, 0)).items()}
    assert notes == dict.fromkeys(["few-episodes", "value-function", "time-split"], ("b",))
    assert list(found(*runs(60, 10))) == ["few-episodes"]


def test_a_trial_that_was_stopped_or_replaced_gets_no_needless_finding():
    run = trial({RETURN: [*range(0, 200, 10), 5, 5, 5], "learners/p/entropy": [1] + [0] * 22})
    assert list(found(run)) == ["collapsed", "entropy-collapse"]
    assert found(replace(run, stopped_before=100)) == {}
    assert not {"collapsed", "entropy-collapse"} & set(found(replace(run, replaced_by="b")))


def test_only_the_last_failure_counts_and_a_retry_is_a_note():
    error = "Failure # 1 (occurred at 1)\nMemoryError\nFailure # 2 (occurred at 2)\nKeyError: 'x'\n"
    assert found(trial(status=Status.ERROR, error=error))["trial-error"].message == "KeyError: 'x'"
    assert list(found(trial(error=error))) == ["retried"]


def test_a_trial_is_examined_once(monkeypatch):
    seen = []
    monkeypatch.setattr(rules, "TRIAL_RULES", (seen.append,))
    run = trial()
    found(run), found(run), found(replace(run))
    assert len(seen) == 2


NAMES = [RETURN, LOSS, "learners/p/entropy", "learners/p/mean_kl_loss", "learners/p/vf_explained_var", "pid"]
NAMES += ["perf/ram_util_percent", "perf/gpu_util_percent0", "timesteps_total", "time_this_iter_s"]
NAMES += ["env_runners/num_episodes", "episode_len_mean", "timers/sample_time_ms", "timers/learn_time_ms"]
KEYS = ["num_workers", "num_gpus", "lr", "framework", "replay_buffer_config", "buffer_size", "kl_target"]
NUMBERS = st.sampled_from([nan, inf, -inf, 0, -1, 1e308, -1e308]) | st.floats(-100, 100)


@given(
    st.dictionaries(st.sampled_from(NAMES), st.lists(NUMBERS, min_size=12, max_size=12)),
    st.dictionaries(st.sampled_from(KEYS), NUMBERS | st.text() | st.none() | st.just({"capacity": 5})),
    st.sampled_from(Status),
    st.none() | st.text().map("\x1b[31m[bold]ValueError: {}".format),
)
def test_any_trial_gives_strict_json_and_printable_lines(columns, config, status, error):
    run = trial(columns, experiment=LIVE, status=status, config={"env": "E\x07", **config}, error=error)
    findings = list(found(run, now=1e6, cluster=cpus(1)).values())
    printed = json.loads(strict_json([finding.as_json() for finding in findings]))
    assert [fields["code"] for fields in printed] == [finding.code for finding in findings]
    assert not any(set(line.plain) & set("\x1b\x07\n") for line in findings_lines(findings, 1, 60, DARK))
