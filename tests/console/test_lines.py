import math

import pytest

from rltui.analysis.activity.episode_totals import Tally
from rltui.console.lines import ResultLines, error_line, summary_line
from rltui.model.row import Row


def rllib(iteration, mean, episodes=2):
    return Row.of(
        {
            "training_iteration": iteration,
            "time_total_s": 2 * iteration,
            "num_env_steps_sampled_lifetime": 1000 * iteration,
            "env_runners/num_episodes": episodes,
            "env_runners/episode_return_mean": mean,
            "env_runners/episode_return_min": mean - 5,
            "env_runners/episode_return_max": mean + 5,
            "learners/a/policy_loss": 0.1,
            "learners/b/policy_loss": 0.3,
            "learners/a/total_loss": 9,
        }
    )


def test_a_change_is_measured_across_an_iteration_without_episodes():
    writer = ResultLines("t", {"lr": 0.001})
    assert [writer.line(rllib(at, mean)) for at, mean in enumerate([10, math.nan, 7.5], 1)] == [
        "t  iter 1   steps 1k     return 10            loss pi 0.2  500/s  lr=0.001",
        "t  iter 2   steps 2k     return NaN           loss pi 0.2  500/s",
        "t  iter 3   steps 3k     return 7.5 -2.5      loss pi 0.2  500/s",
    ]


def test_fields_give_way_on_a_narrow_terminal():
    line = ResultLines("t").line(rllib(1, 10), best=True, width=55)
    assert line.split() == ["t", "iter", "1", "steps", "1k", "return", "10", "best"]


def test_users_text_cannot_reach_the_terminal():
    line = ResultLines("a\x1b[2J", {"p\n": "\x07"}).line(Row.of({"m\x1b]0;": 1}))
    assert line.isprintable()
    assert error_line("t", 1, "ValueError: \x07bad") == "t  error at iter 1  ValueError: \\x07bad"


def test_a_summary_weighs_each_iteration_by_its_episodes():
    tally = Tally(3)
    rows = [rllib(1, 10, episodes=3), rllib(2, math.nan, episodes=0), rllib(3, 30, episodes=1)]
    (summary,) = [summary for row in rows for summary in tally.add(row)]
    assert summary_line("t", summary) == (
        "t  iter 1-3  episodes 4 (0.667/s)  steps 3k (500/s)  "
        "return mean 15 spread of means 8.66 min 5 max 35  total 3k steps"
    )
    assert max(map(len, summary_line("t", summary, width=80).splitlines())) <= 80


def test_di_engines_spread_is_that_of_all_episodes():
    tally = Tally(2)
    # The episodes 0 and 2, then 4 and 6.
    for mean in (1, 5):
        values = {"collector/reward_mean": mean, "collector/reward_std": 1, "collector/episode_count": 2}
        assert tally.add(Row.of({"evaluator/reward_mean": 99})) == []
        summaries = tally.add(Row.of(values))
    assert (summaries[0].mean, summaries[0].spread) == (3, pytest.approx(math.sqrt(5)))


def test_no_summary_spans_a_restart():
    tally = Tally(4)
    summaries = [summary for at in (1, 2, 3, 2, 3) for summary in tally.add(rllib(at, 10))]
    assert [(summary.first, summary.last) for summary in summaries + tally.finish()] == [(1, 3), (2, 3)]
