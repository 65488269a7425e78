import json
from itertools import pairwise

import pytest

from rltui.analysis.compare.ancestry import ancestry
from rltui.cli.output import open_reader
from rltui.model.experiment import Exploit
from rltui.query.question import Question
from rltui.sources.base import Detail
from rltui.views.tables.configs import schedule
from tests.analysis.compare.sweeps import trial
from tests.support import real


def lines_of(name):
    trials = open_reader(Question((str(real(name)),))).trials(Detail.STATE | Detail.HISTORY)
    return {one.id[-1]: ancestry(one, trials) for one in trials}


def outline(line):
    return [(ancestor.trial.id[-1], *ancestor.iterations) for ancestor in line]


def test_the_score_adds_up_along_each_line():
    """This run adds its learning rate to the score at each iteration, so a wrong ancestor would show."""
    lines = lines_of("pbt")
    assert outline(lines["2"]) == [("3", 1, 8), ("2", 9, 20)]
    for line in lines.values():
        steps = [(one.trial.history.row(at), one.config["lr"]) for one in line for at in one.rows]
        assert (steps[0][0].iteration, steps[-1][0].iteration) == (1, 20)
        for (before, _), (after, lr) in pairwise(steps):
            assert after["score"] - before["score"] == pytest.approx(
                lr * (after.iteration - before.iteration)
            )


def test_each_line_ends_as_rays_policy_file_does():
    lines = lines_of("pbt")
    files = list(real("pbt").glob("pbt_policy_*.txt"))
    assert len(files) == 3
    for path in files:
        _, donor, _, _, _, config = json.loads(path.read_text().splitlines()[-1])
        parent, child = lines[path.stem[-1]][-2:]
        assert (parent.trial.id[-1], dict(child.config)) == (donor[0], config)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ray-2.2/function-pbt", [("2", 1, 4), ("0", 5, 8), ("1", 9, 10)]),
        ("ray-2.6/function-pbt", [("2", 1, 4), ("0", 5, 8), ("1", 9, 10)]),
        ("ray-1.13/function-pbt", [("2", 1, 4), ("1", 5, 10)]),
        ("ray-2.2/function-pbt-early-pause", [("1", 1, 10)]),
        ("ray-2.9/function-pbt", [("1", 1, 10)]),
    ],
)
def test_older_releases(name, expected):
    assert outline(lines_of(name)["1"]) == expected


def test_a_log_that_goes_in_a_circle_or_names_a_stranger_ends_the_line():
    def copier(name, donor):
        configs = ((0, {"lr": 1}), (2, {"lr": 2}))
        return trial(name, {"lr": 2}, [1] * 4, configs=configs, exploits=(Exploit(2, donor, {"lr": 2}),))

    a, b, c = copier("a", "b"), copier("b", "a"), copier("c", "gone")
    assert outline(ancestry(a, [a, b])) == [("b", 1, 2), ("a", 3, 4)]
    assert [(one.donor, one.iterations) for one in ancestry(c, [c])] == [("gone", (3, 4))]


def test_an_object_that_moved_in_memory_is_no_exploit():
    configs = tuple((at, {"lr": 1, "mapping": f"<function f at 0x{at}>"}) for at in range(3))
    subject = trial("a", {"lr": 1}, [1, 2, 3], configs=configs)
    assert outline(ancestry(subject, [subject])) == [("a", 1, 3)]
    assert schedule(subject) == ([], [])
