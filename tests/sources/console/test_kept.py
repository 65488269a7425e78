"""Logs as people keep them. The files in `kept` are real output of Ray 2.61 and Jupyter, with other paths."""

import json
import shutil
import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rltui.model import ReadError, Status
from rltui.sources.base import Options
from rltui.sources.console.job_logs import stderr_files
from rltui.sources.source_set import SourceSet
from tests.console.logs import FOLDER, NAMES, essence, read, text_of, wrapped, write_old
from tests.support import LONG_AGO, ask, case, refusal, rltui, run, scenario, set_times

TIME_LIMIT = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT {} DUE TO TIME LIMIT ***\n"


@pytest.fixture
def kept(tmp_path):
    folder = shutil.copytree(FOLDER / "kept", tmp_path / "kept")
    set_times(folder, LONG_AGO)
    return folder


def opened(*paths, follow=False):
    sources = SourceSet(list(map(str, paths)), Options(follow=follow))
    sources.refresh()
    return sources


def snapshot_of(*paths):
    return opened(*paths).snapshot()


def job(folder, out, err):
    write_old(folder / "job.out", out)
    write_old(folder / "job.err", err)
    return snapshot_of(folder / "job.out")


def notebook(folder, *outputs):
    write_old(folder / "run.ipynb", json.dumps({"cells": [{"outputs": list(outputs)}]}))
    return snapshot_of(folder / "run.ipynb")


def stream(name, text):
    return {"output_type": "stream", "name": name, "text": text}


def display(*rows, above=""):
    table = "".join("<tr>" + "".join(f"<td>{cell} </td>" for cell in row) + "</tr>\n" for row in rows)
    return {"output_type": "display_data", "data": {"text/html": [above, f"<table>{table}</table>"]}}


def test_each_cell_that_ran_tune_is_an_experiment(kept):
    snapshot = snapshot_of(kept / "sweeps.ipynb")
    sweep, typo = snapshot.experiments
    assert (sweep.name, typo.name, snapshot.problems) == ("sweeps.ipynb#3", "sweeps.ipynb#5", ())
    assert (sweep.scheduler, sweep.cluster["CPU"], sweep.driver_error) == ("AsyncHyperBandScheduler", 2, None)
    trials = {trial.params["depth"]: trial for trial in snapshot.trials if trial.experiment is sweep}
    assert (trials[2].iteration, trials[2].latest("val_loss")) == (8, 0.125)
    assert {depth for depth, trial in trials.items() if trial.stopped_before == 8} == {1, 3, 4, 6}
    assert trials[5].status is Status.ERROR
    assert trials[5].error.endswith("ValueError: depth 5 is not supported")
    assert typo.driver_error.startswith("Traceback (most recent call last):\n  File ")
    assert 'ray/tune/tune.py", line 992, in run\n    runner.step()\n' in typo.driver_error
    assert "metric(s) `val_f1`" in typo.driver_error.splitlines()[-1]


def test_a_table_in_a_notebooks_stdout():
    (trial,) = snapshot_of(case("notebook") / "run.ipynb").trials
    assert (trial.id, trial.status, trial.latest("rmse")) == ("ab12c_00000", Status.TERMINATED, 4.2)
    assert trial.experiment.name == "run.ipynb"


@settings(max_examples=15)
@given(st.sampled_from(["ray-2.61-toy", "ray-2.61-toy-legacy2"]), st.lists(st.integers(0, 9000), max_size=8))
def test_stdout_may_be_cut_anywhere_by_stderr(tmp_path_factory, name, cuts):
    folder, text, edges = tmp_path_factory.mktemp("notebook"), text_of(name), [0, *sorted(cuts), None]
    parts = [stream("stdout", text[start:end]) for start, end in pairwise(edges)]
    outputs = [output for part in parts for output in (part, stream("stderr", "a warning\n"))]
    assert essence(notebook(folder, *outputs)) == essence(read(folder, text))


