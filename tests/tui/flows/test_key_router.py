import asyncio
import random
import threading

import pytest
from textual import events

from rltui.tui.actions import ACTIONS
from rltui.tui.flows.key_router import KeyRouter, LongWait
from rltui.tui.state import view
from rltui.userdata.settings import SettingsFile
from tests.support import copy_of, write_trial
from tests.tui.driving import opened


@pytest.fixture
def sweep(tmp_path):
    write_trial(tmp_path / "sweep", "a", [1, 9, 2], config={"seq": 3})
    write_trial(tmp_path / "sweep", "b", [3, 4, 50], config={"seq": 9})
    return tmp_path / "sweep"


async def test_a_burst_keeps_its_meaning_across_prompts_tabs_and_threads(sweep):
    async with opened(sweep, picking=True) as tui:
        tui.send("slash", *"seq<5", "enter", "enter", "j", "escape", "b", "j", "enter")
        assert (await tui.answer()).path == str(sweep / "a" / "checkpoint_000002")


async def test_keys_that_waited_for_the_load_reach_the_dialog_that_they_open(sweep, may_load, monkeypatch):
    monkeypatch.chdir(sweep.parent)
    async with opened(sweep, wait=False) as tui:
        await tui.press("b", "enter", "l", "enter")
        await tui.sees("Esc cancels")
        may_load.set()
        await tui.sees("Linked as")
    assert (sweep.parent / "best").resolve() == sweep / "b" / "checkpoint_000002"


async def test_escape_cancels_the_keys_that_wait(sweep, may_load):
    async with opened(sweep, wait=False, picking=True) as tui:
        await tui.press("b", "enter", "escape")
        await tui.sees("cancelled")
        may_load.set()
        await tui.loaded()
        await tui.press("j")
        assert (tui.main.tab_name, tui.app.return_value) == ("trials", None)


async def test_a_prompt_opened_behind_a_waiting_key_gets_its_text(sweep, may_load):
    async with opened(sweep, wait=False) as tui:
        await tui.press("b", "slash")
        await tui.enter("seq < 5")
        may_load.set()
        await tui.loaded()
        assert (tui.main.tab_name, tui.ids) == ("trials", ["a"])


async def test_an_enter_behind_a_refused_b_exports_nothing(tmp_path):
    write_trial(tmp_path, "a", [float("nan")])
    async with opened(tmp_path, picking=True) as tui:
        await tui.press("2")
        tui.send("b", "enter")
        await tui.sees("no scored checkpoint")
        await tui.press("j")
        assert tui.app.return_value is None


async def test_a_slow_pick_delays_neither_the_filter_nor_quitting(sweep, monkeypatch):
    started, never = threading.Event(), threading.Event()
    monkeypatch.setattr(view, "pick_checkpoint", lambda *_: started.set() or never.wait(600))
    async with opened(sweep) as tui:
        await tui.until(started.is_set)
        await tui.press("slash")
        await tui.enter("seq < 5")
        assert tui.ids == ["a"]
        tui.send("b", "enter", "q")
        await tui.until(lambda: tui.app.return_code == 0)


@pytest.mark.parametrize("key", ["escape", "slash"])
async def test_a_key_that_comes_too_late_to_cancel_a_wait_keeps_its_turn(key):
    router, delivered, work = KeyRouter(), [], asyncio.Future()

    async def deliver(event):
        delivered.append(event.key)

    routing = asyncio.create_task(router.run(deliver))
    router.hold()
    with router.setting_aside(LongWait(work.cancel, True, [])):
        work.set_result(None)
        for name in ("enter", key, "2"):
            router.put(events.Key(name, None))
        await asyncio.sleep(0)
    assert delivered == []
    router.release()
    await asyncio.sleep(0)
    routing.cancel()
    assert delivered == ["enter", key, "2"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
async def test_random_bursts_cause_no_fault_and_never_block_the_keys(tmp_path, monkeypatch, seed):
    for name in ("pbt", "killed"):
        copy_of(name, tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    SettingsFile([]).save({"theme": "light"})
    chance = random.Random(seed)
    left_out = ("quit", "evaluate", "race", "watch")
    keys = [action.keys.split(",")[0] for action in ACTIONS.values() if action.id not in left_out]
    async with opened(tmp_path / "results", size=(80, 24), wait=False) as tui:
        tui.app.exit = lambda *_: None
        for _ in range(40):
            tui.send(*chance.choices([*keys, *["enter", "escape"] * 8], k=chance.randint(1, 8)))
            await asyncio.sleep(chance.choice([0, 0.03]))
        await tui.press("escape")
        while tui.app.router.dialog:
            await tui.press("escape")
        await tui.press("question_mark")
        await tui.sees("best of all trials")
        del tui.app.exit
