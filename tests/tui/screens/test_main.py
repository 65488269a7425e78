import asyncio
import csv
import shutil
import time

import pytest
from rich.text import Text

from rltui import Error
from rltui.tui.dialogs.text import TextDialog
from rltui.userdata.settings import SettingsFile
from tests.support import copy_of, lines, real, row, write_trial
from tests.tui.driving import opened


@pytest.fixture
def sweep(tmp_path):
    folder = tmp_path / "sweep"
    for name, scores, lr in [("a", [1, 9, 2], 0.1), ("b", [3, 4, 5], 0.01), ("c", [float("nan")], 0.001)]:
        write_trial(folder, name, scores, config={"lr": lr, "depth": 3})
    return folder


async def test_tabs_that_are_asked_for_at_once_each_open_once_and_the_last_shows(sweep):
    async with opened(sweep) as tui:
        await asyncio.gather(*map(tui.main.action_tab, ["checkpoints", "checkpoints", "metrics", "trials"]))
        assert [tab.id for tab in tui.main.query("Tab")] == ["trials", "checkpoints", "metrics"]
        assert tui.main.tab_name == "trials"


async def test_sorting_keeps_nan_last_and_the_cursor_on_its_trial(sweep):
    async with opened(sweep) as tui:
        assert tui.ids == ["b", "a", "c"]
        await tui.press("j", "S")
        assert tui.ids == ["a", "b", "c"]
        assert tui.main.session.trial.id == "a"
        await tui.press("s")
        await tui.enter("lr")
        await tui.sees("lr▼")
        await tui.pilot.click(offset=(tui.text().splitlines()[3].index("lr▼"), 3))
        assert tui.ids == ["c", "b", "a"]


async def test_a_bad_filter_is_explained_in_place_and_a_good_one_applies(sweep):
    async with opened(sweep) as tui:
        await tui.press("slash")
        await tui.enter("lr = 1")
        await tui.sees("write == and not =")
        await tui.press("ctrl+u")
        await tui.enter("lr < 0.05 and score > 0")
        await tui.sees("1 of 3 trials where")
        assert tui.ids == ["b"]
        await tui.press("escape")
        assert len(tui.rows) == 3


async def test_the_sort_holds_through_filters_and_the_filter_through_sorts(sweep):
    async with opened(sweep) as tui:
        await tui.press("s")
        await tui.enter("lr")
        await tui.press("slash")
        await tui.enter("lr < 0.05")
        await tui.until(lambda: tui.ids == ["b", "c"])
        await tui.press("S")
        assert tui.ids == ["c", "b"]
        await tui.press("escape")
        assert tui.ids == ["c", "b", "a"]


async def test_a_tiny_pane_gives_its_lines_to_the_table(sweep):
    async with opened(sweep, size=(40, 10)) as tui:
        await tui.until(lambda: all(f" {name} " in tui.text() for name in "abc"))


@pytest.mark.slow
async def test_columns_sort_filter_marks_and_theme_come_back(sweep, tmp_path):
    async with opened(sweep) as tui:
        await tui.press("equals_sign")
        await tui.enter("score * depth")
        await tui.sees("score * depth")
        await tui.press("equals_sign")
        await tui.enter("ckpts")
        await tui.until(lambda: "ckpts" not in tui.text())
        await tui.press("space", "S", "t", "slash")
        await tui.enter("lr > 0.005")
        await tui.until(lambda: tui.main.session.settings.filter)
    async with opened(sweep) as tui:
        assert (tui.ids, tui.app.theme) == (["a", "b"], "light")
        assert [trial.id for trial in tui.main.session.marked] == ["b"]
        assert "ckpts" not in tui.text()
        assert " 15 " in tui.text()
    write_trial(tmp_path / "other", "z", [1])
    async with opened(tmp_path / "other") as tui:
        assert tui.ids == ["z"]
        assert "ckpts" in tui.text()


