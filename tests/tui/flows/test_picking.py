import json
import os
import shutil
import threading

import pytest

import rltui
from rltui.analysis.ranking.rank import Criterion
from rltui.sources.base import Detail
from rltui.sources.source_set import SourceSet
from rltui.tui.state.session import Session
from tests.support import ask, copy_of, real, store_episodes, write_trial
from tests.tui.driving import opened


@pytest.mark.parametrize("name", ["ppo_cartpole", "pbt", "killed", "asha_function", "ray-1.13/function-pbt"])
async def test_b_then_enter_gives_what_the_command_gives(name):
    expected = rltui.load(real(name)).best_checkpoint()
    async with opened(real(name), picking=True) as tui:
        await tui.press("b", "enter")
        answer = await tui.answer()
    assert answer.path == expected.path
    assert set(answer.warnings) == set(expected.warnings)


async def test_keys_typed_during_the_load_wait_for_every_checkpoint(tmp_path, may_load):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    write_trial(tmp_path, "steady", [3, 4, 5])
    async with opened(tmp_path, picking=True, wait=False) as tui:
        await tui.press("b", "enter")
        assert tui.app.return_value is None
        may_load.set()
        assert (await tui.answer()).path == str(tmp_path / "peaked" / "checkpoint_000001")


async def test_a_load_that_breaks_off_names_no_best(tmp_path, monkeypatch):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    write_trial(tmp_path, "steady", [3, 4, 5])
    load = SourceSet.load

    def breaking(self, detail, trials=None, *progress, **options):
        if Detail.CHECKPOINTS in detail:
            load(self, detail, [trial for trial in self.snapshot().trials if trial.id == "steady"])
            raise MemoryError
        load(self, detail, trials, *progress, **options)

    monkeypatch.setattr(SourceSet, "load", breaking)
    async with opened(tmp_path, picking=True, wait=False, faults=True) as tui:
        await tui.sees("MemoryError")
        await tui.press("escape", "b")
        assert await tui.refused()
        assert "MemoryError" in tui.toasts()
        assert (tui.main.tab_name, tui.main.session.picked.best_path) == ("trials", None)


async def test_a_ranking_chosen_while_the_view_is_prepared_wins(tmp_path, monkeypatch):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    write_trial(tmp_path, "steady", [3, 4, 5])
    table_for = Session.table_for

    def overtaken(self, update):
        table = table_for(self, update)
        if update.loading is None and threading.current_thread() is not threading.main_thread():
            self.rule = self.rule._replace(trials=lowest, checkpoints=lowest)
        return table

    lowest = Criterion("score", "min")
    monkeypatch.setattr(Session, "table_for", overtaken)
    async with opened(tmp_path, picking=True) as tui:
        assert tui.ids == ["peaked", "steady"]
        await tui.press("b", "enter")
        assert (await tui.answer()).path == str(tmp_path / "peaked" / "checkpoint_000000")


async def test_it_says_why_the_best_is_not_in_the_leading_trial(tmp_path):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    write_trial(tmp_path, "steady", [3, 4, 5])
    async with opened(tmp_path) as tui:
        assert tui.ids == ["steady", "peaked"]
        await tui.press("b")
        await tui.sees("steady leads by its last value, 5, but peaked peaked at 9")
        await tui.press("B")
        assert tui.main.tab.table.item.path == str(tmp_path / "steady" / "checkpoint_000002")


async def test_unscored_checkpoints_are_counted_and_never_the_best():
    async with opened(real("killed")) as tui:
        await tui.press("2")
        await tui.sees("10 of 14 checkpoints scored, 4 unscored")
    async with opened(real("algo_loop"), picking=True) as tui:
        await tui.press("b")
        await tui.sees("There is no scored checkpoint")
        assert tui.main.tab_name == "trials"


@pytest.mark.slow
async def test_trials_and_checkpoints_keep_their_own_ranking():
    experiment = real("ppo_cartpole")
    expected = rltui.load(experiment).best_checkpoint(
        "vf_loss", "max", trial_metric="length", trial_mode="min"
    )
    async with opened(experiment, picking=True) as tui:
        await tui.press("m")
        await tui.enter("length")
        await tui.sees("Rank by length")
        await tui.enter("min last")
        await tui.sees("lowest last length")
        await tui.press("enter", "m")
        await tui.enter("vf_loss")
        await tui.sees("Rank by vf_loss")
        await tui.enter("max")
        await tui.sees("highest vf_loss")
        await tui.press("enter")
        assert (await tui.answer()).path == expected.path


@pytest.mark.slow
async def test_a_checkpoint_deleted_while_the_picker_is_open_is_not_exported(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 9, 2])
    async with opened(tmp_path, picking=True) as tui:
        await tui.press("b")
        shutil.rmtree(trial / "checkpoint_000001")
        await tui.press("enter")
        await tui.until(lambda: "is gone" in tui.toasts() or "no longer listed" in tui.toasts())
        assert tui.app.return_value is None
        await tui.until(lambda: len(tui.rows) == 2)
        await tui.press("b")
        await tui.sees("A better checkpoint is gone")
        await tui.press("enter")
        assert (await tui.answer()).path == str(trial / "checkpoint_000002")


