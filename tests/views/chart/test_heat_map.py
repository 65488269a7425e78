import random

import pytest

from rltui.views.chart.heat_map import heat_map, heat_map_rows, parameter_pairs
from rltui.views.palette import DARK
from rltui.views.panels.comparison import compare
from tests.analysis.compare.sweeps import HIGHEST, LOWEST, trial


def test_each_cell_has_its_value_and_the_best_has_a_star():
    trials = [trial(f"{a}{b}", {"a": a, "b": b}, [a * len(b)]) for a in (1, 3) for b in ("x", "yy")]
    for ranking, best in ((HIGHEST, "★ 6"), (LOWEST, "★ 1")):
        found = compare(trials, ranking)
        assert best in "".join(line.plain for line in heat_map(found, ("a", "b"), 50, 14, DARK))
    _, rows = heat_map_rows(found, ("a", "b"), 50, 14)
    assert [row[:4] for row in rows] == [
        ["1", "x", 1, 1],
        ["1", "yy", 2, 1],
        ["3", "x", 3, 1],
        ["3", "yy", 6, 1],
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_search_fits_and_no_trial_is_lost(seed):
    rng = random.Random(seed)

    def params():
        return {
            "lr": 10 ** rng.uniform(-6, 0),
            "size": rng.randrange(2, 300),
            "act": rng.choice([None, "名前", 3]),
        }

    trials = [trial(at, params(), [rng.uniform(-1e5, 1e5)]) for at in range(rng.randrange(8, 90))]
    found, (width, height) = compare(trials, HIGHEST), (rng.randrange(44, 160), rng.randrange(12, 50))
    pairs = parameter_pairs(found)
    assert len(pairs) == 3
    for pair in pairs:
        lines = heat_map(found, pair, width, height, DARK)
        assert len(lines) <= height
        assert max(line.cell_len for line in lines) <= width
        assert sum(row[3] for row in heat_map_rows(found, pair, width, height)[1]) == len(trials)
