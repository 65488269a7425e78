import re
import resource
import shlex
import shutil
import sys
from types import SimpleNamespace

import pytest

from rltui.demo.replay import unpack
from rltui.evaluation.client.recording import EpisodeRecording, Frame
from tests.support import lines, row, write_trial
from tests.tui.driving import opened

# Training flatters the checkpoint that holds 9; the one that holds 5 plays best.
SCORER = """
import random, sys
held = float(open(sys.argv[1] + "/state.json").read())
print(100 - 10 * abs(held - 5) + random.Random(sys.argv[2]).random())
"""


@pytest.mark.slow
async def test_it_asks_for_a_command_once_then_races_and_ranks_by_the_result(tmp_path):
    experiment = tmp_path / "sweep"
    write_trial(experiment, "a", [1, 9])
    write_trial(experiment, "b", [3, 5])
    (tmp_path / "score.py").write_text(SCORER)
    async with opened(experiment, picking=True) as tui:
        await tui.press("b", "e")
        await tui.sees("Command that scores a checkpoint")
        tui.app.screen.query_one("Input").value = (
            shlex.join([sys.executable, "-S", str(tmp_path / "score.py")]) + " {path} {seed}"
        )
        await tui.press("enter")
        await tui.sees("a higher score is better")
        await tui.press("enter")
        await tui.sees("more runs ·")
        assert tui.app.screen.standings.best.mean == pytest.approx(60.5, abs=0.5)
    async with opened(experiment, picking=True) as tui:
        await tui.press("2")
        await tui.sees("×20")
        tui.main.session.remember(episodes=20)
        await tui.press("E")
        await tui.sees("It clearly beat")
        await tui.press("d")
        await tui.sees("The winner's runs by score")
        await tui.until(lambda: tui.main.session.view.checkpoint_ranking.by_play)
        await tui.press("escape", "b", "enter")
        assert (await tui.answer()).path == str(experiment / "b" / "checkpoint_000001")


@pytest.mark.slow
async def test_a_checkpoint_overwritten_after_it_played_is_not_exported_as_the_winner(tmp_path):
    trial = write_trial(tmp_path, "a", [1])
    async with opened(tmp_path, picking=True) as tui:
        command = shlex.join([sys.executable, "-S", "-c", "print(1)", "{path}"])
        tui.main.session.remember(command=command, episodes=2)
        await tui.press("e")
        await tui.sees("more runs ·")
        assert "w watch" not in tui.text()
        with (trial / "result.json").open("a") as results:
            results.write(lines([row(2, "a", score=-5, checkpoint_dir_name="checkpoint_000000")]))
        shutil.rmtree(trial / "checkpoint_000000")
        (trial / "checkpoint_000000").mkdir()
        (trial / "checkpoint_000000" / "state.json").write_text("-5")
        await tui.until(lambda: [entry.value for entry in tui.main.session.view.candidates.ranked] == [-5])
        await tui.press("enter")
        await tui.until(lambda: tui.app.return_value or tui.toasts())
        assert tui.app.return_value is None
        assert "has been overwritten" in tui.toasts()


async def test_the_settings_menu_refuses_bad_values_and_keeps_good_ones(tmp_path):
    write_trial(tmp_path, "a", [1], metric="episode_reward_mean")
    async with opened(tmp_path) as tui:
        await tui.press("o")
        await tui.sees("How to evaluate")
        await tui.press("enter")
        await tui.sees("the most that one checkpoint plays")
        await tui.enter("0")
        await tui.sees("Give a whole number")
        await tui.press("backspace")
        await tui.enter("7")
        await tui.sees("How to evaluate")
        assert tui.main.session.settings.episodes == 7
        await tui.press("down", "enter")
        await tui.sees("Seconds that a race may take")
        await tui.enter("nan")
        await tui.sees("Give a number of seconds")


