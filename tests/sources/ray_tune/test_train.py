"""Ray Train v2, alone and inside Tune."""

import json
import math
import pickle
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rltui.model import Status
from rltui.query.best import confirm, pick_best
from rltui.query.question import Question
from rltui.query.reader import Reader
from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, followed, polled, run_with
from tests.support import ask, case, refusal, row, run, scenario, wait_for, write_rows, write_state

SNAPSHOT = "checkpoint_manager_snapshot.json"
BEST_OF_V2 = "train-trial_id=fed7f_00001/checkpoint_2026-12-25_15-34-40.598787"


def write_run(folder, saves, *, by_score=False, indices=True):
    """A run as Ray Train writes it, from each checkpoint's name and loss in order of time."""
    entries = [{"checkpoint_dir_name": name, "metrics": {"loss": loss}} for name, loss in saves]
    for name, loss in saves:
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "model").write_text(str(loss))
    order = sorted(range(len(saves)), key=lambda at: -saves[at][1] if by_score else at)
    snapshot = {"checkpoint_results": [entries[at] for at in order], "latest_checkpoint_result": entries[-1]}
    snapshot |= {"checkpoint_report_indices": order} if indices else {}
    (folder / SNAPSHOT).write_text(json.dumps(snapshot, ensure_ascii=False), encoding="utf-8")
    (folder / ".validate_storage_marker").touch()
    return folder


def write_sweep(sweep, reports, status="TERMINATED"):
    """A sweep whose state says where it was written, from each trial's checkpoint paths and losses."""
    for trial, results in reports.items():
        paths = [{"checkpoint_path": str(path)} if path else {} for path, _ in results]
        rows = [
            row(at + 1, trial, loss=loss, checkpoint_dir_name=None, **paths[at])
            for at, (_, loss) in enumerate(results)
        ]
        write_rows(sweep / trial, rows)
    file = write_state(sweep, dict.fromkeys(reports, status))
    state = json.loads(file.read_text())
    storage = pickle.dumps({"storage_fs_path": str(sweep.parent), "experiment_dir_name": sweep.name}).hex()
    for entry in state["trial_data"]:
        entry[0] = json.dumps(json.loads(entry[0]) | {"storage": {"value": storage}})
    file.write_text(json.dumps(state))
    return sweep


def two_saves(sweep, run_folder, status="TERMINATED"):
    write_run(run_folder, [("epoch=1", 0.2), ("epoch=2", 0.5)])
    return write_sweep(sweep, {"a": [(run_folder / "epoch=1", 0.2), (run_folder / "epoch=2", 0.5)]}, status)


def best(*arguments):
    return Path(ask("best", *arguments)["path"])


def scores(path):
    return {(c["trial"], Path(c["path"]).name): c["value"] for c in ask("checkpoints", path)["checkpoints"]}


@pytest.mark.parametrize("limits", [ALL_SMALL, ALL_LARGE])
@pytest.mark.parametrize("part", ["", "tune_train"])
def test_a_moved_sweep_has_its_three_trials_with_their_checkpoints(part, limits):
    path = scenario("v2") / part
    trials = json.loads(run_with(limits, "ls", path, "--json").stdout)["trials"]
    assert sorted((t["id"], t["checkpoints"]) for t in trials) == [(f"fed7f_0000{n}", 5) for n in range(3)]
    done = run_with(limits, "best", path, "--strict")
    assert done.stdout.strip() == str(scenario("v2") / BEST_OF_V2)


def test_the_reported_case_of_train_under_tune():
    results = case("train-v2-under-tune") / "results"
    assert best(results / "sweep") == results / "train-ab12c_00000/checkpoint_2025-06-15_15-06-42.000000"
    assert len(ask("ls", results)["trials"]) == 2
    assert [e.name for e in Reader(Question((str(results),))).snapshot.experiments] == ["sweep"]


def test_a_pick_in_a_train_run_is_confirmed():
    entry = pick_best(Reader(Question((str(scenario("v2")),)))).entry
    confirm(entry)
    assert entry.path == str(scenario("v2") / BEST_OF_V2)


def test_a_sweep_at_a_url_finds_its_runs():
    files, url = pytest.importorskip("fsspec").filesystem("memory"), f"memory://{uuid.uuid4().hex}/v2"
    files.put(str(scenario("v2")), url, recursive=True)
    assert ask("best", f"{url}/tune_train")["path"] == f"{url}/{BEST_OF_V2}"


