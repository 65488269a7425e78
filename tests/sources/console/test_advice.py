"""What the commands say about the failures and checkpoints that a log mentions."""

import pytest

from rltui.model import Status
from tests.console.logs import FOLDER, read, write_old
from tests.sources.console.test_sweeps import status, table
from tests.support import ask, refusal, rltui

STAMP = "2026-01-01 10:00:00,000\t"
CONTROLLER = "(TrainController pid=1) "
ATTEMPT = (
    f"{CONTROLLER}Attempting to start training worker group of size 4 with the following resources: "
    "[{'GPU': 1}] * 4\n"
)
TIMED_OUT = f"{CONTROLLER}The worker group startup timed out after 60.0 seconds waiting for 4 workers.\n"


def report(metrics, checkpoint="None"):
    body = f"TrainingReport(checkpoint={checkpoint}, metrics={metrics}, validation=False)"
    return f"(RayTrainWorker pid=2) Reporting training result 1: {body} from rank 0\n"


def findings(folder, text):
    write_old(folder / "job.out", text)
    return ask("doctor", folder / "job.out")["findings"]


@pytest.mark.parametrize(
    "metrics",
    [
        "OrderedDict([('loss', 0.5), ('epoch', 2)])",
        "OrderedDict({'loss': 0.5, 'epoch': 2})",
        "defaultdict(<class 'float'>, {'loss': np.float32(0.5), 'epoch': np.int64(2)})",
        "{'loss': tensor(0.5000, device='cuda:0', grad_fn=<MeanBackward0>), 'epoch': tensor([2])}",
        "{'loss': <tf.Tensor: shape=(), dtype=float32, numpy=0.5>, 'epoch': Array(2, dtype=int32)}",
        "{'both': tensor([1., 2.]), 'loss': array([0.5], dtype=float32), 'epoch': 2}",
    ],
)
def test_metrics_in_reprs(tmp_path, metrics):
    (trial,) = read(tmp_path, ATTEMPT + report(metrics)).trials
    assert (trial.latest("loss"), trial.latest("epoch"), trial.latest("both")) == (0.5, 2, None)


def test_workers_that_never_start(tmp_path):
    (finding,) = findings(tmp_path, (ATTEMPT + TIMED_OUT) * 3)
    assert finding["code"] == "unschedulable"
    assert "ask for 4 GPUs" in finding["message"]
    assert not findings(tmp_path, ATTEMPT + TIMED_OUT + ATTEMPT + report("{'loss': 1}"))


def test_an_actor_that_cannot_be_reused(tmp_path):
    line = (
        f"{STAMP}ERROR tune_controller.py:1948 -- Could not re-use actor for trial f_aaaaa_00001: "
        "Trainable runner reuse requires reset_config() to be implemented and return True.\n"
    )
    (finding,) = findings(tmp_path, line + status("/r/a", ("f_aaaaa_00001", "ERROR", 0.1, "", "")))
    assert "`reuse_actors=False`" in finding["advice"]


@pytest.mark.parametrize(
    "text",
    [
        status("/r/a", ("f_aaaaa_00000", "ERROR", 0.1, "", ""))
        + table(("Trial name", "# failures", "error file"), ("f_aaaaa_00000", 1, "/r/a/f/error.txt")),
        "Trial f_aaaaa_00000 errored after 0 iterations at 2026-01-01 10:00:00.\n"
        "Error file: /r/a/f/error.txt\n",
    ],
)
def test_the_path_of_the_error_file(tmp_path, text):
    assert "/r/a/f/error.txt" in findings(tmp_path, text)[0]["advice"]


def test_trials_that_only_the_closing_line_names(tmp_path):
    closing = f"{STAMP}ERROR tune.py:1 -- Trials did not complete: [f_aaaaa_00000, f_aaaaa_00001]\n"
    assert [trial.status for trial in read(tmp_path, closing).trials] == [Status.ERROR] * 2
    (finding,) = findings(tmp_path, f"{STAMP}WARNING tune.py:1 -- Stop signal received (e.g.)\n{closing}")
    assert "2 trials unfinished, at a Ctrl+C" in finding["message"]


def test_a_trainer_is_not_resumed_with_a_tuner(tmp_path):
    crash = (
        'Traceback (most recent call last):\n  File "t.py", line 1, in <module>\n    trainer.fit()\n'
        "ray.train.WorkerGroupError: Training failed due to worker errors:\nValueError: no\n"
    )
    (second,) = findings(tmp_path, ATTEMPT + report("{'loss': 1}") + crash)
    assert "same `name` and `storage_path`" in second["advice"]
    (first,) = findings(tmp_path, (FOLDER / "kept" / "train-v1.log").read_text(encoding="utf-8"))
    assert "TorchTrainer.restore" in first["advice"]
    assert "Tuner" not in first["advice"] + second["advice"]


@pytest.mark.parametrize(
    "text",
    [
        ATTEMPT + report("{'loss': 1}", "Checkpoint(filesystem=local, path=/r/a/checkpoint_1)"),
        status("/r/a", ("f_aaaaa_00000", "RUNNING", 0.1, 1, 1), ("f_aaaaa_00001", "RUNNING", 0.1, 1, 0))
        + "Trial f_aaaaa_00000 saved a checkpoint for iteration 1 at: (local)/r/a/checkpoint_1\n"
        + "Trial f_aaaaa_00001 saved a checkpoint for iteration 1 at: (local)/r/b/checkpoint_1\n",
    ],
)
def test_a_logged_checkpoint_is_named_but_not_picked(tmp_path, text):
    write_old(tmp_path / "job.out", text)
    assert "/r/a/checkpoint_1" in refusal(1, "best", tmp_path / "job.out")


def test_the_values_that_a_box_has_cut_are_named(tmp_path):
    box = (
        "╭────────────────────────────────╮\n"
        "│ Trial f_aaaaa_00000 config     │\n├────────────────────────────────┤\n"
        "│ eps                         0. │\n│ seed                         0 │\n"
        "│ name                 ...-large │\n"
        "╰────────────────────────────────╯\n"
    )
    write_old(tmp_path / "job.out", box + status("/r/a", ("f_aaaaa_00000", "TERMINATED", 0.1, 1, 1)))
    assert "real value of eps, name." in rltui("best", tmp_path / "job.out", "--config").stderr


@pytest.mark.parametrize("runs", [1, 2])
def test_runs_of_ray_train_that_outnumber_the_trials_are_mentioned(tmp_path, runs):
    attempts = "".join(ATTEMPT.replace("pid=1", f"pid={number}") for number in range(runs))
    write_old(tmp_path / "job.out", attempts + "Trial f_ab12c_00000 started without custom configuration.\n")
    warnings = " ".join(ask("ls", tmp_path / "job.out")["warnings"])
    assert ("2 runs of Ray Train for 1 Tune trial" in warnings) == (runs == 2)
