import pytest

from rltui.tui.widgets.chart import ChartPane
from rltui.userdata.files import config_path
from tests.support import lines, row, scenario, write_rows, write_state, write_trial
from tests.tui.driving import opened


def reach():
    return scenario("reach") / "reach_w1"


def charts(tui):
    return [pane for pane in tui.main.tab.query(ChartPane) if pane.region.area and pane.chart]


async def test_the_first_screen_needs_no_key():
    async with opened(reach(), size=(120, 35)) as tui:
        total = len(tui.rows)
        for words in (
            f"return · {total} trials",
            "─ success_rate 1 ",
            f"1 of {total} ahead by",
            "b eval 3.993",
        ):
            await tui.sees(words)


async def test_a_larger_terminal_gets_more_charts_and_a_smaller_one_fewer():
    async with opened(reach(), size=(80, 24)) as tui:
        await tui.until(lambda: len(charts(tui)) == 1)
        await tui.pilot.resize_terminal(200, 55)
        await tui.until(lambda: len(charts(tui)) >= 9)
        area = sum(pane.region.area for pane in tui.main.tab.query(".pane"))
        assert area == tui.main.tab.region.area
        await tui.pilot.resize_terminal(80, 24)
        await tui.until(lambda: len(charts(tui)) == 1)


async def test_the_small_charts_follow_the_cursor():
    async with opened(reach(), size=(160, 45)) as tui:
        await tui.sees("─ success_rate 1 ")
        await tui.press("G")
        await tui.sees(f"─ final_dist {tui.rows[-1].trial.latest('env_runners/final_dist'):.4g} ")


async def test_a_pinned_metric_shows_at_once_even_at_80_columns():
    async with opened(reach(), size=(80, 24)) as tui:
        await tui.press("3", "down")
        await tui.sees(f"success_rate · {len(tui.main.session.snapshot.trials)} trials")
        await tui.press("down", "space")
        await tui.sees("─ final_dist 7.774 ")
        await tui.sees("Space unpin")
        await tui.press("1")
        await tui.sees("─ final_dist 7.774 ")


async def test_a_sweep_shows_its_rungs_and_its_training_curve():
    async with opened(scenario("asha_optuna"), size=(170, 50)) as tui:
        for words in ("┊ rung", "b train", "best val_loss so far", "─ val_acc "):
            await tui.sees(words)


@pytest.mark.parametrize("count", [3, 80], ids=["at once", "in a thread"])
async def test_the_faint_curves_follow_the_filter(tmp_path, count):
    for at in range(count):
        write_trial(tmp_path, f"t{at}", [0, at], config={"size": at})
    async with opened(tmp_path) as tui:
        await tui.until(lambda: f" · {count} trials ─" in tui.text().split("╰", 1)[1])
        await tui.press("slash")
        await tui.enter("size < 2")
        await tui.until(lambda: " · 2 trials ─" in tui.text().split("╰", 1)[1])


async def test_rays_bookkeeping_is_folded_but_can_be_found():
    async with opened(reach(), size=(170, 50)) as tui:
        await tui.press("3", "G")
        assert not any("timer" in key.name or key.name == "pid" for key in tui.rows)
        listed = len(tui.rows)
        await tui.press("enter")
        assert {"pid", "gamma"} <= {key.name for key in tui.rows[listed:]}
        await tui.press("enter", "slash")
        await tui.enter("gamma")
        assert "gamma" in [key.name for key in tui.rows]


async def test_a_training_metric_has_the_direction_of_its_twin(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "result.json").write_text(lines([row(1, **{"valid/xent": 1, "train/xent": 2})]))
    async with opened(tmp_path, metric="valid/xent", mode="min") as tui:
        assert tui.main.session.direction_of("train/xent") == "min"


def write_single_results(experiment):
    for at in range(1, 7):
        write_rows(experiment / f"t{at}", [row(1, f"t{at}", loss=10.0**-at, drift=at, config={"size": at})])
    write_state(experiment, {f"t{at}": "TERMINATED" for at in range(1, 7)})


async def test_a_trade_off_takes_the_direction_that_the_user_set(tmp_path):
    write_single_results(tmp_path)
    config_path().write_text('[directions]\ndrift = "min"')
    async with opened(tmp_path, size=(170, 50)) as tui:
        await tui.sees("loss against drift")
        await tui.sees("Pareto front")


async def test_the_log_key_also_turns_off_a_log_scale_that_rltui_chose(tmp_path):
    write_single_results(tmp_path)
    async with opened(tmp_path, size=(170, 50)) as tui:

        def is_log():
            panes = (pane for pane in charts(tui) if "against" in str(pane.border_title))
            return [pane._spec.log_y for pane in panes]

        await tui.until(lambda: is_log() == [True])
        await tui.press("Y")
        await tui.until(lambda: is_log() == [False])


async def test_experiments_of_one_name_are_told_apart_in_the_legend(tmp_path):
    for folder in ("monday", "friday"):
        for at in range(2):
            write_trial(tmp_path / folder / "ppo", f"{folder[0]}{at}", [0, at], config={"size": at})
    async with opened(tmp_path / "monday" / "ppo", tmp_path / "friday" / "ppo", size=(170, 50)) as tui:
        await tui.until(
            lambda: all(f" {day}/ppo" in tui.text().split("╰", 1)[1] for day in ("monday", "friday"))
        )
