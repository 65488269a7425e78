from hypothesis import given
from hypothesis import strategies as st

from rltui.formats.flatten import Flattener
from rltui.sources.ray_tune.rows.seeking import RowSeeker
from rltui.storage import storage_for
from tests.support import lines, row


def seeker(path, rows):
    path.write_text(lines(rows))
    flattener = Flattener()
    return RowSeeker(
        storage_for(str(path)), str(path), path.stat().st_size, flattener.flatten(rows[-1]), flattener
    )


@given(st.lists(st.integers(0, 150), min_size=1, max_size=60), st.integers(1, 7))
def test_it_finds_each_row_whatever_their_lengths(tmp_path_factory, paddings, stride):
    rows = [row(at, pid=1, score=at * 3, note="x" * padding) for at, padding in enumerate(paddings, 1)]
    found = seeker(tmp_path_factory.getbasetemp() / "seek.json", rows)
    for iteration in range(stride, len(rows) + 1, stride):
        assert found.row_at(iteration)["score"] == iteration * 3
    assert found.row_at(len(rows) + 1) is None


@given(st.integers(1, 30), st.integers(1, 30))
def test_it_never_gives_a_row_of_a_run_that_was_started_over(tmp_path_factory, failed, redone):
    rows = [
        row(at, pid=pid, score=pid) for pid, count in ((1, failed), (2, redone)) for at in range(1, count + 1)
    ]
    found = seeker(tmp_path_factory.getbasetemp() / "seek.json", rows)
    for iteration in range(1, redone + 1):
        one = found.row_at(iteration)
        assert one is None or (one.iteration, one["score"]) == (iteration, 2)
