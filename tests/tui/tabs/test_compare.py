import csv
import json
import threading

import pytest

from rltui.views.panels import comparison
from tests.support import lines, row, write_trial
from tests.tui.driving import opened


@pytest.fixture
def seeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for lr in (1, 2):
        for seed in range(5):
            scores = [seed, 10 * lr + seed / 3]
            write_trial(tmp_path / "exp", f"t{lr}{seed}", scores, config={"lr": lr, "seed": seed})
    return tmp_path / "exp"


async def saved(tui, form, name):
    await tui.press("W")
    await tui.enter(form)
    await tui.sees("Save to")
    await tui.press("ctrl+u")
    await tui.enter(name)
    await tui.sees(f"/{name}")
    with open(name) as file:
        return list(csv.DictReader(file)) if form == "csv" else file.read()


@pytest.mark.slow
async def test_each_view_shows_and_saves_its_own_table(seeds):
    async with opened(seeds) as tui:
        await tui.press("4")
        await tui.sees("2 groups")
        assert [group.iqm for group in tui.rows] == pytest.approx([20 + 2 / 3, 10 + 2 / 3])
        leader, _ = await saved(tui, "csv", "seeds.csv")
        assert json.loads(leader["seeds"]) == [20 + seed / 3 for seed in range(5)]
        assert "20, 20.33, 20.67" in await saved(tui, "markdown", "seeds.md")
        await tui.press("space", "v")
        await tui.sees("Which parameters matter")
        assert await saved(tui, "csv", "shares.csv") == [{"parameter": "lr", "importance": "1.0"}]
        await tui.press("v")
        await tui.sees("Config differences")
        expected = {"setting": "seed", **{f"t2{seed}": str(seed) for seed in range(5)}}
        assert await saved(tui, "csv", "diff.csv") == [expected]


@pytest.mark.slow
async def test_it_says_which_trials_it_leaves_out(seeds):
    async with opened(seeds, size=(50, 40)) as tui:
        await tui.press("4")
        await tui.sees("2 groups")
        await tui.press("space", "down", "space", "v", "v")
        await tui.sees("8 of 10 trials")
        await tui.sees("more columns would not fit")
    async with opened(seeds, where="seed < 3") as tui:
        await tui.press("4")
        await tui.sees("filter: 6 of 10")


async def test_an_answer_to_an_earlier_question_is_marked_and_not_saved(seeds, monkeypatch):
    may_compare, compare = threading.Event(), comparison.compare
    async with opened(seeds) as tui:
        await tui.press("4")
        await tui.sees("2 groups")
        monkeypatch.setattr(comparison, "compare", lambda *a, **k: may_compare.wait(60) and compare(*a, **k))
        tui.main.session.set_filter("lr == 1")
        await tui.sees("Out of date")
        assert tui.main.tab.exportable() == ([], [])
        may_compare.set()
        await tui.sees("1 group ")


async def test_without_a_ranking_it_says_what_to_do(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "result.json").write_text(lines([row(1, odd=1, even=2)]))
    async with opened(tmp_path) as tui:
        for key in ("4", "v"):
            await tui.press(key)
            await tui.sees("Press m to choose a metric")


async def test_an_enlarged_pane_is_the_only_one(seeds):
    async with opened(seeds) as tui:
        await tui.press("4")
        await tui.sees("2 groups")
        await tui.press("tab", "z")
        await tui.until(
            lambda: [pane for pane in tui.main.query(".pane") if pane.region.area] == [tui.main.focused]
        )
        await tui.press("v")
        await tui.sees("Which parameters matter")


async def test_keys_that_would_change_nothing_in_sight_change_nothing(seeds):
    async with opened(seeds) as tui:
        before = tui.main.session.settings
        await tui.press("4", "v")
        await tui.sees("Which parameters matter")
        await tui.press("plus", "x", "space")
        assert tui.main.session.settings == before
        assert "smooth" not in tui.text()
