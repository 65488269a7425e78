import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.views.palette import DARK
from rltui.views.panels.verdict import details, histogram, verdict
from rltui.views.tables.leaderboard import failures, leaderboard


def entry(trial, state, returns=(), **fields):
    candidate = Candidate(f"/exp/{trial}/checkpoint_000011", trial, 12, 282.25)
    return Result(candidate, state, tuple(map(float, returns)), played=len(returns), **fields)


RACE = Standings(
    EvaluationSettings(episodes=8),
    (
        entry(
            "a_00001", "won", [480, 490, 500], race_returns=(500.0,) * 5, route="CartPole-v1 (a gymnasium id)"
        ),
        entry("a_00002", "tied", [500, 400, 450, 500, 500]),
        entry("[red]\x1b[2J", "dropped", [9, 10]),
        entry(
            "a_00003",
            "failed",
            failure=PlayFailure("timeout", "No episode ended in 3 s.", "Raise --timeout."),
        ),
    ),
    finished=True,
    unsettled=1,
)


def test_the_leaderboard_shows_played_and_training_returns():
    header, winner, _, hostile, _ = (line.plain for line in leaderboard(RACE, 120, DARK))
    assert header.split()[:7] == ["checkpoint", "iter", "score", "95%", "interval", "episodes", "training"]
    assert " ".join(winner.split()).startswith("★ winner a_00001/000011 12 490 465.2 to 514.8 3 fresh 282.2")
    assert "[red]\\x1b[2J" in hostile


@pytest.mark.parametrize("width", [1, 20, 45, 60, 80, 200])
def test_the_leaderboard_never_wraps_and_keeps_the_mean(width):
    lines = leaderboard(RACE, width, DARK, rows=2)
    assert max(line.cell_len for line in lines) <= width
    assert width < 45 or ("490" in lines[1].plain and lines[-1].plain == "and 2 more")


@pytest.mark.parametrize(
    ("found", "second"),
    [
        ({}, "Not settled: 1 other could still be better by more than 5%."),
        ({"settled": True}, "Settled: no other is better by more than 5%, at 95% confidence."),
        ({"decisive": True}, "It clearly beat all the others, unless rare episodes were missed."),
        (
            {"decisive": True, "settled": True},
            "Settled: it is better than all the others, at 95% confidence.",
        ),
        ({"settings": EvaluationSettings(tolerance=0)}, "Not settled: 1 other could still be better."),
    ],
)
def test_the_verdict_is_two_lines(found, second):
    first = "a_00001/checkpoint_000011 wins: 490 (95% interval 465.2 to 514.8)."
    assert verdict(replace(RACE, **found)) == [first, second]


def test_the_details_say_how_the_winner_was_scored():
    assert details(RACE)[:3] == [
        "Its score is the mean of 3 fresh episodes (greedy).",
        "The 5 other episodes that chose it (mean 500) do not count, since they would flatter it.",
        "It is about level with a_00002/checkpoint_000011.",
    ]
    assert details(RACE)[-1] == "Environment: CartPole-v1 (a gymnasium id)."
    assert failures(RACE) == ["a_00003/checkpoint_000011: No episode ended in 3 s. Raise --timeout."]


def alone(returns, **fields):
    return Standings(EvaluationSettings(), (entry("a", "done", returns, **fields),), finished=True)


def test_the_details_say_why_equal_returns_have_an_interval():
    assert verdict(alone([500] * 20)) == [
        "a/checkpoint_000011 scores 500 (95% interval 430.4 to 500).",
        "That is the mean of 20 episodes (greedy).",
    ]
    assert details(alone([500] * 20)) == [
        "All scored the same; the interval allows for an unseen 14% of episodes scoring 0."
    ]


def test_the_histogram_shows_a_rare_failure():
    title, *bars = (" ".join(line.plain.split()) for line in histogram(alone([500] * 199 + [20]), 80, DARK))
    assert (title, bars) == ("Episodes by return:", ["500 " + "▇" * 30 + " 199", "20 ▇ 1"])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=40, unique=True))
def test_the_histogram_counts_every_episode_once(returns):
    bars = histogram(alone(returns), 80, DARK)[1:]
    assert sum(int(line.plain.split()[-1]) for line in bars) == len(returns)
    assert max(line.cell_len for line in bars) <= 80


def test_near_ties_are_drawn_side_by_side():
    results = entry("a", "won", [2.43, 3.43, 4.43] * 2), entry("b", "tied", [2.39, 3.39, 4.39] * 2)
    first, second = (
        x.plain.index("●") for x in leaderboard(Standings(RACE.settings, results), 120, DARK)[1:]
    )
    assert first - second in (0, 1)


def plots(*samples):
    results = tuple(entry(f"t{at}", "tied" if at else "won", returns) for at, returns in enumerate(samples))
    return [line.plain for line in leaderboard(Standings(RACE.settings, results, finished=True), 140, DARK)]


def test_intervals_of_different_widths_are_drawn_whole_on_a_labelled_scale():
    header, *rows = plots([99, 101, 100] * 40, [90, 110, 99] * 3, [89, 109, 98] * 3, [88, 108, 97] * 3)
    assert all("├" in row and "┤" in row for row in rows[1:])
    ends = [[float(end) for end in re.search(r"(\S+) to (\S+)", row).groups()] for row in rows]
    assert [float(end) for end in header.split()[-2:]] == [min(min(ends)), max(map(max, ends))]


def test_one_huge_interval_runs_off_the_scale_and_says_so():
    _, *rows, wild = plots([10, 11, 12] * 3, [9, 10, 11] * 3, [8, 9, 10] * 3, [-900, 900, 30] * 3)
    assert all("├─" in row and "─┤" in row for row in rows)
    assert ("←" in wild, "→" in wild) == (True, True)


def test_a_length_that_equals_the_score_is_not_shown_again():
    def header(length):
        standings = alone([500, 400], metrics={"return": 450, "length": length})
        return leaderboard(standings, 120, DARK)[0].plain

    assert ("length" in header(450), "length" in header(30)) == (False, True)


def test_a_command_has_runs_and_no_episodes():
    race = replace(RACE, settings=EvaluationSettings(command="test {path}"), results=RACE.results[:3])
    for standings in (race, replace(race, decisive=True), replace(race, cancelled=True)):
        drawn = [*leaderboard(standings, 120, DARK), *histogram(standings, 80, DARK)]
        words = " ".join([*verdict(standings), *details(standings), *(line.plain for line in drawn)])
        assert "3 fresh runs" in words
        assert not re.search("episode|return|play", words)


def test_equal_names_are_told_apart():
    twins = [Result(Candidate(f"/runs/{run}/ckpt/last.pt"), "tied", (1.0,)) for run in ("old", "other")]
    lines = leaderboard(Standings(EvaluationSettings(), tuple(twins), finished=True), 120, DARK)
    assert [line.plain.split()[2] for line in lines[1:]] == ["old/last.pt", "other/last.pt"]
