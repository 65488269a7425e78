import json
import random
import shutil
from collections import Counter

import pytest

from rltui.model import Status
from rltui.query.overview import summary as summary_module
from rltui.query.overview.listing import experiments_under
from rltui.query.overview.news import News, record_visit
from rltui.query.overview.summary import SummaryReader
from rltui.query.overview.survey import Abandoned, Survey
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail, no_progress
from rltui.userdata.files import data_folder
from rltui.views.tables.experiments import health_cell, news_cell
from tests.support import ask, copy_of, lines, real, refusal, row, run, scenario, write_rows, write_state


def write_sweep(folder, *, live=False, **trials):
    """Each trial is a status and its scores."""
    for name, (_, *scores) in trials.items():
        write_rows(folder / name, [row(at, name, score=score) for at, score in enumerate(scores, 1)])
    write_state(folder, {name: status for name, (status, *_) in trials.items()}, live=live)


def visit(path):
    reader = Reader(Question((str(path),)))
    reader.read(Detail.STATE)
    record_visit(reader.snapshot)


def summary_of(path, **asked):
    (entry,) = experiments_under(str(path))
    return SummaryReader(entry, Question((), **asked), no_progress).summary(with_news=True)


def listed(*arguments):
    return {one["name"]: one for one in ask("ls", "--experiments", *arguments)["experiments"]}


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--scope", "all")])
def test_each_row_agrees_with_ls(options):
    rows = listed(real("pbt").parent.parent, scenario("reach").parent, *options)
    assert len(rows) > 20
    for one in rows.values():
        table = ask("ls", one["path"], *options)
        assert one["statuses"] == Counter(trial["status"] for trial in table["trials"])
        assert (one["metric"], one["mode"]) == (table["metric"], table["mode"])
        if one["mode"] and table["trials"][0]["value"] is not None:
            assert (one["best_trial"], one["value"]) == (
                table["trials"][0]["id"],
                table["trials"][0]["value"],
            )


def test_only_the_leaders_history_is_read():
    (entry,) = experiments_under(str(scenario("asha_optuna")))
    reader = SummaryReader(entry, Question(()), no_progress)
    summary = reader.summary(with_news=False)
    assert [t.id for t in reader.snapshot.trials if len(t.history) > 1] == [summary.leader.id]
    assert (summary.trend.x[-1], summary.trend.values[-1]) == (summary.leader.iteration, summary.leader.value)


def test_trials_that_report_once_show_the_best_so_far(tmp_path):
    write_sweep(tmp_path, a=("TERMINATED", 2), b=("TERMINATED", 1), c=("TERMINATED", 3))
    trend = summary_of(tmp_path).trend
    assert (trend.over_trials, list(trend.values)) == (True, [2, 2, 3])


@pytest.mark.parametrize(
    ("statuses", "live", "shown"),
    [
        ("TERMINATED TERMINATED", False, "✓ done"),
        ("TERMINATED ERROR", False, "✗ 1 failed"),
        ("ERROR ERROR", False, "✗ all failed"),
        ("TERMINATED RUNNING", False, "■ interrupted"),
        ("ERROR RUNNING", False, "■ interrupted ✗ 1"),
        ("ERROR RUNNING", True, "● running ✗ 1"),
    ],
)
def test_trouble_shows_in_words(tmp_path, statuses, live, shown):
    write_sweep(tmp_path, live=live, **{f"t{at}": (one, 1) for at, one in enumerate(statuses.split())})
    assert health_cell(summary_of(tmp_path)).text == shown


def test_a_loose_trial_does_not_count_the_experiments_beside_it(tmp_path):
    write_rows(tmp_path / "loose", [row(1, score=1)])
    copy_of("pbt", tmp_path)
    rows = listed(tmp_path)
    assert (rows["loose"]["trials"], rows["loose"]["value"], rows["pbt"]["trials"]) == (1, 1, 4)
    assert rows["loose"]["size"] == (tmp_path / "loose/result.json").stat().st_size


def test_the_size_includes_the_runs_of_ray_train():
    (one,) = listed(scenario("v2")).values()
    assert one["size"] == sum(file.stat().st_size for file in scenario("v2").rglob("*") if file.is_file())


