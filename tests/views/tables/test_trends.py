import math

import pytest

from rltui.analysis.ranking.metric import named
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.glyphs import sparkline
from rltui.views.tables.trends import trend_scale
from tests.support import write_trial

RISING = [at / 7 for at in range(8)]


@pytest.fixture
def drawn(tmp_path):
    def draw(mode, *curves):
        for at, curve in enumerate(curves):
            write_trial(tmp_path, f"t{at}", curve, saved=False)
        trials = sorted(Reader(Question((str(tmp_path),))).trials(Detail.HISTORY), key=lambda t: t.id)
        scale = trend_scale(trials, (), named("score"), mode)
        return scale and [scale.draw(trial, 8) for trial in trials]

    return draw


def test_a_hopeless_trial_is_low_and_a_stopped_one_is_short(drawn):
    assert drawn("max", RISING, [0, 0.01] * 4, RISING[:2]) == ["▁▂▂▃▄▅▅▆", "▁" * 8, "▁▂"]


def test_one_trial_that_diverged_does_not_flatten_the_others(drawn):
    falling = RISING[::-1]
    assert drawn("min", falling, [1e9] * 7 + [math.nan]) == ["▆▅▅▄▃▂▂▁", "▆▆▆▆▆▆▆·"]


def test_a_huge_first_loss_does_not_flatten_the_rest(drawn):
    assert len(set(drawn("min", [1e6, *RISING[:0:-1]])[0])) == 6


def test_trials_that_report_once_have_no_trend(drawn):
    assert drawn("max", [1], [2]) is None


def test_rounding_noise_is_flat():
    assert len(set(sparkline([0.003, 0.003000000026077032] * 4, 8))) == 1
    assert len(set(sparkline([0.003] * 20, 8))) == 1
    assert sparkline([1e-9, 2e-9], 8) == "▁▇"
