"""However a file came to be, its rows are those of one whole read."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.formats.flatten import Flattener
from rltui.formats.growing import GrowingLines, last_lines
from rltui.sources.ray_tune.rows.progress import ProgressFeed
from rltui.sources.ray_tune.rows.results import ResultFeed
from rltui.storage import Stat, Storage, storage_for


class OneFile(Storage):
    def __init__(self, content=b"", chunk_bytes=Storage.chunk_bytes):
        self.content, self.chunk_bytes = content, chunk_bytes

    def stat(self, path):
        return Stat(len(self.content), 0.0, self.content, False)

    def entries(self, folder):
        return []

    def read(self, path, start=0, length=None):
        return self.content[start : None if length is None else start + length]


def as_json(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["training_iteration", "note", "score"], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


KINDS = pytest.mark.parametrize("written", [as_json, as_csv])
ROW = st.fixed_dictionaries(
    {
        "training_iteration": st.integers(1, 9),
        "note": st.text('ab,"é}\n', max_size=4),
        "config": st.fixed_dictionaries({"lr": st.sampled_from([1, 2])}),
        "score": st.floats(),
    }
)
ROWS = st.lists(ROW, min_size=1, max_size=6)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
SHARES = st.lists(st.floats(0, 1), max_size=8)


def seen(written, versions, chunk_bytes=Storage.chunk_bytes):
    """The rows after each version of the file."""
    file = OneFile(chunk_bytes=chunk_bytes)
    if written is as_json:
        feed = ResultFeed(file, "file", Flattener(), follow=True)
    else:
        feed = ProgressFeed(file, "file", follow=True)
    for file.content in versions:
        feed.update(whole=True)
        yield [repr((row, row.texts)) for row in feed.history]


def cuts(content, shares):
    return [content[: round(share * len(content))] for share in shares]


@KINDS
@given(rows=ROWS)
def test_a_whole_read_has_every_value(written, rows):
    (found,) = seen(written, [written(rows).encode()])
    assert len(found) == len(rows)
    assert all(f"'score': {row['score']!r}" in text for row, text in zip(rows, found, strict=True))


@KINDS
@given(rows=ROWS, encoding=ENCODINGS, shares=SHARES)
def test_grown_or_cut_in_any_steps(written, rows, encoding, shares):
    content = written(rows).encode(encoding)
    assert [*seen(written, [*cuts(content, shares), content])][-1:] == [*seen(written, [content])]


@KINDS
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cut_at_every_byte(written, encoding):
    rows = [{"training_iteration": i, "note": 'é"\n}', "score": 12.125 * i} for i in (1, 2, 3)]
    content = written(rows).encode(encoding)
    (whole,) = seen(written, [content])
    for end in range(len(content)):
        *_, grown, short, again = seen(written, [content[:end], content, content[:end], content])
        assert grown == short == again == whole, end


@KINDS
@given(before=ROWS, after=ROWS, shared=ROWS, shares=SHARES)
def test_rewritten_in_place_with_other_rows(written, before, after, shared, shares):
    old, new = written(shared + before).encode(), written(shared + after).encode()
    # A file that only got shorter is being rewritten, and its rows stand.
    final = old if old.startswith(new) else new
    assert [*seen(written, [old, *cuts(new, shares), final])][-1:] == [*seen(written, [final])]


def test_an_encoding_is_not_decided_from_the_first_bytes_alone():
    file = OneFile(b"\x00\n\x00")
    lines = GrowingLines(file, "file")
    assert lines.poll()
    assert list(lines.lines()) == [b"\x00"]
    file.content = "\nrow\n".encode("utf-16-be")
    assert lines.poll()
    assert lines.restarted
    assert list(lines.lines()) == [b"", b"row"]


def test_two_bytes_that_look_like_utf16_do_not_decide_the_encoding():
    file = OneFile(b"\xd4\x00")
    lines = GrowingLines(file, "file")
    assert (lines.poll(), list(lines.lines())) == (True, [])
    file.content += b"\n"
    assert (lines.poll(), list(lines.lines())) == (True, [b"\xd4\x00"])


@pytest.mark.parametrize("count", [3, 3000])
def test_a_rewrite_that_keeps_the_last_line_is_noticed_at_any_size(count):
    file = OneFile(b"old\n" * count + b"end\n", chunk_bytes=100)
    lines = GrowingLines(file, "file")
    lines.poll()
    assert len(list(lines.lines())) == count + 1
    file.content = b"new\n" * count + b"end\n"
    assert (lines.poll(), lines.restarted) == (True, True)


def test_lines_after_a_long_progress_bar_are_followed_without_a_restart():
    file = OneFile(b"50%\r" * 60 + b"done\n", chunk_bytes=100)
    lines = GrowingLines(file, "file")
    lines.poll()
    assert list(lines.lines())[-1].endswith(b"done")
    file.content += b"next\n"
    assert (lines.poll(), lines.restarted, list(lines.lines())) == (True, False, [b"next"])


@given(st.lists(st.integers(0, 70_000), max_size=6))
def test_last_lines_are_the_lines_backwards(lengths):
    lines = [bytes([65 + at]) * length for at, length in enumerate(lengths)]
    file = OneFile(b"\n".join(lines))
    assert list(last_lines(file, "file", len(file.content))) == [line for line in lines[::-1] if line]


def test_a_read_that_another_overtook_gives_no_line_twice(tmp_path):
    path = tmp_path / "rows"
    path.write_bytes(b"a\nb\nc\n")
    growing = GrowingLines(storage_for(str(path)), str(path))
    growing.poll()
    suspended = growing.lines()
    assert [next(suspended), *growing.lines(), *suspended] == [b"a", b"b", b"c"]


@KINDS
@pytest.mark.parametrize("chunk", [16, 200, 1 << 18])
def test_lines_that_end_in_a_bare_carriage_return(written, chunk):
    usual = written([{"training_iteration": i, "note": "n", "score": i / 8} for i in range(1, 9)]).encode()
    content = usual.replace(b"\r", b"").replace(b"\n", b"\r")
    (whole,) = seen(written, [usual])
    for end in range(len(content)):
        assert [*seen(written, [content[:end], content], chunk)][-1] == whole, end
        assert [*seen(written, [usual[:end], usual], chunk)][-1] == whole, end


def test_a_file_of_bare_carriage_returns_is_read_in_chunks():
    file = OneFile((b"x" * 999 + b"\r") * 3000)
    lines = GrowingLines(file, "file")
    lines.poll()
    assert [*lines.lines(), *lines.unfinished.split(b"\r")] == [b"x" * 999] * 3000
    file.content += b"more\r"
    assert (lines.poll(), lines.restarted) == (True, False)


@pytest.mark.parametrize("ending", [b"", b"\r", b'\r{"training_iteration": 4'])
def test_the_last_row_alone_behind_a_bare_carriage_return(ending):
    first, second, third = (as_json([{"training_iteration": i}]).strip().encode() for i in (1, 2, 3))
    feed = ResultFeed(
        OneFile(first + b"\n" + second + b"\r" + third + ending), "f", Flattener(), follow=False
    )
    feed.update(whole=False)
    assert feed.history.last.iteration == 3


def test_an_update_that_was_stopped_gives_no_row_twice():
    content = as_json([{"training_iteration": i} for i in range(2000)]).strip().encode()
    feed = ResultFeed(OneFile(content), "file", Flattener(), follow=True)
    with pytest.raises(ZeroDivisionError):
        feed.update(whole=True, progress=lambda _: 1 / 0)
    feed.update(whole=True)
    assert len(feed.history) == 2000


@pytest.mark.parametrize(
    ("ending", "rows", "causes"),
    [(b'2,"a\nb",5', 2, []), (b'2,"[1, ', 1, ["The last line was skipped: it is cut short."])],
)
def test_a_csv_that_ends_in_or_after_quotes(ending, rows, causes):
    feed = ProgressFeed(OneFile(b"training_iteration,note,score\n1,a,4\n" + ending), "file", follow=False)
    feed.update(whole=True)
    assert (len(feed.history), [problem.cause for problem in feed.problems]) == (rows, causes)


def test_a_config_that_changes_in_every_row_and_then_settles():
    rates = [*range(50), *[7] * 50, 8]
    rows = [{"config": {"lr": lr}, "training_iteration": at} for at, lr in enumerate(rates)]
    feed = ResultFeed(OneFile(as_json(rows).encode()), "file", Flattener(), follow=False)
    feed.update(whole=True)
    assert [(at, config["lr"]) for at, config in feed.configs] == [*enumerate(rates[:51]), (100, 8)]
    assert feed.history.names == ["training_iteration"]