def test_a_display_is_newer_than_the_output_below_it(tmp_path):
    above = "Current best trial: ab12c_00000 with f1=0.75001 and parameters={'g': <class 'G'>}<br>"
    status = display(
        ["Trial name", "status", "loc", "act", "iter", "f1"],
        ["fit_ab12c_00000", "TERMINATED", "", "&lt;relu&gt;", 9, 0.75001],
        ["fit_ab12c_00001", "TERMINATED", "", "<function tanh>", 9, 0.5],
        above=above,
    )
    progress = display(
        ["Trial name", "info", "training_iteration"], ["fit_ab12c_00000", "{&#x27;kl&#x27;: 0.25}", 9]
    )
    older = stream("stdout", "Result for fit_ab12c_00000:\n  f1: 0.25\n  training_iteration: 1\n\n")
    first, second = notebook(tmp_path, status, progress, older).trials
    assert (first.status, list(first.history.series("f1").values)) == (Status.TERMINATED, [0.25, 0.75001])
    assert (first.latest("info/kl"), first.config["g"], first.experiment.mode) == (0.25, "<class 'G'>", "max")
    assert (first.params, second.params) == ({"act": "<relu>"}, {"act": "<function tanh>"})


def test_the_traceback_of_an_old_ipython(tmp_path):
    frames = [
        "\x1b[0;31m-----------\x1b[0m",
        "\x1b[0;31mTuneError\x1b[0m     Traceback (most recent call last)",
        "<ipython-input-3-ab> in <module>\n----> 1 tune.run(fit)\n",
        "/lib/ray/tune/tune.py in run(name)\n    443   if failed:\n--> 444     raise TuneError(text)\n",
        "TuneError: No trials",
    ]
    (experiment,) = notebook(tmp_path, {"output_type": "error", "traceback": frames}).experiments
    assert experiment.driver_error.splitlines() == [
        "Traceback (most recent call last):",
        '  File "<ipython-input-3-ab>", line 1, in <module>',
        "    tune.run(fit)",
        '  File "/lib/ray/tune/tune.py", line 444, in run',
        "    raise TuneError(text)",
        "TuneError: No trials",
    ]
    (problem,) = notebook(tmp_path, {"output_type": "error", "traceback": frames[:3]}).problems
    assert "hold no trials" in problem.cause


