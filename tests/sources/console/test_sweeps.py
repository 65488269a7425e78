"""Logs with several sweeps, or with trials that share a name.

`shared-names.log` is real output of Ray 2.61. One script runs the same sweep three times: with the default
output, and with the older output at verbosity 2 and 3. It resumes the first two. Three of its six trials run
at once, each is named after its `lr`, and the one with `lr=0.1` and `seed=1` fails.
"""

import random

import pytest

from rltui.model import Status
from rltui.sources.base import Options
from rltui.sources.console.source import ConsoleSource
from tests.console.logs import essence, read, text_of, write_old
from tests.support import ask

SHARED = text_of("sweeps/shared-names")


def table(header, *rows):
    rule = "+" + "+".join("-" * 22 for _ in header) + "+\n"
    lines = ["|" + "|".join(f" {cell:<21}" for cell in map(str, row)) + "|\n" for row in (header, *rows)]
    return rule + lines[0] + rule + "".join(lines[1:]) + rule


def status(folder, *rows, best=""):
    header = ("Trial name", "status", "lr", "iter", "score")
    return f"== Status ==\nUsing FIFO scheduling algorithm.\n{best}Result logdir: {folder}\n" + table(
        header, *rows
    )


@pytest.mark.parametrize("sweep", ["boxes", "legacy2", "legacy3"])
def test_trials_that_share_a_name(tmp_path, sweep):
    snapshot = read(tmp_path, SHARED)
    trials = [trial for trial in snapshot.trials if trial.experiment.name == f"job.out#{sweep}"]
    assert len({trial.id for trial in trials}) == len(trials) == 6
    for trial in trials:
        lr, seed = trial.params["lr"], trial.params["seed"]
        assert trial.name == f"lr{lr}"
        if (lr, seed) == (0.1, 1):
            assert trial.status is Status.ERROR
            assert "ValueError: bad batch" in trial.error
        else:
            assert (trial.status, trial.error) == (Status.TERMINATED, None)
            assert trial.latest("loss") == pytest.approx(lr + seed / 10 + 1 / 3, rel=1e-5)
    assert not snapshot.problems


def test_a_resumed_sweep_stays_one_experiment(tmp_path):
    experiments = read(tmp_path, SHARED).experiments
    assert [one.name for one in experiments] == ["job.out#boxes", "job.out#legacy2", "job.out#legacy3"]
    assert "Open /home/user/results/boxes for" in experiments[0].notes[0]
    assert {(one.metric, one.mode) for one in experiments} == {("loss", "min")}


def test_following_several_sweeps_gives_the_same(tmp_path):
    whole, content = essence(read(tmp_path, SHARED)), SHARED.encode()
    path = tmp_path / "growing.out"
    source = ConsoleSource(str(path), Options(follow=True))
    for end in [*sorted(random.Random(0).sample(range(len(content)), 40)), len(content)]:
        write_old(path, content[:end])
        source.refresh()
    assert essence(source.snapshot()) == whole


def test_results_that_no_table_gives_to_a_trial_are_reported(tmp_path):
    running = status("/r/a", ("net", "RUNNING", 0.1, "", ""), ("net", "RUNNING", 0.2, "", ""))
    snapshot = read(tmp_path, running + "Result for net:\n  score: 9\n  training_iteration: 1\n\n")
    assert [len(trial.history) for trial in snapshot.trials] == [0, 0]
    assert "Several trials are called net" in snapshot.problems[0].cause


def test_a_table_gives_a_held_result_to_its_trial(tmp_path):
    running = status("/r/a", ("net", "RUNNING", 0.1, "", ""), ("net", "RUNNING", 0.2, "", ""))
    result = "Result for net:\n  score: 9\n  extra: 5\n  training_iteration: 1\n\n"
    later = status("/r/a", ("net", "RUNNING", 0.2, 1, 9), ("net", "RUNNING", 0.1, 1, 3))
    snapshot = read(tmp_path, running + result + later)
    assert {trial.params["lr"]: trial.latest("extra") for trial in snapshot.trials} == {0.1: None, 0.2: 5}
    assert not snapshot.problems


def test_a_changed_parameter_does_not_split_a_trial_with_a_name_of_its_own(tmp_path):
    text = status("/r/a", ("net", "RUNNING", 0.1, 1, 3)) + status("/r/a", ("net", "RUNNING", 0.2, 2, 4))
    assert [len(trial.history) for trial in read(tmp_path, text).trials] == [2]


