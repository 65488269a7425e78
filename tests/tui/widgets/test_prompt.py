import pytest
from textual.events import Key, Paste

from rltui.tui.dialogs.prompt import Prompt
from tests.support import real
from tests.tui.driving import opened

NOTE = "[b]first[/b] " + "a long note " * 20 + "last"


@pytest.mark.parametrize("size", [(80, 24), (170, 50)])
async def test_no_frame_shows_a_prompt_without_its_whole_note(size):
    async with opened(real("pbt"), size=size) as tui:
        frames = []
        tui.app.post_display_hook = lambda: frames.append(tui.text())
        await Prompt("Agree?", "value", NOTE).open_over(tui.main)
        await tui.until(lambda: any("Agree?" in frame and "last" in frame for frame in frames))
        for frame in frames:
            assert "Agree?" not in frame or ("[b]first[/b]" in frame and "last" in frame), frame


async def test_a_long_value_shows_its_end_where_the_cursor_is():
    async with opened(real("pbt"), size=(80, 24)) as tui:
        await Prompt("Agree?", "folder/" * 20 + "train.py").open_over(tui.main)
        await tui.sees("folder/train.py")


async def test_a_key_typed_before_the_first_frame_keeps_the_cursor_in_view():
    async with opened(real("pbt"), size=(80, 24)) as tui:
        prompt = Prompt("Agree?", "start/" + "folder/" * 20 + "train.py")
        await prompt.open_over(tui.main)
        await prompt.handle(Key("home", None))
        await tui.sees("Agree?")
        await tui.pilot.pause()
        assert "start/folder" in tui.text()


async def test_the_whole_value_follows_edits_and_shows_only_while_the_line_is_too_short():
    async with opened(real("pbt"), size=(80, 24)) as tui:
        prompt = Prompt("Agree?", "start " + "flag " * 30 + "end", show_whole=True)
        await prompt.open_over(tui.main)
        await tui.sees("start flag")
        await prompt.handle(Paste("ing"))
        await tui.until(lambda: tui.text().count("flag ending") == 2)
        await prompt.handle(Key("ctrl+u", None))
        await prompt.handle(Paste("short.py"))
        await tui.until(lambda: "flag" not in tui.text() and tui.text().count("short.py") == 1)


async def test_a_value_taller_than_the_screen_scrolls_and_leaves_the_note_whole():
    async with opened(real("pbt"), size=(80, 24)) as tui:
        flags = [f"--option-{number:03}=1" for number in range(200)]
        prompt = Prompt("Agree?", " ".join(flags), NOTE, show_whole=True)
        await prompt.open_over(tui.main)
        await tui.sees("PgDn")
        seen = ""
        for _ in range(8):
            assert "last" in tui.text()
            seen += tui.text()
            await prompt.handle(Key("pagedown", None))
            await tui.pilot.pause()
        assert all(flag in seen for flag in flags)
