import json
import shutil

import pytest

from tests.evaluation.conftest import archive, saved  # noqa: F401 - fixtures
from tests.support import real, row, write_rows, write_trial
from tests.tui.driving import opened

pytestmark = pytest.mark.slow


@pytest.mark.ray
async def test_the_menu_ships_and_asks_which_policy(saved, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    result = row(1, env_runners={"episode_return_mean": 5.0}, checkpoint_dir_name="checkpoint_000000")
    shutil.move(saved("multi_agent"), write_rows(tmp_path / "exp" / "a", [result]) / "checkpoint_000000")
    async with opened(tmp_path / "exp") as tui:
        tui.main.session.remember(episodes=2, max_steps="20", explore=True)
        await tui.press("b", "enter", "s")
        await tui.sees("Ship to the new folder")
        await tui.press("enter")
        await tui.sees("several trained policies", 120)
        await tui.enter(min(path.name for path in tmp_path.glob("exp/a/*/*/*/rl_module/*/")))
        await tui.sees("Its README.md shows how to use it.", 120)
    about = json.loads((tmp_path / "policy_a_checkpoint_000000" / "policy.json").read_text())
    assert (about["source"]["trial"], about["played"]["episodes"]) == ("a", 2)


async def test_the_menu_offers_only_what_applies_and_shows_the_script_to_train_on(tmp_path):
    write_trial(tmp_path / "exp", "a", [1, 2])
    async with opened(tmp_path / "exp") as tui:
        await tui.press("b", "enter")
        await tui.sees("trains on from it")
        assert "Ship it" not in tui.text()
        await tui.press("t")
        await tui.sees("your own code must load it")
        assert "checkpoint_000001" in tui.text().replace("│", "").replace("\n", "").replace(" ", "")


async def test_w_saves_a_figure_of_the_groups_or_of_the_marked_trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def figure(name):
        await tui.press("W")
        await tui.enter("figure")
        await tui.sees("Save to (.png, .pdf or .svg)")
        await tui.press("ctrl+u")
        await tui.enter(name)
        await tui.sees(f"/{name}", 60)
        return (tmp_path / name).read_text()

    async with opened(real("ppo_cartpole")) as tui:
        await tui.press("plus")
        groups = await figure("groups.svg")
        await tui.press("space", "j", "space", "4")
        await tui.sees("Config differences")
        marked = await figure("marked.svg")
    assert (groups.count(">lr="), "Smoothed by 0.3." in groups) == (3, True)
    assert [f">{name}<" in marked for name in ("00000", "00001", "00002")] == [False, True, True]
