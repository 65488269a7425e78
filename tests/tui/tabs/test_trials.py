import random
from dataclasses import replace

import pytest
from textual import events

from rltui.tui.flows.tables import filter_examples
from tests.support import row, scenario, write_rows, write_state, write_trial
from tests.tui.driving import opened


@pytest.fixture
def sweep(tmp_path):
    """Three trials, of which `two` has failed."""
    folder = tmp_path / "sweep"
    settings = {"one": ("tanh", 0.1, True), "two": ("relu", 0.2, False), "six": ("Tanh", 0.3, False)}
    for score, (name, (activation, lr, wide)) in enumerate(settings.items()):
        write_trial(folder, name, [0, 3 - score], config={"activation": activation, "lr": lr, "wide": wide})
    (folder / "two" / "error.txt").write_text("Traceback (most recent call last):\nValueError: bad shape\n")
    write_state(folder, {"one": "TERMINATED", "two": "ERROR", "six": "TERMINATED"})
    return folder


def header(tui):
    return tui.text().splitlines()[3].replace("▼", " ").replace("▲", " ").split()


def footer(tui):
    return tui.text().splitlines()[-1]


async def test_words_match_rows_and_conditions_mean_what_they_did(sweep):
    async with opened(sweep) as tui:
        view = tui.main.session.view
        expected = {
            "TANH": "one six",
            "tanh 0.3": "six",
            "failed": "two",
            "bad shape": "two",
            "wide": "one",
            "not wide": "six two",
            "error": "two",
            "lr < 0.15": "one",
        }
        for typed, ids in expected.items():
            assert sorted(trial.id for trial in replace(view, filter=typed).trials) == ids.split(), typed
        for typed in ("lr <", "lrr < 3", "lr", "lr = 0.1", "wide and", "lr -"):
            assert replace(view, filter=typed).filter_error, typed
        assert replace(view, filter="tanh", question=replace(view.question, where="tanh")).filter_error
        word, condition = (
            filter_examples(view).removeprefix("Type words, such as ").split(", or a condition: ")
        )
        assert (word, condition) == ("tanh", "lr <= 0.11 and score > 2.7")


async def test_a_captured_pick_says_that_words_narrowed_it_and_refuses_a_typo(sweep):
    async with opened(sweep, picking=True) as tui:
        await tui.press("slash")
        await tui.enter("rleu")
        await tui.sees("No trial has `rleu`")
        await tui.press("ctrl+u")
        await tui.enter("relu")
        await tui.sees("1 of 3 trials matching relu")
        tui.send("b", "enter")
        path, warnings = await tui.answer()
    assert path == str(sweep / "two" / "checkpoint_000001")
    assert "The filter hides 2 of the 3 trials." in warnings


async def test_a_failed_trials_output_is_two_keys_that_the_footer_offers(sweep):
    async with opened(sweep, size=(80, 24)) as tui:
        assert "! failed" in footer(tui)
        assert "output" not in footer(tui)
        assert "eval" not in footer(tui)
        await tui.press("exclamation_mark")
        await tui.until(lambda: "6 output" in footer(tui))
        assert tui.main.session.trial.id == "two"


async def test_a_note_is_shown_found_exported_and_kept(sweep, tmp_path):
    async with opened(sweep) as tui:
        await tui.press("j", "n")
        await tui.enter("[b]flaky")
        await tui.sees("[b]flaky")
    write_trial(tmp_path / "other", "two", [1])
    async with opened(sweep, tmp_path / "other") as tui:
        await tui.sees("✎")
        await tui.press("slash")
        await tui.enter("flaky")
        titles, (only,) = tui.main.tab.exportable()
        assert only[titles.index("note")] == "[b]flaky"


async def test_a_narrow_table_keeps_what_matters_and_scrolls_to_the_rest():
    async with opened(scenario("asha_optuna"), size=(80, 24)) as tui:
        await tui.until(lambda: all("weighing" not in worker.name for worker in tui.app.workers))
        await tui.sees(" L: ")
        assert "★ lowest last val_loss" in tui.text()
        assert "val_acc" in header(tui)
        assert "best" not in header(tui)
        seen = set()
        while " L: " in tui.text():
            seen |= set(header(tui))
            await tui.press("L")
            assert {"trial", "status", "val_loss"} <= set(header(tui))
        assert {column.title for column in tui.main.table.columns} <= seen | set(header(tui))
        tui.main.table.post_message(events.MouseScrollLeft(None, 0, 0, 0, 0, 0, False, False, False))
        await tui.sees("L: 1 more column")
        await tui.press("s")
        await tui.enter("batch_size")
        assert "batch_size" in header(tui)


async def test_the_column_list_says_what_is_out_of_sight_and_brings_it_in():
    async with opened(scenario("asha_optuna"), size=(80, 24)) as tui:
        await tui.press("equals_sign", *"train_acc")
        await tui.sees("out of sight")
        await tui.press("enter")
        assert "train_acc" in header(tui)
        await tui.press("equals_sign")
        await tui.enter("train_acc")
        assert "train_acc" not in [column.title for column in tui.main.table.columns]


async def test_the_parameter_that_decides_the_score_stays_in_sight(tmp_path):
    chance = random.Random(0)
    for at in range(40):
        config = {f"long_parameter_{letter}": chance.random() for letter in "abcd"}
        write_trial(tmp_path, f"t{at}", [config["long_parameter_d"]], saved=False, config=config)
    async with opened(tmp_path, size=(60, 24)) as tui:
        await tui.until(lambda: "long_parameter_d" in header(tui))
        assert "long_parameter_a" not in header(tui)


async def test_metrics_that_end_alike_differ_and_bookkeeping_is_folded(tmp_path):
    write_rows(tmp_path / "a", [row(1, **{"train/loss": 1, "val/loss": 2}, time_total_s=3, pid=4)])
    async with opened(tmp_path) as tui:
        assert {"train/loss", "val/loss"} <= set(header(tui))
        tui.main.session.remember(charted=("time_total_s",))
        await tui.until(lambda: "time_total_s" in header(tui))
        await tui.press("m")
        assert "pid" not in tui.text()
        await tui.press("pagedown", "enter")
        await tui.sees("pid")


async def test_no_note_decides_a_captured_pick(tmp_path):
    write_trial(tmp_path, "a", [9], config={"act": "tanh"})
    other = write_trial(tmp_path, "b", [1], config={"act": "relu"})
    async with opened(tmp_path, picking=True) as tui:
        await tui.press("n")
        await tui.enter("beats every relu")
        await tui.until(lambda: tui.main.session.notes)
        await tui.press("slash")
        await tui.enter("relu")
        await tui.press("b", "enter")
        assert (await tui.answer()).path == str(other / "checkpoint_000000")
