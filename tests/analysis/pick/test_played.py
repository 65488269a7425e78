"""What `-m played` picks after a race, once something else has been played."""

import pytest

from rltui.evaluation.race.statistics import interval
from rltui.userdata import evaluations
from rltui.userdata.records import Conditions, Episode, RaceResult, result_id
from tests.support import ask, write_trial

NOISY = [0.8, 1.0] * 50


def store(checkpoint, scores, *, first_seed=0, group="greedy", code="old", winner=None):
    conditions, race = Conditions(f"{group}{code}", group, group, "max"), None
    if winner is not None:
        won = result_id(evaluations.identify(str(winner)).content, conditions)
        race = RaceResult(sum(scores) / len(scores), len(scores), *interval(scores), won)
    episodes = {seed: Episode(score, 5) for seed, score in enumerate(scores, first_seed)}
    addition = evaluations.Addition(episodes, race=race)
    evaluations.add_episodes(
        str(checkpoint), evaluations.identify(str(checkpoint)), conditions, addition, interval
    )


def race(winner, loser, **conditions):
    store(loser, [score - 0.2 for score in NOISY], winner=winner, **conditions)
    store(winner, NOISY, winner=winner, **conditions)


@pytest.fixture
def raced(tmp_path):
    """The winner and the loser of a race, and a checkpoint that has not played."""
    checkpoints = sorted(write_trial(tmp_path, "a", [3, 2, 1]).glob("checkpoint_*"))
    race(*checkpoints[:2])
    return checkpoints


def pick(checkpoints, metric="played"):
    found = ask("best", checkpoints[0].parent, "-m", metric, "--mode", "max")
    return [str(one) for one in checkpoints].index(found["path"]), " ".join(found["warnings"])


def test_a_few_lucky_episodes_on_other_seeds_do_not_take_the_win(raced):
    store(raced[2], [0.9, 1.0, 0.85, 1.0, 0.9], first_seed=1000)
    assert pick(raced) == pick(raced, "score") == (0, "")


def test_a_clear_margin_on_other_seeds_does(raced):
    store(raced[2], [2.0, 2.1, 2.2, 2.05, 2.15], first_seed=1000)
    assert pick(raced)[0] == 2


def test_a_change_of_code_is_pointed_out_until_the_next_race(raced):
    store(raced[2], [10 * score for score in NOISY], code="new")
    assert "Your code or Python changed" in pick(raced)[1]
    assert pick(raced, "score") == (0, "")  # It has not been beaten.
    store(raced[2], [0.1] * 100, code="newer")
    assert "Your code or Python changed" in pick(raced)[1]
    race(*raced[:2], code="newer" * 2)
    assert pick(raced) == (0, "")


def test_other_settings_that_set_the_race_aside_are_pointed_out(raced):
    store(raced[2], [0.1, 0.2], group="exploring")
    chosen, warnings = pick(raced)
    assert (chosen, "your race used others" in warnings) == (2, True)
    race(*raced[:2])
    assert pick(raced) == (0, "")
