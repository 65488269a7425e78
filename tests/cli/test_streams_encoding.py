import codecs
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import rltui
from rltui.cli.streams import replace_symbol
from tests.support import real, run, write_trial
from tests.terminal import Terminal

codecs.register_error("plain-test", replace_symbol)
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
LOCALES = [ASCII_LOCALE, {"PYTHONIOENCODING": "latin-1"}]


def plain(text, encoding="ascii"):
    return text.encode(encoding, "plain-test").decode(encoding)


def printed(variables, *arguments):
    words = [sys.executable, "-m", "rltui", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, env={**os.environ, **variables}, check=True).stdout


@given(st.characters(min_codepoint=0xA0, exclude_categories=["Cs"]))
def test_a_replacement_is_as_wide_as_its_character(character):
    assert len(plain(character)) == cell_len(character)


def test_every_symbol_in_the_source_has_a_replacement():
    sources = "".join(path.read_text("utf-8") for path in Path(rltui.__file__).parent.rglob("*.py"))
    assert [symbol for symbol in set(sources) - {"?"} if "?" in plain(symbol)] == []


def test_what_the_encoding_has_is_kept():
    assert plain("✓ café 日本", "latin-1") == "+ café ????"
    assert plain("✓ café") == "+ cafe"


@pytest.mark.parametrize("variables", LOCALES)
def test_a_table_keeps_its_columns(variables):
    table = printed(variables, "ls", real("ppo_cartpole")).decode("latin-1")
    assert "+ done" in table
    assert list(map(len, table.splitlines())) == list(
        map(len, run("ls", real("ppo_cartpole")).stdout.splitlines())
    )


@pytest.mark.parametrize("variables", LOCALES)
def test_paths_and_json_stay_exact(tmp_path, variables):
    trial = write_trial(tmp_path / "é日✓", "a", [1], config={"name": "é日✓"})
    assert printed(variables, "best", trial) == os.fsencode(trial / "checkpoint_000000") + b"\n"
    assert json.loads(printed(variables, "show", trial, "--config")) == {"name": "é日✓"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_the_tui_is_plain_and_aligned():
    with Terminal([sys.executable, "-m", "rltui", real("ppo_cartpole")], **ASCII_LOCALE) as terminal:
        terminal.wait_for("+ done")
        screen = terminal.capture()
    assert screen.isascii()
    assert "\\u" not in screen
    assert {len(line) for line in screen.splitlines() if line.startswith("|")} == {terminal.size[0]}
