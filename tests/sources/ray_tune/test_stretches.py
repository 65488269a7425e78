"""Taking many rows in one step must give what taking them line by line gives."""

import json
import math
import random

import pytest

from rltui.formats.flatten import Flattener
from rltui.query.best import pick_best
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.sources.ray_tune.rows.base import LineFeed
from rltui.sources.ray_tune.rows.results import ResultFeed
from rltui.storage import storage_for
from tests.sources.ray_tune.limits import ALL_LARGE
from tests.support import write_trial

ODD_VALUES = [
    None,
    "null",
    "text",
    math.nan,
    math.inf,
    10**400,
    True,
    [1],
    {},
    {"a": 1},
    {"a": "x"},
    "\ud800",
]
ODD_LINES = ["", "  ", "[1]", '{"loss": 1', "1}", '{"loss": 1}, {"loss": 2}', '{"loss":\r1}', "{}"]


class LineByLine(ResultFeed):
    _take_batch = LineFeed._take_batch


def result_file(rng):
    result = {"loss": 1.0, "training_iteration": 0, "checkpoint_dir_name": None, "config": {"lr": 1}}
    result |= rng.choice([{}, {"val": {"a": 1, "b": "x"}}, {"evaluation": {"episode_reward_mean": 1}}])
    lines, oddness = [], rng.choice([0, 0.003, 0.02, 0.2])
    for at in range(rng.choice([5, 40, 700])):
        result |= {"loss": rng.random(), "checkpoint_dir_name": rng.choice([None, f"checkpoint_{at % 9}"])}
        one = result | {"training_iteration": result["training_iteration"] + at}
        if rng.random() < oddness:
            one[rng.choice([*one, "extra"])] = rng.choice(ODD_VALUES)
        if rng.random() < oddness:
            result |= rng.choice([{"training_iteration": 3 - at}, {"config": {"lr": at}}, {"new": 1}])
        lines.append(rng.choice(ODD_LINES) if rng.random() < oddness / 2 else json.dumps(one))
    return rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])


def everything_in(kind, path):
    feed = kind(storage_for(path), path, Flattener(), follow=True)
    feed.update(whole=True)
    history = feed.history
    rows = [(dict(row), row.shape.text_names, row.texts) for row in history]
    return repr((rows, list(history.curve), history.restarts, feed.configs, feed.naming, feed.problems))


@pytest.mark.parametrize("seed", range(60))
def test_the_history_and_the_warnings_are_the_same(tmp_path, seed):
    path = tmp_path / "result.json"
    path.write_bytes(result_file(random.Random(seed)).encode())
    assert everything_in(ResultFeed, str(path)) == everything_in(LineByLine, str(path))


def test_loading_checkpoints_from_the_start_gives_the_same_pick(tmp_path):
    for number in range(70):
        write_trial(tmp_path, f"t{number:02}", [number % 7, number, 1])
    damaged = tmp_path / "t40/result.json"
    damaged.write_text("{\n" + damaged.read_text())
    early, late = (
        pick_best(Reader(Question((str(tmp_path),), metric="score"), limits=ALL_LARGE, detail=detail))
        for detail in (Detail.CHECKPOINTS, Detail.NONE)
    )
    assert (early.entry.path, early.summary, early.warnings) == (late.entry.path, late.summary, late.warnings)
    assert early.entry.value == 69
    assert "Line 1 was skipped" in early.warnings[0]