def test_one_bad_experiment_spares_the_rest(tmp_path, monkeypatch):
    for name in ("good", "buggy"):
        write_sweep(tmp_path / name, a=("TERMINATED", 1))
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/experiment_state-2020-01-01_00-00-00.json").write_text("{not json")
    opener = summary_module.open_sources
    monkeypatch.setattr(
        summary_module,
        "open_sources",
        lambda question, *a, **k: 1 / 0 if question.paths[0].endswith("buggy") else opener(question, *a, **k),
    )
    found = ask("ls", "--experiments", tmp_path)
    health = {one["name"]: one["health"] for one in found["experiments"]}
    assert (health["good"], health["buggy"]) == ("done", "unreadable")
    assert health["broken"] in ("unreadable", "running")  # a state that was just written may be half written
    assert {warning.partition(":")[0] for warning in found["warnings"]} == {"broken", "buggy"}


def test_the_commands_options(tmp_path):
    write_sweep(tmp_path / "small", a=("TERMINATED", 1), b=("TERMINATED", 2))
    copy_of("ppo_cartpole", tmp_path)
    assert listed(tmp_path, "--mode", "min")["small"]["value"] == 1
    assert list(listed(tmp_path, "--limit", 1)) == list(listed(tmp_path))[:1]
    partly = ask("ls", "--experiments", tmp_path, "-m", "score")
    assert [warning.partition(":")[0] for warning in partly["warnings"]] == ["ppo_cartpole"]
    assert "nonsense" in refusal(2, "ls", "--experiments", tmp_path, "-m", "nonsense")
    for option in ("--trial", "--where", "--columns"):
        assert f"Leave out {option}" in refusal(2, "ls", "--experiments", tmp_path, option, "a")
    header, *rows = run("ls", "--experiments", tmp_path, "--csv").stdout.splitlines()
    assert (header, len(rows)) == ("experiment,status,trials,statuses,best,metric,size,age", 2)
    (tmp_path / "empty").mkdir()
    assert "holds no experiment" in refusal(2, "ls", "--experiments", tmp_path / "empty")


def test_commands_neither_record_nor_show_a_visit(tmp_path):
    write_sweep(tmp_path / "sweep", a=("TERMINATED", 1))
    before = run("ls", "--experiments", tmp_path).stdout
    assert summary_of(tmp_path).news == News()
    visit(tmp_path / "sweep")
    assert run("ls", "--experiments", tmp_path).stdout == before


def test_news_says_what_happened_since_the_visit(tmp_path):
    write_sweep(tmp_path, live=True, a=("RUNNING", 1.2), b=("RUNNING", 0.5), c=("TERMINATED", 1))
    assert news_cell(summary_of(tmp_path)).text == "new"
    visit(tmp_path)
    assert news_cell(summary_of(tmp_path)).text == "–"
    write_sweep(tmp_path, live=True, a=("RUNNING", 1.2), b=("RUNNING", 0.5, 0.6, 0.7), c=("TERMINATED", 1))
    assert news_cell(summary_of(tmp_path)).text == "2 more iterations"
    later = {"a": ("TERMINATED", 1.2, 1.9), "b": ("ERROR", 0.5), "c": ("TERMINATED", 1), "d": ("RUNNING", 0)}
    write_sweep(tmp_path, live=True, **later)
    assert news_cell(summary_of(tmp_path)).text == "1 failed, 1 finished, best 1.2 → 1.9, 1 started"
    assert summary_of(tmp_path, scope="avg").news.best is None


def test_a_visit_by_another_path_counts_and_keeps_the_other_trials(tmp_path):
    sweep = tmp_path / "sweep"
    write_sweep(sweep, a=("TERMINATED", 1), b=("TERMINATED", 2))
    (tmp_path / "link").symlink_to(sweep)
    visit(tmp_path / "link")
    visit(sweep / "a")
    news = summary_of(sweep).news
    assert news.since is not None
    assert news == News(news.since)


def test_another_run_in_the_same_folder_is_new(tmp_path):
    write_sweep(tmp_path / "sweep", a=("TERMINATED", 1))
    visit(tmp_path / "sweep")
    shutil.rmtree(tmp_path / "sweep")
    write_sweep(tmp_path / "sweep", b=("TERMINATED", 1))
    assert summary_of(tmp_path / "sweep").news == News()


def test_a_damaged_visit_is_replaced_and_a_newer_one_is_kept(tmp_path):
    write_sweep(tmp_path / "sweep", a=("TERMINATED", 1))
    visit(tmp_path / "sweep")
    (file,) = (data_folder() / "visits").iterdir()
    sound, chance = file.read_text(), random.Random(0)
    junk = [None, "x", [], {}, 1e400, 10**400, [[1]], {"a": 1}, {"a": ["ERROR", "x", "y"]}]
    for _ in range(40):
        file.write_text(
            json.dumps({**json.loads(sound), chance.choice(["at", "trials"]): chance.choice(junk)})
        )
        assert summary_of(tmp_path / "sweep").news == News()
    file.write_text(sound[:20])
    visit(tmp_path / "sweep")
    assert summary_of(tmp_path / "sweep").news.since is not None
    file.write_text('{"version": 2}')
    visit(tmp_path / "sweep")
    assert file.read_text() == '{"version": 2}'


def test_only_what_is_live_changed_or_visited_is_read_again(tmp_path):
    for name in ("still", "resumed", "visited"):
        write_sweep(tmp_path / name, a=("TERMINATED", 1))
    write_sweep(tmp_path / "live", live=True, a=("RUNNING", 1))
    survey = Survey(Question(()), with_news=True)
    for entry in experiments_under(str(tmp_path)):
        survey.summarise(entry)
        survey.measure(entry)
    write_sweep(tmp_path / "resumed", a=("TERMINATED", 1), b=("ERROR", 1))
    visit(tmp_path / "visited")
    with (tmp_path / "live/a/result.json").open("a") as file:
        file.write(lines([row(2, score=7)]))
    entries = {entry.name: entry for entry in experiments_under(str(tmp_path))}
    survey.outdate(entries.values())
    due = list(filter(survey.needs_summary, entries.values()))
    assert {entry.name for entry in due} == {"live", "resumed", "visited"}
    for entry in due:
        survey.summarise(entry)
    assert survey.row(entries["live"]).summary.leader.value == 7
    assert survey.row(entries["resumed"]).summary.statuses[Status.ERROR] == 1
    assert [survey.needs_size(entries[name]) for name in ("resumed", "live", "still")] == [True, False, False]


def test_an_abandoned_read_stays_due():
    def stop(_share):
        raise Abandoned

    (entry,) = experiments_under(str(real("pbt")))
    survey = Survey(Question(()), stop)
    survey.summarise(entry)
    assert (survey.needs_summary(entry), survey.row(entry).summary) == (True, None)