async def test_the_settings_of_a_run_that_is_not_rl_start_with_a_command_in_its_own_words(tmp_path):
    write_trial(tmp_path, "a", [1], metric="val_loss")
    async with opened(tmp_path) as tui:
        await tui.press("o")
        await tui.sees("prints a score, such as val_loss")
        assert not re.search("episode|race|seed", tui.text())
        await tui.press("enter")
        await tui.sees("Command that scores")
        await tui.enter("test {path}")
        await tui.sees("a lower score is better, as for val_loss")
        await tui.press("down", "enter")
        await tui.sees("a lower one")
        assert (" runs " in tui.text(), "episode" in tui.text()) == (True, False)
        await tui.press("down", "enter")
        await tui.sees("a higher one")
        assert tui.main.session.settings.command_mode == "max"


async def test_a_run_that_is_not_rl_can_still_reach_the_settings_for_rllib(tmp_path):
    write_trial(tmp_path, "a", [1])
    async with opened(tmp_path) as tui:
        await tui.press("o")
        await tui.sees("saves RLlib checkpoints")
        await tui.press("down", "enter")
        await tui.sees("env config")


@pytest.mark.slow
@pytest.mark.parametrize("keys", [["E"], ["w"], ["V"], ["F", "enter"]])
async def test_each_key_that_plays_leads_a_run_that_is_not_rl_to_a_command(tmp_path, keys):
    write_trial(tmp_path, "a", [1, 2])
    async with opened(tmp_path) as tui:
        await tui.press(*keys)
        await tui.sees("Command that scores a checkpoint", 60)


@pytest.mark.slow
async def test_a_race_that_is_not_settled_offers_more_time(tmp_path):
    write_trial(tmp_path, "a", [1, 2])
    async with opened(tmp_path) as tui:
        command = shlex.join([sys.executable, "-S", "-c", "print(1)", "{path}"])
        tui.main.session.remember(command=command, seconds="0.001")
        await tui.press("E")
        await tui.sees("Not settled")
        await tui.sees("m more time")
        await tui.press("m")
        await tui.until(
            lambda: (now := getattr(tui.app.screen, "standings", None)) and now.settings.seconds == 0.002
        )


async def test_an_evaluation_can_be_cancelled(tmp_path):
    write_trial(tmp_path, "a", [1])
    async with opened(tmp_path) as tui:
        tui.main.session.remember(
            command=shlex.join([sys.executable, "-c", "import time; time.sleep(600)", "{path}"])
        )
        await tui.press("e")
        await tui.sees("playing")
        await tui.press("escape")
        await tui.sees("Cancelled")


@pytest.mark.ray
async def test_e_restores_and_plays_and_w_shows_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened(unpack(tmp_path)) as tui:
        tui.main.session.remember(episodes=2)
        await tui.press("b", "e")
        await tui.sees("runs code from it")
        await tui.sees("more episodes ·", 300)
        result = tui.app.screen.standings.best
        assert (result.episodes, result.candidate.training_value) == (2, 500)
        assert result.mean > 400
        await tui.press("w")
        await tui.sees("save as GIF", 300)
        await tui.sees("▀")
        await tui.press("g")
        await tui.sees("Save to")
        await tui.press("enter")
        await tui.sees("Saved", 300)
    assert (tmp_path / "episode.gif").read_bytes().startswith(b"GIF8")


async def test_a_gif_on_a_full_disk_gives_a_message_and_leaves_nothing(tmp_path):
    def save_on_a_full_disk(path):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            EpisodeRecording((Frame(0, 0.0, 0.02, "text"),)).save_gif(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    write_trial(tmp_path / "sweep", "a", [1])
    async with opened(tmp_path / "sweep") as tui:
        recording = SimpleNamespace(save_gif=save_on_a_full_disk)
        tui.main.session.evaluator = SimpleNamespace(watch=lambda *_: recording, close=lambda: None)
        await tui.press("w")
        await tui.sees("save as GIF")
        await tui.press("g")
        await tui.enter(str(tmp_path / "episode.gif"))
        await tui.sees(f"Cannot write {tmp_path / 'episode.gif'}")
    assert [path.name for path in tmp_path.iterdir()] == ["sweep"]