def test_checkpoints_with_the_users_names():
    folder = scenario("trainnamed")
    (trial,) = ask("ls", folder)["trials"]
    assert (trial["value"], trial["iteration"], trial["checkpoints"]) == (49, 12, 12)
    assert best(folder) == folder / "epoch=5"
    assert best(folder, "--latest") == folder / "epoch=12"
    assert best(folder / "epoch=7") == best(folder / "epoch=7/w.txt") == folder / "epoch=7"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["last", "best", "e=9", "e=10", "fold/é", "checkpoint_1"]), min_size=1, max_size=6
    ),
    st.permutations(range(6)),
    st.booleans(),
)
def test_each_checkpoint_has_the_score_of_what_it_holds(tmp_path_factory, names, losses, by_score):
    folder = write_run(
        tmp_path_factory.mktemp("run"), list(zip(names, losses, strict=False)), by_score=by_score
    )
    listed = ask("checkpoints", folder)["checkpoints"]
    held = {str(folder / name): float((folder / name / "model").read_text()) for name in names}
    assert {checkpoint["path"]: checkpoint["value"] for checkpoint in listed} == held
    assert best(folder, "--latest") == folder / names[-1]


def test_an_older_snapshot_without_indices_ends_with_its_latest(tmp_path):
    write_run(tmp_path, [("e=9", 3), ("e=10", 1), ("a", math.nan)], by_score=True, indices=False)
    (trial,) = followed(tmp_path).snapshot().trials
    assert [checkpoint.name for checkpoint in trial.checkpoints] == ["e=9", "e=10", "a"]
    assert len(trial.history) == 3


def test_a_folder_that_train_has_not_listed_yet_is_not_the_latest(tmp_path):
    write_run(tmp_path, [("checkpoint_2026-01-01_10-00-00.1", 1)])
    shutil.copytree(
        tmp_path / "checkpoint_2026-01-01_10-00-00.1", tmp_path / "checkpoint_2026-01-01_10-00-09.1"
    )
    assert best(tmp_path, "--latest").name == "checkpoint_2026-01-01_10-00-00.1"


def test_files_in_a_checkpoint_make_no_trial(tmp_path):
    write_run(tmp_path, [("final", 1)])
    write_rows(tmp_path / "final", [row(1, loss=0)])
    assert [trial["value"] for trial in ask("ls", tmp_path)["trials"]] == [1]


def test_a_name_that_leaves_the_run_is_ignored(tmp_path):
    folder = write_run(tmp_path / "run", [("../other", 0), ("own", 1)])
    assert scores(folder) == {("run", "own"): 1}


def test_a_better_checkpoint_that_is_gone_is_warned_of(tmp_path):
    sweep = two_saves(tmp_path / "sweep", tmp_path / "run")
    shutil.rmtree(tmp_path / "run/epoch=1")
    assert "A better checkpoint is gone or incomplete: epoch=1" in " ".join(ask("best", sweep)["warnings"])


@pytest.mark.parametrize("place", ["run", "tune/run", "tune/sweep/run", "tune/sweep/a/run", "train/deep/run"])
def test_a_copy_uses_its_own_checkpoints(tmp_path, place):
    first, second = tmp_path / "first", tmp_path / "second"
    two_saves(first / "tune/sweep", first / place)
    shutil.copytree(first, second)
    for root in (first, second):
        assert best(root / "tune/sweep") == best(root) == root / place / "epoch=1"
        assert len(ask("ls", root)["trials"]) == 1


@pytest.mark.parametrize("to", ["results/again", "results/backup/sweep", "sweep"])
def test_a_copy_without_its_runs_never_uses_the_originals(tmp_path, to):
    sweep = two_saves(tmp_path / "results/sweep", tmp_path / "results/run")
    copy = shutil.copytree(sweep, tmp_path / to)
    assert f"{tmp_path}/results/run: Ray Train saved checkpoints there" in refusal(1, "best", copy)
    shutil.rmtree(sweep)  # which makes the copy a move
    assert best(copy) == tmp_path / "results/run/epoch=1"


def test_a_folder_that_another_run_saved_again_has_its_new_score_and_a_warning(tmp_path):
    sweep = two_saves(tmp_path / "sweep", tmp_path / "run")
    write_run(tmp_path / "run", [("epoch=1", 0.9)])
    answer = ask("best", sweep)
    assert answer["value"] == 0.9
    assert "another run may have saved it" in answer["warnings"][0]


def test_trials_that_share_a_run_have_only_their_own_checkpoints(tmp_path):
    shared = write_run(tmp_path / "run", [("one", 1), ("two", 2)])
    sweep = write_sweep(tmp_path / "sweep", {"a": [(shared / "one", 1)], "b": [(shared / "two", 2)]})
    assert scores(sweep) == {("a", "one"): 1, ("b", "two"): 2}


@pytest.mark.parametrize("limits", [ALL_SMALL, ALL_LARGE])
def test_a_run_that_only_an_earlier_row_names_is_part_of_its_trial(tmp_path, limits):
    folder = write_run(tmp_path / "run", [("one", 1)])
    sweep = write_sweep(tmp_path / "sweep", {"a": [(folder / "one", 1), (None, 2)]})
    assert len(json.loads(run_with(limits, "ls", tmp_path, "--json").stdout)["trials"]) == 1
    assert run_with(limits, "best", sweep).stdout.strip() == str(folder / "one")


