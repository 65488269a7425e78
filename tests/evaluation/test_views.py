import zlib

import pytest
from rich.console import Console

from rltui.evaluation import Candidate, Failure, Frame, Result, Settings, Standings
from rltui.views.panels.frame import FrameView
from rltui.views.tables.leaderboard import Leaderboard, failures, verdict


def entry(trial, state, returns=(), **fields):
    candidate = Candidate(f"/exp/{trial}/checkpoint_000011", trial, 12, 282.25)
    return Result(candidate, state, tuple(map(float, returns)), played=len(returns), **fields)


RACE = Standings(
    Settings(episodes=8),
    (
        entry(
            "a_00001", "won", [480, 490, 500], race_returns=(500.0,) * 5, route="CartPole-v1 (a gymnasium id)"
        ),
        entry("a_00002", "tied", [500, 400, 450, 500, 500]),
        entry("[red]\x1b[2J", "dropped", [9, 10]),
        entry(
            "a_00003", "failed", failure=Failure("timeout", "No episode ended in 3 s.", "Raise --timeout.")
        ),
    ),
    finished=True,
    unsettled=1,
)


def test_the_leaderboard_sets_play_beside_training():
    header, winner, _, hostile, _ = (line.plain for line in Leaderboard(RACE).lines(120))
    assert header.split() == ["checkpoint", "iter", "mean", "95%", "interval", "episodes", "training"]
    assert " ".join(winner.split()).startswith("★ winner a_00001/000011 12 490 465.2 to 514.8 5 + 3 282.2 ─")
    assert "[red]\\x1b[2J" in hostile


@pytest.mark.parametrize("width", [1, 20, 45, 60, 80, 200])
def test_the_leaderboard_never_wraps_and_keeps_the_mean(width):
    lines = Leaderboard(RACE, rows=2).lines(width)
    assert max(line.cell_len for line in lines) <= width
    assert width < 45 or ("490" in lines[1].plain and lines[-1].plain == "and 2 more")


def test_the_verdict_names_ties_and_what_was_not_shown():
    assert verdict(RACE) == [
        "a_00001/checkpoint_000011 scores 490, 95% interval 465.2 to 514.8, over 3 fresh episodes (greedy).",
        "It won with 500 over 5 earlier episodes; those are left out, since winning flatters them.",
        "It is tied with a_00002/checkpoint_000011; more episodes may part them.",
        "1 checkpoint scored less and left early, after too few episodes to be shown worse.",
        "Environment: CartPole-v1 (a gymnasium id).",
    ]
    assert failures(RACE) == ["a_00003/checkpoint_000011: No episode ended in 3 s. Raise --timeout."]


def test_the_verdict_says_why_equal_returns_have_an_interval():
    assert verdict(Standings(Settings(), (entry("a", "done", [500] * 20),), finished=True)) == [
        "a/checkpoint_000011 scores 500, 95% interval 430.4 to 500, over 20 episodes (greedy).",
        "All scored the same; the interval allows for an unseen 14% of episodes scoring 0.",
    ]


def test_namesakes_are_told_apart():
    twins = [Result(Candidate(f"/runs/{run}/ckpt/last.pt"), "tied", (1.0,)) for run in ("old", "other")]
    lines = Leaderboard(Standings(Settings(), tuple(twins))).lines(120)
    assert [line.plain.split()[2] for line in lines[1:]] == ["old/last.pt", "other/last.pt"]


def drawn(view, width):
    console = Console(width=width, force_terminal=True, color_system="truecolor", no_color=False)
    with console.capture() as capture:
        console.print(view)
    return capture.get()


def test_a_cell_holds_two_pixels_and_the_picture_keeps_its_shape():
    red_over_blue = Frame(0, 0.0, 0.02, size=(1, 2), packed=zlib.compress(bytes([255, 0, 0, 0, 0, 255])))
    assert drawn(FrameView(red_over_blue, 1), 80) == "\x1b[38;2;255;0;0;48;2;0;0;255m▀\x1b[0m\n"
    assert [line.plain for line in FrameView(red_over_blue).lines(80, 4)] == ["▀" * 4] * 4


def test_text_keeps_its_colours_and_loses_other_control_codes():
    text = "\x1b[41mS\x1b[0mF[b]\x1b[2J\x1b]8;;http://example.org\x1b\\G\x1b]8;;\x1b\\\x9b\n"
    assert drawn(FrameView(Frame(0, 0.0, 0.02, text), 5), 80) == "\x1b[41mS\x1b[0mF[b]G?\n"
