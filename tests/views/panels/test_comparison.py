import pytest

from rltui.views.panels.comparison import compare
from tests.analysis.compare.sweeps import HIGHEST, seeded


@pytest.mark.parametrize(
    ("first", "second", "ending"),
    [
        ([5, 6, 7], [1, 2, 3, 4, 5], "leads choice=b, but 3 seeds are too few to be sure."),
        ([1, 2], [1, 2], "ties with choice=b, but 2 seeds are too few to be sure."),
        ([6, 7, 8, 9, 10], [1, 2, 3, 4, 5], "comparisons, and the 95% intervals do not overlap."),
        ([2, 3, 4, 5, 6], [1, 2, 3, 4, 5], "68% of seed-to-seed comparisons, and the 95% intervals overlap."),
    ],
)
def test_the_verdict_says_how_sure_the_lead_is(first, second, ending):
    verdict = compare(seeded(a=first, b=second), HIGHEST).verdict
    assert verdict.startswith("choice=a ")
    assert verdict.endswith(ending)
