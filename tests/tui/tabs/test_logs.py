import re

import pytest

from tests.support import real, write_state, write_trial
from tests.tui.driving import opened


@pytest.mark.slow
async def test_the_tab_lists_each_file_and_searches_them_all(recorded):
    async with opened(recorded().results / "ppo") as tui:
        await tui.press("6")
        await tui.sees("Install gputil")
        await tui.press("j")
        await tui.sees("─ SingleAgentEnvRunner stdout, pid 8659")
        await tui.press("slash")
        await tui.enter("deprecationwarning")
        await tui.sees("2 lines with deprecationwarning")
        assert [one.file.name.split()[:2] for one in tui.rows] == [
            ["trial", "stderr,"],
            ["SingleAgentEnvRunner", "stderr,"],
        ]
        await tui.press("escape")
        await tui.until(lambda: len(tui.rows) == 3)


@pytest.mark.slow
async def test_it_follows_until_the_user_scrolls_up(tmp_path):
    log = write_trial(tmp_path, "a", [1]) / "stderr"
    write_state(tmp_path, {"a": "RUNNING"}, live=True)
    log.write_text("filler\n" * 99 + "\x1b[31m[bold]first words\x1b[0m\n")

    def pane():
        return tui.text().partition("─ file stderr")[2]

    async def append(words):
        with log.open("a") as file:
            file.write(f"{words}\n")
        await tui.until(lambda: tui.rows[0].latest == words)

    async with opened(tmp_path, size=(80, 24)) as tui:
        await tui.press("6")
        await tui.until(lambda: "[bold]first words" in pane())
        await append("second words")
        await tui.until(lambda: "second words" in pane())
        await tui.press("tab", "g")
        await append("third words")
        assert ("paused" in pane(), "words" in pane()) == (True, False)
        await tui.press("G")
        await tui.until(lambda: "third words" in pane() and "following" in pane())


async def test_it_says_why_there_is_nothing():
    async with opened(real("ppo_cartpole"), size=(200, 24)) as tui:
        await tui.press("6")
        await tui.sees("There are no logs to show")
        await tui.sees("Its output is ")
        await tui.sees("The last results that it reported")
        await tui.until(lambda: re.search(r" 12 +\S+ +282.2", tui.text()))


def failed_trial(experiment):
    folder = write_trial(experiment, "a", [1])
    (folder / "error.txt").write_text(
        '  File "train.py", line 7, in step\n\x1b[31mValueError: no [such] layer\n'
    )
    write_state(experiment, {"a": "ERROR"})
    return folder


async def test_a_failed_trial_without_output_shows_its_error_and_searches_it(tmp_path):
    failed_trial(tmp_path)
    async with opened(tmp_path, size=(80, 24)) as tui:
        await tui.press("6")
        await tui.sees('File "train.py", line 7, in step')
        await tui.press("slash")
        await tui.enter("[such]")
        await tui.sees("1 line with [such]")


async def test_a_failed_trial_shows_its_exception_and_its_output_at_once(tmp_path):
    (failed_trial(tmp_path) / "stdout").write_text("first words\nlast words\n")
    async with opened(tmp_path, size=(80, 24)) as tui:
        await tui.press("6")
        await tui.sees("first words")
        assert "ValueError: no [such] layer" in tui.text()
