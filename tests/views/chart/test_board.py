import random

import pytest

from rltui.analysis.ranking.key_metrics import is_rl, metric_labels, user_metrics
from rltui.analysis.ranking.metric import Metric, named
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.chart.board import title_of, twin_of
from rltui.views.chart.sweep import dashboard_charts
from rltui.views.panels.arrangement import arrange
from tests.support import real, scenario


def read(path):
    reader = Reader(Question((str(path),)))
    reader.read(Detail.ALL)
    return reader


def titles(path, *pinned):
    reader = read(path)
    charts = dashboard_charts(reader.snapshot, reader.ranking, pinned)
    return [title_of(one, reader.snapshot) if isinstance(one, Metric) else one.title for one in charts]


@pytest.mark.parametrize(
    ("names", "twin"),
    [
        ("val_loss train_loss train_acc", "train_loss"),
        ("train/loss test/loss val/loss", "val/loss"),
        ("val_accuracy accuracy loss", "accuracy"),
        ("loss val_loss", "val_loss"),
        ("loss train_loss", "train_loss"),
        ("ptl/val_loss ptl/train_loss", "ptl/train_loss"),
        ("test-logloss train-logloss", "train-logloss"),
        ("loss_valid loss_train", "loss_train"),
        ("env_runners/success evaluation/env_runners/success", "evaluation/env_runners/success"),
        ("val_loss train_acc", None),
        ("val_loss test_loss", None),
        ("value_loss loss", None),
        ("iteration training_iteration", None),
    ],
)
def test_training_and_validation_metrics_are_paired(names, twin):
    found = twin_of(named(names.split()[0]), names.split())
    assert (found and found.metric.name) == twin


def test_the_users_own_metrics_come_first_in_an_rl_run():
    path = scenario("reach") / "reach_w1"
    assert titles(path)[:5] == ["return", "success_rate", "final_dist", "episode length", "entropy"]
    assert titles(path, "learners/default_policy/vf_loss")[:3] == ["return", "value loss", "success_rate"]
    assert is_rl(read(path).snapshot)


def test_a_search_shows_its_progress_and_no_twin_twice():
    found = titles(scenario("asha_optuna"))
    assert found[:3] == ["val_loss", "val_acc", "best val_loss so far"]
    assert not {"train_loss", "train_acc", "epoch"} & set(found)
    snapshot = read(scenario("asha_optuna")).snapshot
    assert not is_rl(snapshot)
    assert user_metrics(snapshot) == ["val_loss", "val_acc", "train_loss", "train_acc"]


def test_trials_that_report_once_get_no_curve():
    assert titles(scenario("multi"))[:3] == [
        "accuracy against latency_ms",
        "best accuracy so far",
        "accuracy by hidden",
    ]


def test_each_policy_is_named():
    assert titles(real("multi_agent"))[:3] == ["return", "p0 return", "p1 return"]


def test_metrics_that_end_alike_get_different_labels():
    labels = metric_labels(["a/train/loss", "a/val/loss", "loss", "b/acc"])
    assert list(labels.values()) == ["train/loss", "val/loss", "loss", "acc"]


def small_charts(plan):
    return plan.under_panel + plan.under_main + sum(plan.columns)


def test_more_room_gives_more_charts_and_each_has_room():
    assert [small_charts(arrange(*size, 12, 30, 0)) for size in [(80, 10), (120, 20), (200, 40)]] == [
        0,
        3,
        12,
    ]
    rng = random.Random(0)
    for _ in range(2000):
        width, height, charts = rng.randint(40, 400), rng.randint(3, 90), rng.randint(0, 20)
        pinned = rng.randint(0, min(charts, 4))
        plan = arrange(width, height, rng.randint(3, 20), charts, pinned)
        assert small_charts(plan) <= charts
        assert width - plan.panel_width - len(plan.columns) * plan.column_width >= min(width // 2, 24)
        assert all(height // count >= 7 and plan.column_width >= 24 for count in plan.columns)
        assert small_charts(plan) or not (pinned and width >= 80 and height >= 7)


def test_a_label_keeps_the_word_for_the_data():
    names = ["valid/xent", "ptl/Train/xent", "model/xent"]
    assert [named(name).label for name in names] == ["valid/xent", "Train/xent", "xent"]
