"""Paths that lead to the same trials."""

from itertools import permutations

from tests.console.logs import write_old
from tests.support import ask, refusal, run, write_state, write_trial


def test_an_experiment_that_several_paths_lead_to_shows_once(tmp_path):
    write_trial(tmp_path / "root" / "exp", "a", [1, 2])
    (tmp_path / "root" / "latest").symlink_to("exp")
    paths = [tmp_path / "root", tmp_path / "root" / "exp", tmp_path / "root" / "latest"]
    for given in (*permutations(paths, 2), paths):
        assert [trial["id"] for trial in ask("ls", *given)["trials"]] == ["a"]
    (tmp_path / "root" / "empty").mkdir()
    assert "holds no experiment" in refusal(2, "ls", paths[0], tmp_path / "root" / "empty")


def test_the_doctor_reports_a_failure_once_from_a_folder_and_its_log(tmp_path):
    first, second, error = "ab12c_00000", "ab12c_00001", "ValueError: no such layer\n"
    for name in (first, second):
        write_trial(tmp_path / "exp", name, [1])
    (tmp_path / "exp" / first / "error.txt").write_text(error)
    write_state(tmp_path / "exp", {first: "ERROR", second: "TERMINATED"})
    failure = "2026-01-01 10:00:00,000\tERROR tune_controller.py:1 -- Trial task failed for trial f_{}\n"
    write_old(tmp_path / "job.out", failure.format(first) + error + failure.format(second) + "KeyError: 1\n")
    paths = tmp_path / "exp", tmp_path / "job.out"
    # Only the log shows the second trial's failure.
    found = [one["trials"] for one in ask("doctor", *paths)["findings"] if one["code"] == "trial-error"]
    assert sorted(found) == [[first], [second]]
    assert "2 errors in 2 trials." in run("doctor", *paths).stdout