@pytest.mark.slow
async def test_the_export_menu_links_copies_and_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    experiment = copy_of("pbt", tmp_path)
    best = rltui.load(experiment).best_checkpoint().path
    async with opened(experiment) as tui:
        await tui.press("b", "y")
        await tui.until(lambda: tui.app.clipboard == best)
        await tui.press("enter", "l")
        await tui.sees("Symlink to make")
        await tui.press("enter")
        await tui.sees("Linked as")
        assert os.readlink("best") == best
        await tui.press("enter", "c")
        await tui.sees("Copy to")
        await tui.press("ctrl+u")
        await tui.enter("kept")
        await tui.sees("Copied to")
        assert sorted(os.listdir("kept")) == sorted(os.listdir(best))
        await tui.press("enter", "p")
        await tui.sees("Python, copied")
        assert repr(best)[1:-1] in tui.app.clipboard
        await tui.press("escape", "enter", "enter")
        assert (await tui.answer()).path == best


@pytest.mark.slow
async def test_the_exported_config_is_the_one_in_force_at_that_checkpoint():
    async with opened(real("pbt"), trial="00000") as tui:
        await tui.press("2", "G", "enter", "C")
        await tui.sees("Config of 94c89_00000, copied")
        assert tui.main.session.trial.params["lr"] == pytest.approx(0.72)
        assert json.loads(tui.app.clipboard)["lr"] == 0.01


async def test_a_checkpoint_as_the_path_opens_on_it(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 9, 2])
    async with opened(trial / "checkpoint_000000", picking=True) as tui:
        await tui.until(lambda: tui.main.tab_name == "checkpoints")
        await tui.press("enter")
        assert (await tui.answer()).path == str(trial / "checkpoint_000000")


async def test_y_on_a_trial_takes_the_checkpoint_that_was_opened(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 9, 2])
    async with opened(trial / "checkpoint_000000") as tui:
        await tui.until(lambda: tui.main.tab_name == "checkpoints")
        await tui.press("1", "y")
        await tui.until(lambda: str(trial / "checkpoint_000000") in tui.toasts())


async def test_y_on_a_trial_gives_what_best_gives_for_that_trial(tmp_path):
    write_trial(tmp_path, "a", [20, 30])
    shutil.rmtree(write_trial(tmp_path, "b", [1, 9, 2]) / "checkpoint_000001")
    expected = ask("best", tmp_path, "--trial", "b")
    assert expected["warnings"]
    async with opened(tmp_path) as tui:
        await tui.loaded()
        await tui.press("down", "y")
        await tui.until(lambda: "\n".join([expected["path"], *expected["warnings"]]) in tui.toasts())


async def test_a_filter_that_narrows_the_pick_is_mentioned(tmp_path):
    write_trial(tmp_path, "a", [9], config={"lr": 1})
    write_trial(tmp_path, "b", [5], config={"lr": 2})
    async with opened(tmp_path, picking=True) as tui:
        await tui.press("slash")
        await tui.enter("lr == 2")
        await tui.press("b", "enter")
        answer = await tui.answer()
    assert answer == (str(tmp_path / "b" / "checkpoint_000000"), ("The filter hides 1 of the 2 trials.",))


async def test_y_in_compare_and_doctor_takes_the_row_under_the_cursor(tmp_path):
    write_trial(tmp_path, "a", [9], config={"lr": 1})
    write_trial(tmp_path, "b", [5], config={"lr": 2})
    async with opened(tmp_path) as tui:
        await tui.press("5", "y")
        await tui.sees("not on a single trial")
        await tui.press("4")
        await tui.sees("2 groups")
        await tui.press("j", "y")
        assert await tui.until(lambda: tui.app.clipboard) == str(tmp_path / "b" / "checkpoint_000000")


async def test_a_key_during_the_load_takes_what_the_cursor_was_on(tmp_path, may_load):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    write_trial(tmp_path, "early", [3, 4, 5])
    async with opened(tmp_path, wait=False, scope="all") as tui:
        assert [(entry.trial.id, entry.value) for entry in tui.rows] == [("early", None), ("peaked", None)]
        assert tui.main.session.view.leader is None
        await tui.press("y")
        may_load.set()
        assert await tui.until(lambda: tui.app.clipboard) == str(tmp_path / "early" / "checkpoint_000002")
        assert (tui.ids, tui.main.tab.trial.id) == (["peaked", "early"], "early")


@pytest.mark.slow
async def test_b_and_exports_read_what_another_process_has_played_since(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 9, 2])
    store_episodes(trial / "checkpoint_000000", [5, 5, 5])
    async with opened(tmp_path, picking=True, metric="played") as tui:
        await tui.until(lambda: tui.main.session.findings is not None)
        store_episodes(trial / "checkpoint_000002", [7, 7, 7])
        await tui.press("b", "enter")
        assert (await tui.answer()).path == str(trial / "checkpoint_000002")
    async with opened(tmp_path, picking=True) as tui:
        await tui.press("b")
        await tui.until(lambda: tui.main.session.findings is not None)
        store_episodes(trial / "checkpoint_000001", [1, 1, 1])
        await tui.press("enter")
        assert "-m played" in " ".join((await tui.answer()).warnings)


@pytest.mark.parametrize("key", ["b", "B", "y"])
async def test_a_key_during_the_load_uses_the_stored_results(tmp_path, may_load, key):
    trial = write_trial(tmp_path, "a", [1, 9, 2])
    store_episodes(trial / "checkpoint_000000", [5, 5, 5])
    async with opened(
        tmp_path, wait=False, metric="played", trial_metric="score" if key == "B" else None
    ) as tui:
        await tui.press(key, "y")
        may_load.set()
        assert await tui.until(lambda: tui.app.clipboard) == str(trial / "checkpoint_000000")
