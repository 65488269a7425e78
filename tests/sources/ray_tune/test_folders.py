"""Statuses, partial folders, and files as people save them."""

import json
import os
import shutil

import pytest

from rltui.formats.growing import LINE_LIMIT
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.storage import storage_for
from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, run_with
from tests.support import (
    LONG_AGO,
    ask,
    copy_of,
    lines,
    real,
    refusal,
    remove,
    row,
    set_times,
    trial_folder,
    write_rows,
    write_state,
    write_trial,
)


def values(*arguments):
    return {trial["id"]: trial["value"] for trial in ask("ls", *arguments)["trials"]}


@pytest.mark.parametrize(
    ("recorded", "live", "done", "failed_at", "status"),
    [
        ("RUNNING", True, False, None, "RUNNING"),
        ("PAUSED", True, False, None, "PAUSED"),
        ("PENDING", True, False, None, "PENDING"),
        ("RUNNING", False, False, None, "INTERRUPTED"),
        ("RUNNING", False, True, None, "TERMINATED"),
        ("RUNNING", True, False, "09", "ERROR"),
        ("RUNNING", True, False, "01", "RUNNING"),
        ("TERMINATED", False, False, "09", "TERMINATED"),
        (None, False, False, None, "UNKNOWN"),
        (None, False, False, "09", "ERROR"),
    ],
)
def test_status(tmp_path, recorded, live, done, failed_at, status):
    trial = write_rows(tmp_path / "a", [row(1, score=1, done=done, date="2023-11-14_22-13-05")])
    if failed_at:
        (trial / "error.txt").write_text(
            f"Failure # 1 (occurred at 2023-11-14_22-13-{failed_at})\nOSError: x"
        )
    if recorded:
        write_state(tmp_path, {"a": recorded}, live=live)
    assert ask("ls", tmp_path)["trials"][0]["status"] == status


def test_a_pending_trial_needs_no_folder(tmp_path):
    write_state(tmp_path, {"a": "PENDING"}, live=True)
    (trial,) = ask("ls", tmp_path)["trials"]
    assert (trial["id"], trial["status"], trial["path"]) == ("a", "PENDING", None)


@pytest.mark.parametrize("name", ["ppo_cartpole", "pbt", "ray-1.13/ppo-cartpole"])
@pytest.mark.parametrize(
    ("gone", "note"),
    [
        (["result.json", "events.out.*", "experiment_state-*"], "progress.csv keeps only"),
        (["result.json", "progress.csv", "experiment_state-*"], "Event files hold"),
        (["PPO_*", "train_*"], "only the last result"),
    ],
)
def test_a_poorer_source_gives_the_same_values_and_says_what_it_lacks(tmp_path, name, gone, note):
    experiment = copy_of(name, tmp_path)
    remove(experiment, *gone)
    assert values(experiment) == pytest.approx(values(real(name)))
    assert note in " ".join(ask("ls", experiment)["warnings"])


def test_checkpoints_alone_are_listed_unscored():
    listed = ask("checkpoints", real("algo_loop"))["checkpoints"]
    assert [(c["iteration"], c["value"]) for c in listed] == [(4, None), (2, None)]
    assert "--latest" in refusal(1, "best", real("algo_loop"))


def test_train_v2_is_scored_from_its_snapshot():
    snapshot = json.loads((real("train_v2") / "checkpoint_manager_snapshot.json").read_text())
    listed = ask("checkpoints", real("train_v2"))
    wanted = {
        e["checkpoint_dir_name"]: e["metrics"][listed["metric"]] for e in snapshot["checkpoint_results"]
    }
    assert {os.path.basename(c["path"]): c["value"] for c in listed["checkpoints"]}.items() >= wanted.items()


@pytest.mark.parametrize("name", ["pbt", "ray-1.13/function-pbt", "ray-2.6/function-pbt"])
def test_a_donor_is_named_by_its_trial_id(name):
    trials = Reader(Question((str(real(name)),))).trials(Detail.ALL)
    donors = {exploit.donor for trial in trials for exploit in trial.exploits}
    assert donors
    assert donors <= {trial.id for trial in trials}
    assert any(trial.first_params for trial in trials)


@pytest.mark.parametrize(("file", "name"), [("result.json", "run 3.jsonl"), ("progress.csv", "Run.CSV")])
def test_rows_under_another_name_open_as_one_trial(tmp_path, file, name):
    trial = trial_folder(real("ppo_cartpole"), "00001")
    assert values(shutil.copy(trial / file, tmp_path / name)) == values(trial)


