import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.formats.log_lines import CHUNK_BYTES, LogLines

LINE = "│ réward │ 21.5 │"


def read_all(path, start=0, limit=CHUNK_BYTES):
    reader = LogLines(start)
    lines = reader.read(str(path), limit)
    while reader.is_behind:
        lines += reader.read(str(path), limit)
    return lines + reader.unfinished


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (b"\r 10%|#  \r 50%|## \r100%|###\ndone\n", ["100%|###", "done"]),
        (b"\r1/3\r2/3\r   \r", ["2/3"]),
        (b"\r1/2\x1b[A\n1/9\b\b\b\r9/9\r\n\r\n", ["1/2", "9/9", ""]),
        (b"\x1b[31m[bold]red\x1b[0m\tx\n", ["[bold]red   x"]),
        (b"\x1b]0;title\x07\x1b[2J\xc2\x9b\x00", [r"\x1b]0;title\x07\x1b[2J\x9b\x00"]),
        (b":job_id:01000000\n:actor_name:PPO\nmine \xff\n", ["mine \ufffd"]),
    ],
)
def test_a_line_is_shown_as_its_last_drawing_and_controls_nothing(tmp_path, written, shown):
    (path := tmp_path / "log").write_bytes(written)
    assert read_all(path) == shown


@given(
    st.lists(st.sampled_from(["a", "é", "│", "\n", "\r", " ", "\x1b", "[", "m", "\x07"])), st.integers(1, 9)
)
def test_the_size_of_the_chunks_changes_nothing(tmp_path_factory, parts, limit):
    (path := tmp_path_factory.getbasetemp() / "chunks").write_bytes("".join(parts).encode())
    assert read_all(path, limit=limit) == read_all(path)
    assert all(line.isprintable() for line in read_all(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_end_of_a_log_is_its_text_wherever_the_cut_falls(tmp_path, encoding):
    (path := tmp_path / "log").write_bytes((f"{LINE}\n" * 9).encode(encoding))
    assert {line for start in range(90) for line in read_all(path, start)} == {LINE}


def test_a_line_that_never_ends_is_not_held_whole(tmp_path):
    (path := tmp_path / "log").write_text("".join(f"\r{step:>99}" for step in range(40_000)))
    assert [line.strip() for line in read_all(path)] == ["39999"]
    path.write_text("x" * 5 * CHUNK_BYTES)
    assert list(map(len, read_all(path))) == [2 * CHUNK_BYTES, 2 * CHUNK_BYTES, CHUNK_BYTES]


def test_a_log_that_was_rotated_is_read_from_its_new_start(tmp_path):
    (path := tmp_path / "log").write_text("before the rotation\n")
    (reader := LogLines()).read(str(path))
    path.write_text("after\n")
    assert reader.read(str(path)) == ["after"]