def test_a_run_named_after_its_trial_needs_no_callback(tmp_path):
    write_run(tmp_path / "train-ab12c_00000", [("one", 1), ("two", 2)])
    write_sweep(tmp_path / "sweep", {"ab12c_00000": [(None, 2)]})
    assert scores(tmp_path) == {("ab12c_00000", "one"): 1, ("ab12c_00000", "two"): 2}


def test_a_path_that_the_user_reports_is_not_taken_for_a_train_run(tmp_path):
    sweep = write_sweep(tmp_path / "sweep", {"a": [(tmp_path / "models/a.pt", 1)]})
    assert ask("ls", sweep)["warnings"] == []


def test_a_damaged_snapshot_is_named_and_the_rows_still_score(tmp_path):
    sweep = two_saves(tmp_path / "sweep", tmp_path / "run")
    (tmp_path / "run" / SNAPSHOT).write_text('{"checkpoint_res')
    answer = ask("best", sweep)
    assert answer["value"] == 0.2
    assert SNAPSHOT in answer["warnings"][0]


def test_nothing_that_a_run_needs_to_resume_is_listed_for_deletion(tmp_path):
    for status, spare in (("TERMINATED", 1), ("ERROR", 0), ("RUNNING", 0)):
        folder = tmp_path / status / "run"
        sweep = two_saves(tmp_path / status / "sweep", folder, status)
        assert len(ask("checkpoints", sweep, "--beyond", 0)["checkpoints"]) == spare
    done = run("checkpoints", scenario("trainnamed"), "--beyond", 1)
    assert done.stdout == ""
    assert "Left out 10 checkpoints that Ray Train needs in order to resume the run." in done.stderr


@pytest.mark.parametrize("name", ["epoch=1", "époque 1", "fold=1/epoch=1"])
def test_nothing_is_written_into_a_checkpoint(tmp_path, name):
    folder = write_run(tmp_path / "run", [(name, 1), ("last", 0)])
    (folder / name / "trainer.pkl").touch()  # which also marks an experiment's folder
    assert "within the checkpoint" in refusal(2, "export", folder, "-o", folder / name / "new/rows.csv")
    assert "within the checkpoint" in refusal(2, "best", folder, "--copy", folder / name / "copy")
    assert "never changes" in refusal(2, "best", folder, "--link", folder / SNAPSHOT)
    shutil.rmtree(folder / name)
    assert "never changes" in refusal(2, "best", folder, "--link", folder / name)


LIVE_RUN = """
import os, sys, tempfile, time
import ray
from ray import train, tune
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.tune.integration.ray_train import TuneReportCallback

root = sys.argv[1]

def loop():
    for epoch, loss in enumerate([3, 1, 2, 4], 1):
        while epoch == 3 and not os.path.exists(f"{root}/go"):
            time.sleep(0.1)
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/loss", "w") as file:
                file.write(str(loss))
            saved = train.Checkpoint.from_directory(folder)
            train.report({"loss": loss}, checkpoint=saved, checkpoint_dir_name=f"epoch={epoch}")
    while not os.path.exists(f"{root}/fail"):
        time.sleep(0.1)
    raise RuntimeError("the last epoch failed")

def fit(config):
    keep = train.CheckpointConfig(1, checkpoint_score_attribute="loss", checkpoint_score_order="min")
    callbacks = [TuneReportCallback()]
    run = train.RunConfig(name="run", storage_path=root, checkpoint_config=keep, callbacks=callbacks)
    DataParallelTrainer(loop, run_config=run).fit()

ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
tune.Tuner(fit, run_config=tune.RunConfig(name="sweep", storage_path=root, verbose=0)).fit()
"""


@pytest.mark.ray
@pytest.mark.slow
def test_a_real_run_is_followed_until_it_fails(tmp_path):
    pytest.importorskip("ray.tune.integration.ray_train")
    sources = followed(tmp_path)

    def saved():
        return [[checkpoint.name for checkpoint in t.checkpoints] for t in polled(sources).values()]

    with subprocess.Popen([sys.executable, "-c", LIVE_RUN, tmp_path]) as driver:
        try:
            wait_for(lambda: saved() == [["epoch=2"]], 300)
            assert [trial.status for trial in sources.snapshot().trials] == [Status.RUNNING]
            (tmp_path / "go").touch()
            wait_for(lambda: saved() == [["epoch=2", "epoch=4"]], 120)
        finally:
            (tmp_path / "go").touch()
            (tmp_path / "fail").touch()
            driver.wait(300)
    (trial,) = ask("ls", tmp_path)["trials"]
    assert (trial["status"], trial["checkpoints"]) == ("ERROR", 2)
    assert (best(tmp_path) / "loss").read_text() == "1"
    assert ask("checkpoints", tmp_path, "--beyond", 0)["checkpoints"] == []
