from rltui.analysis.ranking.rank import Criterion
from tests.support import scenario, write_state, write_trial
from tests.tui.driving import opened


async def test_the_findings_follow_the_ranking_of_the_trials():
    async with opened(scenario("searcher_only"), metric="train_loss") as tui:
        await tui.press("5")
        await tui.sees("metric: train_loss")
        tui.main.session.rank_trials(Criterion("val_f1"))
        await tui.sees("metric: val_f1", seconds=40)


async def test_a_failure_is_named_in_words_and_its_text_is_one_key_away(tmp_path):
    write_trial(tmp_path, "a", [5, 6])
    (write_trial(tmp_path, "b", [1, 2]) / "error.txt").write_text("what led to it\nValueError: no layer\n")
    write_state(tmp_path, {"a": "TERMINATED", "b": "ERROR"})
    async with opened(tmp_path, size=(120, 40)) as tui:
        await tui.press("5")
        await tui.sees("The trial failed · b")
        await tui.sees("6 read the failure")
        assert "trial-error" not in tui.text()
        await tui.until(lambda: len(tui.main.tab.charts) == 1)
        await tui.press("6")
        await tui.sees("what led to it")
