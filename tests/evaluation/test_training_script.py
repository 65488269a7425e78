"""One real run of `scripts/curriculum.py --size 5`, played from its script."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import rltui
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from tests.evaluation.support import SCRIPTS, bare_flags, contents, eventually, play, rltui_eval, store_as_1_0
from tests.support import played
from tests.tui.driving import opened

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The project, its two checkpoints, and a data folder whose rltui listed the run while it was live."""
    project, home = tmp_path_factory.mktemp("my project"), tmp_path_factory.mktemp("home")
    shutil.copy(SCRIPTS / "curriculum.py", project / "train.py")
    (hold := home / "hold").touch()
    flags = ["--size", "5", "--wait-for", str(hold)]
    with subprocess.Popen([sys.executable, "-u", "train.py", *flags], cwd=project) as driver:
        try:
            eventually(
                lambda: driver.poll() is not None or any(project.glob("results/exp/*/checkpoint_*")), 300
            )
            listing = [sys.executable, "-m", "rltui", "ls", project / "results/exp"]
            subprocess.run(listing, env={**os.environ, "RLTUI_HOME": str(home)}, check=True)
        finally:
            hold.unlink()
    first, second = sorted(project.glob("results/exp/*/checkpoint_*"))
    script = shlex.quote(str(project / "train.py"))
    return SimpleNamespace(
        project=project, home=home, first=first, second=second, file=script, script=f"{script} --size 5"
    )


@pytest.fixture(scope="module")
def warm():
    with Evaluator() as evaluator:
        yield evaluator


def last_line(text):
    return text.strip().splitlines()[-1].strip()


def test_it_plays_each_checkpoint_at_its_stage_with_the_callback_and_changes_nothing(run, warm, monkeypatch):
    monkeypatch.chdir(run.project)
    before = contents(run.project)
    standings = play(warm, run.first, run.second, script="python train.py --size 5", episodes=4)
    assert [result.mean for result in standings.results] == [100, 50]
    assert "at the stage it had reached (level=2)" in standings.best.route
    assert "shutil.rmtree (train.py:" in " ".join(standings.warnings)
    assert "different stages of the curriculum (the first; level=2)" in " ".join(standings.warnings)
    assert contents(run.project) == before
    level = play(warm, run.first, run.second, script=run.script, episodes=4, env_config={"level": 3})
    assert ([result.mean for result in level.results], "stages" in " ".join(level.warnings)) == (
        [150, 150],
        False,
    )


def test_it_says_which_env_was_played_also_when_it_reuses_episodes(run, warm):
    for reused in (0, 2):
        training = play(warm, run.second, script=run.script, episodes=2).best
        assert (training.mean, training.reused) == (100, reused)
        assert "may have changed" not in " ".join(
            play(warm, run.second, script=run.script, episodes=2).warnings
        )
        assert "as in training; evaluation has wind=0.5" in training.route
    evaluation = play(warm, run.second, script=run.script, episodes=2, env_from="evaluation").best
    assert evaluation.mean == 125
    assert "as in evaluation (wind=0.5)" in evaluation.route


def test_the_last_info_is_kept_and_can_decide_a_race(run, warm):
    result = play(warm, run.first, script=run.script, episodes=8).best
    expected = {"return": 50, "length": 5, "info.is_success": 0.25, "info.gap": 1, "info.cost.fuel": 2}
    assert result.metrics == expected
    lowest = play(warm, run.second, run.first, script=run.script, episodes=8, score="info.gap", mode="min")
    assert (lowest.best.path, lowest.best.mean, lowest.best.reused) == (str(run.first), 1, 8)
    assert os.fspath(rltui.load(run.project / "results/exp").best_checkpoint("played")) == str(run.first)
    failure = play(warm, run.first, script=run.script, episodes=8, score="info.succes").failure
    assert "info.is_success" in failure.advice


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "observation space is Box(0.0, 3.0, (1,), float32), and training's was Box(0.0, 5.0"),
        ("", "ran with size=3, but training had size=5"),
        ("--sise 5", "unrecognized arguments: --sise 5"),
    ],
)
def test_other_flags_are_refused(run, warm, flags, cause):
    failure = play(warm, run.first, script=f"{run.file} {flags}").failure
    assert failure.kind == "module"
    assert cause in failure.cause


