import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.userdata.config import UserConfig, load_config
from rltui.userdata.files import config_path
from rltui.userdata.toml_entries import read_entries

THEMES = ("dark", "light", "nord")
MANUAL = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]


def loaded(content):
    config_path().write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(THEMES)._replace(theme_stamp="")


def test_the_manuals_example_applies_whole():
    config = loaded(EXAMPLE)
    assert (config.theme, config.hidden, config.problems) == ("nord", ("age", "ckpts"), ())
    assert config.added == ("length", "gamma", "return / length")
    assert config.pinned == ("success_rate", "entropy")
    assert config.directions == (("final_dist", "min"), ("val/dice", "max"))
    assert [choice.keys for choice in config.keys] == [("/", "ctrl+f"), ("F1, ?",), ()]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_it_reads_the_same_however_it_was_saved(encoding, newline):
    saved = f"{EXAMPLE}# réglages".replace("\n", newline).encode(encoding)
    assert loaded(saved) == loaded(EXAMPLE)


def test_dotted_names_inline_tables_and_long_lists_are_read():
    config = loaded(
        'metrics.pin = "a"\ndirections = {val.x = "min"}\n[columns]\nadd = [\n"b", # why\n"c",\n]'
    )
    assert config == UserConfig(pinned=("a",), directions=(("val.x", "min"),), added=("b", "c"))


@pytest.mark.parametrize(
    ("wrong", "line", "words"),
    [
        ('theme = "nrod"', 1, "no theme `nrod`. Did you mean `nord`?"),
        ('theme = "zzz"', 1, "Choose from dark, light, nord."),
        ("theme = nord", 1, 'not valid TOML: Invalid value. Write name = "text"'),
        ("theme = 3", 1, "takes a name in quotes"),
        ('them = "nord"', 1, "Did you mean `theme`?"),
        ('pin = ["a"]', 1, "Move it under [metrics]."),
        ('[keys]\ntheme = "nord"', 2, "Move it above the first table."),
        ('[colums]\nadd = ["a"]\nhide = ["b"]', 1, "no table `colums`. Did you mean `columns`?"),
        ('[columns\nadd = ["a"]', 1, "the entries below it are skipped"),
        ('[columns]\nhidden = ["a"]', 2, "no setting `hidden`"),
        ('[columns]\nadd = ["a", 1]', 2, "takes text in quotes"),
        ('[columns]\nadd = ["a",\n  "b"', 2, "never closed"),
        ('columns = ["a"]', 1, "is a table"),
        ('[directions]\nloss = "lower"', 2, '"max" or "min"'),
        ('[directions]\nval/loss = "min"', 2, "a name with a / or a space in quotes"),
        ('[columns]\nadd = ["é"]', 2, "Save the file as UTF-8."),
        ("[columns]\nadd = []\nadd = []", 3, "Line 2 already sets `add`."),
    ],
)
def test_a_wrong_entry_is_named_and_the_rest_applies(wrong, line, words):
    config = loaded(f'{wrong}\n[metrics]\npin = ["kept"]'.encode("latin-1"))
    (message,) = config.messages
    assert message.startswith(f"{config_path()}, line {line}: ")
    assert words in message
    assert config._replace(problems=()) == UserConfig(pinned=("kept",))


@pytest.mark.parametrize(
    ("line", "words"), [('theme =\xa0"nord"', "no-break space"), ("theme = “nord”", "quotation")]
)
def test_a_character_that_only_looks_right_is_named(line, words):
    assert words in loaded(line).messages[0]


def test_every_problem_is_told_in_order():
    config = loaded('theme = "nord\n[columns]\nadd = [\nhide = ["age"]\n[directions]\na = 1\nb = "min"')
    assert [problem.line for problem in config.problems] == [1, 3, 6]
    assert (config.hidden, config.directions) == (("age",), (("b", "min"),))


def test_no_file_and_an_empty_file_are_no_problem():
    assert load_config(THEMES) == loaded(b"") == UserConfig()


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("moved-away")])
def test_what_cannot_be_read_is_named_with_its_cause(make):
    make(config_path())
    (message,) = load_config(THEMES).messages
    assert message.startswith(f"{config_path()}: It cannot be read: ")


def test_without_a_file_the_parser_is_not_imported():
    code = "import sys, rltui.userdata.config as c; c.load_config([]); print('tomllib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@given(st.integers(0, len(EXAMPLE)), st.integers(0, 9), st.text("[]{}\"'=.,#\n\\ a1\x1b", max_size=5))
def test_any_slip_of_the_hand_gives_entries_on_lines_that_exist(at, length, typed):
    text = EXAMPLE[:at] + typed + EXAMPLE[at + length :]
    assert all(1 <= entry.line <= text.count("\n") + 1 for entry in read_entries(text.encode()))
    assert all(message.isprintable() for message in loaded(text).messages)
