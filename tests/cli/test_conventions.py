"""Exit codes, streams, exports, and input that is odd or unreadable."""

import csv
import errno
import io
import json
import os
import subprocess
import sys

import pytest

from tests.support import ask, real, refusal, rltui, row, run, write_rows, write_state, write_trial

READERS = ["ls", "best", "checkpoints", "show"]
ODD = "=cmd|[bold red]x[/] \x1b[2J\x1b]0;t\x07 :smile:"


def test_best_prints_only_an_absolute_path(experiment):
    done = rltui("best", "exp", cwd=experiment.parent)
    assert (done.returncode, done.stdout) == (0, f"{experiment}/a/checkpoint_000001\n")
    assert "trial a, iteration 2, score 9 (max); 5 of 5 checkpoints scored" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize("command", READERS)
def test_warnings_go_into_the_json_and_to_stderr(experiment, command):
    with (experiment / "a" / "result.json").open("a") as file:
        file.write("{oops}\n")
    done = run(command, experiment, "--json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert warning in done.stderr
    assert "oops" not in run(command, experiment).stdout


@pytest.mark.parametrize("command", READERS)
def test_what_is_no_experiment_exits_2_with_a_next_step(experiment, command):
    assert "does not exist" in refusal(2, command, f"{experiment}x")
    (empty := experiment.parent / "empty").mkdir()
    assert "rltui demo" in refusal(2, command, empty)
    assert "--nonsense" in refusal(2, command, experiment, "--nonsense")
    assert "staging" in refusal(2, command, experiment, "--staging", empty / "x")


def test_tail_refuses_a_missing_staging_folder(experiment):
    assert "staging" in refusal(2, "tail", experiment, "--staging", experiment / "x")


def test_ls_keeps_the_ranking_across_spellings_of_one_env(tmp_path):
    envs = {"first": "corridor", "second": "<class 'envs.Corridor'>", "other": "Pong-v5", "third": "corridor"}
    for place, (name, env) in enumerate(envs.items()):
        write_trial(tmp_path, name, [-place], config={"env": env})
    printed = run("ls", tmp_path, "-m", "score", "--mode", "max").stdout
    assert sorted(envs, key=printed.index) == ["first", "second", "third", "other"]


@pytest.mark.parametrize("command", ["ls", "checkpoints"])
def test_parameters_that_end_alike_are_told_apart(tmp_path, command):
    for name, lr in (("a", 0.1), ("b", 0.2)):
        write_trial(tmp_path, name, [1], config={"actor": {"lr": lr}, "critic": {"lr": lr / 2}})
    printed = run(command, tmp_path, "-m", "score", "--mode", "max").stdout
    assert {"actor/lr", "critic/lr"} <= set(printed.split())


def test_added_columns_that_end_alike_are_told_apart(tmp_path):
    names = ["learners/pursuer/policy_loss", "learners/evader/policy_loss", "learners/evader/mean_entropy"]
    write_rows(tmp_path / "a", [row(1, "a", **dict.fromkeys(names, 1))])
    printed = run("ls", tmp_path, "--columns", ",".join(names)).stdout
    assert printed.splitlines()[0].split() == ["trial", *names[:2], "mean_entropy"]


def test_without_a_terminal_the_tui_prints_ls(experiment):
    assert rltui(experiment).stdout == run("ls", experiment).stdout != ""


def test_a_misspelt_command_gets_the_right_one():
    assert "rltui checkpoints" in refusal(2, "chekpoints")


def test_tables_show_four_significant_digits(experiment):
    assert "0.0001235" in run("ls", experiment).stdout
    assert "0.0001235" in run("checkpoints", experiment).stdout


def test_columns_limit_and_csv(experiment):
    printed = run("ls", experiment, "--csv", "--limit", 1, "--columns", "lr,max(score, 5)").stdout
    assert list(csv.reader(io.StringIO(printed)))[1:] == [["a", "0.1", "5.0"]]


def test_beyond_spares_the_best_and_the_latest_and_deletes_nothing(experiment):
    paths = run("checkpoints", experiment, "--beyond", 1).stdout.splitlines()
    assert paths == [f"{experiment}/a/checkpoint_000000", f"{experiment}/a/checkpoint_000002"]
    assert all(map(os.path.isdir, paths))


def test_show_config(experiment):
    assert json.loads(run("show", experiment, "--trial", "b", "--config").stdout) == {"lr": 0.2}


def test_link_and_copy(experiment, tmp_path):
    link, copy = tmp_path / "link", tmp_path / "copy"
    assert run("best", experiment, "--link", link, "--copy", copy).returncode == 0
    assert (link / "state.json").read_text() == (copy / "state.json").read_text() == "9"


def test_strict_exports_nothing_on_a_warning(experiment, tmp_path):
    write_trial(experiment, "c", [50], saved=False)
    assert "--strict" in refusal(1, "best", experiment, "--strict", "--link", tmp_path / "link")
    assert not (tmp_path / "link").is_symlink()


def test_export_writes_every_row(experiment, tmp_path):
    assert run("export", experiment, "-o", tmp_path / "rows.csv").stdout == ""
    rows = csv.DictReader(io.StringIO((tmp_path / "rows.csv").read_text()))
    assert [float(one["score"]) for one in rows] == [3, 9, 1, 2, 0.000123456]
    assert ".parquet" in refusal(2, "export", experiment, "-o", tmp_path / "rows.xls")


def test_export_spares_the_files_of_a_trial_that_was_not_chosen(experiment):
    (progress := experiment / "b/progress.csv").write_text("score\n1\n")
    done = rltui("export", experiment, "--trial", "a", "-o", progress)
    assert (done.returncode, progress.read_text()) == (2, "score\n1\n")
    assert "never changes" in done.stderr


@pytest.mark.parametrize("words", [["export", "-o"], ["best", "--link"], ["best", "--copy"]])
def test_nothing_is_exported_into_a_checkpoint(experiment, words):
    checkpoint = experiment / "b/checkpoint_000000"
    assert "within the checkpoint" in refusal(2, words[0], experiment, words[1], checkpoint / "new.csv")
    assert os.listdir(checkpoint) == ["state.json"]
    assert run(words[0], experiment, words[1], experiment / "new.csv").returncode == 0


def test_a_small_memory_size_needs_a_unit(experiment):
    for size in ("64", "0.5e2", "64000"):
        assert f"{size}GiB" in refusal(2, "memory", experiment, "--memory", size)
    for size, expected in {"68719476736": 2**36, "64e9": 64e9, "64G": 64e9, "64B": 64}.items():
        assert ask("memory", experiment, "--memory", size)["available_bytes"] == expected
    assert run("memory", experiment, "--observation-bytes", 64).returncode == 0


@pytest.mark.parametrize(
    "words", [["ls"], ["ls", "--csv"], ["ls", "--markdown"], ["checkpoints"], ["show"], ["show", "--all"]]
)
def test_odd_names_stay_text(tmp_path, words):
    for name in "ab":
        result = row(
            1, ODD + name, score=1, checkpoint_dir_name="checkpoint_000000", config={ODD: ODD + name}
        )
        trial = write_rows(tmp_path / f"\x1b[2J{name}", [{**result, ODD: 2}], [0])
        (trial / "error.txt").write_text(f"ValueError: {ODD}")
    done = run(*words, tmp_path)
    assert done.returncode == 0
    assert "bold red" in done.stdout
    assert not {"\x1b", "\x07", "😄"} & set(done.stdout + done.stderr)
    if "--csv" in words:
        assert not any(
            cell.startswith("=") for cells in csv.reader(io.StringIO(done.stdout)) for cell in cells
        )
    assert ask("ls", tmp_path)["trials"][0]["params"] == {ODD: ODD + "a"}


def test_links_that_loop_end(experiment):
    write_state(experiment, {"a": "TERMINATED", "b": "TERMINATED"})
    for link, target in {"up": "..", "here": ".", "self": "self", "a/checkpoint_000000/up": "."}.items():
        (experiment / link).symlink_to(target)
    for path in (experiment, experiment.parent):
        assert len(ask("checkpoints", path)["checkpoints"]) == 5


def test_a_folder_past_the_depth_limit_is_named_and_the_rest_shows(experiment):
    write_trial(experiment.joinpath(*"d" * 40), "deep", [99])
    listed = ask("ls", experiment)
    assert len(listed["trials"]) == 2
    assert "32 folders deep" in listed["warnings"][0]


@pytest.mark.parametrize("name", ["b/result.json", "b", "experiment_state-2023-11-14_22-13-20.json"])
def test_what_cannot_be_read_is_named_and_the_rest_shows(experiment, monkeypatch, name):
    # Permissions do not bind root, who runs the tests in containers.
    def refusing(function):
        def call(path, *arguments, **options):
            if str(path) == str(experiment / name):
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(path, *arguments, **options)

        return call

    write_state(experiment, {"a": "TERMINATED", "b": "TERMINATED"})
    monkeypatch.setattr(os, "open", refusing(os.open))
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    best = ask("best", experiment)
    assert best["value"] == 9
    assert f"{experiment / name}: Permission denied" in best["warnings"][0]


def test_a_named_pipe_in_place_of_a_file_does_not_hang(experiment):
    (experiment / "b" / "result.json").unlink()
    os.mkfifo(experiment / "b" / "result.json")
    assert ask("best", experiment)["value"] == 9


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("sys.argv = ['rltui', 'best', path]; assert _run() == 0", "ray torch textual numpy pandas rich"),
        ("sys.argv = ['rltui', 'ls', path]; assert _run() == 0", "ray torch textual pandas"),
        ("import rltui; e = rltui.load(path); e.history(); e.best_checkpoint()", "ray torch textual"),
    ],
)
@pytest.mark.slow
def test_reading_imports_nothing_heavy(code, unwanted):
    script = f"import sys; from rltui.cli.main import _run; path = sys.argv[1]; {code}; print(*sys.modules)"
    words = [sys.executable, "-c", script, str(real("ppo_cartpole"))]
    loaded = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split()
    assert "rltui.query.reader" in loaded
    assert not set(unwanted.split()) & set(loaded)


def test_a_filter_takes_the_tables_headings(tmp_path):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    write_trial(tmp_path, "brief", [3, 4])
    for where in ("best > 5", "ckpts > 2"):
        assert [trial["id"] for trial in ask("ls", tmp_path, "--where", where)["trials"]] == ["peaked"]


def test_the_doctor_asks_for_the_log_of_a_script_that_failed_before_its_first_trial(tmp_path):
    write_state(tmp_path, {})
    assert "only the script's output says why" in run("doctor", tmp_path).stderr
