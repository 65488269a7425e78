import shutil
from pathlib import Path

from rltui.userdata.files import config_path
from rltui.userdata.settings import SettingsFile
from tests.support import real, scenario, write_trial
from tests.tui.driving import opened

SUCCESS = "env_runners/success_rate"
ENTROPY = "learners/default_policy/entropy"


async def test_names_mean_what_the_screen_shows_and_what_a_run_lacks_is_skipped():
    config_path().write_text(
        '[columns]\nadd = ["length", "gamma", "entropy", "val_acc", "val_acc * 2", "return", "lr"]\n'
        'hide = ["ckpts", "seed", "trial", "dropout"]\n[metrics]\npin = ["success_rate", "val_acc"]'
    )
    async with opened(scenario("reach/reach_w1"), size=(200, 40)) as tui:
        settings = tui.main.session.settings
        assert settings.added_columns == ("length", "gamma", ENTROPY, "config/lr")
        assert settings.dropped_columns == ("checkpoints", "config/seed")
        assert settings.charted == (SUCCESS,)
        titles = {column.title for column in tui.main.table.columns}
        assert titles >= {"length", "gamma", "entropy", "trial"}
        assert not titles & {"ckpts", "seed", "val_acc"}


async def test_an_ending_pins_the_metric_of_every_policy():
    config_path().write_text('[metrics]\npin = "entropy"')
    async with opened(real("multi_agent")) as tui:
        charted = tui.main.session.settings.charted
        assert len(charted) > 1
        assert all(name.endswith("/entropy") for name in charted)


async def test_changes_stick_and_later_edits_of_the_file_still_show():
    config_path().write_text('[metrics]\npin = ["success_rate", "entropy"]')
    async with opened(scenario("reach/reach_w1")) as tui:
        tui.main.session.remember(charted=(ENTROPY, "time_total_s"))
    config_path().write_text('[metrics]\npin = ["success_rate", "length"]')
    async with opened(scenario("reach/reach_w1")) as tui:
        session = tui.main.session
        assert session.settings.charted == ("env_runners/episode_len_mean", "time_total_s")
        session.remember(charted=(*session.settings.charted, SUCCESS))
        assert SUCCESS in session.settings.charted


async def test_what_version_1_wrote_applies_with_the_defaults_under_it(tmp_path):
    write_trial(tmp_path, "a", [1, 2])
    file = SettingsFile([str(tmp_path)])
    file.path.parent.mkdir()
    shutil.copy(Path(__file__).parents[2] / "fixtures" / "stored" / "settings-v1-columns.json", file.path)
    config_path().write_text('[columns]\nhide = ["age"]')
    async with opened(tmp_path) as tui:
        settings = tui.main.session.settings
        assert (tui.app.theme, settings.smoothing, settings.charted) == ("light", 0.6, ("score",))
        assert (settings.added_columns, settings.dropped_columns) == (("score * 2",), ("age", "checkpoints"))
