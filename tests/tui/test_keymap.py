import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.tui.actions import ACTION_OF_KEY, ACTIONS, DEFAULT_KEYS, key_for, key_label
from rltui.tui.dialogs.help import BRIEFLY
from rltui.tui.keymap import changed_keys
from rltui.userdata.config import KeyChoice
from rltui.userdata.files import config_path
from tests.support import real, write_trial
from tests.tui.driving import opened


def changed(picking=False, **keys):
    choices = [KeyChoice(line, action, (typed,)) for line, (action, typed) in enumerate(keys.items(), 1)]
    return changed_keys(choices, picking=picking)


@pytest.fixture
def sweep(tmp_path):
    write_trial(tmp_path, "a", [1, 9, 2])
    write_trial(tmp_path, "b", [3, 4, 5])
    return tmp_path


@pytest.mark.parametrize(
    ("typed", "names", "label"),
    [
        ("/", "slash", "/"),
        ("slash", "slash", "/"),
        (",", "comma", ","),
        ("+", "plus", "+"),
        ("ö", "ö", "ö"),
        ("Ctrl-F, F2", "ctrl+f f2", "Ctrl+F"),
        ("shift+x", "X", "X"),
        ("alt+x", "alt+x", "Alt+X"),
        (" ", "space", "Space"),
        ("Space", "space", "Space"),
        ("PgDn", "pagedown", "PgDn"),
        ("↑", "up", "↑"),
        ("ctrl+i", "tab", "Tab"),
        ("backspace", "backspace", "Backspace"),
        ("shift+ctrl+left", "ctrl+shift+left", "Ctrl+Shift+←"),
    ],
)
def test_keys_are_written_as_they_are_typed(typed, names, label):
    keys = changed(sort=typed)[0]["sort"]
    assert (keys, key_label(keys[0])) == (tuple(names.split()), label)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"fliter": "f"}, "Did you mean `filter`?"),
        ({"sort": "spce"}, "Did you mean `space`?"),
        ({"sort": "cmd+s"}, "not a key that a terminal sends"),
        ({"sort": "ctrl+c"}, "always means `quit`"),
        ({"sort": "ctrl+m"}, "always means `choose`"),
        ({"sort": "Esc"}, "always means `back`"),
        ({"sort": ":"}, "Give `palette` another key first."),
        ({"palette": ""}, "needs a key"),
    ],
)
def test_a_wrong_entry_changes_no_key(keys, words):
    result, (problem,) = changed(**keys)
    assert (result, problem.line) == ({}, 1)
    assert words in problem.text


def test_taking_a_default_key_is_said_unless_its_action_is_set_too():
    keys, (problem,) = changed(sort="q")
    assert keys == {"sort": ("q",), "quit": ("ctrl+c",)}
    assert "q is taken from `quit`, which keeps Ctrl+C" in problem.text
    assert changed(sort="m", metric="s") == ({"sort": ("m",), "metric": ("s",)}, [])


SOME_ACTIONS = st.sampled_from(["best", "quit", "palette", "choose", "help", "sort", "back"])
SOME_KEYS = st.lists(st.sampled_from(["b", "q", ":", "?", "s", "enter", "ctrl+c", "ctrl+p"]), max_size=2)


@given(st.dictionaries(SOME_ACTIONS, SOME_KEYS.map(",".join)), st.booleans())
def test_no_key_has_two_meanings_and_the_vital_ones_stay(wanted, picking):
    keys = DEFAULT_KEYS | changed(picking, **wanted)[0]
    every = [key for own in keys.values() for key in own]
    assert len(every) == len(set(every))
    assert ("ctrl+c" in keys["quit"], "enter" in keys["choose"], bool(keys["palette"])) == (True,) * 3
    assert "b" in keys["best"] or not picking


async def test_the_footer_help_palette_and_clicks_use_the_users_keys(sweep):
    config_path().write_text('[keys]\nfilter = "ctrl+f"\nhelp = "F1"\nsort = "m"\nmetric = "s"\ndoctor = []')
    async with opened(sweep) as tui:
        footer = tui.text().splitlines()[-1]
        assert all(piece in footer for piece in ("Ctrl+F filter", "F1 help", "m sort", "s rank"))
        assert (key_for("filter"), tui.toasts()) == ("Ctrl+F", "")
        await tui.press("slash", "5")
        assert (tui.app.router.dialog, tui.main.tab_name) == (None, "trials")
        await tui.press("m")
        await tui.sees("Sort by")
        await tui.press("escape", "f1")
        await tui.sees("Ctrl+F  Filter the trials")
        await tui.press("f1")
        await tui.pilot.click(offset=(footer.index("filter"), 39))
        await tui.until(lambda: tui.app.router.dialog)
        await tui.press("escape", "colon")
        await tui.enter("go to doctor")
        assert tui.main.tab_name == "doctor"
    assert (key_for("filter"), ACTION_OF_KEY["slash"]) == ("/", "filter")


async def test_a_changed_key_cancels_a_wait_as_the_default_does(sweep, may_load):
    config_path().write_text('[keys]\nback = "backspace"')
    async with opened(sweep, wait=False) as tui:
        tui.send("b")
        await tui.sees("Esc cancels")
        tui.send("backspace")
        await tui.sees("is cancelled")


async def test_all_problems_are_in_the_help(sweep):
    config_path().write_text('theme = 1\n[keys]\nfliter = "f"\nsort = "spce"')
    async with opened(sweep, size=(200, 60)) as tui:
        await tui.sees("Press ? to read 1 more.")
        await tui.press("question_mark")
        await tui.until(lambda: all(f"config.toml, line {line}:" in tui.text() for line in (1, 3, 4)))


async def test_the_help_fits_a_small_terminal_and_names_the_file(monkeypatch, own_home):
    monkeypatch.setenv("HOME", str(own_home))
    async with opened(real("ppo_cartpole"), size=(80, 24)) as tui:
        await tui.press("question_mark")
        await tui.until(lambda: all(words in tui.text() for words in (*BRIEFLY.values(), "~/config.toml")))


async def test_a_run_that_is_not_rl_is_offered_scoring_only_once_it_has_a_command(sweep):
    async with opened(sweep, size=(200, 55)) as tui:
        await tui.press("question_mark")
        await tui.sees("Set a command that scores checkpoints")
        shown = "\n".join(line.text for y in range(50) if (line := tui.app.screen.body.render_line(y)))
        assert not [
            word for word in ("episode", "Race", "seeds", "env steps", "as it is saved") if word in shown
        ]
        await tui.press("escape", "colon", *"most promising")
        await tui.sees("Nothing matches.")
        tui.main.session.remember(command="python score.py {path}")
        await tui.press("escape", "colon", *"most promising")
        await tui.sees("Race the marked")


def test_every_action_is_in_the_short_help():
    assert sorted(" ".join(BRIEFLY).split()) == sorted(ACTIONS)