def test_a_flag_that_leaves_the_spaces_alone_is_warned_of(run, warm):
    standings = play(warm, run.first, script=f"{run.script} --bonus 1", episodes=1)
    assert "The script ran with bonus=1, but training had bonus=0." in standings.warnings


def test_other_flags_than_the_drivers_are_warned_of(run, warm, own_home):
    shutil.copytree(run.home / "scripts", own_home / "scripts")
    assert "started with other flags" in play(warm, run.second, script=run.script, episodes=1).warnings[-1]


def test_the_command_line_offers_the_drivers_command_and_runs_it_only_when_asked(run, tmp_path):
    options = {"cwd": tmp_path, "env": {**os.environ, "RLTUI_HOME": str(run.home)}}
    refused = rltui_eval(run.second, "--episodes", 2, "--json", **options)
    rerun = shlex.split(last_line(refused.communicate()[1]))
    assert (refused.returncode, rerun[:2], rerun[-2]) == (2, ["rltui", "eval"], "--script")
    assert rerun[-1].startswith(f"cd {shlex.quote(str(run.project))} && {run.script} --wait-for")
    (result,) = json.loads(rltui_eval(*rerun[2:], **options).communicate()[0])["results"]
    assert (result["mean"], result["metrics"]["length"]) == (100, 5)


def test_without_a_driver_the_pickles_name_the_script_even_after_a_move(run, warm, tmp_path):
    assert play(warm, run.first).failure.script.text == run.file
    moved = shutil.copytree(run.project, tmp_path / "moved")
    checkpoint = moved / run.first.relative_to(run.project)
    os.rename(run.project / "train.py", run.project / "away")
    try:
        assert play(warm, checkpoint).failure.script.command.file == str(moved / "train.py")
        (moved / "train.py").unlink()
        failure = play(warm, checkpoint).failure
    finally:
        os.rename(run.project / "away", run.project / "train.py")
    assert (failure.script, bare_flags(failure)) == (None, [])
    assert "The environment 'pay' was not found" in failure.cause
    assert "train.py, which is not on this machine" in failure.cause


async def test_the_tui_shows_the_command_and_takes_enter(run, own_home):
    shutil.copytree(run.home / "scripts", own_home / "scripts")
    async with opened(run.project / "results/exp") as tui:
        tui.main.session.remember(episodes=4)
        await tui.press("b", "e")
        await tui.sees("Run the training script?", 300)
        assert "--size 5" in tui.app.screen.query_one("Input").value
        await tui.press("enter")
        await tui.sees("d details", 300)
        await tui.press("d")
        await tui.sees("is_success 25%")


def test_the_snippet_registers_the_env_plays_and_changes_nothing(run, tmp_path):
    before = contents(run.project)
    printing = rltui_eval(run.second, "--episodes", 1, "--script", run.script, "--format", "python")
    (tmp_path / "snippet.py").write_text(printing.communicate()[0] + "print(algo.iteration)")
    done = subprocess.run([sys.executable, "snippet.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-2:] == ["Played 5 steps. Return: 100", "2"], done.stderr[-3000:]
    assert contents(run.project) == before


def test_a_score_of_1_0_from_the_wrong_stage_is_outdated_and_played_again(run, warm):
    settings = EvaluationSettings(script=run.script)
    store_as_1_0(run.second, conditions_of(settings, WorkerSetup.of(settings)), [{"score": 5.0}] * 2)
    old = played([str(run.second)])[str(run.second)]
    assert (old.mean, old.fault) == (5, "outdated")
    with pytest.raises(rltui.Error, match="outdated"):
        rltui.load(run.project / "results/exp").best_checkpoint("played")
    result = play(warm, run.second, script=run.script, episodes=2).best
    assert (result.mean, result.reused, played([str(run.second)])[str(run.second)].fault) == (100, 0, None)


def test_the_api_takes_the_same_options(run):
    with pytest.warns(UserWarning, match="skipped"):
        result = rltui.evaluate(Path(run.second), 2, script=run.script, env_from="evaluation", score="length")
    assert (result.mean, result.metrics["return"], result.cut) == (5, 125, 0)
