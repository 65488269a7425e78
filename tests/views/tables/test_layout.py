import math

import pytest

from rltui.views.tables.layout import Column, sorted_by

ITSELF = Column("value", "value", lambda value: value)


@pytest.mark.parametrize(
    ("values", "descending"),
    [
        ([1, 3.5, 2], [3.5, 2, 1]),
        ([1e308, 1.5e308, 1], [1.5e308, 1e308, 1]),
        ([0.5, 10**400], [10**400, 0.5]),
        ([math.inf, 1, -math.inf, 2], [2, 1, math.inf, -math.inf]),
        ([None, "relu", 1, "tanh", 2], [2, 1, "tanh", "relu", None]),
        ([[1], [2]], [[2], [1]]),
    ],
)
def test_finite_numbers_come_first_then_words_then_what_is_missing(values, descending):
    assert sorted_by(values, ITSELF, descending=True) == descending
