"""Which checkpoints `--top K` takes."""

from random import Random

import pytest

from rltui.evaluation.entrants import entrants
from rltui.evaluation.race.statistics import interval
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from rltui.query.question import Question
from rltui.userdata.evaluations import Addition, add_episodes, identify
from rltui.userdata.records import Episode
from tests.support import lines, row


def write(folder, trial, returns, evaluations=()):
    rows = []
    for number, value in enumerate(returns):
        (checkpoint := folder / trial / f"checkpoint_{number:06}").mkdir(parents=True)
        (checkpoint / "weights").write_text(f"{trial} {number}")
        logged = {"env_runners": {"episode_return_mean": value}}
        if number < len(evaluations) and evaluations[number] is not None:
            logged["evaluation"] = {"env_runners": {"episode_return_mean": evaluations[number]}}
        rows.append(row(number + 1, trial, checkpoint_dir_name=checkpoint.name, **logged))
    (folder / trial / "result.json").write_text(lines(rows))


def keep(folder, name, score, **options):
    settings = EvaluationSettings(**options)
    conditions = conditions_of(settings, WorkerSetup.of(settings))
    path = str(folder / name[0] / f"checkpoint_{int(name[1]):06}")
    episodes = {seed: Episode(score + seed % 3 - 1.0) for seed in range(21)}
    add_episodes(path, identify(path), conditions, Addition(episodes), interval)


def top(folder, count, **settings):
    found = entrants(Question((str(folder),)), str(count), EvaluationSettings(**settings))
    return {f"{entry.trial.id}{entry.path[-1]}" for entry in found.entries}


@pytest.fixture
def sweep(tmp_path):
    write(tmp_path, "a", [50, 300, 400, 450])
    write(tmp_path, "b", [40, 250, 350, 420])
    for hopeless in "uvwxyz":
        write(tmp_path, hopeless, [9, 10])
    return tmp_path


def test_hopeless_trials_get_no_places(sweep):
    assert top(sweep, 6) == {"a1", "a2", "a3", "b1", "b2", "b3"}


def test_they_get_none_once_the_others_have_played(sweep):
    for name, score in {"a1": 320, "a2": 410, "a3": 500, "b1": 280, "b2": 390, "b3": 430}.items():
        keep(sweep, name, score)
    assert top(sweep, 6) == {"a1", "a2", "a3", "b1", "b2", "b3"}


@pytest.mark.parametrize("seed", range(8))
def test_they_get_none_whatever_a_few_of_the_others_scored(sweep, seed):
    random = Random(seed)
    for name in random.sample(["a1", "a2", "a3", "b1", "b2", "b3"], 2 + seed % 4):
        keep(sweep, name, random.uniform(400, 500))
    assert top(sweep, 6) == {"a1", "a2", "a3", "b1", "b2", "b3"}


def test_logged_evaluation_counts_but_not_for_merely_having_been_logged(tmp_path):
    write(tmp_path, "a", [100, 200, 300, 320], [300, 600, 500, 300])
    write(tmp_path, "b", [110, 310])
    assert top(tmp_path, 3) == {"a1", "a2", "b1"}


def test_an_unscored_checkpoint_is_as_promising_as_the_one_before_it(sweep):
    write(sweep, "c", [440, None])
    assert top(sweep, 3) == {"a3", "c0", "c1"}


def test_those_that_played_badly_make_room(sweep):
    for name, score in {"a3": 100, "b3": 480, "a2": 460, "a0": 60, "u0": 9}.items():
        keep(sweep, name, score)
    assert top(sweep, 3) == {"b3", "a2", "b2"}
    assert top(sweep, 3, cache=False) == top(sweep, 3, explore=True) == {"a3", "b3", "a2"}


@pytest.mark.parametrize(("score", "chosen"), [(500, {"a3", "a0"}), (55, {"a3", "b3"})])
def test_the_only_one_that_has_played_gets_a_place_if_it_played_well(sweep, score, chosen):
    keep(sweep, "a0", score)
    keep(sweep, "u0", 999, explore=True)
    assert top(sweep, 2) == chosen


def test_play_in_other_units_reorders_those_that_played(sweep):
    for name, score in {"a3": 2, "a0": 9, "b1": 5}.items():
        keep(sweep, name, score, mode="min")
    assert top(sweep, 2, mode="min") == {"a3", "b3"}
    keep(sweep, "a0", 1, mode="min")
    assert top(sweep, 2, mode="min") == {"a0", "b3"}


def test_cross_play_takes_checkpoints_from_all_through_training(tmp_path):
    write(tmp_path, "a", [0] * 9)
    found = entrants(Question((str(tmp_path),)), "3", EvaluationSettings(), versus=True)
    assert [entry.checkpoint.iteration for entry in found.entries] == [9, 6, 3]