KEYS = st.sampled_from(["output_type", "name", "text", "data", "text/html", "traceback"])
PIECES = st.sampled_from(["error", "<table>", "<tr>", "<td>Trial name</td>", "<td>status</td>", "</table>"])
TEXTS = PIECES | st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join)
SHAPES = st.recursive(
    st.none() | st.integers() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


@settings(max_examples=60)
@given(st.lists(SHAPES | TEXTS.map(lambda html: {"data": {"text/html": html}}), max_size=3))
def test_outputs_of_any_shape_raise_nothing(tmp_path_factory, outputs):
    snapshot = notebook(tmp_path_factory.mktemp("notebook"), *outputs)
    assert snapshot.experiments or snapshot.problems


def test_a_notebook_keeps_its_trials_while_it_is_being_saved(kept):
    path = kept / "sweeps.ipynb"
    whole, sources = path.read_bytes(), opened(path, follow=True)
    before = sources.snapshot()
    sources.refresh()
    assert sources.snapshot() is before
    write_old(path, whole[:5000])
    sources.refresh()
    assert essence(sources.snapshot()) == essence(before)
    assert "cut short" in sources.snapshot().problems[0].cause
    assert "sweeps.ipynb: It is cut short" in run("ls", path).stderr
    write_old(path, whole)
    sources.refresh()
    assert (essence(sources.snapshot()), sources.snapshot().problems) == (essence(before), ())


def test_ray_trains_boxes():
    snapshot = snapshot_of(case("train-boxes") / "run.log")
    (trial,) = snapshot.trials
    assert (trial.status, trial.iteration, trial.name) == (Status.TERMINATED, 3, None)
    assert list(trial.history.series("loss").values) == [0.5, 0.3, 0.2]
    assert trial.config == {"train_loop_config": {"lr": 0.001}}


def test_two_runs_of_ray_train_of_which_one_fails(kept, tmp_path):
    text = (kept / "train-v1.log").read_text(encoding="utf-8")
    snapshot = read(tmp_path, text)
    first, second = snapshot.trials
    assert (first.id, first.status, first.latest("loss")) == ("training", Status.TERMINATED, 0.34333)
    assert (second.id, second.status, second.iteration) == ("training-2", Status.ERROR, 2)
    assert (first.error, second.error.splitlines()[-1]) == (None, "ValueError: the loss exploded")
    assert essence(read(tmp_path, wrapped(text, 80))) == essence(snapshot)
    assert read(tmp_path, text[: text.index("Training completed")]).trials[0].status is Status.INTERRUPTED
    assert "training-2  iter 2 " in rltui("tidy", kept / "train-v1.log").stdout


def test_ray_trains_failure_in_the_jobs_stderr(kept, tmp_path):
    lines = (kept / "train-v1.log").read_text(encoding="utf-8").splitlines(keepends=True)
    start = next(at for at, line in enumerate(lines) if "Trial task failed" in line)
    end = next(at for at, line in enumerate(lines) if line.startswith("Training errored"))
    trials = job(tmp_path, "".join(lines[:start]), "".join(lines[start:end])).trials
    assert [trial.status for trial in trials] == [Status.TERMINATED, Status.ERROR]
    assert trials[1].error.endswith("ValueError: the loss exploded")


def test_the_reports_of_ray_train_v2(kept, tmp_path):
    first, second = snapshot_of(kept / "train-v2.log").trials
    # Ray left out the second report as a repeat, and printed the third from another rank.
    assert [(row.iteration, row["loss"]) for row in first.history] == [(1, 1.01), (3, 0.01 + 1 / 3)]
    assert (first.status, second.status, second.latest("loss")) == (Status.UNKNOWN, Status.ERROR, 0.51)
    assert second.error.endswith("ValueError: the loss exploded")
    inside_tune = job(tmp_path, text_of("ray-2.61-toy"), (kept / "train-v2.log").read_bytes())
    assert len(inside_tune.trials) == 4


@pytest.mark.parametrize("named", [["asha-7.out"], ["asha-7.err"], ["asha-7.err", "asha-7.out"]])
def test_either_file_of_a_job_opens_both(kept, named):
    snapshot = snapshot_of(*(kept / name for name in named))
    assert [experiment.name for experiment in snapshot.experiments] == ["asha-7.out"]
    trials = {trial.name: trial for trial in snapshot.trials}
    assert sorted(trials) == [f"depth{depth}" for depth in range(1, 7)]
    assert [trials[name].stopped_before for name in ("depth1", "depth2", "depth5")] == [8, None, None]
    assert trials["depth5"].error.endswith("ValueError: depth 5 is not supported")
    assert not snapshot.problems


@pytest.mark.parametrize(
    ("out", "err"),
    [
        ("slurm-7.out", "slurm-7.err"),
        ("train.o7", "train.e7"),
        ("output_7.txt", "error_7.txt"),
        ("no_output.out", "no_output.err"),
        ("job.stdout", "job.stderr"),
        ("job.log", "job.err"),
        ("job.out.7", "job.err.7"),
    ],
)
def test_the_names_of_a_jobs_files(out, err):
    assert stderr_files([err, out, "dropout.txt", "droperr.txt", "slurm-8.out"]) == {out: err}


@pytest.mark.parametrize("name", ["job.out", "job.err", "both.log"])
def test_slurms_time_limit(name):
    (experiment,) = snapshot_of(case("slurm-time-limit") / name).experiments
    assert experiment.job_ending.endswith("DUE TO TIME LIMIT ***")


@pytest.mark.parametrize(
    "message", ["Killed", "srun: error: n1: task 0: Aborted", TIME_LIMIT.format("9").strip()]
)
def test_a_message_about_the_job_is_not_joined_to_the_line_above(tmp_path, message):
    above = "2025-06-15 15:00:00,000\tINFO worker.py:1 -- Connecting to the cluster at 192.0.2.1:6379..."
    assert read(tmp_path, f"{above}\n{message}\n").experiments[0].job_ending == message


def test_dates_tell_whether_the_job_went_on_after_its_stderr(tmp_path):
    out = (case("lone-hang-in-log") / "run.log").read_bytes()  # Its last status is from 17:00.

    def after(time):
        failure = f"2025-06-15 {time},000\tERROR a.py:1 -- Trial task failed for trial fit_ab12c_00001\n"
        trial = job(
            tmp_path, out, f"{failure}OSError: full\n" + TIME_LIMIT.format(f"2025-06-15T{time}")
        ).trials[0]
        return trial.status, trial.error.splitlines()[-1], trial.experiment.job_ending is not None

    assert after("17:00:30") == (Status.ERROR, "OSError: full", True)
    assert after("16:00:00") == (Status.INTERRUPTED, "OSError: full", False)


def test_a_shortage_in_stderr_applies_to_the_trials_in_stdout(tmp_path):
    lines = text_of("ray-2.61-too-large").splitlines(keepends=True)
    out, err = ("".join(line for line in lines if ("WARNING" in line) == side) for side in (False, True))
    assert [trial.resources for trial in job(tmp_path, out, err).trials] == [({"CPU": 8},)] * 4


def test_following_a_job_until_slurm_ends_it(tmp_path):
    (tmp_path / "job.out").write_bytes((case("slurm-time-limit") / "job.out").read_bytes())
    (tmp_path / "job.err").touch()
    sources = opened(tmp_path, follow=True)
    assert sources.snapshot().live
    (tmp_path / "job.err").write_text(TIME_LIMIT.format("2025-06-15T15:09:00"))
    sources.refresh(thorough=False)
    assert not sources.snapshot().live


def test_the_drivers_traceback():
    (experiment,) = snapshot_of(case("driver-error-missing-metric") / "run.log").experiments
    assert experiment.driver_error.splitlines()[-1].startswith("ValueError: Trial returned a result")


@pytest.mark.parametrize("name", NAMES)
def test_a_trials_traceback_is_not_the_drivers(tmp_path, name):
    (experiment,) = read(tmp_path, text_of(name)).experiments
    assert (experiment.driver_error is not None) == (name == "ray-2.61-resources-per-trial")


def write_other_files(folder):
    folder.mkdir()
    (folder / "result.txt").write_text("Result for today:\n  accuracy: 0.9\n")
    (folder / "build.log").write_bytes(bytes(range(256)))
    (folder / "empty.out").touch()
    (folder / "plots.ipynb").write_text("{")
    (folder / "other-8.err").write_text(TIME_LIMIT.format("2025-06-15T15:09:00"))
    (folder / "gone.log").symlink_to("nowhere")


def test_a_folder_of_logs(kept):
    write_other_files(kept / "other")
    (kept / "old").mkdir()
    for name in NAMES:
        write_old(kept / "old" / f"{name}.txt", text_of(name).encode("utf-16"))
    snapshot = snapshot_of(kept)
    assert [experiment.name for experiment in snapshot.experiments] == [
        *("asha-7.out", "sweeps.ipynb#3", "sweeps.ipynb#5", "train-v1.log", "train-v2.log"),
        *sorted(f"{name}.txt" for name in NAMES),
    ]
    assert not snapshot.problems
    with pytest.raises(ReadError, match="holds no experiment"):
        snapshot_of(kept / "other")


def test_logs_beside_an_experiment_are_left_alone(kept, tmp_path):
    experiment = shutil.copytree(scenario("xgb"), tmp_path / "xgb")
    shutil.copy(kept / "asha-7.out", experiment)
    for path in (experiment, tmp_path):
        assert [found.path for found in snapshot_of(path).experiments] == [str(experiment)]


@pytest.mark.parametrize("gutter", ["    ", "\xa0 ", "0: ", " 12: "])
@pytest.mark.parametrize("name", ["ray-2.61-toy", "ray-2.2-verbose3"])
def test_an_indent_or_sruns_label_before_each_line(tmp_path, name, gutter):
    text = text_of(name)
    shifted = "".join(f"{gutter}{line}\n" for line in text.split("\n"))
    assert essence(read(tmp_path, shifted)) == essence(read(tmp_path, text))


def test_a_column_that_the_results_hold_is_a_metric(tmp_path):
    path = case("metric-column-as-parameter") / "run.log"
    assert "objective" in refusal(2, "best", path)
    snapshot = read(
        tmp_path, path.read_text().replace("objective:", "usability:").replace("objective |", "usability |")
    )
    assert (snapshot.param_names, snapshot.trials[1].latest("usability")) == (["learning_rate"], 1.575)


@pytest.mark.parametrize(
    "following", ["To visualize your results", "A line of the script's that is " + "long " * 20]
)
def test_the_folder_is_not_joined_to_the_next_line(tmp_path, following):
    first, _, *rest = (case("folder-glued-to-next-line") / "run.log").read_text(encoding="utf-8").split("\n")
    (experiment,) = read(tmp_path, "\n".join([first, following, *rest])).experiments
    assert "Open /home/user/ray_results/fit_2025-06-15_15-06-40 for all" in experiment.notes[0]


def test_early_stops_are_judged_within_each_sweep(tmp_path):
    text = (case("asha-log-compare") / "run.log").read_text(encoding="utf-8")
    assert [trial.stopped_before for trial in read(tmp_path, text).trials] == [10, 10, 10, None, 10, None, 10]
    other = "Using FIFO scheduling algorithm.\n" + text.replace("ab12c", "cd34e").replace(" 10 ", " 50 ")
    stops = [trial.stopped_before for trial in read(tmp_path, text + other).trials]
    assert stops == [10, 10, 10, None, 10, None, 10, *[None] * 7]


@pytest.mark.parametrize("name", NAMES)
def test_only_a_custom_name_is_kept(tmp_path, name):
    for trial in read(tmp_path, text_of(name)).trials:
        assert trial.name == (f"trial-{trial.id}-env:CartPole-v1" if name.startswith("ray-2.2") else None)


def silences(path):
    findings = ask("doctor", path)["findings"]
    return [found["evidence"]["silent_seconds"] for found in findings if found["code"] == "stalled"]


def test_a_trial_that_hangs_alone(tmp_path):
    path = case("lone-hang-in-log") / "run.log"
    assert silences(path) == [7200]
    # A long table leaves trials out, and nothing is known of those.
    *earlier, last = path.read_text().split("== Status ==")
    without = "".join(line for line in last.splitlines(keepends=True) if "ab12c_00001" not in line)
    write_old(tmp_path / "job.out", "== Status ==".join([earlier[0], earlier[1], without]))
    assert silences(tmp_path / "job.out") == []


@pytest.mark.parametrize("hours", [-9, 0, 5.5])
def test_a_results_timestamp_is_compared_with_the_logs_clock_in_any_zone(tmp_path, hours):
    stamp = int(time.mktime((2025, 6, 15, 15, 0, 20, 0, 0, -1)) + hours * 3600)
    dump = f"  date: 2025-06-15_15-00-20\n  timestamp: {stamp}\n  training_iteration: 3\n\n"
    _, first, *later = (case("lone-hang-in-log") / "run.log").read_text().split("== Status ==")
    first = first.replace("| 3 ", "| 2 ")
    write_old(
        tmp_path / "job.out", "== Status ==".join([f"{first}Result for fit_ab12c_00001:\n{dump}", *later])
    )
    assert silences(tmp_path / "job.out") == [7180]
