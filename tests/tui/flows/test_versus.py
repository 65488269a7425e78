import pytest

from rltui.evaluation.client.player import Player
from rltui.evaluation.failure import PlayFailure
from tests.evaluation.versus.made_up import in_place_of_workers, noisy
from tests.support import write_trial
from tests.tui.driving import opened

pytestmark = pytest.mark.slow


async def test_it_asks_for_the_script_plays_more_and_exports_the_winner(tmp_path, monkeypatch):
    trial = write_trial(tmp_path / "exp", "a", [0, 90, 10, 20, 30, 40, 50, 5])
    (tmp_path / "train.py").touch()
    in_place_of_workers(monkeypatch, noisy)
    playing = Player.events

    def events(player, *arguments, **options):
        if not tui.main.session.settings.script:
            raise PlayFailure("module", "The environment 'duel' was not found.")
        return playing(player, *arguments, **options)

    monkeypatch.setattr(Player, "events", events)
    async with opened(tmp_path / "exp", picking=True, size=(80, 24)) as tui:
        await tui.press("V")
        await tui.until(lambda: tui.app.screen.query("Input"))
        tui.app.screen.query_one("Input").value = str(tmp_path / "train.py")
        await tui.press("enter")
        await tui.sees("m more games")
        seeds = tui.app.screen.standings.seeds
        for shown in ("★ 1  a/000001", "8  a/000000", "against the column", "rated highest"):
            await tui.sees(shown)
        await tui.press("m")
        await tui.sees(f"after {2 * seeds} games")
        await tui.press("enter")
        assert (await tui.answer()).path == str(trial / "checkpoint_000001")


async def test_a_repeated_game_offers_to_sample_the_actions(tmp_path, monkeypatch):
    write_trial(tmp_path, "a", [0, 1])
    in_place_of_workers(monkeypatch, lambda a, b, _: (int(a) - int(b), int(b) - int(a)), varied=False)
    async with opened(tmp_path) as tui:
        await tui.press("V")
        await tui.sees("x sample the actions")
        await tui.press("x")
        await tui.sees("(exploring)")
        assert not tui.main.session.settings.explore
