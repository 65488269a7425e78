from rltui.model.experiment import Exploit
from rltui.views.tables.configs import config_diff, schedule, schedule_charts
from tests.analysis.compare.sweeps import trial


def test_the_diff_shows_only_real_differences():
    first = {"same": 1, "fn": "<f at 0x1a>", "model": {"size": 8}, "lr": 0.100001, "note": "a\x1b[2J"}
    second = {"same": 1, "fn": "<f at 0x2b>", "model": {"size": 16}, "lr": 0.100002}
    trials = [
        trial(n, {"lr": config["lr"]}, [], config=config)
        for n, config in zip("ab", (first, second), strict=True)
    ]
    assert config_diff(trials) == (
        ["setting", "a", "b"],
        [["lr", "0.100001", "0.100002"], ["model/size", "8", "16"], ["note", "a\\x1b[2J", "–"]],
    )


def test_a_schedule_names_each_donor_and_draws_steps():
    subject = trial(
        "a",
        {"lr": 0.3},
        [0] * 4,
        configs=((0, {"lr": 0.1}), (2, {"lr": 0.2})),
        exploits=(Exploit(2, "b", {"lr": 0.2}), Exploit(4, "c", {"lr": 0.3})),
    )
    assert schedule(subject) == (
        ["from iteration", "copied from", "lr"],
        [["1", "", "0.1"], ["3", "b", "0.2"], ["5", "c", "0.3"]],
    )
    (steps,) = schedule_charts(subject)["lr"].curves
    assert list(zip(steps.x, steps.y, strict=True))[3:5] == [(3, 0.1), (3, 0.2)]


def test_an_unchanged_trial_has_no_schedule():
    subject = trial("a", {"lr": 0.3}, [0])
    assert (schedule(subject), schedule_charts(subject)) == (([], []), {})


def test_a_schedule_lists_all_that_its_charts_show():
    configs = ((0, {"lr": 0.1, "clip": 1, "same": 5}), (2, {"lr": 0.2, "clip": 2, "same": 5}))
    exploits = (Exploit(2, "b", {"lr": 0.2, "clip": 2}), Exploit(4, "c", {"lr": 0.3, "clip": 3}))
    subject = trial("a", {"lr": 0.2}, [0] * 4, configs=configs, exploits=exploits)
    header, rows = schedule(subject)
    assert header[2:] == list(schedule_charts(subject)) == ["lr", "clip"]
    assert rows == [["1", "", "0.1", "1"], ["3", "b", "0.2", "2"], ["5", "c", "0.3", "3"]]


def test_a_first_config_that_no_file_holds_is_not_made_up():
    exploits = (Exploit(4, "b", {"lr": 0.3}),)
    assert schedule(trial("a", {"lr": 0.3}, [], exploits=exploits))[1] == [["1", "", "–"], ["5", "b", "0.3"]]
    known = trial("a", {"lr": 0.3}, [], exploits=exploits, first_params={"lr": 0.1})
    assert schedule(known)[1][0] == ["1", "", "0.1"]
    assert schedule(trial("a", {"lr": 0.1}, [0], exploits=exploits))[1][0] == ["1", "", "0.1"]
