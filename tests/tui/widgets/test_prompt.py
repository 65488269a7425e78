import pytest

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
