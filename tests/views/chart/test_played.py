import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.analysis.ranking.metric import named
from rltui.query.best import stored_results_of
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.chart.layout import draw
from rltui.views.chart.played import played_curve
from rltui.views.chart.spec import ChartSpec, Curve
from rltui.views.palette import DARK
from tests.support import store_episodes, write_trial

TRAINING = Curve("a", [1, 2, 3], [100, 200, 300])
PLAYED = Curve("played", [1, 3], [1, 0], 1, scatter=True, joined=True, own_axis=True)


@pytest.mark.parametrize(("metric", "own_axis"), [("episode_reward_mean", False), ("loss", True)])
def test_it_has_a_point_for_each_played_checkpoint(tmp_path, metric, own_axis):
    folder = write_trial(tmp_path, "a", [1, 2, 3], metric=metric)
    [trial] = Reader(Question((str(tmp_path),))).trials(Detail.ALL)
    assert played_curve(trial, {}, (), named(metric), "iteration", 1) is None
    store_episodes(folder / "checkpoint_000002", [30, 50])
    store_episodes(folder / "checkpoint_000000", [10])
    curve = played_curve(trial, stored_results_of([trial]), (), named(metric), "iteration", 1)
    assert (curve.x, curve.y, curve.own_axis) == ((1, 3), (10, 40), own_axis)


@pytest.mark.parametrize("log_y", [False, True])
def test_other_units_get_an_axis_on_the_right(log_y):
    chart = draw(ChartSpec((TRAINING, PLAYED), log_y=log_y), 60, 14, DARK)
    lines = ["".join(segment.text for segment in line).split() for line in chart.lines]
    top, bottom = lines[0], lines[10]
    assert (float(top[-1]), bottom[0], float(bottom[-1])) == (1, "100", 0)
    assert ("●" in "".join(top), "●" in "".join(bottom)) == (True, True)
    assert "● played →" in " ".join(lines[-1])


@given(st.lists(st.floats(), min_size=2, max_size=2), st.integers(0, 50), st.integers(0, 16), st.booleans())
def test_any_values_fit_any_size(values, width, height, log_y):
    spec = ChartSpec((TRAINING, dataclasses.replace(PLAYED, y=values)), log_y=log_y, cursor=2.6)
    lines = draw(spec, width, height, DARK).lines
    assert [sum(segment.cell_length for segment in line) for line in lines] == [width] * height
