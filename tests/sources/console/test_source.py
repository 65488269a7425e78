import math
import os

import pytest

from rltui.model import metrics
from rltui.model.experiment import Status
from rltui.sources.base import Options
from rltui.sources.console.source import ConsoleSource
from tests.console.logs import by_number, read, text_of

ALL_DONE = [Status.TERMINATED] * 3


@pytest.mark.parametrize(
    ("name", "rates", "returns", "metric", "steps"),
    [
        ("ray-1.2-ppo", [0.0005, 0.02, 0.6], [37.3333, 44.2, 99.6], "episode_reward_mean", 1200),
        ("ray-2.2-verbose2", [0.0005, 0.02, 0.6], [28.7143, 53.4, 57.2], "episode_reward_mean", 1200),
        ("ray-2.2-verbose3", [0.0005, 0.02, 0.6], [28.7143, 53.4, 57.2], "episode_reward_mean", 1200),
        ("ray-2.9-ppo", [0.0005, 0.02, 0.6], [26.4286, 69.8, 29], "episode_reward_mean", 1200),
        ("ray-2.61-ppo", [0.0005, 0.005, 0.02], [26.75, 61, 41.6667], metrics.RETURN[0], 640),
        ("ray-2.61-ppo-legacy3", [0.0005, 0.005, 0.02], [26.75, 61, 41.6667], metrics.RETURN[0], 640),
    ],
)
def test_a_ppo_sweep_in_each_of_rays_formats(tmp_path, name, rates, returns, metric, steps):
    snapshot = read(tmp_path, text_of(name))
    trials = by_number(snapshot)
    assert [trial.id[-6:] for trial in trials] == ["_00000", "_00001", "_00002"]
    assert [trial.params for trial in trials] == [{"lr": rate} for rate in rates]
    assert [trial.latest(metric) for trial in trials] == pytest.approx(returns, rel=1e-5)
    assert [trial.status for trial in trials] == ALL_DONE
    assert {trial.env_steps for trial in trials} == {steps}
    assert not any(trial.history.restarts for trial in trials)
    (experiment,) = snapshot.experiments
    assert experiment.cluster["CPU"] == 2
    assert "drops results" in experiment.notes[0]
    assert not snapshot.all_problems


def test_nested_results_get_the_names_of_result_json(tmp_path):
    snapshot = read(tmp_path, text_of("ray-2.2-verbose3"))
    first = by_number(snapshot)[0].history.row(0)
    assert first["info/learner/default_policy/learner_stats/vf_loss"] == 9.105177879333496
    assert first["sampler_results/episode_reward_max"] == 27
    (experiment,) = snapshot.experiments
    assert (experiment.verbose_dumps, experiment.metric, experiment.mode) == (6, "episode_reward_mean", "max")


@pytest.mark.parametrize("name", ["ray-2.61-toy", "ray-2.61-toy-legacy2"])
def test_failures_and_shortened_columns(tmp_path, name):
    trials = by_number(read(tmp_path, text_of(name)))
    assert [trial.status for trial in trials] == [Status.TERMINATED, Status.ERROR] * 2
    assert [trial.params["act"] for trial in trials] == ["tanh", "leaky relu"] * 2
    assert trials[0].latest("mean_loss") == pytest.approx(1 / 3, rel=1e-5)
    assert trials[0].error is None
    assert trials[1].error.endswith("\nValueError: the loss exploded")
    assert trials[1].error.count("Traceback") == 1


def test_trials_that_fit_nowhere(tmp_path):
    snapshot = read(tmp_path, text_of("ray-2.61-too-large"))
    assert [(t.status, t.resources) for t in snapshot.trials] == [(Status.PENDING, ({"CPU": 8},))] * 4
    assert "You asked for 8.0 CPUs" in snapshot.trials[0].error
    assert snapshot.experiments[0].cluster == {"CPU": 2, "GPU": 0}


def test_a_wait_that_ends_is_no_error(tmp_path):
    started = "Trial toy_3541d_00000 started with configuration:\n"
    trials = by_number(read(tmp_path, text_of("ray-2.61-too-large") + started))
    assert [trial.error is None for trial in trials] == [True, False, False, False]


def test_refusals_that_name_no_trial(tmp_path):
    (trial,) = read(tmp_path, text_of("ray-2.61-resources-per-trial")).trials
    assert trial.status is Status.ERROR
    assert "clear the `resources_per_trial` option" in trial.error

    snapshot = read(
        tmp_path,
        "ray.tune.error.TuneError: Insufficient cluster resources to launch trial: trial requested 9 CPUs, "
        "0.5 GPUs but the cluster has only 4 CPUs, 1 GPUs, 2.0 GiB heap, 0.5 GiB objects.",
    )
    assert snapshot.trials[0].resources == ({"CPU": 9, "GPU": 0.5},)
    cluster = {"CPU": 4, "GPU": 1, "memory": 2**31, "object_store_memory": 2**29}
    assert snapshot.experiments[0].cluster == cluster


