import os

import pytest
from rich.style import Style
from textual.color import Color

from rltui.tui.themes import THEME_NAMES, _contrast, first_theme, palette_of, theme_pair
from rltui.userdata.files import config_path
from tests.support import write_trial
from tests.tui.driving import opened


@pytest.mark.parametrize("name", THEME_NAMES)
def test_every_theme_has_two_sides_with_readable_colours(name):
    dark, light = theme_pair(name)
    assert (dark.name, dark.dark, light.name, light.dark) == ("dark", True, "light", False)
    theme = dark if first_theme(name) == "dark" else light
    palette = theme.palette
    assert len(set(palette.curves)) == 8
    for colour in (
        palette.muted,
        palette.good,
        palette.warning,
        palette.bad,
        palette.accent,
        *palette.curves,
    ):
        assert Style.parse(palette.faded(colour, 0.4)).color
        assert theme.ansi or _contrast(Color.parse(colour), Color.parse(palette.background)) >= 3
    assert all(Color.parse(theme.variables[variable]) for variable in ("quiet", "line", "cursor-row"))


@pytest.mark.slow
async def test_the_key_switches_sides_until_the_file_is_saved_again(tmp_path):
    async def backgrounds(*keys):
        async with opened(tmp_path) as tui:
            before = palette_of(tui.app).background
            await tui.press(*keys)
            return before.lower(), palette_of(tui.app).background.lower()

    write_trial(tmp_path, "a", [1])
    assert await backgrounds("t") == ("#121212", "#ffffff")
    config_path().write_text('theme = "solarized-dark"')
    assert await backgrounds("t") == ("#002b36", "#fdf6e3")
    assert await backgrounds() == ("#fdf6e3", "#fdf6e3")
    os.utime(config_path(), (1, 1))
    assert await backgrounds() == ("#002b36", "#002b36")


async def test_an_ansi_theme_keeps_the_terminals_colours_on_every_tab(tmp_path):
    write_trial(tmp_path, "a", [1, 2, 3])
    config_path().write_text('theme = "ansi-dark"')
    async with opened(tmp_path) as tui:
        for key in "+2345t61":
            await tui.press(key)
            assert "Trials" in tui.text()
        assert (tui.app.native_ansi_color, palette_of(tui.app).accent) == (True, "blue")