async def test_an_empty_folder_waits_and_then_follows(tmp_path):
    async with opened(tmp_path) as tui:
        await tui.sees("No trials yet")
        (tmp_path / "a").mkdir()
        with open(tmp_path / "a" / "result.json", "w") as file:
            for iteration, score in [(1, 11.25), (2, 22.75)]:
                text = lines([row(iteration, score=score) | {"timestamp": time.time()}])
                for part in (text[:20], text[20:]):
                    file.write(part)
                    file.flush()
                await tui.sees(str(score))
        await tui.sees("running")


async def test_the_bell_rings_when_a_trial_fails(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "result.json").write_text(
            lines([row(1, name, score=1) | {"timestamp": int(time.time())}])
        )
    async with opened(tmp_path) as tui:
        rung = []
        tui.app.bell = lambda: rung.append(True)
        (tmp_path / "a" / "error.txt").write_text("Traceback (most recent call last):\nValueError: no luck\n")
        await tui.sees("ValueError: no luck")
        assert rung == [True]


@pytest.mark.slow
async def test_a_results_root_opens_the_picker_first(tmp_path):
    for name in ("pbt", "killed"):
        copy_of(name, tmp_path)
    async with opened(tmp_path, wait=False) as tui:
        await tui.sees("2 experiments")
        await tui.press("slash")
        await tui.enter("pbt")
        await tui.sees("1 experiment like")
        await tui.press("enter")
        await tui.sees("0.4→1.08")
        await tui.press("escape", "escape", "space", "space", "enter")
        await tui.sees("9 trials")


@pytest.mark.slow
async def test_metrics_finds_any_key_and_shows_errors(tmp_path):
    experiment = copy_of("custom_env", tmp_path)
    async with opened(experiment) as tui:
        await tui.press("3", "slash")
        await tui.enter("kl coeff")
        await tui.until(lambda: {key.kind for key in tui.rows} == {"metric", "config"})
        await tui.sees("curr_kl_coeff · 3 trials ─")
        await tui.press("G")
        await tui.sees("It is the same in every trial")
        await tui.press("escape", "1", "G", "3")
        await tui.sees("─ error.txt")


async def test_the_doctor_badges_a_trial_and_leads_to_it():
    async with opened(real("custom_env")) as tui:
        await tui.sees("✗ 00002")
        await tui.press("5")
        await tui.sees("RLlib cannot find the env")
        await tui.press("enter")
        assert tui.main.tab.table.item.trial.id.endswith("00002")


