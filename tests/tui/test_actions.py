import asyncio

import pytest

from rltui.tui.actions import ACTIONS, TABS
from rltui.tui.tabs.trials import TrialsTab
from tests.support import real, write_trial
from tests.tui.driving import opened

CHART_KEYS = "smoother rougher raw axis log_scale left right zoom_in zoom_out pan_left pan_right"
OF_TRIALS, OF_COMPARE = "note next_failure", "view budget"
WITHOUT_EFFECT = {
    "trials": f"all_trials {OF_COMPARE}",
    "checkpoints": f"columns {OF_TRIALS} {OF_COMPARE}",
    "metrics": f"all_trials {OF_TRIALS} {OF_COMPARE}",
    "compare": f"all_trials {OF_TRIALS}",
    "doctor": f"all_trials columns {OF_TRIALS} {OF_COMPARE}",
    "logs": f"all_trials columns mark unmark {CHART_KEYS} {OF_TRIALS} {OF_COMPARE}",
}


async def unhandled_actions(tui, tab):
    """Press every key on this tab, and return the actions for which some key reached no handler."""
    outcomes, unhandled, run_action = [], set(), tui.app.run_action

    async def recording(*arguments):
        outcomes.append(await run_action(*arguments))
        return outcomes[-1]

    async def press(key):
        tui.send(key)
        await asyncio.sleep(0.01)
        await tui.until(lambda: tui.app.router.is_idle and "Esc cancels" not in tui.toasts())

    tui.app.run_action, tui.app.exit = recording, lambda: None
    tui.main.session.remember(python="/no/such/python")  # so that evaluations end at once
    for action in sorted(ACTIONS.values(), key=lambda action: action.id == "view"):
        for key in action.keys.split(","):
            while tui.app.router.dialog or tui.main.tab_name != tab:
                await press("escape" if tui.app.router.dialog else ACTIONS[tab].keys)
            outcomes.clear()
            is_offered = tui.main.tab.check_action(action.id, ())  # some of Compare's views lack some keys
            await press(key)
            if is_offered and not (outcomes and all(outcomes)):
                unhandled.add(action.id)
    del tui.app.run_action, tui.app.exit
    return unhandled


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size"),
    [("multi_agent", (80, 24)), ("pbt", (160, 45)), ("unschedulable", (40, 10)), ("train_v2", (80, 24))],
)
async def test_every_key_reaches_a_handler_on_every_tab(name, size):
    async with opened(real(name), size=size) as tui:
        for tab in TABS:
            await tui.press("escape", "1", "u")  # marked trials would open Compare on another view
            assert await unhandled_actions(tui, tab) == set(WITHOUT_EFFECT[tab].split()), tab


@pytest.mark.slow
async def test_that_check_notices_a_missing_handler(tmp_path, monkeypatch):
    write_trial(tmp_path, "a", [1])
    monkeypatch.delattr(TrialsTab, "action_columns")
    async with opened(tmp_path, size=(80, 24)) as tui:
        assert await unhandled_actions(tui, "trials") == {"columns", *WITHOUT_EFFECT["trials"].split()}


def test_every_action_works_on_some_tab():
    assert not set.intersection(*(set(ids.split()) for ids in WITHOUT_EFFECT.values()))


async def test_the_palette_and_the_footer_run_actions(tmp_path):
    write_trial(tmp_path, "a", [1])
    async with opened(tmp_path) as tui:
        await tui.press("colon")
        await tui.enter("go to doctor")
        assert tui.main.tab_name == "doctor"
        await tui.pilot.click(offset=(tui.text().splitlines()[-1].index("back"), 39))
        await tui.until(lambda: tui.main.tab_name == "trials")
