import math
import random

import numpy as np
import pytest

from rltui.analysis.ranking.metric import named
from rltui.model.experiment import Experiment, Trial
from rltui.model.history import history_of
from rltui.model.row import Row
from rltui.views.chart import scale
from rltui.views.chart.backdrop import backdrop_of
from rltui.views.chart.curves import rungs_of, trial_curve
from rltui.views.chart.layout import draw
from rltui.views.chart.spec import BackdropRecipe, ChartSpec
from rltui.views.palette import DARK

EXPERIMENT = Experiment("e", "/e")
LOSS = named("loss")


def trial(name, losses, experiment=EXPERIMENT, **per_iteration):
    rows = [
        Row.of(
            {"training_iteration": at, "loss": loss, **{n: step * at for n, step in per_iteration.items()}}
        )
        for at, loss in enumerate(losses, 1)
    ]
    return Trial(name, experiment, history=history_of(rows))


def backdrop(trials, mode="min", smoothing=0.0, earlier=None):
    names = {one.experiment.path: one.experiment.name for one in trials}
    return backdrop_of(trials, BackdropRecipe(LOSS, "iteration", smoothing, mode), names, earlier)


def lines(spec, size=(60, 16)):
    return ["".join(segment.text for segment in line) for line in draw(spec, *size, DARK).lines]


def dots(spec):
    return [[one if "\u2800" < one <= "\u28ff" else " " for one in line] for line in lines(spec)[:-2]]


@pytest.mark.parametrize("seed", range(10))
def test_a_faint_curve_lies_where_the_bright_one_does(seed):
    rng = random.Random(seed)
    one = trial("a", [rng.uniform(1, 9) for _ in range(rng.randint(2, 20))])
    curve, log_y = trial_curve(one, LOSS, "iteration"), seed % 2 == 0
    faint, bright = ChartSpec(backdrop=backdrop([one]), log_y=log_y), ChartSpec((curve,), log_y=log_y)
    assert lines(faint, (60, 6)) == lines(bright, (60, 6))  # at this height neither has a legend


def test_the_scale_holds_still_while_the_cursor_moves():
    trials = [trial(str(at), [at + 1, at / 2, at / 3]) for at in range(6)]
    behind = backdrop(trials)
    drawn = [lines(ChartSpec((trial_curve(one, LOSS, "iteration"),), backdrop=behind)) for one in trials]
    assert len({tuple(line[:6] for line in chart[:-1]) for chart in drawn}) == 1
    assert len(behind.drawings) == 1


@pytest.mark.parametrize(("mode", "top", "off_scale"), [("min", 3, 1), (None, 3, 1), ("max", 1e9, 0)])
def test_a_diverged_trial_flattens_no_other_but_a_winner_always_fits(mode, top, off_scale):
    found = backdrop([trial("a", [3, 1]), trial("b", [2, 1]), trial("c", [3, 2]), trial("d", [3, 1e9])], mode)
    assert (found.y_range, found.off_scale) == ((1, top), off_scale)
    assert (
        "1 off the scale" in lines(ChartSpec((trial_curve(found.trials[0], LOSS),), backdrop=found))[-1]
    ) == bool(off_scale)


def test_separate_trials_and_gaps_are_not_joined():
    found = backdrop([trial("a", [1, 1, math.nan, math.nan, 1, 1]), trial("b", [9] * 6)])
    rows = [line for line in dots(ChartSpec(backdrop=found)) if set(line) != {" "}]
    assert len(rows) == 2
    assert "  " in "".join(rows[1]).strip()


def test_experiments_are_named_in_the_legend():
    other = Experiment("second", "/second")
    trials = [trial("a", [1, 2]), trial("b", [2, 3], other)]
    legend = lines(ChartSpec((trial_curve(trials[0], LOSS),), backdrop=backdrop(trials)), (90, 16))[-1]
    assert "⠒⠒⠒ e " in legend
    assert "⠒⠒⠒ second" in legend


def test_a_live_run_samples_only_the_trials_that_changed():
    still, growing = trial("a", range(2000)), trial("b", [1])
    before = backdrop([still, growing])
    after = backdrop([still, trial("b", [1, 2])], earlier=before)
    assert after.curves[still.history] is before.curves[still.history]
    assert np.array_equal(after.layers[0].points, backdrop(after.trials).layers[0].points, equal_nan=True)
    assert after.extent == (1, 2000)


@pytest.mark.parametrize("seed", range(30))
def test_any_values_draw_at_any_size(seed):
    rng = random.Random(seed)
    odd = [math.nan, math.inf, -math.inf, 0, -1e308, 1e308, 5e-324, 1, -1]
    trials = [trial(str(at), rng.choices(odd, k=rng.randint(0, 6))) for at in range(rng.randint(1, 6))]
    spec = ChartSpec(
        (trial_curve(trials[0], LOSS, "iteration"),),
        backdrop=backdrop(trials, rng.choice(["min", "max", None]), rng.choice([0, 0.6])),
        log_y=rng.random() < 0.5,
        x_range=rng.choice([None, (1.5, 2.5), (50, 60)]),
        cursor=rng.choice([None, 2]),
        rungs=(1, 3, 99),
        brief=rng.random() < 0.5,
    )
    for width, height in [(1, 1), (19, 4), (rng.randint(20, 90), rng.randint(5, 30))]:
        assert [len(line) for line in lines(spec, (width, height))] == [width] * height


def test_rungs_are_placed_on_the_axis_in_use():
    asha = Experiment("e", "/e", max_t=("epoch", 18), rungs=(18, 6, 2))
    short, whole = (trial(str(n), [1] * n, asha, epoch=2, time_total_s=pace) for n, pace in ((1, 5), (9, 1)))
    assert rungs_of(short, [short, whole], "iteration") == (3, 1)
    assert rungs_of(whole, [short, whole], "time") == (3, 1)
    assert rungs_of(short, [short, whole], "time") == (5,)  # it is slower, so the next rung is unknown
    assert rungs_of(trial("a", [1]), [], "iteration") == ()


def test_y_ticks_are_evenly_spaced():
    rng = random.Random(0)
    for _ in range(2000):
        low, rows = rng.uniform(-2, 2), rng.randint(3, 30)
        found, ticks = scale.vertical(low, low + rng.uniform(0.01, 3), rows, False)
        gaps = np.diff([round(found.share(value) * (rows - 1)) for value, _ in ticks])
        assert gaps.min() >= 1
        assert gaps.min() > 1 or gaps.max() == 1, ticks


def test_without_colour_each_experiment_has_its_own_dashes():
    trials = [trial("a", [1, 1]), trial("b", [2, 2], Experiment("second", "/second"))]
    chart = draw(ChartSpec(backdrop=backdrop(trials)), 60, 16, DARK._replace(colourless=True))
    top, *_, legend = ("".join(part.text for part in line) for line in chart.lines)
    assert "⠒ ⠒ second" in legend
    assert top[-20:].count(" ") >= 9
