import os

import pytest

from tests.evaluation.follow.runs import COMMAND, LiveRun, held, private_copies
from tests.support import write_trial
from tests.tui.driving import opened

pytestmark = pytest.mark.slow


def played_points(tui):
    spec = tui.main.tab.query_one("ChartPane")._make()
    return next((list(zip(c.x, c.y, strict=True)) for c in spec.curves if c.label == "played"), [])


async def test_f_follows_until_it_is_pressed_again_and_the_curve_outlasts_the_checkpoints(tmp_path, own_home):
    training, best = LiveRun(tmp_path / "exp"), tmp_path / "best"
    training.save(7)
    async with opened(training.path) as tui:
        tui.main.session.remember(command=COMMAND, episodes=2)
        await tui.press("F")
        await tui.enter(str(tmp_path))
        await tui.sees("following did not make it")
        await tui.enter(str(best))
        await tui.sees("following: 1 scored", 60)
        training.save(3)
        await tui.until(lambda: played_points(tui) == [(1, 7), (2, 3)], 60)
        await tui.sees("★ 7 (iter 1)")
        assert (held(best), tui.main.session.evaluator) == ("7", None)
        await tui.press("F")
        await tui.sees("Following is off", 60)
        await tui.until(lambda: "following:" not in tui.text())
    training.save(1)
    async with opened(training.path) as tui:
        await tui.until(lambda: played_points(tui) == [(1, 7), (2, 3)], 60)
        assert tui.main.session.following is None
        await tui.press("F")
        assert tui.app.router.dialog.line.value == str(best)
        await tui.press("enter")
        await tui.sees("following: 2 scored", 60)
        assert private_copies(own_home)
    assert (os.listdir(own_home / "following"), held(best)) == ([], "7")


async def test_it_asks_for_a_fix_then_moves_the_star_but_not_the_cursor(tmp_path):
    trial = write_trial(tmp_path / "exp", "a", [1, 2])
    (trial / "checkpoint_000000" / "state.json").write_text("50")
    async with opened(tmp_path / "exp") as tui:
        tui.main.session.remember(episodes=2)
        await tui.press("b", "F")
        await tui.sees("runs code from it")
        await tui.press("enter")
        await tui.sees("Command that scores a checkpoint", 60)
        tui.app.router.dialog.line.value = COMMAND
        await tui.press("enter")
        await tui.sees("a higher score is better")
        await tui.press("enter")
        await tui.sees("The best is 50 (iter 1).", 60)
        await tui.until(lambda: tui.main.session.picked.best_path == str(trial / "checkpoint_000000"), 60)
        assert [entry.played.mean for entry in tui.rows] == [50, 2]
        assert tui.main.table.item.path == str(trial / "checkpoint_000001")
