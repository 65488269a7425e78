"""`checkpoints --beyond` never lists a checkpoint that is in use or needed."""

import dataclasses
from pathlib import Path

import pytest

from rltui.analysis.pick.spare import spare_checkpoints
from rltui.analysis.ranking.rank import choose_ranking, rank_checkpoints
from rltui.model.experiment import Snapshot, Status
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from tests.support import ask, real, run, store_episodes, write_trial


def numbers(paths):
    return sorted(int(path[-6:]) for path in paths)


def test_the_winner_of_each_race_is_kept(tmp_path):
    trial = write_trial(tmp_path, "a", [9, 1, 2, 3, 4])
    for number, (greedy, loss) in {1: (50, 7), 2: (10, 3), 3: (20, 5)}.items():
        store_episodes(trial / f"checkpoint_{number:06}", [greedy] * 3)
        store_episodes(trial / f"checkpoint_{number:06}", [loss] * 3, mode="min", group="command")
    done = run("checkpoints", tmp_path, "--beyond", 1)
    assert numbers(done.stdout.split()) == [3]
    assert "Left out 2 checkpoints that scored best when played." in done.stderr


def test_a_winner_is_kept_although_a_dropped_checkpoint_leads_it_on_their_shared_seeds(tmp_path):
    trial = write_trial(tmp_path, "a", [9, 1, 2, 3, 4])
    for number, scores in {1: [50, 50, 50, *[5] * 17], 2: [60, 60, 60], 3: [1, 1, 1]}.items():
        store_episodes(trial / f"checkpoint_{number:06}", scores)
    assert numbers(run("checkpoints", tmp_path, "--beyond", 1).stdout.split()) == [3]


@pytest.mark.parametrize("place", ["best", "a/best", "a/.best"])
def test_a_checkpoint_that_a_symlink_in_the_experiment_points_to_is_kept(tmp_path, place):
    trial = write_trial(tmp_path, "a", [9, 1, 2, 3, 4])
    (tmp_path / place).symlink_to(trial / "checkpoint_000002")
    done = run("checkpoints", tmp_path, "--beyond", 1)
    assert numbers(done.stdout.split()) == [1, 3]
    assert "Left out 1 checkpoint that a symlink" in done.stderr


def test_a_list_that_holds_the_usual_pick_says_so(tmp_path):
    best = write_trial(tmp_path, "a", [9, 1, 2, 3, 4]) / "checkpoint_000000"
    warning = f"The list holds the best checkpoint by score, which is {best}."
    assert warning in ask("checkpoints", tmp_path, "--beyond", 0)["warnings"]
    assert warning in ask("checkpoints", tmp_path, "--beyond", 1, "--mode", "min")["warnings"]
    assert warning not in ask("checkpoints", tmp_path, "--beyond", 1)["warnings"]


def test_after_a_killed_driver_the_checkpoint_that_the_state_names_is_kept():
    trials = [t for t in Reader(Question((str(real("killed")),))).trials(Detail.ALL) if t.checkpoints]
    needed = {trial.restore_checkpoint for trial in trials}
    newest = {trial.checkpoints[-1].path for trial in trials}
    listed = {entry["path"] for entry in ask("checkpoints", real("killed"), "--beyond", 0)["checkpoints"]}
    assert all(Path(path).is_dir() for path in needed)
    assert needed - newest
    assert listed
    assert not listed & (needed | newest)


@pytest.mark.parametrize(
    ("status", "setup", "expected"),
    [
        (Status.TERMINATED, {}, [0, 1, 3]),
        (Status.INTERRUPTED, {}, [0, 1, 3]),
        (Status.INTERRUPTED, {"num_to_keep": 5}, []),
        (Status.ERROR, {"num_to_keep": 5}, []),
        (Status.ERROR, {"scheduler": "PB2"}, []),
        (Status.RUNNING, {"live": True}, [0, 1]),
        (Status.PAUSED, {"live": True, "num_to_keep": 5}, []),
        (Status.TERMINATED, {"live": True, "num_to_keep": 5}, [0, 1, 3]),
        (Status.TERMINATED, {"live": True, "scheduler": "PopulationBasedTraining"}, []),
        (Status.INTERRUPTED, {"scheduler": "PB2"}, []),
        (Status.TERMINATED, {"scheduler": "PopulationBasedTraining"}, [0, 1, 3]),
    ],
)
def test_what_ray_may_still_use_is_kept(tmp_path, status, setup, expected):
    write_trial(tmp_path, "a", [1, 2, 3, 4, 5])
    (trial,) = Reader(Question((str(tmp_path),))).trials(Detail.ALL)
    experiment = dataclasses.replace(trial.experiment, **setup)
    trial = dataclasses.replace(
        trial, experiment=experiment, status=status, restore_checkpoint=trial.checkpoints[2].path
    )
    snapshot = Snapshot((experiment,), (trial,))
    spare, _ = spare_checkpoints(snapshot, rank_checkpoints([trial], choose_ranking(snapshot)), 0, {})
    assert numbers(entry.path for entry in spare) == expected
