import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from rltui.demo.replay import unpack
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.panels.comparison import compare
from tests.support import ask, real, refusal, run, write_trial

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return Path(unpack(tmp_path_factory.mktemp("sweep")))


def words_in(svg):
    return [
        "".join(one.itertext()) for one in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


def test_it_draws_the_curves_and_bands_of_compare_with_a_panel_for_each_metric(sweep, tmp_path):
    found = ask("plot", sweep, "-m", "return", "-m", "entropy", "-m", "return", "-o", tmp_path / "a.svg")
    reader = Reader(Question((str(sweep),)))
    expected = compare(reader.trials(Detail.ALL), reader.ranking).curves.curves
    first, second = found["panels"]
    assert [(c["label"], c["x"], c["y"], c["low"], c["high"]) for c in first["curves"]] == [
        (c.label, list(c.x), list(c.y), list(c.band[0]), list(c.band[1])) for c in expected
    ]
    assert second["metric"].endswith("/entropy")
    words = words_in(found["path"])
    assert {"Episode return", "entropy", "Environment steps"} <= set(words)
    assert all(any(word.startswith(curve.label) for word in words) for curve in expected)
    assert any(word.startswith("Interquartile mean of n seeds") for word in words)


def test_the_file_has_the_format_of_its_ending_and_the_size_to_print(sweep, tmp_path):
    for name in ("a.PNG", "a.pdf"):
        assert run("plot", sweep, "-o", tmp_path / name, "--width", 3.3).stdout == f"{tmp_path / name}\n"
    assert Image.open(tmp_path / "a.PNG").width == 990
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 237.6 " in (tmp_path / "a.pdf").read_bytes()


def test_users_text_stays_text(tmp_path):
    names = ["$x^{$", "$\\frac$ <b>&", "\x1b[31mred"]
    for at, name in enumerate(names):
        write_trial(tmp_path / "exp", f"t{at}", [1, at], config={"_a": name}, metric="$loss$")
    assert (
        run("plot", tmp_path / "exp", "-m", "$loss$", "--mode", "min", "-o", tmp_path / "a.svg").returncode
        == 0
    )
    words = words_in(tmp_path / "a.svg")
    assert {"_a=$x^{$", "_a=$\\frac$ <b>&", "$loss$"} <= set(words)
    assert "\x1b" not in "".join(words)


@pytest.mark.parametrize("options", [(), ("--log",), ("--smooth", "0.9", "--x", "time", "--limit", "20")])
@pytest.mark.parametrize("scores", [[0.5], [0, 0], [-1, -2], [1, float("nan"), 1e300, float("inf"), 1e-300]])
def test_odd_values_still_draw(tmp_path, scores, options):
    for at in range(10):
        write_trial(
            tmp_path / "exp", f"t{at}", [*scores[:-1], scores[-1] * at], saved=False, config={"lr": at}
        )
    done = run("plot", tmp_path / "exp", "-o", tmp_path / "a.svg", *options)
    if "--log" in options and max(scores) <= 0:
        assert (done.returncode, "above 0" in done.stderr) == (1, True)
    else:
        assert done.returncode == 0, done.stderr
        assert sum(word.startswith("lr=") for word in words_in(tmp_path / "a.svg")) >= 7


def test_labels_rename_the_groups_and_a_few_curves_need_no_direction(tmp_path):
    for at in range(2):
        write_trial(tmp_path / "exp", f"t{at}", [-1, at + 1], config={"lr": at}, metric="spin")
    words = "plot", tmp_path / "exp", "-m", "spin", "-o", tmp_path / "a.svg"
    assert "leaves out the values of spin that are 0 or less" in run(*words, "--log").stderr
    assert "--mode" in refusal(2, *words, "--label", "Ours", "--label", "Theirs")
    assert "in this order: lr=0; lr=1" in refusal(2, *words, "--mode", "min", "--label", "Ours")
    options = "--mode", "min", "--label", "_ours", "--label", "Theirs", "--smooth", 0.5, "--no-caption"
    assert "lr=0 is labelled _ours" in run(*words, *options).stderr
    found = words_in(tmp_path / "a.svg")
    assert [word for word in found if not word.lstrip("−")[:1].isdigit()] == [
        "Iteration",
        "spin",
        "_ours",
        "Theirs",
    ]


def test_refusals_name_the_cause_and_write_nothing(tmp_path, monkeypatch):
    experiment = real("ppo_cartpole")
    checkpoint = next(experiment.glob("*/checkpoint_*"))
    assert ".png, .pdf or .svg" in refusal(2, "plot", experiment, "-o", tmp_path / "a.jpg")
    assert "within the checkpoint" in refusal(2, "plot", experiment, "-o", checkpoint / "a.png")
    assert "nonsense" in refusal(
        2, "plot", experiment, "-m", "return", "-m", "nonsense", "-o", tmp_path / "a.png"
    )
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "-m pip install matplotlib" in refusal(2, "plot", experiment, "-o", tmp_path / "a.png")
    assert not list(tmp_path.iterdir())
