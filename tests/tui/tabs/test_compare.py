import csv
import json
import threading

import pytest

from rltui.tui.tabs.compare.view_bar import ViewBar
from rltui.views.panels import comparison
from tests.support import lines, real, row, scenario, write_trial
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
        await tui.sees("score against lr")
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
        await tui.press("4")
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
        await tui.sees("score against lr")


async def test_keys_that_would_change_nothing_in_sight_change_nothing(seeds):
    async with opened(seeds) as tui:
        before = tui.main.session.settings
        await tui.press("4", "v")
        await tui.sees("score against lr")
        await tui.press("space", "enter")
        assert tui.main.session.settings == before
        assert "smooth" not in tui.text()


@pytest.mark.parametrize("wait", [True, False], ids=["loaded", "loading"])
async def test_keys_typed_in_one_burst_all_count(seeds, wait):
    async with opened(seeds, wait=wait) as tui:
        tui.send("4", "v")
        await tui.sees("[Parameters]")
        tui.send("1", "4", "v")
        await tui.sees("[Side by side]")


@pytest.mark.parametrize(
    ("names", "titles"),
    [
        (["asha_optuna"], "[Progress] Parameters  Side by side  Trade-off  Heat map  Groups"),
        (["multi"], "[Trade-off] Parameters  Side by side  Progress  Heat map  Groups"),
        (["reach/reach_w1"], "[Seeds] Parameters  Side by side  Progress  Trade-off "),
        (
            ["reach/reach_w1", "reach/reach_w2"],
            "[Experiments] Parameters  Side by side  Progress  Trade-off  Heat map  Seeds",
        ),
    ],
)
async def test_it_opens_on_the_most_useful_view_and_every_view_draws(names, titles):
    async with opened(*map(scenario, names), size=(80, 24), wait=False) as tui:
        await tui.press("4")
        await tui.sees(titles)
        for _ in range(7):
            await tui.until(lambda: "Comparing" not in tui.text())
            assert "reach" in names[0] or not any(word in tui.text().lower() for word in ("seed", "episode"))
            assert tui.main.focused in tui.main.tab.query(".pane")
            await tui.press("j")
            tui.main.tab.exportable()
            await tui.press("v")


async def test_a_click_opens_a_view_and_new_marks_open_side_by_side(seeds):
    async with opened(seeds) as tui:
        await tui.press("4")
        await tui.sees("[Seeds]")
        await tui.pilot.click(ViewBar, offset=(12, 0))
        await tui.sees("score against lr")
        await tui.press("1", "space", "j", "j", "space", "4")
        await tui.sees("Config differences")
        await tui.press("v", "1", "4")
        assert "[Side by side]" not in tui.text()


async def test_the_budget_is_set_refused_and_cleared(seeds):
    async with opened(seeds) as tui:
        await tui.press("4")
        await tui.sees("at iteration 2")
        await tui.press("T")
        await tui.enter("soon")
        await tui.sees("`soon` is not a valid budget")
        await tui.press("ctrl+u")
        await tui.enter("1")
        await tui.sees("at iteration 1")
        assert [group.iqm for group in tui.rows] == [2, 2]
        await tui.press("T", "ctrl+u", "enter")
        await tui.sees("at iteration 2")


async def test_trials_can_be_grouped_by_experiment():
    async with opened(scenario("reach/reach_w1"), scenario("reach/reach_w2")) as tui:
        await tui.press("4", *"vvvvvv", "equals_sign")
        await tui.enter("experiment")
        await tui.sees("2 groups")
        await tui.sees("━b reach_w2")


async def test_the_front_is_listed_and_the_axes_can_be_chosen():
    async with opened(scenario("multi")) as tui:
        await tui.press("4")
        await tui.sees("accuracy ↑ against latency_ms ↓")
        await tui.sees("8 of 30 on the front")
        await tui.press("equals_sign")
        await tui.enter("time_total")
        await tui.press("enter")
        await tui.sees("accuracy ↑ against seconds ↓")
        await tui.press("j")
        chosen = tui.main.tab.trial
        await tui.press("enter")
        assert (tui.main.tab_name, tui.main.session.trial) == ("trials", chosen)


async def test_pbt_opens_on_the_winners_ancestry():
    async with opened(real("pbt"), size=(80, 24)) as tui:
        await tui.press("4")
        await tui.sees("The weights of 00002 began in 00003")
        await tui.sees("schedule of lr")
        assert tui.main.tab.trial.id.endswith("00002")


async def test_a_key_that_the_view_lacks_opens_the_groups():
    async with opened(scenario("asha_optuna")) as tui:
        await tui.press("4")
        assert tui.main.tab.view == "progress"
        await tui.press("plus")
        assert (tui.main.tab.view, tui.main.session.settings.smoothing) == ("groups", 0.3)
        await tui.press("v", "equals_sign")
        await tui.sees("Group by")
