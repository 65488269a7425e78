import pytest

from rltui.formats.text import decode, decode_stream, read_tail
from rltui.storage import storage_for

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
TEXT = "Trial status\n" + "".join(f"│ réward 🎲 {number} │\n" for number in range(12))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_cut_at_any_byte_gives_the_start_of_its_text(encoding):
    content = TEXT.encode(encoding)
    assert decode(content) == TEXT
    assert all(TEXT.startswith(decode(content[:end])) for end in range(4, len(content)))


@pytest.mark.parametrize("content", [*map(TEXT.encode, ENCODINGS), ("\ufeff" + TEXT).encode("utf-16-be")])
def test_a_tail_that_starts_at_any_byte_gives_whole_last_lines(tmp_path, content):
    (path := tmp_path / "stdout").write_bytes(content)
    lines = TEXT.splitlines(keepends=True)
    for limit in range(100, len(content) + 8):
        tail = read_tail(storage_for(str(path)), str(path), len(content), limit).splitlines(keepends=True)
        assert tail == lines[-len(tail) :]
    assert tail == lines


def test_stray_bytes_do_not_change_the_text_around_them():
    assert decode("│ caf".encode() + b"\xe9 " + "│".encode()) == "│ caf\ufffd │"


def test_text_after_a_hole_of_zeros_is_read():
    assert decode(bytes(4096) + TEXT.encode()).lstrip("\0") == TEXT


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_stream_may_be_split_inside_characters(encoding):
    content = TEXT.encode(encoding)
    assert "".join(decode_stream(content[at : at + 5] for at in range(0, len(content), 5))) == TEXT


def test_a_stream_keeps_invalid_bytes():
    text = "".join(decode_stream([b"caf\xe9\n", b"cut \xe2\x94"]))
    assert text.encode("utf-8", "surrogateescape") == b"caf\xe9\ncut \xe2\x94"
