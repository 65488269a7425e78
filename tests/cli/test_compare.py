import csv
import json
import os
from pathlib import Path

import pytest
from scipy import stats

from rltui.demo.replay import unpack
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.panels.comparison import compare
from rltui.views.tables.configs import schedule
from tests.support import answer, real, rltui, write_trial


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return Path(unpack(tmp_path_factory.mktemp("sweep")))


def returns_at(sweep, iteration):
    """Straight from the files, by learning rate."""
    found = {}
    for file in sorted(sweep.glob("*/result.json")):
        for row in map(json.loads, file.read_text().splitlines()[iteration - 1 : iteration]):
            found.setdefault(row["config"]["lr"], []).append(row["env_runners"]["episode_return_mean"])
    return found


@pytest.mark.parametrize(("options", "iteration"), [((), 24), (("--budget", "10.3k"), 10)])
def test_groups_of_a_real_sweep_agree_with_its_files(sweep, options, iteration):
    result, expected = answer("compare", sweep, *options), returns_at(sweep, iteration)
    groups = result["groups"]
    assert {g["params"]["lr"]: g["iqm"] for g in groups} == pytest.approx(
        {lr: stats.trim_mean(values, 0.25) for lr, values in expected.items()}
    )
    assert [g["iqm"] for g in groups] == sorted((g["iqm"] for g in groups), reverse=True)
    assert all(len(g["trials"]) == 3 and (g["low"] is None) == (g["n"] < 3) for g in groups)
    assert sum(g["failed"] for g in groups) == 1
    assert result["importance"] == {"lr": 1}


def test_each_curve_ends_at_its_rows_value(sweep):
    reader = Reader(Question((str(sweep),)))
    comparison = compare(reader.trials(Detail.STATE | Detail.HISTORY), reader.ranking)
    assert [c.y[-1] for c in comparison.curves.curves] == pytest.approx([g.iqm for g in comparison.groups])


@pytest.mark.parametrize("columns", [80, 160])
def test_the_page_fits_the_terminal(sweep, columns):
    page = rltui("compare", sweep, "--charts", env={**os.environ, "COLUMNS": str(columns)}).stdout
    assert max(map(len, page.splitlines())) <= columns
    assert all(part in page for part in ("12 trials in 4 groups", "failed", "env steps", "━d lr=0.0002"))


def test_csv_by_another_grouping(sweep):
    rows = list(csv.DictReader(rltui("compare", sweep, "--group-by", "seed", "--csv").stdout.splitlines()))
    assert sorted((row["seed"], row["n"]) for row in rows) == [("1", "4"), ("2", "3"), ("3", "4")]


def test_real_pbt_has_no_groups_and_a_schedule_with_donors():
    result = answer("compare", real("pbt"))
    assert ([group["n"] for group in result["groups"]], result["importance"]) == ([1] * 4, {})
    trials = Reader(Question((str(real("pbt")),))).trials(Detail.STATE | Detail.HISTORY)
    exploited = [trial for trial in trials if trial.exploits]
    assert exploited
    for trial in exploited:
        header, rows = schedule(trial)
        assert float(rows[-1][header.index("lr")]) == pytest.approx(trial.params["lr"], rel=1e-3)
        assert rows[-1][1] == trial.exploits[-1].donor


def test_users_text_stays_text(tmp_path):
    for at in range(4):
        write_trial(tmp_path, f"t{at}", [at], saved=False, config={"[b]net": f"[red]\x1b[2J{at % 2}"})
    page = rltui("compare", tmp_path, "--charts").stdout
    assert "[b]net=[red]\\x1b[2J1" in page
    assert "\x1b" not in page


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        (("--group-by", "lrr"), 2, "Did you mean lr"),
        (("--budget", "soon"), 2, "not a valid budget"),
        (("--budget", "5M"), 1, "No trial has a value"),
        (("-m", "entropy"), 2, "--mode"),
    ],
)
def test_bad_questions_get_advice(sweep, options, code, said):
    done = rltui("compare", sweep, *options)
    assert (done.returncode, said in done.stderr) == (code, True), done.stderr
