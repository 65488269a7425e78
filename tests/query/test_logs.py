import pytest

from rltui.query.logs import end_of

LINE = "│ réward │ 21.5 │\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("padding", range(4))
def test_the_end_of_a_large_log_is_its_text_wherever_the_cut_falls(tmp_path, encoding, padding):
    (path := tmp_path / "stdout").write_bytes((LINE * 20_000 + "x" * padding).encode(encoding))
    note, *lines, last = end_of(str(path)).split("\n")
    assert (note, set(lines), last) == (f"(The start is left out; see {path})", {LINE[:-1]}, "x" * padding)


def test_a_small_log_is_shown_whole(tmp_path):
    (path := tmp_path / "stdout").write_bytes(LINE.encode() * 2)
    assert end_of(str(path)) == LINE * 2
