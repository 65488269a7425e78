import pytest

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.views.palette import DARK
from rltui.views.tables.leaderboard import failures, leaderboard, verdict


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
    assert header.split() == ["checkpoint", "iter", "mean", "95%", "interval", "episodes", "training"]
    assert " ".join(winner.split()).startswith("★ winner a_00001/000011 12 490 465.2 to 514.8 5 + 3 282.2 ─")
    assert "[red]\\x1b[2J" in hostile


@pytest.mark.parametrize("width", [1, 20, 45, 60, 80, 200])
def test_the_leaderboard_never_wraps_and_keeps_the_mean(width):
    lines = leaderboard(RACE, width, DARK, rows=2)
    assert max(line.cell_len for line in lines) <= width
    assert width < 45 or ("490" in lines[1].plain and lines[-1].plain == "and 2 more")


def test_the_verdict_names_ties_and_what_was_not_shown():
    assert verdict(RACE) == [
        "a_00001/checkpoint_000011 scores 490, 95% interval 465.2 to 514.8, over 3 fresh episodes (greedy).",
        "It won with 500 over 5 earlier episodes; its score leaves those out, to avoid bias.",
        "It is tied with a_00002/checkpoint_000011; more episodes may separate them.",
        "1 checkpoint scored less and stopped early, with too few episodes to be sure.",
        "Environment: CartPole-v1 (a gymnasium id).",
    ]
    assert failures(RACE) == ["a_00003/checkpoint_000011: No episode ended in 3 s. Raise --timeout."]


def test_the_verdict_says_why_equal_returns_have_an_interval():
    assert verdict(Standings(EvaluationSettings(), (entry("a", "done", [500] * 20),), finished=True)) == [
        "a/checkpoint_000011 scores 500, 95% interval 430.4 to 500, over 20 episodes (greedy).",
        "All scored the same; the interval allows for an unseen 14% of episodes scoring 0.",
    ]


def test_equal_names_are_told_apart():
    twins = [Result(Candidate(f"/runs/{run}/ckpt/last.pt"), "tied", (1.0,)) for run in ("old", "other")]
    lines = leaderboard(Standings(EvaluationSettings(), tuple(twins)), 120, DARK)
    assert [line.plain.split()[2] for line in lines[1:]] == ["old/last.pt", "other/last.pt"]
