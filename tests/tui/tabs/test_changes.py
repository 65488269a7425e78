from rltui.tui.tabs.changes import ChangesPane
from tests.support import scenario
from tests.tui.driving import opened


async def pane_in(tui):
    if not tui.main.query(ChangesPane):
        await tui.main.tab.mount(ChangesPane(tui.main.session), before=0)
    pane = tui.main.query_one(ChangesPane)
    pane.update()
    return pane


async def test_two_experiments_show_what_changed_and_whether_it_helped():
    async with opened(scenario("reach/reach_w2"), scenario("reach/reach_w1"), size=(80, 24)) as tui:
        await pane_in(tui)
        await tui.sees("What changed: reach_w1 → reach_w2")
        await tui.sees("gamma 0.99 → 0.95")
        await tui.sees("Worse: the best config's return went -1.737 → -15.38")
        await tui.sees("2 seeds are too few to be sure.")


async def test_one_experiment_shows_nothing():
    async with opened(scenario("multi")) as tui:
        assert not (await pane_in(tui)).display
