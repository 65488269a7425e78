import random

import pytest

from rltui.views.tables.layout import ESSENTIAL, GAP, Column
from rltui.views.tables.sideways import ColumnWindow, out_of_sight


def random_table(seed):
    chance = random.Random(seed)
    columns = [Column("id", "id", str, priority=ESSENTIAL)]
    for at in range(chance.randrange(1, 25)):
        columns.append(Column(f"c{at}", "c", str, priority=chance.randrange(99), fills=chance.random() < 0.1))
    return columns, [chance.randrange(3, 70 if c.fills else 20) for c in columns], chance.randrange(36, 160)


@pytest.mark.parametrize("seed", range(40))
def test_paging_shows_every_column_and_counts_the_rest(seed):
    columns, widths, room = random_table(seed)
    kept = random.Random(seed).choice(columns).key
    window = ColumnWindow(columns, widths, room, 0, kept)
    for direction in (1, -1):
        seen = set(window.keys)
        for _ in columns:
            window = ColumnWindow(columns, widths, room, window.page(direction), kept)
            seen |= window.keys
            assert {"id", kept} <= window.keys
            assert sum(width + GAP for _, width in window.fitted) - GAP <= room
            assert len(window.keys) + window.to_the_left + window.to_the_right == len(columns)
        assert seen == {column.key for column in columns}
        assert (window.to_the_right if direction > 0 else window.to_the_left) == 0


def test_the_count_names_the_keys():
    columns = [Column(key, key, str, priority=ESSENTIAL if key == "a" else 50) for key in "abcde"]
    said = [out_of_sight(ColumnWindow(columns, [10] * 5, 34, at), "H", "L")[0] for at in range(3)]
    assert said == ["L: 2 more columns", "H: 1 more · L: 1 more column", "H: 2 more columns"]
