"""However a log was wrapped, saved or cut, it gives what the clean log gives."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rltui.sources.base import Options
from rltui.sources.console.scanner import Scanner
from rltui.sources.console.source import ConsoleSource
from rltui.sources.console.values import literal
from tests.console.logs import NAMES, essence, read, text_of, wrapped, write_old


@pytest.mark.parametrize("trim", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_hard_wraps(tmp_path, name, trim):
    text = text_of(name)
    clean = essence(read(tmp_path, text))
    for width in (33, 40, 53, 64, 79, 80, 100, 120, 132, 211):
        assert essence(read(tmp_path, wrapped(text, width, trim=trim))) == clean, width


@pytest.mark.parametrize("padding", [" ", "  "])
@pytest.mark.parametrize("name", NAMES)
def test_padding_after_wrapped_lines(tmp_path, name, padding):
    text = text_of(name)
    clean = essence(read(tmp_path, text))
    for width in (47, 80, 211):
        padded = wrapped(text, width).replace("\n", f"{padding}\n")
        assert essence(read(tmp_path, padded)) == clean, width
        assert essence(read(tmp_path, f"My run\n{padded}")) == clean, width


@pytest.mark.parametrize("name", NAMES)
def test_lines_that_end_in_a_carriage_return_alone(tmp_path, name):
    text = text_of(name)
    snapshot = read(tmp_path, text.replace("\n", "\r"))
    assert (essence(snapshot), snapshot.problems) == (essence(read(tmp_path, text)), ())


def test_rows_that_stand_in_no_table_are_reported(tmp_path):
    text = text_of("ray-2.61-toy-legacy2").replace("| Trial name ", "| Tr")
    assert "status tables could not be read" in read(tmp_path, text).problems[0].cause


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["ray-2.61-toy", "ray-1.2-ppo"])
def test_saved_on_windows(tmp_path, name, encoding):
    text = text_of(name)
    saved = ("My run\n\n" + text).replace("\n", "\r\n").encode(encoding)
    assert essence(read(tmp_path, saved)) == essence(read(tmp_path, text))


@pytest.mark.parametrize("name", NAMES)
def test_a_driver_inside_a_ray_task(tmp_path, name):
    text = text_of(name)
    prefixed = "".join(
        line if "pid=" in line[:40] or "autoscaler" in line[:20] else f"\x1b[36m(run pid=12)\x1b[0m {line}"
        for line in text.splitlines(keepends=True)
    )
    assert essence(read(tmp_path, prefixed)) == essence(read(tmp_path, text))


@settings(max_examples=40)
@given(st.sampled_from(NAMES), st.lists(st.floats(0, 1), max_size=6), st.booleans())
@pytest.mark.slow
def test_growing_in_any_steps(tmp_path_factory, name, shares, wrap):
    folder = tmp_path_factory.mktemp("log")
    content = (wrapped(text_of(name), 80) if wrap else text_of(name)).encode()
    source = ConsoleSource(str(folder / "growing.out"), Options(follow=True))
    for share in [*sorted(shares), 1]:
        write_old(folder / "growing.out", content[: int(share * len(content))])
        source.refresh()
    assert essence(source.snapshot()) == essence(read(folder, content))


LINES = sorted({line for name in NAMES for line in wrapped(text_of(name), 150).split("\n")})


@settings(max_examples=150)
@given(st.lists(st.sampled_from(LINES) | st.text("+-|│╭─╮╰╯ {}.:=Trial", max_size=12), max_size=40))
def test_shuffled_lines_raise_nothing_and_none_is_lost(tmp_path_factory, lines):
    scanner = Scanner()
    records = [record for line in lines for record in scanner.feed(line)] + scanner.flush()
    assert sorted(part for record in records for part in record.raw) == sorted(lines)
    snapshot = read(tmp_path_factory.mktemp("log"), "\n".join(lines))
    assert snapshot.trials or snapshot.problems


WORDS = st.text(st.characters(min_codepoint=32, max_codepoint=126))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=10)


@given(st.dictionaries(WORDS, VALUES, max_size=4))
def test_any_printed_config_reads_back(config):
    assert literal(repr(config)) == config
