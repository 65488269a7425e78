"""A few runs of the examples benchmark, and what else their checkpoints can show."""

import shlex

import pytest

import rltui
from benchmarks.examples.catalog import command_of
from benchmarks.examples.check import check
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from rltui.model import mean
from tests.evaluation.support import play, store_as_1_0
from tests.support import played

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """A function that returns a run's checkpoint, once it has played as in RLlib and its snippet has run."""
    folder, outcomes = tmp_path_factory.mktemp("examples"), {}

    def checkpoint(name):
        outcomes[name] = outcomes.get(name) or check(name, folder)
        assert outcomes[name].fault is None
        return max((folder / "runs" / name).glob("*/checkpoint_*"))

    return checkpoint


def test_an_env_that_an_example_registers_under_its_guard(checked, evaluator):
    assert play(evaluator, checked("flatten")).failure.script.command.file == command_of("flatten")[0]


def test_an_offline_run_ranks_by_its_evaluation(checked):
    pick = rltui.load(checked("bc").parents[1]).best_checkpoint()
    assert (pick.metric, pick.mode) == ("evaluation/env_runners/episode_return_mean", "max")


@pytest.mark.parametrize("name", ["opponents", "opponents-old"])
def test_only_the_learner_is_scored_and_seats_and_opponents_follow_the_seed(checked, evaluator, name):
    path, script = checked(name), shlex.join(command_of(name))
    result = play(evaluator, path, script=script, episodes=12).best
    assert (result.scored, result.mean) == (("learner",), result.by_policy["learner"])
    assert "info.won" in result.metrics
    with Evaluator() as another:
        assert (
            play(another, path, script=script, seed=9, episodes=3, cache=False).best.returns
            == result.returns[9:]
        )

    dice, coin = (
        play(evaluator, path, script=script, episodes=12, policy=one).best for one in ("dice", "coin")
    )
    assert 0 < dice.episodes == 12 - coin.episodes < 12
    assert (dice.mean, coin.mean) == (result.by_policy["dice"], result.by_policy["coin"])
    assert mean(dice.returns + coin.returns) == pytest.approx(-result.mean)
    assert "coin, dice, learner" in play(evaluator, path, script=script, policy="main").failure.advice


@pytest.mark.parametrize("name", ["opponents", "opponents-old"])
def test_a_sum_with_fixed_opponents_from_1_0_is_outdated(checked, name):
    path, settings = checked(name), EvaluationSettings()
    episode = {"score": 0.0, "by_policy": {"learner": 3.0, "dice": -3.0}}
    store_as_1_0(path, conditions_of(settings, WorkerSetup.of(settings)), [episode])
    assert played([str(path)])[str(path)].fault == "outdated"
