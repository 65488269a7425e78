"""A filter must be a condition."""

import pytest

from tests.support import ask, real, refusal, write_trial


@pytest.fixture
def sweep(tmp_path):
    write_trial(tmp_path, "a", [1], config={"lr": 0.01, "seed": 1, "gae": True, "net": [64, 64]})
    write_trial(tmp_path, "b", [2], config={"lr": 0.1, "seed": 2, "gae": False, "net": [8]}, saved=False)
    return tmp_path


@pytest.mark.parametrize(
    ("where", "advice"),
    [
        ("lr < 0.05, seed == 1", "Join conditions with `and`"),
        ("[lr < 0.05]", "Join conditions with `and`"),
        ("lr < 0.05 & seed == 1", "Join conditions with `and`"),
        ("steps > 1,000,000", "without commas"),
        ("steps > 1,050,000", "without commas"),
        ("lr < 0,5", "without commas"),
        ('"lr < 0.05"', "Leave out the quotes around it: lr < 0.05"),
        ("seed == 1 or 2", "seed in (1, 2)"),
        ('status == "ERROR" or "RUNNING"', "seed in (1, 2)"),
        ("seed in 1,2", "in brackets"),
        ("lr", "as in lr == 0.01"),
        ("gae and not lr", "as in lr == 0.01"),
        ("lr - 0.05", "Compare a name with a value"),
        ("0.05", "Compare a name with a value"),
    ],
)
@pytest.mark.parametrize("command", ["ls", "best"])
def test_what_would_match_every_trial_is_refused_with_how_to_write_it(sweep, command, where, advice):
    assert advice in refusal(2, command, sweep, "--where", where)


@pytest.mark.parametrize(
    "where",
    ["lr < 0.05 and seed == 1", "seed in (1,3)", "net == [64,64]", "gae", "checkpoints", "gae and not error"],
)
def test_a_condition_selects_its_trials(sweep, where):
    assert [trial["id"] for trial in ask("ls", sweep, "--where", where)["trials"]] == ["a"]


def test_a_status_can_be_written_as_the_table_shows_it():
    done = ask("ls", real("ppo_cartpole"), "--where", 'status == "done"')["trials"]
    assert done
    assert done == ask("ls", real("ppo_cartpole"), "--where", 'status == "TERMINATED"')["trials"]


def test_tail_refuses_a_filter_that_is_no_condition(sweep):
    assert "not a condition" in refusal(2, "tail", sweep, "--where", "lr")
