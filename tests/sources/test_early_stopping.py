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
