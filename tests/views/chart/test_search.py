import math
import random

import pytest

from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.objectives import pareto_front
from rltui.analysis.ranking.rank import Ranking, rank_trials
from rltui.model import Experiment, Row, Snapshot, Trial
from rltui.model.history import history_of
from rltui.views.chart.layout import draw
from rltui.views.chart.search import best_so_far, finishes, tradeoff
from rltui.views.palette import DARK
from tests.analysis.compare.sweeps import HIGHEST, LOWEST, trial

DAY = 86_400


def timed(name, results, started=DAY, **extra):
    """A trial with a score at each of these seconds after its experiment's start."""
    rows = [
        Row.of({"training_iteration": at, "timestamp": started + seconds, "score": score, **extra})
        for at, (seconds, score) in enumerate(results.items(), 1)
    ]
    return Trial(name, Experiment("exp", f"/{started}", started=started), history=history_of(rows))


def curves(trials, ranking, selected=None):
    spec = best_so_far(rank_trials(trials, ranking), ranking, selected)
    return {curve.label: list(zip(curve.x, curve.y, strict=True)) for curve in spec.curves}


def test_the_line_steps_up_at_each_new_best():
    trials = [timed("a", {10: 1}), timed("b", {20: 3}), timed("c", {30: 2})]
    assert curves(trials, HIGHEST, trials[2]) == {
        "selected": [(30, 2)],
        "trial": [(10, 1), (20, 3), (30, 2)],
        "best 3": [(10, 1), (20, 1), (20, 3), (30, 3)],
    }


def test_a_peak_is_placed_when_it_was_reached():
    peaked = [timed("a", {10: 1, 20: 9, 30: 2})]
    assert curves(peaked, Ranking(named("score"), "max", "all"))["trial"] == [(20, 9)]


def test_each_experiment_counts_from_its_own_start():
    trials = [timed("a", {10: 1}), timed("b", {20: 2}, started=9 * DAY)]
    points = [point for name, own in curves(trials, HIGHEST).items() if "best" not in name for point in own]
    assert sorted(points) == [(10, 1), (20, 2)]


def test_a_diverged_trial_does_not_flatten_the_others():
    scores = [0.5, 1e9, 0.4, math.nan, 0.3, 0.45]
    found = curves([timed(str(at), {at: score}) for at, score in enumerate(scores)], LOWEST)
    assert [y for _, y in found["trial"]] == [0.5, 0.4, 0.3, 0.45]
    assert 0.5 < found["off the scale"][0][1] < 0.6


def test_without_times_the_trials_are_counted():
    ranked = rank_trials([trial("a", {}, [1]), trial("b", {}, [2])], HIGHEST)
    assert best_so_far(ranked, HIGHEST).x_label == "trials"
    assert [finish.is_record for finish in finishes(tuple(ranked), HIGHEST)] == [True, True]


@pytest.mark.parametrize("seed", range(30))
def test_the_front_is_the_tables_and_any_values_can_be_drawn(seed):
    rng = random.Random(seed)
    pool = [0, 1, 2, 3, -4, 1e300, -1e300, math.nan, math.inf]
    points = [(rng.choice(pool), rng.choice(pool)) for _ in range(rng.randrange(12))]
    trials = [timed(str(at), {at: score}, cost=cost) for at, (cost, score) in enumerate(points)]
    spec = tradeoff(trials, named("cost"), named("score"), ("min", "max"))
    drawn = {p for c in spec.curves if c.label == "Pareto front" for p in zip(c.x, c.y, strict=True)}
    finite = {point for point in points if all(map(math.isfinite, point))}
    assert drawn == {p for p in finite if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in finite)}
    search = Experiment("exp", "/exp", objectives=(("cost", "min"), ("score", "max")))
    front = pareto_front(Snapshot((search,), tuple(trials)))
    assert drawn == {point for point, one in zip(points, trials, strict=True) if front[one.key]}
    for chart in (spec, best_so_far(rank_trials(trials, LOWEST), LOWEST, next(iter(trials), None))):
        assert len(draw(chart, 40, 10, DARK).lines) == 10