def test_sweeps_whose_tables_alternate(tmp_path):
    text = "".join(
        status(f"/r/{name}", (f"f_{name * 5}_00000", "RUNNING", 0.1, at, at))
        for at in (1, 2)
        for name in "ab"
    )
    trials = read(tmp_path, text).trials
    assert [(t.experiment.name, len(t.history)) for t in trials] == [("job.out#a", 2), ("job.out#b", 2)]


def test_sweeps_that_use_one_folder_are_numbered(tmp_path):
    text = "".join(status("/r/a", (f"f_{name * 5}_00000", "TERMINATED", 0.1, 1, 1)) for name in "ab")
    assert [one.name for one in read(tmp_path, text).experiments] == ["job.out#1", "job.out#2"]


def test_each_sweep_gets_its_own_errors_from_stderr(tmp_path):
    failure = (
        "2026-01-01 10:00:00,000\tERROR x.py:1 -- Trial task failed for trial f_{0}_00000\nKeyError: {0}\n"
    )
    out = "".join(status(f"/r/{name}", (f"f_{name * 5}_00000", "ERROR", 0.1, 1, 1)) for name in "ab")
    write_old(tmp_path / "job.out", out)
    write_old(tmp_path / "job.err", failure.format("aaaaa") + failure.format("bbbbb"))
    errors = {trial["id"]: trial["error"] for trial in ask("ls", tmp_path / "job.out")["trials"]}
    assert errors == {"aaaaa_00000": "KeyError: aaaaa", "bbbbb_00000": "KeyError: bbbbb"}


BEST = (
    "Current best trial: aaaaa_00001 with score=4.0000001 and parameters={'lr': 0.123456789, 'eps': 1e-08}\n"
)


@pytest.mark.parametrize("names", [("f_aaaaa_00000", "f_aaaaa_00001"), ("one", "two"), ("net", "net")])
def test_the_best_trials_config_above_the_only_table(tmp_path, names):
    rows = (names[0], "TERMINATED", 0.5, 1, 3), (names[1], "TERMINATED", 0.123457, 1, 4)
    other, best = read(tmp_path, status("/r/a", *rows, best=BEST)).trials
    assert (best.config, best.latest("score")) == ({"lr": 0.123456789, "eps": 1e-8}, 4.0000001)
    assert other.config == {"lr": 0.5}


@pytest.mark.parametrize("words", ["Best config:", "Best trial config:", "Best hyperparameters found were: "])
def test_the_config_that_the_script_prints(tmp_path, words):
    rows = ("f_aaaaa_00000", "TERMINATED", 0.5, 1, 3), ("f_aaaaa_00001", "TERMINATED", 0.123457, 1, 4)
    text = status("/r/a", *rows) + words + " {'lr': 0.123456789, 'eps': 1e-08}\n"
    assert [t.config for t in read(tmp_path, text).trials] == [{"lr": 0.5}, {"lr": 0.123456789, "eps": 1e-8}]


def test_a_log_that_names_only_its_best_trial(tmp_path):
    snapshot = read(tmp_path, f"== Status ==\n{BEST}Result logdir: /r/a\n")
    assert [(t.id, t.latest("score"), t.config["eps"]) for t in snapshot.trials] == [
        ("aaaaa_00001", 4.0000001, 1e-8)
    ]
    assert "only the best one" in snapshot.experiments[0].notes[1]


def test_dots_in_place_of_rows(tmp_path):
    text = status("/r/a", *((f"f_aaaaa_0000{at}", "TERMINATED", 0.5, 1, at) for at in (0, 9)))
    snapshot = read(tmp_path, text.replace("| f_aaaaa_00009", "...\n| f_aaaaa_00009"))
    assert (len(snapshot.trials), snapshot.problems) == (2, ())


def test_a_folder_that_a_trial_prints_starts_no_sweep(tmp_path):
    sweep = status("/r/a", ("f_aaaaa_00000", "RUNNING", 0.1, 1, 1))
    text = sweep + "(f pid=1) View detailed results here: /r/inner\n" + sweep
    assert [one.name for one in read(tmp_path, text).experiments] == ["job.out"]
