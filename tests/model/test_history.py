import math
import random

import pytest

from rltui.model.experiment import Experiment, Trial
from rltui.model.history import HistoryBuilder, history_of
from rltui.model.row import Row
from rltui.query.answers import last_values


def random_results(seed):
    """Return results whose keys come and go, and whose iteration sometimes goes back."""
    numbers, iteration, results = random.Random(seed), 0, []
    for at in range(60):
        iteration = numbers.randint(1, iteration) if iteration and numbers.random() < 0.1 else iteration + 1
        names = [f"new_{at}", *numbers.sample("abcde", numbers.randint(0, 3))]
        results.append({"training_iteration": iteration, **{name: numbers.random() for name in names}})
    return results


def positions_on_curve(results):
    iterations = [result["training_iteration"] for result in results]
    return [at for at, own in enumerate(iterations) if all(later > own for later in iterations[at + 1 :])]


@pytest.mark.parametrize("seed", range(10))
def test_lookups_equal_a_scan_of_the_rows_even_after_later_appends(seed):
    results, builder, views = random_results(seed), HistoryBuilder(), []
    for result in results:
        builder.append(Row.of(result))
        views.append(builder.history())
    for history in views[::7]:
        seen = results[: len(history)]
        curve = positions_on_curve(seen)
        assert history.names == list(dict.fromkeys(name for result in seen for name in result))
        for name in {name for result in results for name in result}:
            assert history.has(name) == any(name in result for result in seen)
            expected = [(at, seen[at][name]) for at in curve if name in seen[at]]
            assert list(zip(*history.series(name), strict=True)) == expected
            column = [None if math.isnan(value) else value for value in history.column(name)]
            assert column == [result.get(name) for result in seen]


@pytest.mark.parametrize("seed", range(5))
def test_the_last_values_are_the_newest_on_the_curve(seed):
    results = random_results(seed)
    trial = Trial("a", Experiment("exp", "/exp"), history=history_of([Row.of(result) for result in results]))
    newest = {name: value for at in positions_on_curve(results) for name, value in results[at].items()}
    assert list(last_values(trial).items()) == sorted(newest.items())
