import pytest

from rltui.analysis.ranking.rank import Ranking
from rltui.model.experiment import Experiment, Trial
from rltui.model.history import history_of
from rltui.model.row import Row
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.glyphs import sparkline
from rltui.views.palette import DARK
from rltui.views.panels.trial import panel_lines, params_group
from tests.support import real, write_trial


def panel(name, trial=None, width=100):
    reader = Reader(Question((str(real(name)),), trial=trial))
    reader.read(Detail.ALL)
    return [line.plain for line in panel_lines(reader.ranked_trials()[0].trial, reader.ranking, DARK, width)]


@pytest.mark.parametrize(
    ("name", "trial", "expected"),
    [
        (
            "ppo_cartpole",
            None,
            [
                "return 282.2 ▲128",
                "eval   187.3",
                "episodes 4",
                "value 126.3",
                "entropy 0.5647",
                "sample 70%",
                "cpu 97%",
            ],
        ),
        ("multi_agent", None, ["p0     return 176", "p1     return 55.5"]),
        ("dqn_buffers", None, ["Q 0.01833", "of 50k"]),
        ("asha_function", None, ["accuracy   0.9855", "val/loss"]),
        ("custom_env", "00002", ["NameNotFound"]),
        ("unschedulable", None, ["64 CPUs, 1 GPU"]),
        ("ray-1.2/ppo-cartpole", None, ["return ", "loss   policy", "entropy", "sample "]),
        ("ray-2.37/ppo-cartpole", None, ["return 69.8", "loss   policy", "steps/s"]),
    ],
)
def test_a_result_fits_ten_lines(name, trial, expected):
    lines = panel(name, trial)
    assert len(lines) <= 10
    for words in expected:
        assert words in "\n".join(lines)


@pytest.mark.parametrize("width", [12, 30, 44])
def test_no_line_is_wider_than_the_room(width):
    assert max(map(len, panel("custom_env", "00002", width) + panel("multi_agent", None, width))) <= width


def test_each_gpu_shows():
    result = {"episode_reward_mean": 1, "perf/gpu_util_percent0": 1.0, "perf/gpu_util_percent1": 0.0}
    trial = Trial("a", Experiment("e", "/e"), history=history_of([Row.of(result)]))
    assert "gpu ▇▁  100% 0%" in panel_lines(trial, Ranking(None, None), DARK, 80)[-1].plain


def test_a_sparkline_marks_what_is_not_finite():
    assert sparkline([0, float("nan"), 1e308, -1e308], 8) == "▄·▇▁"
    assert sparkline([], 8) == ""


def test_parameters_that_end_alike_keep_their_whole_names(tmp_path):
    for name, lr in (("a", 0.1), ("b", 0.2)):
        write_trial(tmp_path, name, [1], config={"actor": {"lr": lr, "tau": lr}, "critic": {"lr": lr}})
    trial = Reader(Question((str(tmp_path),))).trials(Detail.ALL)[0]
    assert {readout.name for readout in params_group(trial).readouts} == {"actor/lr", "critic/lr", "tau"}
