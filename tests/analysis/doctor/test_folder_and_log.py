"""An experiment's folder, opened together with its console log."""

import json

from tests.console.logs import write_old
from tests.support import LONG_AGO, ask, run, set_times, write_state, write_trial


def test_a_trial_whose_name_lacks_its_id_is_reported_and_counted_once(tmp_path):
    experiment, error = tmp_path / "exp", "ValueError: no such layer\n"
    names = {"ab12c_00000": "small", "ab12c_00001": "large"}
    for trial_id in names:
        write_trial(experiment, trial_id, [1])
    (experiment / "ab12c_00000" / "error.txt").write_text(error)
    path = write_state(experiment, {"ab12c_00000": "ERROR", "ab12c_00001": "TERMINATED"})
    state = json.loads(path.read_text())
    for saved, name in zip(state["trial_data"], names.values(), strict=True):
        saved[0] = json.dumps(json.loads(saved[0]) | {"custom_trial_name": name})
    path.write_text(json.dumps(state))
    set_times(experiment, LONG_AGO)
    rule = "+------------+------------+-------+\n"
    table = "| Trial name | status     | loc   |\n|------------+------------+-------|\n"
    table += "| small      | ERROR      |       |\n| large      | TERMINATED |       |\n"
    failure = "2026-01-01 10:00:00,000\tERROR tune_controller.py:1 -- Trial task failed for trial small\n"
    write_old(tmp_path / "job.out", f"{failure}{error}== Status ==\n{rule}{table}{rule}")
    paths = experiment, tmp_path / "job.out"
    assert {trial["id"] for trial in ask("ls", paths[1])["trials"]} == {"small", "large"}
    found = [one["trials"] for one in ask("doctor", *paths)["findings"] if one["code"] == "trial-error"]
    assert found == [["ab12c_00000"]]
    assert "1 error in 2 trials." in run("doctor", *paths).stdout
