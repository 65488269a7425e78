import random
import re

import pytest

from rltui.analysis.ranking.rank import Criterion
from tests.support import row, run, store_episodes, write_rows, write_trial
from tests.tui.driving import opened


def supervised(experiment):
    rows = [
        row(
            at + 1,
            val_loss=1 / (at + 1),
            val_acc=0.71 + at / 100,
            f1=0.5,
            checkpoint_dir_name=f"checkpoint_{at:06}",
        )
        for at in range(3)
    ]
    write_rows(experiment / "a", rows, range(3))
    return experiment


def cells(tui, key):
    column = next(column for column in tui.main.tab.table.columns if column.key == key)
    return [column.cell_of(entry) for entry in tui.rows]


async def test_a_run_that_is_not_rl_shows_its_own_metrics_and_is_offered_no_play(tmp_path):
    async with opened(supervised(tmp_path / "sweep"), metric="val_loss") as tui:
        await tui.press("2")
        await tui.sees("val_acc 0.73")
        assert [cell.text for cell in cells(tui, "metric:val_acc")] == ["0.73", "0.72", "0.71"]
        assert not {"evaluate", "race", "watch", "follow"} & set(tui.main.tab.footer)
        await tui.press("enter")
        await tui.sees("a Python snippet that opens it")
        tui.main.session.remember(command="test {path}")
        assert {"evaluate", "race", "watch"} & set(tui.main.tab.footer) == {"evaluate", "race"}


@pytest.mark.parametrize(("size", "charts"), [((80, 24), 1), ((120, 35), 2), ((200, 55), 3)])
async def test_a_larger_terminal_gets_more_charts_and_no_blank_lines(tmp_path, size, charts):
    async with opened(supervised(tmp_path), size=size, metric="val_loss") as tui:
        await tui.press("2")
        await tui.until(lambda: len(tui.main.tab.charts) == charts)
        await tui.until(lambda: tui.main.tab.charts[-1].region.right == size[0])
        details = tui.main.tab.query_one("Lines")
        await tui.until(lambda: charts == 1 or details.size.height == len(details.lines))


@pytest.mark.parametrize("mode", ["max", "min"])
async def test_played_leads_and_is_in_the_order_of_the_numbers_that_it_shows(tmp_path, mode):
    chance, folder = random.Random(mode), write_trial(tmp_path, "a", range(12))
    for checkpoint in sorted(folder.glob("checkpoint_*")):
        store_episodes(checkpoint, [chance.gauss(0, 9) for _ in range(chance.randint(1, 30))], mode=mode)
    async with opened(tmp_path, size=(80, 24)) as tui:
        await tui.press("b")
        tui.main.session.rank_checkpoints(Criterion("played", mode))
        await tui.sees("training score")
        shown = [float(re.match(r"≈?(\S+)", cell.text)[1]) for cell in cells(tui, "played")]
        assert shown == sorted(shown, reverse=mode == "max")
        assert (cells(tui, "played")[0].tone, cells(tui, "value")[0].tone) == ("bold", "muted")
        assert tui.main.tab.query_one("Lines").lines[0].plain.split()[:2] == ["played", f"{shown[0]:g}"]


async def test_trials_with_one_id_keep_their_experiments_on_a_narrow_terminal(tmp_path):
    for name, score in (("a_long_name_of_monday", 1), ("a_long_name_of_tuesday", 2)):
        write_trial(tmp_path / name, "a", [score])
    async with opened(*sorted(tmp_path.glob("a_long*")), size=(50, 24)) as tui:
        await tui.press("2")
        await tui.until(lambda: re.search(r"tuesday +a .*\n.*monday +a ", tui.text()))


def test_only_a_doubt_gets_a_column(tmp_path):
    write_trial(tmp_path / "sure", "a", [1, 2])
    write_rows(tmp_path / "unsure" / "a", [row(1, score=1), row(2, score=2, done=True)], [0])
    assert not re.search(r"doubt|evidence| row ", run("checkpoints", tmp_path / "sure").stdout.split("/")[0])
    assert "Its iteration is a guess." in run("checkpoints", tmp_path / "unsure").stdout


async def test_a_diverged_checkpoint_does_not_fill_the_bars_of_the_others(tmp_path):
    write_trial(tmp_path, "a", [1e9, 4, 3, 2, 1], metric="loss")
    async with opened(tmp_path, size=(200, 55)) as tui:
        await tui.press("2")
        await tui.sees("lead over the median")
        assert [cell.text.count("━") for cell in cells(tui, "trend")] == [40, 20, 0, 0, 0]


@pytest.mark.parametrize("size", [(80, 24), (120, 40)])
async def test_the_details_can_be_enlarged_and_shrink_again(tmp_path, size):
    async with opened(supervised(tmp_path), size=size) as tui:
        await tui.press("2", "tab", "z")
        details = tui.main.tab.query_one("Lines")
        await tui.until(lambda: details.outer_size == (size[0], size[1] - 3))
        await tui.press("z")
        await tui.until(lambda: tui.main.tab.charts and details.outer_size.height < size[1] - 3)


async def test_a_trial_without_checkpoints_stays_the_current_one(tmp_path):
    write_trial(tmp_path, "winner", [9])
    write_trial(tmp_path, "bare", [1], saved=False)
    async with opened(tmp_path) as tui:
        await tui.press("G", "enter")
        await tui.sees("This trial has no complete checkpoint")
        assert tui.main.tab.trial.id == "bare"
        await tui.press("6")
        await tui.sees("Trial bare")
