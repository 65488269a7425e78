import math

from rltui.analysis.ranking.metric import named
from rltui.model.experiment import Checkpoint, Experiment, Exploit, Trial
from rltui.model.history import history_of
from rltui.model.row import Row
from rltui.views.chart.curves import trial_curve
from rltui.views.chart.spec import Mark


def trial(rows, **fields):
    return Trial("a", Experiment("exp", "/exp"), history=history_of([Row.of(row) for row in rows]), **fields)


def curve_of(subject, name, *args, **options):
    return trial_curve(subject, named(name), *args, **options)


def run(iterations, **fields):
    rows = [
        {"training_iteration": i, "timesteps_total": 100 * i, "loss": at} for at, i in enumerate(iterations)
    ]
    return trial(rows, **fields)


def test_the_axis_falls_back_to_the_iteration_and_then_the_row():
    found = [
        curve_of(run([1, 2]), "loss", "env steps"),
        curve_of(run([5, 6]), "loss", "time"),
        curve_of(trial([{"loss": 1}, {"other": 1}, {"loss": 2}]), "loss", "time"),
    ]
    assert [(curve.x_label, list(curve.x)) for curve in found] == [
        ("env steps", [100, 200]),
        ("iteration", [5, 6]),
        ("result", [1, 3]),
    ]


def test_superseded_rows_go_and_the_restart_is_marked():
    curve = curve_of(run([1, 2, 3, 2, 3, 4]), "loss")
    assert list(curve.y) == [0, 3, 4, 5]
    assert curve.markers == ((200, Mark.RESTART),)


def test_checkpoints_are_marked_where_their_rows_are():
    saved = tuple(Checkpoint(f"/c{i}", i, "metadata") for i in (1, 3, None, 9))
    subject = run([1, 2, 3], checkpoints=saved)
    assert curve_of(subject, "loss", best="/c3").markers == ((100, Mark.CHECKPOINT), (300, Mark.BEST))
    assert curve_of(subject, "loss", best="/c3", checkpoints=False).markers == ((300, Mark.BEST),)


def test_an_exploit_is_not_called_a_restart():
    subject = run([1, 2, 3, 2, 3], configs=((0, {"lr": 1}), (3, {"lr": 2})), exploits=(Exploit(3, "b", {}),))
    assert curve_of(subject, "loss", "iteration").markers == ((2, Mark.EXPLOIT),)


def test_nan_between_evaluations_is_bridged_but_a_diverged_loss_is_not():
    values = [(1, 1), (math.nan, 2), (3, 3), (math.nan, math.nan), (5, math.nan)]
    subject = trial([{"checked": checked, "loss": loss} for checked, loss in values])
    assert list(curve_of(subject, "checked").x) == [1, 3, 5]
    assert len(curve_of(subject, "loss").x) == 5
