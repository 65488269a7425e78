import pytest

from rltui.analysis.ranking.rank import Criterion
from rltui.userdata.files import config_path
from rltui.userdata.settings import SettingsFile
from tests.support import run, scenario, write_trial
from tests.tui.driving import opened

LOWEST = ("score", "min", "last")


@pytest.fixture
def sweep(tmp_path):
    write_trial(tmp_path, "high", [5, 9, 8])
    write_trial(tmp_path, "low", [3, 1, 2])
    return tmp_path


async def best(tui):
    await tui.press("b")
    await tui.until(lambda: tui.main.tab_name == "checkpoints")
    return tui.main.table.item.value


async def test_the_trials_ranking_comes_back_and_a_flag_wins_over_it(sweep):
    async with opened(sweep) as tui:
        await tui.press("m", "enter")
        await tui.enter("min last")
        await tui.until(lambda: tui.ids == ["low", "high"])
    async with opened(sweep) as tui:
        assert (tui.ids, tui.main.session.saved_pick) == (["low", "high"], "")
        assert await best(tui) == 9
    async with opened(sweep, metric="score") as tui:
        assert tui.ids == ["high", "low"]


async def test_a_remembered_ranking_of_checkpoints_is_pointed_out_until_another_is_chosen(sweep):
    async with opened(sweep) as tui:
        tui.main.session.rank_checkpoints(Criterion(*LOWEST))
        assert tui.main.session.saved_pick == ""
    async with opened(sweep) as tui:
        assert await best(tui) == 1
        assert tui.main.session.saved_pick.endswith("(remembered)")
        tui.main.session.rank_checkpoints(Criterion("played", "max"))
        assert tui.main.session.saved_pick == ""
    async with opened(sweep) as tui:
        assert await best(tui) == 9


async def test_checkpoints_that_nothing_else_ranks_keep_following_the_trials(tmp_path):
    write_trial(tmp_path, "a", [3, 1, 2], metric="spin")
    SettingsFile([str(tmp_path)]).save({"trial_ranking": ("spin", "min", "avg")})
    async with opened(tmp_path) as tui:
        assert await best(tui) == 1
        assert tui.main.session.saved_pick.endswith("(remembered)")
        tui.main.session.rank_trials(Criterion("spin", "max"))
        assert await best(tui) == 3


@pytest.mark.parametrize("stored", [("gone", "min", "last"), ("gone * 2", "min", "last"), ("score", "up")])
async def test_a_ranking_that_no_longer_applies_gives_way_to_the_default(sweep, stored):
    SettingsFile([str(sweep)]).save({"trial_ranking": stored, "checkpoint_ranking": stored})
    async with opened(sweep) as tui:
        assert (tui.ids, tui.toasts(), tui.main.session.saved_pick) == (["high", "low"], "", "")
        assert await best(tui) == 9


async def test_a_direction_wins_over_the_name_and_is_pointed_out(sweep):
    config_path().write_text('[directions]\nscore = "min"\nspin = "max"')
    async with opened(sweep) as tui:
        session = tui.main.session
        assert (tui.ids, session.direction_of("env_runners/spin")) == (["low", "high"], "max")
        assert await best(tui) == 1
        assert session.saved_pick.endswith("(config.toml)")
    async with opened(sweep, mode="max") as tui:
        assert (tui.ids, tui.main.session.saved_pick) == (["high", "low"], "")


async def test_a_recorded_mode_wins_over_a_direction():
    config_path().write_text('[directions]\nval_loss = "max"')
    async with opened(scenario("asha_optuna")) as tui:
        session = tui.main.session
        assert (session.view.table.ranking.mode, session.saved_pick) == ("min", "")
        session.rank_trials(Criterion("val_acc", "max"))
        assert session.direction_of("val_loss") == "min"


@pytest.mark.parametrize(
    ("config", "remembered"),
    [
        ('[directions]\nscore = "min"\n[columns]\nhide = ["iter"]', {}),
        ("", {"trial_ranking": LOWEST, "checkpoint_ranking": LOWEST}),
        ("", {"sort": "value", "descending": False, "filter": "score < 3"}),
        ('[keys]\nbest = "x"\nlast = "b"\nchoose = "space"\ndown = "enter"', {}),
        ("not = toml = at all\n[keys\n[colums]", {}),
    ],
)
async def test_nothing_saved_changes_a_command_or_a_captured_pick(sweep, config, remembered):
    def printed():
        results = [run(*words, sweep) for words in (["best"], ["ls", "--json"], ["checkpoints"])]
        assert [done.returncode for done in results] == [0, 0, 0]
        return [(done.stdout, done.stderr) for done in results]

    before = printed()
    config_path().write_text(config)
    SettingsFile([str(sweep)]).save(remembered)
    assert printed() == before
    async with opened(sweep, picking=True, wait=False) as tui:
        tui.send("b", "enter")
        assert (await tui.answer()).path == before[0][0].strip() == str(sweep / "high" / "checkpoint_000001")