async def test_the_chart_cursor_reads_values_and_zooms(sweep):
    async with opened(sweep) as tui:
        chart = tui.main.tab.query_one("#main")
        await tui.until(lambda: chart.chart)
        await tui.press("left", "left")
        assert chart.cursor == 2
        await tui.sees("b 4")
        await tui.press("right_square_bracket")
        assert chart.x_range[1] - chart.x_range[0] < 2
        await tui.press("escape")
        assert (chart.cursor, chart.x_range) == (None, None)
        await tui.pilot.hover(chart, offset=(chart.size.width // 2, 3))
        assert 1 < chart.cursor < 3


@pytest.mark.slow
async def test_the_view_and_the_table_are_saved(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened(sweep) as tui:
        for form, ending in [("svg", "svg"), ("csv", "csv"), ("markdown", "md"), ("latex", "tex")]:
            await tui.press("W")
            await tui.enter(form)
            await tui.sees("Save to")
            await tui.press("enter")
            await tui.sees(f"Saved {tmp_path}/sweep-trials.{ending}")
    assert "write" not in (tmp_path / "sweep-trials.svg").read_text()
    with open("sweep-trials.csv") as file:
        assert [(one["trial"], one["score"]) for one in csv.DictReader(file)] == [
            ("b", "5.0"),
            ("a", "2.0"),
            ("c", ""),
        ]
    assert (tmp_path / "sweep-trials.md").read_text().startswith("| trial")


@pytest.mark.slow
async def test_users_text_stays_text(tmp_path):
    folder = tmp_path / "[red]exp["
    write_trial(folder, "[b]a", [1], config={"[u]x": "\x1b[2J[link]"}, metric="[i]score")
    write_trial(folder, "b", [2], config={"[u]x": "=1"}, metric="[i]score")
    async with opened(folder) as tui:
        for shown in ("[red]exp[", "[b]a", "[u]x", "\\x1b[2J[link]", "[i]score"):
            assert shown in tui.text()
        for keys in ("b", "enter", "escape", "3", "4", "v", "v", "5", "m", "escape"):
            await tui.press(keys)
            assert "\x1b" not in tui.text()


@pytest.mark.parametrize("asked", [{"metric": "scor"}, {"where": "nope > 1"}, {"trial": "zzz"}])
async def test_a_misspelt_option_stops_it_before_it_draws(sweep, asked):
    with pytest.raises(Error, match="No trial"):
        async with opened(sweep, **asked):
            pass


async def test_a_dialogs_scrollbar_hides_no_letter(sweep):
    async with opened(sweep, size=(80, 24)) as tui:
        dialog = TextDialog("Long", lambda width, _: [Text("x" * (width - 1) + "§")] * 50)
        await tui.main.show(dialog)
        await tui.until(lambda: dialog.body.show_vertical_scrollbar and "x§" in tui.text())


async def test_a_remembered_filter_that_is_not_a_condition_shows_its_error(sweep):
    SettingsFile([str(sweep)]).save({"filter": "lr < 0.05, depth == 3"})
    async with opened(sweep) as tui:
        await tui.sees("or Esc to clear it")
        await tui.press("b")
        assert await tui.refused()
        await tui.press("2", "3", "4", "5", "1", "escape")
        assert tui.ids == ["b", "a", "c"]


@pytest.mark.slow
async def test_an_experiment_deleted_and_run_again_shows_only_the_new_trials(sweep):
    async with opened(sweep, picking=True) as tui:
        await tui.press("space", "b", "1")
        shutil.rmtree(sweep)
        write_trial(sweep, "new", [2, 1])
        await tui.until(lambda: tui.ids == ["new"] and len(tui.rows[0].trial.checkpoints or ()) == 2)
        await tui.press("b", "enter")
        assert (await tui.answer()).path == str(sweep / "new" / "checkpoint_000000")


async def test_a_path_that_does_not_exist_yet_is_named_and_awaited(tmp_path):
    async with opened(tmp_path / "soon", size=(200, 24)) as tui:
        await tui.sees(f"{tmp_path / 'soon'} does not exist")
        assert "waiting" in tui.text().splitlines()[0]
        write_trial(tmp_path / "soon", "a", [1])
        await tui.until(lambda: tui.ids == ["a"])
        assert "waiting" not in tui.text()


async def test_a_missing_path_beside_a_good_one_is_named(sweep):
    async with opened(sweep, sweep.parent / "swep", size=(80, 24)) as tui:
        await tui.sees("waiting for swep")
        assert len(tui.rows) == 3


async def test_a_missing_path_is_an_error_when_stdout_is_captured(tmp_path):
    with pytest.raises(Error, match="does not exist") as raised:
        async with opened(tmp_path / "misspelt", picking=True):
            pass
    assert raised.value.exit_code == 2


@pytest.mark.parametrize("name", ["a/progress.csv", "a/checkpoint_000000/table.csv"])
async def test_saving_refuses_to_add_to_an_experiments_files(sweep, monkeypatch, name):
    monkeypatch.chdir(sweep)
    before = set(sweep.rglob("*"))
    async with opened(sweep) as tui:
        await tui.press("W")
        await tui.enter("csv")
        await tui.enter(name)
        await tui.until(lambda: name in tui.toasts())
        assert await tui.refused()
    assert set(sweep.rglob("*")) == before
