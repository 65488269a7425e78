"""Trials that train on from a checkpoint, opened together with their parents."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.analysis.ranking.metric import named
from rltui.model import Experiment, Trial
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import DEFAULT_LIMITS, Detail
from rltui.sources.continued import recorded_parent
from rltui.views.chart.curves import trial_curve
from rltui.views.chart.spec import Mark, Marker
from rltui.views.panels.changes import revisions
from rltui.views.tables.trials import experiment_column
from tests.support import ask, row, run, write_rows


def write(root, experiment, id, scores, *, parent=None, at=0, **config):
    if parent:
        # This is version 1 of the record, as `best --format continue` stores it.
        config["__continued_from__"] = {"version": 1, "experiment": "first", "trial": parent, "iteration": at}
    rows = [row(at + n, id, score=score, config=config) for n, score in enumerate(scores, 1)]
    write_rows(root / experiment / id, rows)


def values(root, *options):
    found = ask("compare", root, *options)
    groups = {tuple(group["trials"]): group["values"] for group in found["groups"]}
    return found["budget"]["iteration"], groups


def curves(root, *options):
    panel = ask("plot", root, "-o", root / "figure.svg", *options)["panels"][0]
    return [(curve["x"], curve["y"]) for curve in panel["curves"]]


def test_an_unchanged_continuation_and_its_own_are_one_run(tmp_path):
    write(tmp_path, "first", "a", [1, 2], lr=1)
    write(tmp_path, "second", "b", [3, 4], parent="a", at=2, lr=1)
    write(tmp_path, "another", "c", [5], parent="b", at=4.0, lr=1)
    assert values(tmp_path) == (5, {("c",): [5]})
    assert curves(tmp_path) == [([1, 2, 3, 4, 5], [1, 2, 3, 4, 5])]
    assert values(tmp_path, "--scope", "avg")[1] == {("c",): [3]}


def test_more_training_wins_nothing_against_trials_that_had_less(tmp_path):
    for id, lr, scores in [("a", 1, [1, 2]), ("b", 1, [1, 4]), ("c", 2, [1, 5])]:
        write(tmp_path, "first", id, scores, lr=lr, seed=id)
    write(tmp_path, "second", "d", [8, 9], parent="b", at=2, lr=1, seed="b")
    assert values(tmp_path) == (2, {("c",): [5], ("a", "b"): [2, 4], ("d",): [None]})
    assert "1 continued trial that had not begun by iteration 2" in run("compare", tmp_path).stderr
    assert values(tmp_path, "--budget", 4)[1][("d",)] == [9]
    assert ([1, 2, 3, 4], [1, 4, 8, 9]) in curves(tmp_path)


@pytest.mark.parametrize("options", [(), ("--group-by", "lr")])
def test_a_branch_is_no_seed_of_its_parent_nor_of_a_trial_with_its_new_settings(tmp_path, options):
    write(tmp_path, "first", "a", [1, 7, 3], lr=1)
    write(tmp_path, "first", "b", [1, 1, 1], lr=2)
    write(tmp_path, "same", "c", [8, 9], parent="a", at=2, lr=1)
    write(tmp_path, "changed", "d", [6, 9], parent="a", at=2, lr=2)
    assert values(tmp_path, *options) == (3, {("c",): [8], ("d",): [6], ("a",): [3], ("b",): [1]})
    assert curves(tmp_path, *options)[0] == ([1, 2, 3, 4], [1, 7, 8, 9])


def test_seeds_that_were_each_continued_are_a_group_again(tmp_path):
    for seed in range(3):
        write(tmp_path, "first", f"a{seed}", [seed], lr=1, seed=seed)
        write(tmp_path, f"second{seed}", f"b{seed}", [10 + seed], parent=f"a{seed}", at=1, lr=1, seed=seed)
    assert values(tmp_path) == (2, {("b0", "b1", "b2"): [10, 11, 12]})


@pytest.mark.parametrize("with_parent", [True, False])
def test_reruns_from_one_checkpoint_get_no_interval(tmp_path, with_parent):
    if with_parent:
        write(tmp_path, "first", "a", [1], lr=1)
    for at in range(3):
        write(tmp_path, f"second{at}", f"b{at}", [5 + at], parent="a", at=1, lr=1)
    found = ask("compare", tmp_path)
    assert (found["groups"][0]["n"], found["groups"][0]["low"]) == (3, None)
    assert any("not independent" in warning for warning in found["warnings"])


def test_a_moved_warm_up_is_no_change_and_the_figure_marks_the_checkpoint(tmp_path):
    write(tmp_path, "first", "a", [1, 2], num_steps_sampled_before_learning_starts=100)
    write(tmp_path, "second", "b", [3], parent="a", at=2, num_steps_sampled_before_learning_starts=700)
    assert curves(tmp_path) == [([1, 2, 3], [1, 2, 3])]
    assert "Up to its ring" in (tmp_path / "figure.svg").read_text()


def test_a_run_continued_from_a_large_sweep_is_drawn_and_both_keep_their_names(tmp_path):
    for at in range(10):
        write(tmp_path, "first", f"a{at}", [0, at], lr=at)
    write(tmp_path, "first-continued-1231-184626", "b", [20], parent="a9", at=2, lr=9)
    drawn = curves(tmp_path)
    assert (len(drawn), drawn[-1]) == (9, ([1, 2, 3], [0, 9, 20]))
    entries = Reader(Question((str(tmp_path),))).ranked_trials()
    (column,) = experiment_column(entry.trial for entry in entries)
    assert [column.cell(entry).text[:11] for entry in entries[:2]] == ["…-continued", "first"]


def test_rankings_and_exports_keep_to_a_trials_own_results(tmp_path):
    write(tmp_path, "first", "a", [9, 2], lr=1)
    write(tmp_path, "second", "b", [3, 4], parent="a", at=2, lr=1)
    assert [(t["id"], t["value"]) for t in ask("ls", tmp_path, "--scope", "all")["trials"]] == [
        ("a", 9),
        ("b", 4),
    ]
    assert "first a from iteration 2" in run("show", tmp_path / "second").stdout
    assert curves(tmp_path / "second") == [([3, 4], [3, 4])]


def test_a_chosen_trial_brings_its_parents_rows_even_from_a_renamed_folder(tmp_path):
    write(tmp_path, "renamed", "a", [1, 2, 0], lr=1)
    write(tmp_path, "second", "b", [3, 4], parent="a", at=2, lr=1)
    reader = Reader(Question((str(tmp_path),), trial="b"), limits=DEFAULT_LIMITS._replace(rows_bytes=0))
    (trial,) = reader.trials(Detail.HISTORY)
    curve = trial_curve(trial, named("score"))
    assert (list(curve.y), curve.markers) == ([1, 2, 3, 4], (Marker(2, Mark.CONTINUED),))
    reader.refresh()
    assert reader.trials() == [trial]


def test_what_changed_says_how_far_the_continuation_has_come(tmp_path):
    write(tmp_path, "first", "a", [1, 2], lr=1)
    write(tmp_path, "second", "b", [3, 4], parent="a", at=2, lr=2)
    reader = Reader(Question((str(tmp_path),)))
    (step,) = revisions(reader.trials(Detail.ALL), reader.ranking)
    assert (step.rows, step.caveat) == ([("lr", "1", "2")], "")
    assert step.outcome == "second continues first: its score went 2 → 4 from iteration 2 to 4."


def test_records_that_point_at_each_other_or_counted_anew_do_no_harm(tmp_path):
    write(tmp_path, "first", "a", [1], parent="b", at=0, lr=1)
    write(tmp_path, "second", "b", [2], parent="a", at=0, lr=2)
    assert values(tmp_path) == (1, {("b",): [2], ("a",): [1]})


JSON = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(1) | st.lists(st.none())


@given(JSON | st.dictionaries(st.sampled_from(["version", "experiment", "trial", "iteration"]), JSON))
def test_any_other_record_is_ignored(record):
    found = recorded_parent(Trial("a", Experiment("e", "e"), config={"__continued_from__": record}))
    assert found is None or (record["version"], *found) == (1, *map(record.get, found._fields))
