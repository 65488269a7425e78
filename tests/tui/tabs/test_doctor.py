from rltui.analysis.ranking.rank import Criterion
from tests.support import scenario
from tests.tui.driving import opened


async def test_the_findings_follow_the_ranking_of_the_trials():
    async with opened(scenario("searcher_only"), metric="train_loss") as tui:
        await tui.press("5")
        await tui.sees("metric: train_loss")
        tui.main.session.rank_trials(Criterion("val_f1"))
        await tui.sees("metric: val_f1", seconds=40)
