import pytest

from rltui.query.log_excerpt import GAP, ExcerptReader
from rltui.query.logs import LogFile


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "stdout").write_text("".join(f"step {at} of many\n" for at in range(150_000)))
    return LogFile("key", "name", str(path))


def searched(log, search):
    reader = ExcerptReader(search)
    while (excerpt := reader.read(log)).unread:
        pass
    return excerpt


def test_only_the_end_is_read_and_it_follows(log):
    reader = ExcerptReader()
    assert reader.read(log).is_cut
    with open(log.path, "a") as file:
        file.write("new\n\r1%\r2%")
    excerpt = reader.read(log)
    assert (excerpt.lines[-3:], excerpt.latest) == (["step 149999 of many", "new", "2%"], "2%")


def test_a_search_covers_the_whole_file_and_shows_the_lines_around_each_match(log):
    excerpt = searched(log, "step 5 ")
    assert list(excerpt.lines) == [f"step {at} of many" for at in range(2, 9)]
    excerpt = searched(log, "49999 of")
    assert (excerpt.matches, excerpt.lines.index(GAP), len(excerpt.lines)) == (2, 7, 12)


@pytest.mark.parametrize(("search", "matches"), [("error", 2), ("Error", 1), ("(x", 1), (".*", 0)])
def test_a_search_is_exact_text_and_a_capital_makes_case_count(log, search, matches):
    with open(log.path, "w") as file:
        file.write(f"{'-' * 9000}Error(x)\nerror")
    excerpt = searched(log, search)
    assert (excerpt.matches, search in excerpt.latest) == (matches, matches > 0)