def test_reprs_among_results_and_parameters(tmp_path):
    (trial,) = read(
        tmp_path,
        "Trial [bold]x reported loss=nan,note=a, b,info={'n': np.float32(0.5), "
        "'td': array([1., 2.],\n      dtype=float32)},perf={'gpu_util_percent7': 0.3} with parameters="
        "{'fn': <function <lambda> at 0x7f>, 'space': Box(-1.0, 1.0, (4,), float32), "
        "'model': {'sizes': (8, 8)}, 'code': '__import__(\"os\")', 'mode': <Mode.A: 1>}.\n",
    ).trials
    assert trial.id == "[bold]x"
    assert math.isnan(trial.history.last["loss"])
    assert (trial.latest("info/n"), trial.latest("perf/gpu_util_percent7")) == (0.5, 0.3)
    assert trial.config == {
        "fn": "<function <lambda> at 0x7f>",
        "space": "Box(-1.0, 1.0, (4,), float32)",
        "model": {"sizes": [8, 8]},
        "code": '__import__("os")',
        "mode": "<Mode.A: 1>",
    }


def test_a_space_dropped_at_the_start_of_a_wrapped_line(tmp_path):
    text = "Trial t reported a=1 with parameters={'b': 1,\n"
    text += "'a_name_that_is_so_long_that_it_is_cut_in_tw\no': 2}.\n"
    assert read(tmp_path, text).trials[0].config == {
        "b": 1,
        "a_name_that_is_so_long_that_it_is_cut_in_two": 2,
    }


def table(header, *rows):
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = "+" + "+".join("-" * (width + 2) for width in widths) + "+"
    ruled = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in (header, *rows)]
    return "\n".join([rule, ruled[0], f"|{rule[1:-1]}|", *ruled[1:], rule, ""])


def test_columns_that_the_user_chose(tmp_path):
    header = ["Trial name", "status", "loc", "loss_weight", "top5", "loss", "training_iteration"]
    log = table(header, ["a", "RUNNING", "", "2", "0.9", "0.5", "3"], ["b", "PENDING", "", "4", "", "", ""])
    first, second = read(tmp_path, log).trials
    assert (first.params, second.params) == ({"loss_weight": 2}, {"loss_weight": 4})
    assert dict(first.history.last) == {"top5": 0.9, "loss": 0.5, "training_iteration": 3}
    assert (first.status, second.status) == (Status.INTERRUPTED, Status.PENDING)


def test_a_perturbed_parameter_and_a_restart(tmp_path):
    header = ["Trial name", "status", "loc", "lr", "iter", "score"]
    steps = [("0.4", "5", "1"), ("0.4", "9", "2"), ("0.48", "7", "8")]
    (trial,) = read(tmp_path, "".join(table(header, ["a", "RUNNING", "", *step]) for step in steps)).trials
    assert trial.params == {"lr": 0.48}
    assert trial.configs == ((0, {"lr": 0.4}), (2, {"lr": 0.48}))
    assert list(trial.history.series("score").values) == [1, 8]


def test_lists_and_tags_in_a_result(tmp_path):
    log = "Result for t:\n  a:\n    returns:\n    - 28.0\n    - .nan\n"
    log += "  b: !!python/object:x.Y {}\n  c: -.inf\n  done: false\n  \n"
    last = read(tmp_path, log).trials[0].history.last
    assert dict(last) == {"a/returns/count": 2, "c": -math.inf, "done": 0}


def test_parameters_from_the_experiment_tag(tmp_path):
    log = "Ray version: 1.13.0\nResult for f_5c1d5_00000:\n  done: true\n"
    log += "  experiment_tag: 0_depth=7,lr=0.0018\n"
    (trial,) = read(tmp_path, log).trials
    assert (trial.params, trial.status) == ({"depth": 7, "lr": 0.0018}, Status.TERMINATED)
    assert trial.experiment.version == "1.13.0"


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"hello\n",
        bytes(range(256)) * 50,
        b"Trial x reported a=1 with parameters=" + b"{'a': " * 5000 + b"}.",
    ],
    ids=["empty", "prose", "binary", "nested"],
)
def test_a_file_with_nothing_of_rays(tmp_path, content):
    snapshot = read(tmp_path, content)
    assert not snapshot.trials
    (problem,) = snapshot.problems
    assert "no trials" in problem.cause


def test_a_missing_file(tmp_path):
    source = ConsoleSource(str(tmp_path / "gone.out"), Options())
    source.refresh()
    assert "no such file" in source.snapshot().problems[0].cause


def test_following_a_log(tmp_path):
    text, path = text_of("ray-2.2-verbose3"), tmp_path / "job.out"
    source = ConsoleSource(str(path), Options(follow=True))

    def shown(content):
        path.write_text(content, encoding="utf-8")
        source.refresh()
        return source.snapshot()

    half_a_result = shown(text[: text.index("episode_reward_mean: 19.2") + 22])
    assert half_a_result.live
    assert [len(trial.history) for trial in half_a_result.trials] == [0, 0, 0]
    source.refresh()
    assert source.snapshot() is half_a_result

    os.utime(path, (1e9, 1e9))
    source.refresh()
    assert source.snapshot().trials[0].status is Status.INTERRUPTED

    ended = shown(text)
    assert not ended.live
    assert [trial.status for trial in ended.trials] == ALL_DONE
    assert shown(text + "Bye\n") is ended
    assert len(shown(text_of("ray-2.61-toy")).trials) == 4