def test_copies_of_one_trial_are_told_apart_by_their_folders(tmp_path):
    shutil.copytree(write_trial(tmp_path, "a", [1]), tmp_path / "a copy")
    assert values(tmp_path) == {"a": 1, "a copy": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(tmp_path, encoding):
    experiment = copy_of("asha_function", tmp_path)
    before = ask("ls", experiment)
    for path in [*experiment.glob("*/*.json"), *experiment.glob("experiment_state-*")]:
        path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    set_times(experiment, LONG_AGO)
    assert ask("ls", experiment) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("last_break", ["\r", ""])
@pytest.mark.parametrize("limits", [ALL_LARGE, ALL_SMALL])
def test_results_whose_lines_end_in_a_bare_cr(tmp_path, monkeypatch, encoding, last_break, limits):
    monkeypatch.setattr(storage_for("."), "chunk_bytes", 2000)
    experiment = copy_of("asha_function", tmp_path)
    before = [run_with(limits, command, experiment, "--json").stdout for command in ("ls", "checkpoints")]
    for path in experiment.glob("*/result.json"):
        path.write_bytes(("\r".join(path.read_text().splitlines()) + last_break).encode(encoding))
    set_times(experiment, LONG_AGO)
    assert [
        run_with(limits, command, experiment, "--json").stdout for command in ("ls", "checkpoints")
    ] == before


@pytest.mark.parametrize(
    "text",
    [
        "My run\n\ntraining_iteration;score\n1;0,5\n;\n2;12,125\n",
        "training_iteration\tscore\r1\t0.5\r2\t12.125\r",
        'training_iteration,layers,score\n1,"64,64",1\n2,"64,64",12.125',
        'training_iteration,note,score\n1,"two\nlines",1\n2,x,12.125\n',
        "training_iteration,done,score\n1,False,1\nscore,training_iteration,done\n12.125,2,False\n",
        "training_iteration,done,score\n2,False,12.125\n0.5,3,False\n",
    ],
)
def test_csv_as_spreadsheets_and_restarts_leave_it(tmp_path, text):
    (tmp_path / "progress.csv").write_bytes(text.encode())
    (trial,) = ask("ls", tmp_path)["trials"]
    assert (trial["iteration"], trial["value"]) == (2, 12.125)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("{oops\n", "not valid JSON"),
        ("[1]\n", "not a JSON object"),
        ('{"a":' * 100 + "1" + "}" * 100 + "\n", "more than 64 levels"),
        ('{"a":' * 100_000 + "\n", "nested too deeply"),
        ('{"a": 1' + "0" * 400 + "}\n", "too large"),
        ('{"a": "LONG"}\n', "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_line_is_named_and_the_rest_shows(tmp_path, damage, cause):
    damage = damage.replace("LONG", "x" * LINE_LIMIT) if "LONG" in damage else damage
    (tmp_path / "result.json").write_text(lines([row(1, score=1)]) + damage + lines([row(2, score=2)]))
    listed = ask("ls", tmp_path, "--scope", "avg")
    assert listed["trials"][0]["value"] == 1.5
    assert "Line 2" in listed["warnings"][0]
    assert cause in listed["warnings"][0]


def test_an_old_file_that_ends_mid_line_says_so(tmp_path):
    (tmp_path / "result.json").write_text(lines([row(1, score=1), row(2, score=2)])[:-5])
    set_times(tmp_path, LONG_AGO)
    listed = ask("ls", tmp_path)
    assert listed["trials"][0]["value"] == 1
    assert "cut short" in listed["warnings"][0]


@pytest.mark.parametrize("share", [0, 0.3, 0.999])
def test_a_cut_state_is_named_and_the_rows_still_show(tmp_path, share):
    experiment = copy_of("pbt", tmp_path)
    (state,) = experiment.glob("experiment_state-*")
    os.truncate(state, int(state.stat().st_size * share))
    set_times(experiment, LONG_AGO)
    assert values(experiment) == values(real("pbt"))
    assert state.name in ask("ls", experiment)["warnings"][0]


@pytest.mark.parametrize(("good", "bad"), [('"{\\"trial_id\\": \\"b', '"?'), ("PAUSED", 'PA\\"USED')])
def test_a_damaged_entry_in_the_state_is_never_passed_over_in_silence(tmp_path, good, bad):
    state = write_state(tmp_path, {"a": "TERMINATED", "b": "PAUSED"})
    state.write_text(state.read_text().replace(good, bad))
    listed = ask("ls", tmp_path)
    assert listed["trials"][0]["status"] == "TERMINATED"
    assert "damaged" in listed["warnings"][0]


def test_text_in_a_column_of_numbers_is_named(tmp_path):
    (tmp_path / "progress.csv").write_text("Training Iteration,score\n1,\uff11\uff0e5\n2,#VALUE!\n", "utf-8")
    listed = ask("ls", tmp_path)
    assert (listed["trials"][0]["iteration"], listed["trials"][0]["value"]) == (2, 1.5)
    assert "Line 3 has `#VALUE!` under score" in listed["warnings"][0]
