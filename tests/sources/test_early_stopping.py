import pytest

from rltui.model import Experiment, Row, Status, text
from rltui.sources.early_stopping import Ending, early_stops


def stopped(lengths, config=None, **facts):
    rows = (Row.of({"training_iteration": length, "done": 1}) for length in lengths)
    endings = [Ending(Status.TERMINATED, row, {}, config or {}) for row in rows]
    return [lengths[at] for at in early_stops(Experiment("exp", "/exp", **facts), endings)]


def test_without_a_known_scheduler_the_lengths_must_look_like_rungs():
    assert stopped([1, 1, 3, 9]) == [1, 1, 3]
    assert stopped([2, 4, 9]) == [2, 4]
    assert stopped([7, 19, 40]) == stopped([6, 6, 8, 40]) == []


def test_a_stopper_explains_short_trials():
    assert stopped([6, 6, 38, 40], has_stopper=True) == []


@pytest.mark.parametrize(("mode", "sign"), [("min", 1), ("max", -1)])
def test_beside_a_stopper_a_short_trial_that_leads_has_met_its_goal(mode, sign):
    ends = [(16, 0.36), (4, 0.35), (2, 1.0), (4, 0.5)]
    rows = (Row.of({"training_iteration": at, "done": 1, "loss": sign * loss}) for at, loss in ends)
    endings = [Ending(Status.TERMINATED, row, {}, {}) for row in rows]
    facts = {"scheduler": "AsyncHyperBandScheduler", "rungs": (2, 4, 8), "metric": "loss", "mode": mode}
    assert list(early_stops(Experiment("exp", "/exp", has_stopper=True, **facts), endings)) == [2, 3]
    assert list(early_stops(Experiment("exp", "/exp", **facts), endings)) == [1, 2, 3]


def test_a_trial_that_ran_the_epochs_of_its_config_was_not_stopped():
    assert stopped([1, 4, 16], {"train": {"max_epochs": 4}}, scheduler="AsyncHyperBandScheduler") == [1]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("<class 'torch.optim.adam.Adam'>", "Adam"),
        ("<function relu>", "relu"),
        ("<function main.<locals>.<lambda> 3fa1>", "lambda 3fa1"),
        ("<nets.Deep object 3fa1>", "Deep 3fa1"),
        ("<eos>", "<eos>"),
    ],
)
def test_a_class_or_function_shows_by_its_name(value, shown):
    assert text.setting(value) == shown
